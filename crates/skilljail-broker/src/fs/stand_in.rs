//! Answers a read of a dotenv file with its [stand-in](skilljail_core::dotenv).

use std::fs::File;
use std::io::Write;
use std::os::fd::OwnedFd;

use rustix::fs::{self, MemfdFlags, Mode, OFlags};
use rustix::io::Errno;
use skilljail_core::dotenv;
use skilljail_core::input::decode;
use skilljail_core::path::CanonicalPath;

use super::access::AccessControl;
use super::protected::content::read_content;
use crate::caller::Caller;
use crate::path_fd::PathFd;
use crate::procfs::magic_link;
use crate::protocol::Notice;
use crate::reply::SyscallResult;

/// git gets none, since it would commit a stand-in as if it were the file.
pub fn is_given(access: &AccessControl, caller: &Caller, path: &CanonicalPath) -> bool {
    access.config.files.has_stand_in(path) && !caller.is_git()
}

/// A read-only descriptor of a memfd, so that nothing can be written back through it.
pub fn open(access: &AccessControl, path: &CanonicalPath, file: &PathFd) -> SyscallResult<OwnedFd> {
    let text = dotenv::stand_in(&decode(&read_content(&file.fd)?));
    let mut memfd = File::from(fs::memfd_create("stand-in", MemfdFlags::CLOEXEC)?);
    memfd.write_all(text.as_bytes()).map_err(|_| Errno::NOMEM)?;
    access.supervisor.notify(Notice::StandIn(path.to_path_buf()));
    fs::open(magic_link(&memfd), OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())
}
