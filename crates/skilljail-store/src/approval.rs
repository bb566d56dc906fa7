//! An offer: the lock that a yes would save, and the words in which a person is asked.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use skilljail_core::load_effects::LoadEffect;
use skilljail_core::manifest::{Frontmatter, Grant, GrantKind, Manifest, describe_secret};
use skilljail_core::policy::{Policy, Risk, Scope};
use skilljail_core::skill::{Digest, Skill, sha256};
use skilljail_core::text::{listed, printable};
use skilljail_core::workspace::Workspace;

use crate::lock::{ApprovalStatus, Lock};
use crate::{Result, Store, stored};

pub struct Offer {
    pub skill: Skill,
    pub lock: Lock,
    pub standing: ApprovalStatus,
}

/// Approvals as `approve --export` writes them, to carry to a team or to CI.
#[derive(Serialize, Deserialize)]
pub struct Export {
    pub approvals: Vec<Lock>,
}

impl Export {
    pub fn to_json(&self) -> String {
        stored::to_json(self)
    }

    pub fn load(file: &Path) -> Result<Self> {
        stored::load_saved(file, "make it with `skilljail approve --export`")
    }
}

impl Store<'_> {
    /// With no manifest, the offer is `uses: [workspace]`.
    pub fn offer(&self, skill: &Skill, workspace: &Workspace) -> Result<Offer> {
        let files = Digest::of(skill)?;
        let standing = self.approval_status(skill, &files)?;
        let written = skill.manifest(self.machine)?;
        let manifest = written
            .as_ref()
            .map_or_else(Manifest::workspace_only, |written| written.manifest.clone());
        let file = written.map(|written| written.file).unwrap_or_default();
        let policy = Policy::resolve(&manifest, Scope::new(self.machine, workspace, skill))
            .map_err(|error| error.in_file(&file))?;
        let grants = match &standing {
            ApprovalStatus::Unapproved => Vec::new(),
            ApprovalStatus::Approved(old) | ApprovalStatus::Changed(old, _) => old.grants.clone(),
        };
        let mut risk_summary = policy.risk.clone();
        if let Some(tools) = unprompted_tools(skill)? {
            risk_summary.notes.push(format!("it turns off Claude Code's own prompts for {tools}"));
        }
        let project = workspace.project();
        let effects = skill.load_effects(self.machine, project, project, || Some(policy))?;
        let lock = Lock {
            id: skill.id.clone(),
            name: skill.name.clone(),
            approved_at: stored::now(),
            tree_sha256: files.tree(),
            manifest_sha256: hash(&manifest),
            files,
            manifest,
            risk_summary,
            users_manifest: self.users_manifest_hash(skill),
            trusted: false,
            outside: effects.iter().map(LoadEffect::to_stored).collect(),
            grants,
        };
        Ok(Offer { skill: skill.clone(), lock, standing })
    }
}

impl Offer {
    /// Whether only an approval that names this skill will do, and no dialog or `--all`.
    pub fn needs_explicit_approval(&self) -> bool {
        let kept_class = self
            .lock
            .grants
            .iter()
            .any(|granted| !granted.declare.is_empty() || granted.grant.is_secret());
        // In another project, a rule that opens nothing here may name a file that a hook runs.
        let declares = self.lock.manifest.declare.iter().any(|it| it.class.is_persistence());
        self.lock.risk_summary.needs_typed_approval()
            || !self.lock.outside.is_empty()
            || kept_class
            || declares
    }

    /// Whether it would have the whole home directory, the whole disk or any host (R4).
    pub fn is_over_broad(&self) -> bool {
        !self.lock.risk_summary.over_broad.is_empty()
    }

    /// What the skill could then do, a line each.
    pub fn abilities(&self) -> Vec<String> {
        let Lock { manifest, risk_summary, outside, grants, trusted, .. } = &self.lock;
        let mut lines = if *trusted {
            vec!["do anything that you can, with no jail".into()]
        } else {
            abilities(manifest, risk_summary)
        };
        lines.extend(grants.iter().map(|granted| granted.grant.describe() + " (granted by you)"));
        lines.extend_from_slice(outside);
        lines
    }

    /// The changed files, and the permissions gained and lost. Empty on first use.
    fn differences(&self) -> Vec<String> {
        let ApprovalStatus::Changed(old, changes) = &self.standing else { return Vec::new() };
        let lines = |lock: &Lock| [lock.manifest.lines(), lock.outside.clone()].concat();
        let (before, after) = (lines(old), lines(&self.lock));
        let gained =
            after.iter().filter(|line| !before.contains(line)).map(|line| format!("+ {line}"));
        let lost =
            before.iter().filter(|line| !after.contains(line)).map(|line| format!("- {line}"));
        let mut lines: Vec<String> = gained.chain(lost).collect();
        lines.insert(
            0,
            if lines.is_empty() { "Permissions: unchanged".into() } else { "Permissions:".into() },
        );
        lines.insert(0, format!("Files: {}", listed(changes, 8)));
        lines
    }

    pub fn gains_permissions(&self) -> bool {
        self.differences().iter().any(|line| line.starts_with("+ "))
    }

    pub fn summary(&self) -> String {
        let name = &self.skill.name;
        let mut text = String::new();
        if matches!(self.standing, ApprovalStatus::Changed(..)) {
            text = format!(
                "\"{name}\" has changed since you approved it.\n{}",
                indented("  ", &self.differences())
            );
        }
        let place = if self.lock.trusted {
            "will be able to"
        } else {
            "will run in a jail, where it can only"
        };
        text + &format!(
            "\"{name}\" {place}:\n{}{}",
            indented("  - ", &self.abilities()),
            indented("Note: ", &self.lock.risk_summary.notes)
        )
    }
}

/// The tools in its `allowed-tools`, which the client then runs with no question.
pub fn unprompted_tools(skill: &Skill) -> Result<Option<String>> {
    const KEY: &str = "allowed-tools";
    let text = skill.instructions()?;
    let frontmatter = Frontmatter::of(&text);
    let listed = Some(frontmatter.names(KEY).join(" ")).filter(|tools| !tools.is_empty());
    Ok(listed.or_else(|| frontmatter.first_text(KEY)).map(printable).or_else(|| {
        (frontmatter.is_broken() && text.contains(KEY) && frontmatter.may_have(KEY))
            .then(|| "some tools".into())
    }))
}

pub fn hash(manifest: &Manifest) -> String {
    sha256(stored::to_json(manifest).as_bytes())
}

pub fn indented(prefix: &str, lines: &[String]) -> String {
    lines.iter().map(|line| format!("{prefix}{line}\n")).collect()
}

/// A line for each secret, with all of its hosts.
pub fn secrets_in_words(risk: &Risk) -> Vec<String> {
    let mut hosts = BTreeMap::<_, Vec<_>>::new();
    let secrets = risk.reach.iter().filter(|grant| grant.kind == GrantKind::Secret);
    for (name, host) in secrets.filter_map(|grant| grant.value.split_once('@')) {
        hosts.entry(name).or_default().push(host);
    }
    hosts.iter().map(|(name, hosts)| describe_secret(name, hosts)).collect()
}

/// Reach is never shortened, since it is what a person must see.
pub fn abilities(manifest: &Manifest, risk: &Risk) -> Vec<String> {
    let (mut lines, mut programs) = (Vec::new(), Vec::new());
    for grant in manifest.grants().iter().filter(|grant| !risk.reach.contains(grant)) {
        let is_own =
            ["$SKILL", "$PLUGIN", "$TMP", "$DATA"].iter().any(|own| grant.value.starts_with(own));
        match grant.kind {
            GrantKind::Exec if !is_own => programs.push(grant.value.clone()),
            GrantKind::Use | GrantKind::Read | GrantKind::Write if !is_own => {
                lines.push(grant.describe())
            }
            _ => {}
        }
    }
    programs.extend(manifest.exec.shell.then(|| "a shell".into()));
    programs.extend(manifest.exec.project.then(|| "programs that it writes".into()));
    lines.extend((!programs.is_empty()).then(|| format!("run {}", listed(programs, 12))));
    // The line that nearly every skill has. A preset or a secret may bring hosts too.
    let brings_hosts =
        |grant: &Grant| matches!(grant.kind, GrantKind::Net | GrantKind::Use | GrantKind::Secret);
    let workspace = Grant { kind: GrantKind::Use, value: "workspace".into() }.describe();
    if let Some(line) = lines
        .iter_mut()
        .find(|line| **line == workspace)
        .filter(|_| !risk.reach.iter().any(brings_hosts))
    {
        line.push_str(", with no network");
    }
    let plain = risk.reach.iter().filter(|grant| grant.kind != GrantKind::Secret);
    lines.extend(plain.map(|grant| grant.describe()).chain(secrets_in_words(risk)));
    for declared in manifest
        .declarations()
        .filter(|declared| risk.classes.iter().any(|(class, _)| *class == declared.class))
    {
        lines.push(format!(
            "reach {} (it says: \"{}\")",
            declared.class.spec().about,
            printable(&declared.why)
        ));
    }
    if lines.is_empty() { vec!["read its own files".into()] } else { lines }
}
