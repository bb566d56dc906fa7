//! Which paths a jail sees, and with which rights.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use skilljail_core::input::list_dir;
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::system::{DATA, PROVIDED, SHM, TMP};
use skilljail_core::policy::{Access, Policy};

/// The host directories behind the jail's private ones. Without one, a tmpfs is used.
#[derive(Clone, Debug, Default)]
pub struct Storage {
    pub tmp: Option<PathBuf>,
    pub data: Option<PathBuf>,
    /// The skill's directory, and a copy that is mounted in its place.
    pub skill_copy: Option<(CanonicalPath, PathBuf)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    /// The same path on the host.
    Host,
    /// A host directory that only this skill sees.
    Private(PathBuf),
    /// A tmpfs.
    Memory,
    /// An empty directory, or an unreadable file, that hides what the host has there.
    Mask { is_folder: bool },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mount {
    pub at: CanonicalPath,
    pub source: Source,
    pub writable: bool,
    pub executable: bool,
}

/// Which of the policy's write rules get a writable mount.
#[derive(Clone, Copy)]
pub enum WritableMounts {
    /// A broker keeps the rest of each mount closed.
    All,
    /// With no broker, everything in a writable mount can be written. So a glob, or a path that
    /// does not exist yet, gets none: it would need a mount of the whole parent directory.
    ExactPaths,
    None,
}

/// The jail has its own of these directories, so no rule shows the host's.
pub(super) fn is_replaced(path: &Path) -> bool {
    ["/", "/proc", "/dev", TMP, "/run"].iter().any(|own| path == Path::new(own))
}

/// The host paths that must be mounted for a rule on `base`.
fn mount_points(base: &CanonicalPath, access: Access) -> Vec<CanonicalPath> {
    if base.parent().is_none() {
        let real =
            list_dir("/").into_iter().filter(|entry| !is_replaced(entry) && !entry.is_symlink());
        return real.map(CanonicalPath::assume).collect();
    }
    // A path that is yet to be created is reached through its nearest existing ancestor. The broker
    // keeps the rest of that directory closed, so no placeholder is needed on the host.
    let depth = if access == Access::Write { usize::MAX } else { 1 };
    let existing = base.self_and_ancestors().take(depth).find(|path| path.exists());
    existing.filter(|path| !is_replaced(path) && !path.starts_with(PROVIDED)).into_iter().collect()
}

pub(super) fn for_policy(
    policy: &Policy,
    storage: &Storage,
    writable: WritableMounts,
) -> Vec<Mount> {
    let Policy { files, programs, .. } = policy;
    let code = programs.runnable.iter().chain(&programs.loadable);
    let code: Vec<_> = code.filter(|path| !files.is_private(path)).cloned().collect();
    let mut mounts = host_mounts(policy, &code, writable);

    if let Some((at, copy)) = storage.skill_copy.clone() {
        mounts.retain(|mount| !mount.at.is_within(&at));
        let executable = code.iter().any(|path| at.is_within(path) || path.is_within(&at));
        mounts.push(Mount { at, source: Source::Private(copy), writable: true, executable });
    }
    // For a granted `/tmp/a/b`, `/tmp/a` becomes a read-only tmpfs. As a plain directory in the jail's
    // own writable `/tmp`, it could be renamed or replaced by a symlink.
    for at in files.host_in_tmp() {
        if mounts.iter().all(|mount| mount.at != *at)
            && policy.links.iter().all(|link| link.at != **at)
        {
            mounts.push(Mount {
                at: at.clone(),
                source: Source::Memory,
                writable: false,
                executable: false,
            });
        }
    }
    for (path, dir) in [(TMP, &storage.tmp), (DATA, &storage.data), (SHM, &None)] {
        let at = CanonicalPath::in_jail(path);
        let is_inside = |path: &CanonicalPath| path.is_within(&at) && files.is_private(path);
        let is_granted =
            files.rules().iter().any(|rule| rule.private && is_inside(rule.path.base()));
        if is_granted || path == TMP {
            let executable = programs.runnable.iter().any(is_inside);
            let source = dir.clone().map_or(Source::Memory, Source::Private);
            mounts.push(Mount { at, source, writable: true, executable });
        }
    }
    mounts.sort_by(|a, b| a.at.cmp(&b.at));
    mounts
}

/// `code` is what may be executed or mapped. Every other mount is `noexec`.
fn host_mounts(policy: &Policy, code: &[CanonicalPath], writable: WritableMounts) -> Vec<Mount> {
    let (mut points, mut writable_points) = (BTreeSet::new(), Vec::new());
    for rule in policy.files.rules().iter().filter(|rule| !rule.private) {
        let access = match writable {
            WritableMounts::All => rule.access,
            WritableMounts::ExactPaths if rule.path.base().exists() && !rule.path.is_glob() => {
                rule.access
            }
            WritableMounts::ExactPaths | WritableMounts::None => Access::Read,
        };
        let needed = mount_points(rule.path.base(), access);
        writable_points.extend(needed.iter().filter(|_| access == Access::Write).cloned());
        points.extend(needed);
    }
    let barred = &policy.programs.barred;
    for path in code.iter().chain(barred) {
        if !points.contains(path) {
            points.extend(mount_points(path, Access::Read));
        }
    }
    let mut mounts: Vec<Mount> = Vec::new();
    for at in points {
        let writable = at.is_within_any(&writable_points);
        let executable = at.is_within_any(code) && !barred.contains(&at);
        // A mount with its parent's flags would only cost time, and make a rename across it fail.
        let parent = mounts.iter().rfind(|parent| at.is_within(&parent.at));
        if parent
            .is_none_or(|parent| (parent.writable, parent.executable) != (writable, executable))
        {
            mounts.push(Mount { at, source: Source::Host, writable, executable });
        }
    }
    mounts
}
