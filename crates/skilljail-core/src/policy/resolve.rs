//! Resolves a manifest into a policy: adds its presets, locates paths, finds programs, admits rules.

use std::path::Path;

use super::Policy;
use super::additions::Additions;
use super::builder::{PolicyBuilder, UndeclaredClass};
use super::locate::{LocatedRule, RuleSource, locate};
use super::violation::{ResolveError, Violation};
use crate::access::Access;
use crate::ceiling::Ceiling;
use crate::keys::{KeyService, signing_client};
use crate::manifest::{Entry, Grant, GrantKind, Manifest, ManifestError, is_program_path};
use crate::path::CanonicalPath;
use crate::presets::{self, Preset};
use crate::programs::{self, ExecRequest};
use crate::scope::Scope;
use crate::system::TMP;

impl Policy {
    /// What `manifest` would allow. An error has the manifest's line; the caller adds the file.
    pub fn resolve(manifest: &Manifest, scope: Scope) -> Result<Self, ManifestError> {
        let unlimited = &Ceiling::default();
        resolve(manifest, &[], scope, UndeclaredClass::Refuse, unlimited).map_err(|it| it.error)
    }

    /// As [`Self::resolve`], for a manifest that was valid when it was approved. A rule that has
    /// since come to lie inside a sensitive class, as when a release protects a new name, is
    /// skipped with a note.
    ///
    /// This checks no approval: [`authorize`](crate::authorize::authorize) does.
    pub fn resolve_approved(manifest: &Manifest, scope: Scope) -> Result<Self, ManifestError> {
        Self::resolve_under(&Ceiling::default(), manifest, &Additions::default(), scope)
    }

    /// As [`Self::resolve_approved`], with what the user has added to the manifest, and less the rules
    /// that are above `ceiling`.
    pub fn resolve_under(
        ceiling: &Ceiling,
        manifest: &Manifest,
        additions: &Additions,
        scope: Scope,
    ) -> Result<Self, ManifestError> {
        let whole = additions.whole_repository.then(|| {
            let widened = scope.workspace.with_whole_repository(scope.machine);
            widened.map_err(|error| ManifestError::at(0, error, "see `skilljail project`"))
        });
        let whole = whole.transpose()?;
        let scope = Scope { workspace: whole.as_ref().unwrap_or(scope.workspace), ..scope };
        let manifest = additions.applied_to(manifest);
        let policy = resolve(&manifest, &additions.editable, scope, UndeclaredClass::Skip, ceiling);
        let mut policy = policy.map_err(|it| it.error)?;
        policy.plain_variables.extend_from_slice(&additions.plain_variables);
        // A secret's real value never enters a jail.
        policy.plain_variables.retain(|name| policy.secrets.iter().all(|it| it.name != *name));
        Ok(policy)
    }

    /// The composition rule for which [`Self::resolve`] refuses `manifest`, if that is the cause.
    pub fn violation(manifest: &Manifest, scope: Scope) -> Option<Violation> {
        resolve(manifest, &[], scope, UndeclaredClass::Refuse, &Ceiling::default()).err()?.violation
    }
}

fn resolve(
    manifest: &Manifest,
    editable: &[CanonicalPath],
    scope: Scope,
    on_undeclared: UndeclaredClass,
    ceiling: &Ceiling,
) -> Result<Policy, ResolveError> {
    let used = manifest.presets_used();
    let presets = used.iter().map(find_preset).collect::<Result<Vec<_>, _>>()?;
    let mut sources = vec![RuleSource { preset: None, manifest }];
    for (entry, preset) in used.iter().zip(&presets) {
        sources.push(RuleSource { preset: Some(&entry.text), manifest: &preset.permissions });
    }

    let (mut granted, mut denied, mut executables) = (Vec::new(), Vec::new(), Vec::new());
    let installed = presets.iter().any(|preset| preset.installed_programs);
    let mut wanted = ExecRequest { installed, ..ExecRequest::default() };
    for source in &sources {
        let Manifest { fs, exec, .. } = source.manifest;
        granted.extend(locate(scope, source, &fs.read, "fs.read", Access::Read)?);
        granted.extend(locate(scope, source, &fs.write, "fs.write", Access::Write)?);
        denied.extend(locate(scope, source, &fs.deny, "fs.deny", Access::Read)?);
        for entry in &exec.allow {
            programs::reject_privileged(entry)?;
            if is_program_path(&entry.text) {
                executables.extend(locate(scope, source, [entry], "exec.allow", Access::Read)?);
            } else {
                wanted.names.push((entry.text.clone(), source.preset.is_none()));
            }
        }
        wanted.shell |= exec.shell;
        wanted.project |= exec.project;
    }
    let base_of = |located: &LocatedRule| located.rule.path.base().clone();
    wanted.writable =
        granted.iter().filter(|it| it.rule.access == Access::Write).map(base_of).collect();
    let writable_on_host = granted.iter().filter(|it| it.rule.writes_to_host()).map(base_of);
    let untrusted = untrusted_dirs(scope, &wanted.writable);

    let own = scope.editable.then_some(&scope.skill.root);
    let writable_on_host = writable_on_host.chain(editable.iter().chain(own).cloned());
    let mut builder = PolicyBuilder::new(scope, writable_on_host.collect(), on_undeclared, ceiling);
    editable.iter().for_each(|directory| builder.add_editable(directory));
    builder.files.has_stand_ins = presets.iter().any(|preset| preset.stand_ins);
    if presets.iter().any(|preset| preset.plugin_state) {
        builder.add_plugin_state();
    }
    for (entry, preset) in used.iter().zip(&presets) {
        let has_service = preset.open_loopback || preset.services.iter().any(|it| it.is_reach());
        if preset.key_service.is_some() || preset.hook_decisions || has_service {
            builder.risk.add_reach(Grant { kind: GrantKind::Use, value: entry.text.clone() });
        }
    }
    builder.files.deny = denied.into_iter().map(|located| located.rule).collect();
    for located in &executables {
        if builder.admit(located, GrantKind::Exec, &untrusted)? {
            wanted.paths.push(base_of(located));
        }
    }
    if presets.iter().any(|preset| preset.key_service == Some(KeyService::GitSign)) {
        wanted.paths.push(signing_client(scope.machine));
    }
    let found = programs::resolve(scope, &wanted, &untrusted);
    builder.add_programs(&found);
    for located in &granted {
        builder.admit(located, located.rule.access.into(), &untrusted)?;
    }
    if scope.workspace.roots().iter().any(|root| wanted.writable.contains(root)) {
        builder.add_git_directory();
    }
    for (entry, preset) in used.iter().zip(&presets) {
        builder.add_toolchain(&entry.text, preset, &untrusted);
    }
    Ok(builder.finish(&sources, found.programs, &presets)?)
}

fn find_preset(entry: &Entry) -> Result<&'static Preset, ManifestError> {
    presets::find(&entry.text).ok_or_else(|| {
        let problem = format!("`{}` is not a preset", entry.text);
        ManifestError::at(entry.line, problem, "update SkillJail")
    })
}

/// The directories in which a skill may have planted a symlink, in this run or an earlier one. A
/// symlink in one of them never widens a rule.
fn untrusted_dirs(scope: Scope, writable: &[CanonicalPath]) -> Vec<CanonicalPath> {
    // A rule for `/tmp` grants the jail's private one, so the skill cannot write to the host's.
    let writable = writable.iter().filter(|root| ***root != *Path::new(TMP));
    let skill = [&scope.skill.root].into_iter().chain(&scope.skill.plugin);
    let checkout = [&scope.workspace.repository().checkout];
    writable.chain(scope.workspace.roots()).chain(checkout).chain(skill).cloned().collect()
}
