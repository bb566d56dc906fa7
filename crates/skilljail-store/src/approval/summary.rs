//! The words in which the user is asked to approve a skill.

use std::collections::BTreeMap;

use skilljail_core::ceiling::{Ceiling, Forbidden};
use skilljail_core::manifest::{Declaration, Grant, GrantKind, Manifest, describe_secret};
use skilljail_core::policy::Risk;
use skilljail_core::text::{listed, printable, shell_word};

use super::offer::Offer;
use crate::lock::{ApprovalStatus, Lock, UserGrant};

/// A rule below one of these reaches only the skill's own files, and is not worth a line.
const OWN_DIRS: [&str; 4] = ["$SKILL", "$PLUGIN", "$TMP", "$DATA"];

impl Offer {
    /// The whole text of the question: what has changed, if anything, and what the skill could do.
    pub fn summary(&self) -> String {
        let name = &self.skill.name;
        let mut text = String::new();
        if let ApprovalStatus::Changed(old, changes) = &self.standing {
            text += &format!("\"{name}\" has changed since you approved it.\n");
            text += &format!("  Files: {}\n", listed(changes, 8));
            text += &indented("  ", &permission_changes(old, &self.lock));
            // The update of a plugin's code comes with its diff.
            if !self.skill.is_code() {
                text += &format!("  To read the changes: /skilljail diff {}\n", shell_word(name));
            }
        }
        let verb = if self.lock.trusted {
            "will be able to"
        } else {
            "will run in a jail, where it can only"
        };
        text + &format!(
            "\"{name}\" {verb}:\n{}{}",
            indented("  - ", &self.abilities()),
            indented(
                "Note: ",
                &[&self.lock.risk_summary.notes[..], &self.lock.above_ceiling()].concat()
            )
        )
    }

    /// What the skill could do once approved, a line each.
    pub fn abilities(&self) -> Vec<String> {
        let Lock { manifest, risk_summary, grants, trusted, .. } = &self.lock;
        let mut lines = if *trusted {
            vec!["do anything that you can, with no jail".into()]
        } else {
            abilities(manifest, risk_summary)
        };
        if grants.iter().any(|granted| may_allow_hosts(&granted.grant)) {
            lines.iter_mut().for_each(|line| *line = line.trim_end_matches(OFFLINE).into());
        }
        lines.extend(grants.iter().map(|granted| granted.grant.describe() + " (granted by you)"));
        lines.extend(load_effects(&self.lock));
        lines
    }
}

impl Lock {
    /// A line for each part of the approval that the skill does not get on this machine.
    pub fn above_ceiling(&self) -> Vec<String> {
        let (ceiling, mut risk) = (Ceiling::in_force(), self.risk_summary.clone());
        if ceiling.blocks(&self.name, &self.tree_sha256) {
            return Vec::new();
        }
        risk.reach.extend(self.grants.iter().map(|granted| granted.grant.clone()));
        // `risk` has neither the classes that the user's grants open, nor the rules of their presets.
        let is_forbidden = |UserGrant { grant, declare, .. }: &&UserGrant| {
            declare.iter().any(|declared| !ceiling.allows_class(declared.class))
                || (grant.kind == GrantKind::Use && ceiling.forbids(grant))
        };
        let forbidden = self.grants.iter().filter(is_forbidden);
        let forbidden = forbidden.map(|it| Forbidden(format!("`{}`", it.grant)).to_string());
        ceiling.excess(&risk).into_iter().chain(forbidden).collect()
    }
}

fn load_effects(lock: &Lock) -> Vec<String> {
    lock.load_effects().iter().map(ToString::to_string).collect()
}

/// A heading, and then the permissions gained (`+`) and lost (`-`).
fn permission_changes(old: &Lock, new: &Lock) -> Vec<String> {
    let [before, after] =
        [old, new].map(|lock| [lock.manifest.lines(), load_effects(lock)].concat());
    let gained = after.iter().filter(|line| !before.contains(line)).map(|line| format!("+ {line}"));
    let lost = before.iter().filter(|line| !after.contains(line)).map(|line| format!("- {line}"));
    let changes: Vec<String> = gained.chain(lost).collect();
    let heading = if changes.is_empty() { "Permissions: unchanged" } else { "Permissions:" };
    [vec![heading.into()], changes].concat()
}

/// Joins `lines`, with `prefix` before each and a newline after it.
pub fn indented(prefix: &str, lines: &[String]) -> String {
    lines.iter().map(|line| format!("{prefix}{line}\n")).collect()
}

/// A line for each secret, with all of the hosts that it is sent to.
pub fn secrets_in_words(risk: &Risk) -> Vec<String> {
    let mut hosts = BTreeMap::<_, Vec<_>>::new();
    let secrets = risk.reach.iter().filter(|grant| grant.kind == GrantKind::Secret);
    for (name, host) in secrets.filter_map(|grant| grant.value.split_once('@')) {
        hosts.entry(name).or_default().push(host);
    }
    hosts.iter().map(|(name, hosts)| describe_secret(name, hosts)).collect()
}

/// What a jail built from `manifest` allows, a line each. The list of programs may be shortened.
/// The reach never is, since that is what the user must see before they agree.
pub fn abilities(manifest: &Manifest, risk: &Risk) -> Vec<String> {
    let mut lines = abilities_in_workspace(manifest, risk);
    let reach = risk.reach.iter().filter(|grant| grant.kind != GrantKind::Secret);
    lines.extend(reach.map(Grant::describe).chain(secrets_in_words(risk)));
    let opened = manifest
        .declarations()
        .filter(|declared| risk.classes.iter().any(|(class, _)| *class == declared.class));
    lines.extend(opened.map(describe_declaration));
    if lines.is_empty() { vec!["read its own files".into()] } else { lines }
}

/// A sensitive class that a manifest opens, with its author's reason.
pub(crate) fn describe_declaration(declared: &Declaration) -> String {
    format!("reach {} (it says: \"{}\")", declared.class.spec().about, printable(&declared.why))
}

/// The notes on rules that are being added to an approval: what is over-broad, what is risky, and
/// what is above `ceiling`.
pub fn notes_on_added_rules(risk: &Risk, ceiling: &Ceiling) -> String {
    let wide = risk.over_broad.iter().map(|it| format!("this is very wide access: {it} (R4)"));
    indented("Note: ", &Vec::from_iter(wide.chain(risk.notes.clone()).chain(ceiling.excess(risk))))
}

/// Ends the line about the project, for a skill that can reach no host.
const OFFLINE: &str = ", with no network";

/// A preset or a secret can allow hosts too.
fn may_allow_hosts(grant: &Grant) -> bool {
    matches!(grant.kind, GrantKind::Net | GrantKind::Use | GrantKind::Secret)
}

/// The rules that are not reach.
fn abilities_in_workspace(manifest: &Manifest, risk: &Risk) -> Vec<String> {
    let is_offline = !risk.reach.iter().any(may_allow_hosts);
    let is_own = |grant: &Grant| OWN_DIRS.iter().any(|dir| grant.value.starts_with(dir));

    let (mut lines, mut programs) = (Vec::new(), Vec::new());
    for grant in manifest.grants().iter().filter(|it| !risk.reach.contains(it) && !is_own(it)) {
        match grant.kind {
            GrantKind::Exec => programs.push(grant.value.clone()),
            GrantKind::Use if grant.value == "workspace" && is_offline => {
                lines.push(grant.describe() + OFFLINE)
            }
            GrantKind::Use | GrantKind::Read | GrantKind::Write => lines.push(grant.describe()),
            _ => {}
        }
    }
    programs.extend(manifest.exec.shell.then(|| "a shell".into()));
    programs.extend(manifest.exec.project.then(|| "programs that it writes".into()));
    lines.extend((!programs.is_empty()).then(|| format!("run {}", listed(programs, 12))));
    lines
}
