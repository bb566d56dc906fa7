//! Resolves a manifest into a policy: adds its presets, locates paths, finds programs, admits rules.

use std::path::Path;

use super::Policy;
use super::builder::{PolicyBuilder, UndeclaredClass};
use super::locate::{Layer, LocatedRule, locate};
use super::violation::{ResolveError, Violation};
use crate::access::Access;
use crate::manifest::{Entry, Grant, GrantKind, Manifest, ManifestError};
use crate::path::CanonicalPath;
use crate::presets::{self, Preset};
use crate::programs::{self, ExecRequest};
use crate::scope::Scope;
use crate::system::TMP;

impl Policy {
    /// What `manifest` would allow. An error has the manifest's line; the caller adds the file.
    pub fn resolve(manifest: &Manifest, scope: Scope) -> Result<Self, ManifestError> {
        resolve(manifest, scope, UndeclaredClass::Refuse).map_err(|it| it.error)
    }

    /// As [`Self::resolve`], for a manifest that was valid when it was approved. A rule that has
    /// since come to lie inside a sensitive class, as when a release protects a new name, is
    /// skipped with a note.
    ///
    /// This checks no approval: [`authorize`](crate::authorize::authorize) does.
    pub fn resolve_approved(manifest: &Manifest, scope: Scope) -> Result<Self, ManifestError> {
        resolve(manifest, scope, UndeclaredClass::Skip).map_err(|it| it.error)
    }

    /// The composition rule for which [`Self::resolve`] refuses `manifest`, if that is the cause.
    pub fn violation(manifest: &Manifest, scope: Scope) -> Option<Violation> {
        resolve(manifest, scope, UndeclaredClass::Refuse).err()?.violation
    }
}

fn resolve(
    manifest: &Manifest,
    scope: Scope,
    on_undeclared: UndeclaredClass,
) -> Result<Policy, ResolveError> {
    let presets = manifest.uses.iter().map(find_preset).collect::<Result<Vec<_>, _>>()?;
    let mut layers = vec![Layer { preset: None, manifest }];
    for (entry, preset) in manifest.uses.iter().zip(&presets) {
        layers.push(Layer { preset: Some(&entry.text), manifest: &preset.permissions });
    }

    let (mut granted, mut denied, mut executables) = (Vec::new(), Vec::new(), Vec::new());
    let installed = presets.iter().any(|preset| preset.installed_programs);
    let mut wanted = ExecRequest { installed, ..ExecRequest::default() };
    for layer in &layers {
        let Manifest { fs, exec, .. } = layer.manifest;
        granted.extend(locate(scope, layer, &fs.read, "fs.read", Access::Read)?);
        granted.extend(locate(scope, layer, &fs.write, "fs.write", Access::Write)?);
        denied.extend(locate(scope, layer, &fs.deny, "fs.deny", Access::Read)?);
        for entry in &exec.allow {
            programs::reject_privileged(entry)?;
            if entry.text.contains(['/', '$', '~']) {
                executables.extend(locate(scope, layer, [entry], "exec.allow", Access::Read)?);
            } else {
                wanted.names.push((entry.text.clone(), layer.preset.is_none()));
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

    let mut builder = PolicyBuilder::new(scope, writable_on_host.collect(), on_undeclared);
    for (entry, preset) in manifest.uses.iter().zip(&presets) {
        if preset.services.iter().any(|service| service.is_reach()) {
            builder.risk.add_reach(Grant { kind: GrantKind::Use, value: entry.text.clone() });
        }
    }
    builder.files.deny = denied.into_iter().map(|located| located.rule).collect();
    for located in &executables {
        if builder.admit(located, GrantKind::Exec, &untrusted)? {
            wanted.paths.push(base_of(located));
        }
    }
    let found = programs::resolve(scope, &wanted, &untrusted);
    builder.add_programs(&found);
    for located in &granted {
        builder.admit(located, located.rule.access.into(), &untrusted)?;
    }
    if scope.workspace.roots().iter().any(|root| wanted.writable.contains(root)) {
        builder.add_git_directory();
    }
    Ok(builder.finish(&layers, found.programs, &presets)?)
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
    writable.chain(scope.workspace.roots()).chain(skill).cloned().collect()
}
