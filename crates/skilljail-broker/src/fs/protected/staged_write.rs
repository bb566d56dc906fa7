//! Stages a write in memory, so that its content is checked before any of it is on the disk.
//!
//! The writer gets a memfd. Once it has closed that, and before its next syscall is answered, the
//! broker checks a copy of the content and writes the real file itself.

use std::os::fd::OwnedFd;

use rustix::fs::{self, FlockOperation, Mode, OFlags};
use rustix::io::Errno;
use skilljail_core::git::checked::Checked;
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::{Access, Refusal};

use super::checkout::{Checkouts, is_checkout, may_check_out};
use super::committed::CommittedSecrets;
use super::content::{
    current_content, deny_late, has_content, is_staged, read_content, replace, reply_on_checkout_fd,
};
use super::git_files;
use super::pending::{PendingChanges, may_be_temp_file};
use crate::caller::Caller;
use crate::fs::access::AccessControl;
use crate::fs::memfd::Memfd;
use crate::fs::stat::answer_lookup;
use crate::path_fd::{PathFd, inode_of, open_parent};
use crate::reply::{Reply, SyscallResult};
use crate::resolve::Process;
use crate::syscall::{CHECKOUT_FD, Lookup, NewEntry};

const MAX_OPEN_WRITES: usize = 64;
const TOO_LARGE: &str = "it is protected, and the change is larger than the limit of 2 MiB";

#[derive(Default)]
pub struct ProtectedWrites {
    open: Vec<StagedWrite>,
    pub pending: PendingChanges,
    pub checkouts: Checkouts,
    pub committed: CommittedSecrets,
}

/// What the content must be for a staged write to go ahead.
#[derive(Clone, Copy, PartialEq)]
enum Condition {
    GitFile(Checked),
    InHistory,
    Unchanged,
}

struct StagedWrite {
    path: CanonicalPath,
    refusal: Refusal,
    condition: Condition,
    /// The writer's memfd, opened separately. Its mode is the one that the real file is to have.
    reader: OwnedFd,
    /// The real file was written early, to answer an `fstat`.
    is_committed: bool,
}

impl StagedWrite {
    fn mode(&self) -> SyscallResult<Mode> {
        Ok(Mode::from(fs::fstat(&self.reader)?.st_mode & 0o777))
    }
}

/// `None` if no content could make this `open` acceptable, or worth proposing.
fn condition_for(
    access: &AccessControl,
    caller: &Caller,
    path: &CanonicalPath,
    refusal: &Refusal,
    flags: OFlags,
    mode: Mode,
) -> Option<Condition> {
    match git_files::check_for(refusal) {
        // libgit2 starts a repository by creating an empty config.
        Some(check) if caller.is_git() || (check == Checked::Config && !path.exists()) => {
            Some(Condition::GitFile(check))
        }
        None if is_checkout(access, caller, path, refusal) => {
            may_check_out(access, path, refusal).then_some(Condition::InHistory)
        }
        _ => {
            // `sed -i` starts with `mkstemp`, and may end by renaming the same bytes into place.
            let is_mkstemp = flags.contains(OFlags::EXCL) && mode == Mode::RUSR | Mode::WUSR;
            let may_be_no_op = (path.exists() && !flags.contains(OFlags::APPEND))
                || (is_mkstemp && may_be_temp_file(access, path));
            is_staged(access, path, refusal, may_be_no_op).then_some(Condition::Unchanged)
        }
    }
}

impl ProtectedWrites {
    /// Answers an `open` for writing that the policy refused: with a memfd, or else with `EACCES`.
    pub fn stage(
        &mut self,
        access: &AccessControl,
        caller: &Caller,
        path: &CanonicalPath,
        refusal: Refusal,
        flags: OFlags,
        mode: Mode,
    ) -> SyscallResult {
        let condition = condition_for(access, caller, path, &refusal, flags, mode);
        let Some(condition) = condition.filter(|_| self.open.len() < MAX_OPEN_WRITES) else {
            return Err(access.deny_write(caller, path, &refusal));
        };
        // A missing directory fails now, as the real `open` would.
        open_parent(path)?;
        let is_new = self.pending.cancel_removal(path) || !path.exists();
        let is_readable = access.policy().decide(Access::Read, path).is_ok();
        let pending = self.pending.version(path).filter(|_| condition == Condition::Unchanged);
        let initial = match pending {
            _ if flags.intersects(OFlags::TRUNC | OFlags::EXCL) => Vec::new(),
            Some(version) => version.content.clone(),
            None if !is_new && is_readable => current_content(path)?,
            None => Vec::new(),
        };
        let memfd = Memfd::new("staged", &initial)?;
        let writer = memfd.open(flags & (OFlags::ACCMODE | OFlags::APPEND))?;
        let reader = memfd.open(OFlags::RDONLY)?;
        fs::fchmod(&reader, pending.map_or(mode, |version| version.mode) | Mode::RUSR)?;
        // `close` is not brokered. This lock lasts until the writer's last descriptor is closed.
        fs::flock(&writer, FlockOperation::NonBlockingLockExclusive)?;
        let path = path.clone();
        self.open.push(StagedWrite { path, refusal, condition, reader, is_committed: false });

        if condition == Condition::InHistory && flags.contains(OFlags::EXCL) {
            return Ok(reply_on_checkout_fd(caller, writer, flags));
        }
        Ok(Reply::File { file: writer, close_on_exec: flags.contains(OFlags::CLOEXEC) })
    }

    /// Writes the real file now if its content is allowed, and describes that in place of the memfd.
    pub fn stat_checkout_fd(
        &mut self,
        access: &mut AccessControl,
        caller: &Caller,
        buffer: u64,
    ) -> SyscallResult {
        let held = caller.open_path_fd(CHECKOUT_FD).and_then(|file| inode_of(&file));
        if let Some(original) = held.ok().and_then(|held| self.committed.original_of(held)) {
            return answer_lookup(caller, &original, Lookup::Stat { follow: false, buffer });
        }
        let is_held = |write: &&mut StagedWrite| {
            write.condition == Condition::InHistory
                && held.is_ok()
                && inode_of(&write.reader) == held
        };
        // A refusal waits until the memfd is closed, since more may yet be written.
        if let Some(write) = self.open.iter_mut().find(is_held)
            && let Ok(content) = read_content(&write.reader)
            && self.checkouts.may_restore(access, &write.path, &content, false).is_ok()
        {
            self.pending.forget_version(&write.path);
            replace(access, &write.path, &content, write.mode()?)?;
            write.is_committed = true;
            let lookup = Lookup::Stat { follow: false, buffer };
            return answer_lookup(caller, &PathFd::open(&write.path)?, lookup);
        }
        Ok(Reply::Continue)
    }

    pub fn has_open_writes(&self) -> bool {
        !self.open.is_empty()
    }

    pub fn commit_closed(&mut self, access: &mut AccessControl) {
        let is_closed = |write: &mut StagedWrite| {
            fs::flock(&write.reader, FlockOperation::NonBlockingLockShared).is_ok()
        };
        for write in self.open.extract_if(.., is_closed).collect::<Vec<_>>() {
            if let Err(refusal) = self.commit(access, &write) {
                deny_late(access, &write.path, &refusal);
            }
        }
    }

    fn commit(&mut self, access: &mut AccessControl, write: &StagedWrite) -> Result<(), Refusal> {
        let StagedWrite { path, refusal, .. } = write;
        let failed = |errno: Errno| Refusal::Content(errno.to_string());
        let mode = write.mode().map_err(failed)?;
        let Ok(content) = read_content(&write.reader) else {
            if write.condition == Condition::InHistory {
                self.checkouts.put_back(access, path);
            }
            return Err(Refusal::Content(TOO_LARGE.into()));
        };
        if write.is_committed && has_content(path, &content) {
            return Ok(());
        }
        match write.condition {
            Condition::GitFile(check) => git_files::validate(access, check, path, &content)?,
            Condition::InHistory => {
                self.pending.forget_version(path);
                self.checkouts.validate(access, path, refusal, &content, mode)?
            }
            Condition::Unchanged => {
                return self.pending.write(access, path, refusal, &content, mode);
            }
        }
        replace(access, path, &content, mode).map_err(failed)
    }

    /// git may create a protected directory, which is empty, and a symlink that trusted history has.
    pub fn git_may_create(
        &mut self,
        access: &mut AccessControl,
        caller: &Caller,
        path: &CanonicalPath,
        refusal: &Refusal,
        entry: &NewEntry,
    ) -> bool {
        is_checkout(access, caller, path, refusal)
            && match entry {
                NewEntry::Dir(_) => may_check_out(access, path, refusal),
                NewEntry::Symlink(target) => {
                    let target = target.as_os_str().as_encoded_bytes();
                    self.pending.forget_version(path);
                    self.checkouts.may_restore(access, path, target, true).is_ok()
                }
                NewEntry::Node(..) => false,
            }
    }
}
