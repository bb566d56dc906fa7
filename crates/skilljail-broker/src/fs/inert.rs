//! Stores a package's files for agents, such as its `CLAUDE.md`, under an
//! [inert name](skilljail_core::packages) that no agent loads.
//!
//! The jail goes on using the package's own name for `open`, `stat`, `rename` and the rest. A
//! directory listing shows the inert name, and so does `lstat` where that is not brokered.

use rustix::io::Errno;
use skilljail_core::classes::Class;
use skilljail_core::path::{CanonicalPath, FoldedPath};
use skilljail_core::policy::{FileKind, FsPolicy, Refusal};

use super::access::AccessControl;
use crate::caller::Caller;
use crate::path_fd::PathFd;
use crate::protocol::Notice;
use crate::reply::SyscallResult;
use crate::resolve::Resolved;
use crate::syscall::{Lookup, PathArg};

fn inert_name(access: &AccessControl, path: &CanonicalPath) -> Option<CanonicalPath> {
    // A skill that is granted agents' settings there writes them under their own names.
    access.policy().inert_name(path).filter(|_| {
        let verdict = access.decide_write(path, FileKind::File);
        matches!(verdict, Err(Refusal::Sensitive { by_name: true, .. }))
    })
}

/// Redirects `resolved` to its inert file, if that exists and nothing has the original name.
pub fn existing(access: &AccessControl, resolved: Resolved) -> Resolved {
    let is_missing = matches!(resolved.file, Err(Errno::NOENT)) && !resolved.must_be_dir;
    let inert = is_missing.then(|| inert_name(access, &resolved.path)).flatten();
    match inert.map(|path| (PathFd::open(&path), path)) {
        Some((file @ Ok(_), path)) => Resolved { path, file, ..resolved },
        _ => resolved,
    }
}

/// Redirects a file that is to be created or replaced to its inert name. What an install outside
/// the jail left under the original name is removed, since it would be read in place of the new file.
pub fn for_new_file(access: &mut AccessControl, resolved: Resolved) -> SyscallResult<Resolved> {
    let is_file = resolved.file.as_ref().is_ok_and(|file| file.kind() == FileKind::File);
    let is_missing = matches!(resolved.file, Err(Errno::NOENT));
    let inert = (is_file || is_missing).then(|| inert_name(access, &resolved.path)).flatten();
    let Some(path) = inert.filter(|path| access.check_write(path, FileKind::File).is_ok()) else {
        return Ok(resolved);
    };
    if is_file {
        access.unlink(&resolved.path, false)?;
    }
    access.supervisor.notify(Notice::Inert(resolved.path.to_path_buf()));
    Ok(Resolved { file: PathFd::open(&path), path, ..resolved })
}

/// The inert file that a `stat` or an `access` is really about.
pub fn file_to_stat(
    access: &AccessControl,
    caller: &Caller,
    at: &PathArg,
    lookup: Lookup,
) -> Option<PathFd> {
    // Nearly every path is ruled out by its text, before it costs a syscall.
    let given = CanonicalPath::lexical(at.path.as_ref()?);
    let is_named = Class::AgentConfig.spec().has_name_in(&FoldedPath::new(&given));
    if !is_named || matches!(lookup, Lookup::ByKernel { .. }) {
        return None;
    }
    let missing = access.resolver(caller).file(at, false).ok().filter(|it| it.file.is_err())?;
    existing(access, missing).file.ok()
}

/// Whether `refusal` is only for a name inside a package, which may be removed or renamed away.
pub fn is_packages_own(policy: &FsPolicy, path: &CanonicalPath, refusal: &Refusal) -> bool {
    let is_by_package = match refusal {
        Refusal::Sensitive { by_name: true, .. } => policy.inert_name(path).is_some(),
        Refusal::Sensitive { .. } => policy.is_imported_by_package_alone(path),
        _ => false,
    };
    is_by_package && refusal.class() == Some(Class::AgentConfig) && policy.would_grant_write(path)
}
