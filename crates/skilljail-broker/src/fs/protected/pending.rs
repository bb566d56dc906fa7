//! What the running command believes that it did to protected files.
//!
//! None of it is on the disk, and no read returns it. It is kept so that a change made in steps,
//! such as two appends, a `chmod`, or a temp file and a rename, ends as one whole proposal.

use std::collections::BTreeMap;

use rustix::fs::{self, MemfdFlags, Mode};
use skilljail_core::classes::Class;
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::{FileKind, Refusal};

use super::checkout::note_missed_update;
use super::content::{deny_late, has_content, is_in_head, is_staged, propose};
use crate::caller::Caller;
use crate::fs::access::AccessControl;
use crate::path_fd::PathFd;
use crate::reply::SyscallResult;
use crate::syscall::PathArg;

/// Past either limit, each step is proposed by itself.
const MAX_FILES: usize = 100;
const MAX_BYTES: usize = 16 << 20;
/// These programs never write a file that they remove, so their removals are refused at once.
const REMOVERS: [&str; 3] = ["rm", "unlink", "find"];

#[derive(Default)]
pub struct PendingChanges {
    versions: BTreeMap<CanonicalPath, Version>,
    /// Removals that were answered with success and not made, in case the file is written again.
    removals: BTreeMap<CanonicalPath, Refusal>,
}

pub struct Version {
    pub content: Vec<u8>,
    pub mode: Mode,
    refusal: Refusal,
    /// False for what may be a temp file, which is reported only if the command does not rename it.
    is_reported: bool,
}

/// Whether `path` is new in a directory where every name is protected, as an editor's temp file is.
pub fn may_be_temp_file(access: &AccessControl, path: &CanonicalPath) -> bool {
    let any_name = CanonicalPath::lexical(path.with_file_name("any"));
    !path.exists() && access.decide_write(&any_name, FileKind::File).is_err()
}

impl PendingChanges {
    pub fn version(&self, path: &CanonicalPath) -> Option<&Version> {
        self.versions.get(path)
    }

    pub fn forget_version(&mut self, path: &CanonicalPath) {
        self.versions.remove(path);
    }

    pub fn seems_removed(&self, path: &CanonicalPath) -> bool {
        self.removals.contains_key(path)
    }

    /// Returns whether a removal of `path` was pending.
    pub fn cancel_removal(&mut self, path: &CanonicalPath) -> bool {
        self.removals.remove(path).is_some()
    }

    /// Takes a closed write. It is refused, unless it changes nothing or may be to a temp file.
    pub fn write(
        &mut self,
        access: &AccessControl,
        path: &CanonicalPath,
        refusal: &Refusal,
        content: &[u8],
        mode: Mode,
    ) -> Result<(), Refusal> {
        let (copy, refusal) = (content.into(), refusal.clone());
        let version = Version { content: copy, mode, refusal: refusal.clone(), is_reported: false };
        if may_be_temp_file(access, path) && self.keep(path, version) {
            return Ok(());
        }
        self.require_unchanged(access, path, refusal, content, mode)
    }

    /// Whether a refused removal is answered with success, since the file may be written again as
    /// it was. Hook managers reinstall their hooks in that way.
    pub fn defer_removal(
        &mut self,
        access: &AccessControl,
        caller: &Caller,
        path: &CanonicalPath,
        refusal: &Refusal,
    ) -> bool {
        self.forget_version(path);
        let is_hook =
            matches!(refusal, Refusal::Git(_)) || refusal.class() == Some(Class::GitHooks);
        let is_deferred = if caller.is_git() {
            // git unlinks a file before it writes the new version, which is the one to propose.
            is_staged(access, path, refusal, true) && is_in_head(access, path)
        } else {
            is_staged(access, path, refusal, is_hook)
                && !REMOVERS.contains(&&*caller.program_name())
        };
        if is_deferred && caller.is_git() {
            note_missed_update(access, path);
        }
        if is_deferred {
            self.removals.insert(path.clone(), refusal.clone());
        } else {
            propose(access, path, refusal, None, Mode::empty());
        }
        is_deferred
    }

    /// An empty memfd that answers `stat` for a new file that is only pending, since the `chmod`
    /// program calls `stat` first. Every other program gets `ENOENT`.
    pub fn file_for_chmod(
        &self,
        access: &AccessControl,
        caller: &Caller,
        at: &PathArg,
    ) -> Option<PathFd> {
        if self.versions.is_empty() || caller.program_name() != "chmod" {
            return None;
        }
        let missing = access.resolver(caller).file(at, true).ok().filter(|it| it.file.is_err())?;
        let memfd = fs::memfd_create("pending", MemfdFlags::CLOEXEC).ok()?;
        fs::fchmod(&memfd, self.version(&missing.path)?.mode).ok()?;
        PathFd::new(memfd).ok()
    }

    /// Whether `path` has a pending version, which then takes `mode`.
    pub fn chmod(&mut self, access: &AccessControl, path: &CanonicalPath, mode: Mode) -> bool {
        let Some(version) = self.versions.get_mut(path) else { return false };
        version.mode = mode;
        if version.is_reported {
            refuse(access, path, version);
        }
        true
    }

    /// Renames a temp file that is only pending. `None` if `from` is none, or `to` takes no proposal.
    pub fn rename(
        &mut self,
        access: &mut AccessControl,
        caller: &Caller,
        from: &CanonicalPath,
        to: &CanonicalPath,
    ) -> Option<SyscallResult<()>> {
        self.version(from).filter(|version| !version.is_reported)?;
        let refusal = access.check_write(to, FileKind::File).err();
        let refusal = refusal.filter(|refusal| is_staged(access, to, refusal, true))?;
        let Version { content, mode, .. } = self.versions.remove(from)?;
        Some(self.rename_over(access, caller, to, &refusal, &content, mode))
    }

    /// An editor saves by renaming a copy over the file. That succeeds only if nothing would change.
    pub fn rename_over(
        &mut self,
        access: &AccessControl,
        caller: &Caller,
        to: &CanonicalPath,
        refusal: &Refusal,
        content: &[u8],
        mode: Mode,
    ) -> SyscallResult<()> {
        let seemed_removed = self.cancel_removal(to);
        self.require_unchanged(access, to, refusal.clone(), content, mode).map_err(|refusal| {
            if seemed_removed {
                deny_late(access, to, &refusal);
            }
            access.deny_write(caller, to, &refusal)
        })
    }

    /// The command has ended: what it removed stays removed, and what it did not rename was no temp file.
    pub fn refuse_all(&mut self, access: &AccessControl) {
        let Self { versions, removals } = std::mem::take(self);
        for (path, refusal) in removals {
            propose(access, &path, &refusal, None, Mode::empty());
            deny_late(access, &path, &refusal);
        }
        for (path, version) in versions.iter().filter(|(_, version)| !version.is_reported) {
            refuse(access, path, version);
        }
    }

    fn require_unchanged(
        &mut self,
        access: &AccessControl,
        path: &CanonicalPath,
        refusal: Refusal,
        content: &[u8],
        mode: Mode,
    ) -> Result<(), Refusal> {
        let has_mode = |file: PathFd| !(file.permissions() ^ mode).contains(Mode::XUSR);
        if PathFd::open(path).is_ok_and(has_mode) && has_content(path, content) {
            self.forget_version(path);
            return Ok(());
        }
        propose(access, path, &refusal, Some(content), mode);
        let content = content.into();
        self.keep(path, Version { content, mode, refusal: refusal.clone(), is_reported: true });
        Err(refusal)
    }

    /// Returns whether there was room.
    fn keep(&mut self, path: &CanonicalPath, version: Version) -> bool {
        self.forget_version(path);
        let bytes: usize =
            self.versions.values().chain([&version]).map(|it| it.content.len()).sum();
        let has_room = self.versions.len() < MAX_FILES && bytes <= MAX_BYTES;
        self.versions.extend(has_room.then(|| (path.clone(), version)));
        has_room
    }
}

fn refuse(access: &AccessControl, path: &CanonicalPath, version: &Version) {
    propose(access, path, &version.refusal, Some(&version.content), version.mode);
    deny_late(access, path, &version.refusal);
}
