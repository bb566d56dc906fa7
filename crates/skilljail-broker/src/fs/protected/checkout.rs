//! git at work on a protected file in a checkout. It may restore or remove only what trusted history
//! has, which the supervisor reads.

use std::collections::HashMap;

use rustix::fs::Mode;
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::{Access, FileKind, Refusal};
use skilljail_core::references::is_source;

use super::content::{current_content, has_content, propose, read_content, replace};
use crate::caller::Caller;
use crate::fs::access::AccessControl;
use crate::path_fd::PathFd;
use crate::protocol::{Query, Verdict};
use crate::reply::SyscallResult;

/// The most content of removed files that is kept in memory.
const MAX_REMOVED_BYTES: usize = 64 << 20;
/// A SHA-256 object ID in hexadecimal, and a newline.
const MAX_REF_BYTES: i64 = 65;

#[derive(Default)]
pub struct Checkouts {
    /// git unlinks a file before it writes the new version. If that is refused, this is put back.
    removed: HashMap<CanonicalPath, (Vec<u8>, Mode)>,
    /// Files that git believes it updated, each with the content that it still has.
    stale: HashMap<CanonicalPath, Vec<u8>>,
}

pub fn is_checkout(
    access: &AccessControl,
    caller: &Caller,
    path: &CanonicalPath,
    refusal: &Refusal,
) -> bool {
    matches!(refusal, Refusal::Sensitive { .. } | Refusal::RunsOutside(_))
        && access.policy().would_grant_write(path)
        && caller.is_git()
}

/// Whether git may put anything at `path`: a version from history, or one that can be proposed.
pub fn may_check_out(access: &AccessControl, path: &CanonicalPath, refusal: &Refusal) -> bool {
    access.policy().is_proposable(path, refusal)
        || access.supervisor.ask(Query::IsTracked(path.to_path_buf())) == Some(true)
}

pub fn note_missed_update(access: &AccessControl, path: &CanonicalPath) {
    access.supervisor.ask::<()>(Query::MissedUpdate(path.to_path_buf()));
}

/// Checks a lock file that is about to be renamed over `target`, if that is a branch or `HEAD`.
///
/// This catches a mistake, and not an attack: a jail can commit any content in other ways.
pub fn require_no_undone_update(
    access: &AccessControl,
    caller: &Caller,
    lock_file: &PathFd,
    target: &CanonicalPath,
) -> SyscallResult<()> {
    let is_ref =
        target.ends_with("HEAD") || target.ancestors().any(|it| it.ends_with("refs/heads"));
    if !is_ref || !access.config.is_host_file(target) || lock_file.stat.st_size > MAX_REF_BYTES {
        return Ok(());
    }
    let commit = String::from_utf8_lossy(&read_content(&lock_file.fd)?).trim().into();
    let query = Query::MayMoveRef { path: target.to_path_buf(), commit };
    let verdict = access.supervisor.ask_permission(query);
    verdict.map_err(|problem| access.deny_write(caller, target, &Refusal::Content(problem)))
}

impl Checkouts {
    /// Whether git may write this content, or a symlink with this target.
    pub fn may_restore(
        &mut self,
        access: &mut AccessControl,
        path: &CanonicalPath,
        content: &[u8],
        is_symlink: bool,
    ) -> Verdict {
        let query =
            Query::MayRestore { path: path.to_path_buf(), content: content.into(), is_symlink };
        access.supervisor.ask_permission(query)?;
        self.stale.remove(path);
        self.removed.remove(path);
        // Whatever the restored file refers to must be protected before the next write.
        let is_script = content.starts_with(b"#!") || path.extension().is_some_and(|it| it == "sh");
        if is_symlink || is_script || is_source(path) || content.contains(&b'@') {
            access.expire_references();
        }
        Ok(())
    }

    /// As [`Self::may_restore`]. After a refusal the old file is back, and the new one is proposed.
    pub fn validate(
        &mut self,
        access: &mut AccessControl,
        path: &CanonicalPath,
        refusal: &Refusal,
        content: &[u8],
        mode: Mode,
    ) -> Result<(), Refusal> {
        let Err(problem) = self.may_restore(access, path, content, false) else { return Ok(()) };
        self.put_back(access, path);
        if access.policy().decide(Access::Read, path).is_ok()
            && path.exists()
            && let Ok(current) = current_content(path)
        {
            self.stale.insert(path.clone(), current);
        }
        propose(access, path, refusal, Some(content), mode);
        let way_out = match access.policy().is_proposable(path, refusal) {
            true => "apply the change",
            false => "run `git checkout` on the file outside the jail",
        };
        Err(Refusal::Content(format!(
            "{problem}; {way_out} before anyone commits that file, which would undo git's update"
        )))
    }

    /// For when git's write is refused, although its syscalls have succeeded.
    pub fn put_back(&mut self, access: &mut AccessControl, path: &CanonicalPath) {
        // It is checked again, since what it refers to may have been unprotected while it was gone.
        if let Some((content, mode)) = self.removed.remove(path).filter(|_| !path.exists())
            && self.may_restore(access, path, &content, false).is_ok()
        {
            let _ = replace(access, path, &content, mode);
        }
        note_missed_update(access, path);
    }

    /// Keeps git from reading a stale file, since `git add` of it would commit a revert.
    pub fn require_not_stale(
        &self,
        access: &AccessControl,
        caller: &Caller,
        path: &CanonicalPath,
    ) -> SyscallResult<()> {
        if self.stale.get(path).is_some_and(|old| has_content(path, old)) && caller.is_git() {
            let reason = "git could not update this protected file, so a commit of it would undo that update";
            return Err(access.deny_access(
                caller,
                Access::Read,
                path,
                &Refusal::Content(reason.into()),
            ));
        }
        Ok(())
    }

    pub fn may_remove(
        &mut self,
        access: &AccessControl,
        caller: &Caller,
        path: &CanonicalPath,
        refusal: &Refusal,
        file: &PathFd,
    ) -> bool {
        if !is_checkout(access, caller, path, refusal) {
            return false;
        }
        // `rmdir` takes only an empty directory.
        if file.kind() == FileKind::Folder {
            return true;
        }
        let may_remove = access.supervisor.ask(Query::MayRemove(path.to_path_buf())) == Some(true);
        if may_remove
            && file.kind() == FileKind::File
            && let Ok(content) = current_content(path)
        {
            let kept: usize = self.removed.values().map(|(content, _)| content.len()).sum();
            if kept > MAX_REMOVED_BYTES {
                self.removed.clear();
            }
            self.removed.insert(path.clone(), (content, file.permissions()));
        }
        may_remove
    }
}
