//! Suggests one grant, and not one for each file, for a tool that keeps its state in the home
//! directory: the tool's preset if it has one, or else its whole directory.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use skilljail_core::denial::{Denial, rule_for};
use skilljail_core::host_env::HostEnv;
use skilljail_core::manifest::{Grant, GrantKind};
use skilljail_core::mutex::lock_ignoring_poison;
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::{Access, Policy, Refusal};
use skilljail_core::presets;

/// Each entry of these is one tool's, as is each hidden entry of the home directory itself.
#[rustfmt::skip]
const SHARED_DIRS: [&str; 6] =
    [".config", ".cache", ".local/share", ".local/state", "Library/Application Support", "Library/Caches"];

const MAX_REMEMBERED: usize = 64;
const MAX_NAMED: usize = 4;

/// The directories that a jail's programs have looked for and not found, which matters only if
/// their command then fails.
#[derive(Default)]
pub struct ToolState {
    probed: Mutex<BTreeMap<PathBuf, Access>>,
    /// Each piece of advice is given once, since most failures have other causes.
    given: Mutex<HashSet<String>>,
}

/// `~/.TOOL`, `~/.config/TOOL` or the like, for a path at or below one.
pub fn tool_dir(host: &HostEnv, path: &Path) -> Option<PathBuf> {
    let rest = path.strip_prefix(&host.home).ok()?;
    if let Some(shared) = SHARED_DIRS.iter().find(|dir| rest.starts_with(dir)) {
        return Some(host.home.join(shared).join(rest.strip_prefix(shared).ok()?.iter().next()?));
    }
    let first = rest.iter().next().filter(|it| it.as_encoded_bytes().starts_with(b"."))?;
    (first != ".local").then(|| host.home.join(first))
}

/// Whether a rule for all of `dir` would be accepted, with no sensitive class to declare.
fn is_grantable(policy: &Policy, access: Access, dir: &Path) -> bool {
    let dir = CanonicalPath::assume(dir);
    !policy.files.project().is_within(&dir)
        && matches!(policy.files.decide(access, &dir), Err(Refusal::NotGranted))
}

/// The preset that the policy lacks, and that brings a cache or a settings file at or around `path`.
fn preset_for(host: &HostEnv, policy: &Policy, path: &Path) -> Option<Grant> {
    let mut unused = presets::all().filter(|(name, _)| !has_preset(policy, name));
    let (name, _) = unused.find(|(_, preset)| {
        let caches = preset.toolchain.caches.iter().filter_map(|it| it.find(host));
        let settings = preset.toolchain.settings.iter().filter_map(|it| it.find(host));
        let is_near = |own: PathBuf| {
            path.starts_with(&own) || (own.starts_with(path) && tool_dir(host, path).is_some())
        };
        caches.chain(settings).any(is_near)
    })?;
    Some(Grant { kind: GrantKind::Use, value: name.into() })
}

fn has_preset(policy: &Policy, name: &str) -> bool {
    policy.setup.presets.iter().any(|it| it == name)
}

/// Whether `name` is one that `mkstemp` or its like would make.
fn is_temp_name(name: &str) -> bool {
    let is_random = |run: &str| {
        let has = |kind: fn(&u8) -> bool| run.as_bytes().iter().any(kind);
        let is_mixed_case = has(u8::is_ascii_uppercase) && has(u8::is_ascii_lowercase);
        run.len() >= 6 && (has(u8::is_ascii_digit) || is_mixed_case)
    };
    let mut runs = name.split(|c: char| !c.is_ascii_alphanumeric());
    runs.any(|run| run.starts_with("tmp") || run == "temp" || is_random(run))
}

/// Widens the grant that `denial` suggests for `path`, so that it also covers the refusals that would follow.
/// `is_named` says that the program's command line has the file's name.
pub fn widen(
    host: &HostEnv,
    policy: &Policy,
    access: Access,
    path: &Path,
    is_named: bool,
    denial: Denial,
) -> Denial {
    if denial.grant.as_ref().is_none_or(|grant| grant.kind != access.into()) {
        return denial;
    }
    let cache = policy.setup.caches.iter().find(|it| path.starts_with(&it.dir));
    if let Some(cache) = cache.filter(|_| access == Access::Write) {
        let reason = "your own cache is never changed, and this jail has no private layer over it";
        return Denial::new(format!("write {}", host.show(&cache.dir)), reason, None);
    }
    if !is_named && let Some(preset) = preset_for(host, policy, path) {
        return Denial { grant: Some(preset), class: None, ..denial };
    }
    if denial.class.is_some() {
        return denial;
    }
    let rule = |path: &Path| rule_for(host, policy.files.project(), path);
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_temp = access == Access::Write && !is_named && !path.exists() && is_temp_name(&name);
    let dir = tool_dir(host, path).filter(|dir| !is_temp || dir != path);
    let parent = path.parent().filter(|_| is_temp);
    let value = match (dir.filter(|dir| is_grantable(policy, access, dir)), parent) {
        (Some(dir), _) => Some(rule(&dir)),
        // The program writes `NAME.XXXXXX` and renames it. Its directory is too wide, so suggest `NAME*`.
        (None, Some(parent)) if host.home.starts_with(parent) || is_shared(host, parent) => {
            let stem = name.char_indices().skip(1).find(|(_, c)| ".-_~".contains(*c));
            let stem = stem.map(|(end, _)| &name[..end]).filter(|stem| !is_temp_name(stem));
            stem.map(|stem| rule(&parent.join(stem)) + "*")
        }
        (None, Some(parent)) => Some(rule(parent)),
        (None, None) => return denial,
    };
    Denial { grant: value.map(|value| Grant { kind: access.into(), value }), ..denial }
}

fn is_shared(host: &HostEnv, dir: &Path) -> bool {
    SHARED_DIRS.iter().any(|shared| dir == host.home.join(shared))
}

impl ToolState {
    pub fn note_probe(&self, dir: PathBuf, access: Access) {
        let mut probed = lock_ignoring_poison(&self.probed);
        if probed.len() < MAX_REMEMBERED {
            let known = probed.entry(dir).or_insert(access);
            *known = access.max(*known);
        }
    }

    /// Call it after every command. Only one that `has_failed`, or that commits or pushes, gets advice.
    pub fn take_denials(
        &self,
        host: &HostEnv,
        policy: &Policy,
        command: &str,
        has_failed: bool,
    ) -> Vec<Denial> {
        let probed = std::mem::take(&mut *lock_ignoring_poison(&self.probed));
        let words = words_of(command);
        // A hook that finds no settings often lets everything pass.
        let may_run_hooks =
            words.contains("git") && ["commit", "push"].iter().any(|it| words.contains(it));
        if !has_failed && !may_run_hooks {
            return Vec::new();
        }
        // A jail moves the usual caches by variables, so a tool never looks for the user's.
        let by_command = presets::all().filter(|_| has_failed).filter_map(|(name, preset)| {
            let is_run = preset.toolchain.commands.iter().any(|it| words.contains(&**it));
            let seen = (is_run && !has_preset(policy, name)).then_some(&preset.toolchain)?;
            Some((seen.evidence(host)?, Grant { kind: GrantKind::Use, value: name.into() }))
        });
        let by_probe = probed.into_iter().filter_map(|(dir, access)| {
            let whole = is_grantable(policy, access, &dir) && !holds_cache(policy, &dir);
            let value = rule_for(host, policy.files.project(), &dir);
            let own = whole.then(|| Grant { kind: access.into(), value });
            Some((host.show(&dir), preset_for(host, policy, &dir).or(own)?))
        });
        let mut given = lock_ignoring_poison(&self.given);
        let new = by_command.chain(by_probe).filter(|(_, grant)| given.insert(grant.to_string()));
        let reason = if has_failed {
            "a program that ran keeps its state there, which may be why it failed"
        } else {
            "a program that ran keeps its state there; if that was a git hook, it may have checked nothing"
        };
        let denial = |(place, grant)| Denial::new(format!("use {place}"), reason, Some(grant));
        new.take(MAX_NAMED).map(denial).collect()
    }
}

/// The words of a command line, and the parts of its paths.
pub fn words_of(command: &str) -> HashSet<&str> {
    command.split(|c: char| c.is_whitespace() || ";&|()/\"'".contains(c)).collect()
}

fn holds_cache(policy: &Policy, dir: &Path) -> bool {
    let caches = policy.setup.caches.iter().map(|it| &*it.dir);
    caches.chain(policy.setup.settings.iter().map(|it| &*it.path)).any(|it| it.starts_with(dir))
}
