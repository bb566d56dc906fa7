//! Reads, replaces and proposes the whole content of a protected file.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::{self, AtFlags, Mode, OFlags};
use rustix::io::Errno;
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::{FileKind, Refusal};

use crate::caller::Caller;
use crate::fs::access::AccessControl;
use crate::path_fd::{PathFd, open_parent};
use crate::procfs::magic_link;
use crate::protocol::{Attempt, Change, Notice, Query, Staging};
use crate::reply::{Reply, SyscallResult};
use crate::resolve::Process;
use crate::syscall::CHECKOUT_FD;

/// Below the size at which the next jail's set-up would skip a git config as too large.
const MAX_CONTENT_BYTES: u64 = 2 << 20;

/// Reads from offset 0, through a descriptor of its own. A file over the limit is `EFBIG`.
pub fn read_content(file: &OwnedFd) -> SyscallResult<Vec<u8>> {
    let mut content = Vec::new();
    File::open(magic_link(file))
        .and_then(|file| file.take(MAX_CONTENT_BYTES + 1).read_to_end(&mut content))
        .map_err(|_| Errno::IO)?;
    if content.len() as u64 > MAX_CONTENT_BYTES { Err(Errno::FBIG) } else { Ok(content) }
}

/// The content of the regular file at `path`; empty when there is none.
pub fn current_content(path: &Path) -> SyscallResult<Vec<u8>> {
    match PathFd::open(path) {
        Ok(file) if file.kind() == FileKind::File => read_content(&file.fd),
        Ok(_) => Err(Errno::ACCESS),
        Err(_) => Ok(Vec::new()),
    }
}

pub fn has_content(path: &Path, content: &[u8]) -> bool {
    current_content(path).is_ok_and(|current| current == content)
}

/// Whether the current commit has `path`. A jail can make that so.
pub fn is_in_head(access: &AccessControl, path: &Path) -> bool {
    access.supervisor.ask(Query::IsInHead(path.into())) == Some(true)
}

/// Gives `memfd` to the caller as [`CHECKOUT_FD`], whose `fstat` is brokered, if that is free.
pub fn reply_on_checkout_fd(caller: &Caller, memfd: OwnedFd, flags: OFlags) -> Reply {
    let close_on_exec = flags.contains(OFlags::CLOEXEC);
    if caller.open_path_fd(CHECKOUT_FD).is_err()
        && caller.set_fd(CHECKOUT_FD, &memfd, close_on_exec).is_ok()
    {
        return Reply::Value(CHECKOUT_FD as usize);
    }
    Reply::File { file: memfd, close_on_exec }
}

/// Puts `content` in a new inode, so that no descriptor that the jail holds can change it later.
pub fn replace(
    access: &AccessControl,
    path: &Path,
    content: &[u8],
    mode: Mode,
) -> SyscallResult<()> {
    access.change(Change::Remove(path.into()), || {
        let (parent, name) = open_parent(path)?;
        let _ = fs::unlinkat(&parent, name, AtFlags::empty());
        let flags = OFlags::CREATE | OFlags::EXCL | OFlags::WRONLY | OFlags::CLOEXEC;
        let file = fs::openat(&parent, name, flags, mode)?;
        // The caller's umask may have made it unreadable.
        fs::fchmod(&file, Mode::from(fs::fstat(&file)?.st_mode & 0o777) | Mode::RUSR)?;
        let written = File::from(file).write_all(content);
        written.map_err(|error| Errno::from_io_error(&error).unwrap_or(Errno::IO))
    })
}

/// Whether a refused change is taken into memory. `may_be_no_op` if it could leave the file as it is.
pub fn is_staged(
    access: &AccessControl,
    path: &CanonicalPath,
    refusal: &Refusal,
    may_be_no_op: bool,
) -> bool {
    let needed = if may_be_no_op { Staging::Rewrites } else { Staging::Everything };
    access.config.staging >= needed && access.policy().is_proposable(path, refusal)
}

/// Passes a refused change on for a person to accept. With no `content`, it is a removal.
pub fn propose(
    access: &AccessControl,
    path: &CanonicalPath,
    refusal: &Refusal,
    content: Option<&[u8]>,
    mode: Mode,
) {
    if access.policy().is_proposable(path, refusal) {
        let (content, is_executable) = (content.map(hex::encode), mode.contains(Mode::XUSR));
        let path = path.to_path_buf();
        access.supervisor.notify(Notice::Proposal { path, content, is_executable });
    }
}

/// Reports a refused change whose syscalls have already succeeded, so that the command fails.
pub fn deny_late(access: &AccessControl, path: &CanonicalPath, refusal: &Refusal) {
    access.supervisor.notify(Notice::RefusedLate(path.to_path_buf()));
    access.deny(None, Attempt::Write(path.to_path_buf()), refusal);
}
