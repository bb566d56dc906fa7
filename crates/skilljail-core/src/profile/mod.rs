//! A project's profile: the rules that the project needs, whichever skill is at work.
//!
//! It has a manifest's schema, and is added to each skill that [uses the
//! workspace](crate::manifest::Manifest::uses_workspace). [`Draft`] proposes one, and grants nothing.

mod draft;
mod ports;
mod sources;

use std::path::{Path, PathBuf};

pub use draft::{Draft, DraftRule};
pub use sources::{Sources, variables_in};

use crate::denial::rule_for;
use crate::host_env::HostEnv;
use crate::input;
use crate::manifest::{
    Anchor, Entry, Grant, GrantKind, MAX_MANIFEST_BYTES, Manifest, ManifestError, RulePath,
};
use crate::net::HostRule;
use crate::path::CanonicalPath;
use crate::policy::{Additions, Policy, Risk, Scope};
use crate::presets;
use crate::skill::{Skill, sha256};
use crate::workspace::{Repository, Workspace};

/// The team's profile, at the top of the repository. No jail can write a file of this name.
pub const FILE: &str = ".skilljail.yaml";

/// A profile's file, as it is now.
pub struct ProfileFile {
    pub path: PathBuf,
    /// Of the text, so that a checkout with other line endings has the same hash.
    pub sha256: String,
    pub manifest: Result<Manifest, ManifestError>,
}

impl ProfileFile {
    /// The checkout's own file, or else the main checkout's, which a worktree lacks while it is untracked.
    pub fn of(repository: &Repository) -> Option<Self> {
        let paths = [&repository.checkout, &repository.root].map(|dir| dir.join(FILE));
        let path = paths.into_iter().find(|path| path.symlink_metadata().is_ok())?;
        let text = Self::read(&path);
        let sha256 = sha256(text.as_deref().unwrap_or_default().as_bytes());
        let manifest = text.and_then(|text| Manifest::parse(&text)).map_err(|it| it.in_file(&path));
        Some(Self { path, sha256, manifest })
    }

    fn read(path: &Path) -> Result<String, ManifestError> {
        // The target of a symlink could be a file that a jail can write, or a secret, which a
        // parser's error would quote.
        if path.is_symlink() {
            return Err(ManifestError::at(0, "it is a symlink", "put the file itself there"));
        }
        let hint = "a profile is a readable text file of at most 64 KiB";
        let bytes = input::read_bytes(path, MAX_MANIFEST_BYTES);
        bytes.map(|it| input::decode(&it)).map_err(|error| ManifestError::at(0, error, hint))
    }
}

/// In a profile, `$WORKSPACE` is the top of the checkout. So this rule opens the whole repository to
/// work that starts in a subdirectory.
pub fn whole_repository() -> Grant {
    Grant { kind: GrantKind::Write, value: "$WORKSPACE".into() }
}

/// Whether `grant` belongs in the project's profile: a toolchain, a loopback port or a plain variable.
pub fn is_project_need(grant: &Grant) -> bool {
    match grant.kind {
        GrantKind::Use => presets::find(&grant.value).is_some_and(presets::Preset::is_detected),
        GrantKind::Net => grant.value.parse::<HostRule>().is_ok_and(|rule| rule.is_loopback()),
        GrantKind::Listen => true,
        _ => grant.is_plain_variable(),
    }
}

/// The `fs.deny` rules of every profile at or above the project, approved or not.
///
/// They take nothing but access away. And a jail could otherwise shed them, by running `git init`
/// in a subdirectory to make that a project of its own.
pub fn denied(host: &HostEnv, workspace: &Workspace) -> Vec<Entry> {
    let mut denied = Vec::new();
    for (dir, file) in at_and_above(host, workspace) {
        let mut entries = file.manifest.map(|it| it.fs.deny).unwrap_or_default();
        if dir != *workspace.project() {
            entries.iter_mut().for_each(|entry| make_absolute(entry, host, &dir));
        }
        denied.extend(entries);
    }
    denied
}

/// Refuses if a mistake in a profile would switch off its `fs.deny` rules.
pub(crate) fn check_denials_are_read(
    host: &HostEnv,
    workspace: &Workspace,
) -> Result<(), ManifestError> {
    for (_, ProfileFile { path, manifest, .. }) in at_and_above(host, workspace) {
        let may_deny =
            || ProfileFile::read(&path).is_ok_and(|it| it.to_lowercase().contains("deny"));
        if manifest.is_err() && may_deny() {
            manifest?;
        }
    }
    Ok(())
}

fn at_and_above(
    host: &HostEnv,
    workspace: &Workspace,
) -> impl Iterator<Item = (CanonicalPath, ProfileFile)> {
    let dirs = workspace.project().self_and_ancestors().take_while(|dir| *dir != host.home);
    dirs.filter_map(|dir| {
        let file = ProfileFile::of(&Repository { root: dir.clone(), checkout: dir.clone() })?;
        Some((dir, file))
    })
}

/// What a profile's rule lets a skill do, as a verb phrase.
pub fn describe(grant: &Grant) -> String {
    if *grant == whole_repository() {
        "read and change the whole repository, from any of its folders".into()
    } else {
        grant.describe()
    }
}

/// The rules of `profile` as they apply in `workspace`, where `$WORKSPACE` may be a subdirectory.
pub fn anchor(mut profile: Additions, host: &HostEnv, workspace: &Workspace) -> Additions {
    let checkout = &workspace.repository().checkout;
    let Manifest { fs, exec, .. } = &mut profile.rules;
    let is_top = |entry: &mut Entry| below_workspace(entry) == Some("");
    let has_top = fs.write.extract_if(.., is_top).count() > 0;
    if checkout == workspace.project() {
        return profile;
    }
    profile.whole_repository = has_top;
    for list in [&mut fs.read, &mut fs.write, &mut fs.deny, &mut exec.allow] {
        list.iter_mut().for_each(|entry| make_absolute(entry, host, checkout));
    }
    profile
}

fn make_absolute(entry: &mut Entry, host: &HostEnv, workspace: &Path) {
    if let Some(rest) = below_workspace(entry) {
        // Nothing is below `/dev/null`, so the rule starts with `~` or `/`, and not with `$WORKSPACE`.
        let top = rule_for(host, Path::new("/dev/null"), workspace);
        entry.text = format!("{top}/{rest}").trim_end_matches('/').into();
    }
}

fn below_workspace(entry: &Entry) -> Option<&str> {
    RulePath::parse(&entry.text).ok().filter(|path| path.anchor == Anchor::Workspace)?;
    Some(entry.text.split_once('/').map_or("", |(_, rest)| rest.trim_matches('/')))
}

/// A skill with no files, for resolving a profile's rules with no real skill at hand.
pub fn any_skill(host: &HostEnv) -> Skill {
    let root: CanonicalPath = host.state.child("any-skill");
    Skill { name: "*".into(), id: "*".into(), found_at: root.to_path_buf(), root, plugin: None }
}

/// Checks `profile` as a manifest is checked, and returns what a person should weigh in it.
pub fn risk(
    profile: &Manifest,
    host: &HostEnv,
    workspace: &Workspace,
) -> Result<Risk, ManifestError> {
    let mut additions = Additions { rules: profile.clone(), ..Additions::default() };
    additions.rules.env.pass.retain(|name| crate::env_vars::is_named_like_credential(&name.text));
    let additions = anchor(additions, host, workspace);
    let whole = workspace.with_whole_repository(host).ok().filter(|_| additions.whole_repository);
    let (manifest, skill) = (additions.applied_to(&Manifest::workspace_only()), any_skill(host));
    let scope = Scope::new(host, whole.as_ref().unwrap_or(workspace), &skill);
    Ok(Policy::resolve(&manifest, scope)?.risk)
}
