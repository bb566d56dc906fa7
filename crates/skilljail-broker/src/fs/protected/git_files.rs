//! git's control files: its config, a worktree's `.git` file, a rebase's steps and their like.
//!
//! Each can make the host's git run a program, so the supervisor checks any new content first.

use rustix::fs::Mode;
use skilljail_core::git::checked::Checked;
use skilljail_core::git::layout::Role;
use skilljail_core::git::submodule;
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::Refusal;

use super::content::{current_content, propose, read_content, replace};
use crate::caller::Caller;
use crate::fs::access::AccessControl;
use crate::path_fd::PathFd;
use crate::protocol::Query;
use crate::reply::SyscallResult;

/// The check that the content must pass, if `refusal` is for one of these files.
pub fn check_for(refusal: &Refusal) -> Option<Checked> {
    match refusal {
        Refusal::Git(Role::Checked(check)) => Some(*check),
        Refusal::Git(Role::Entry) => Some(Checked::Pointer),
        _ => None,
    }
}

fn is_submodules(access: &AccessControl, file: &CanonicalPath) -> bool {
    file.parent().is_some_and(|dir| submodule::is_git_dir(dir, access.policy().git_directory()))
}

pub fn validate(
    access: &mut AccessControl,
    check: Checked,
    path: &CanonicalPath,
    content: &[u8],
) -> Result<(), Refusal> {
    let old = current_content(path).map_err(|errno| Refusal::Content(errno.to_string()))?;
    // A submodule's config names its checkout, which must not become a symlink.
    if check == Checked::Config && is_submodules(access, path) {
        access.expire_references();
    }
    let query = Query::CheckGitFile { check, path: path.to_path_buf(), old, new: content.into() };
    access.supervisor.ask_permission(query).map_err(Refusal::Content)
}

/// Checks a lock file that is about to be renamed over `target`.
///
/// The jail may still have it open for writing, so it is swapped for a copy of what was checked.
pub fn validate_lock_file(
    access: &mut AccessControl,
    caller: &Caller,
    check: Checked,
    lock_path: &CanonicalPath,
    lock_file: &PathFd,
    target: &CanonicalPath,
) -> SyscallResult<()> {
    let content = read_content(&lock_file.fd)?;
    if let Err(refusal) = validate(access, check, target, &content) {
        propose(access, target, &Refusal::Git(Role::Checked(check)), Some(&content), Mode::empty());
        return Err(access.deny_write(caller, target, &refusal));
    }
    caller.adopt_umask();
    replace(access, lock_path, &content, Mode::from(lock_file.stat.st_mode & 0o666))
}

/// `None` if `refusal` is not for one of these files.
pub fn may_remove(
    access: &mut AccessControl,
    path: &CanonicalPath,
    refusal: &Refusal,
) -> Option<bool> {
    Some(match check_for(refusal)? {
        // Without its config, the workspace's own repository could be given another first remote.
        Checked::Config => {
            !path.is_within(access.policy().git_directory())
                // git removes a submodule whose clone has failed.
                || is_submodules(access, path)
                || validate(access, Checked::Config, path, b"").is_ok()
        }
        Checked::Pointer => {
            access.supervisor.ask::<()>(Query::RemovingPointer(path.to_path_buf())).is_some()
        }
        // Without `commondir`, git would look for a config beside it, and none can be created there.
        _ => true,
    })
}
