//! Answers a read of a dotenv file with its [stand-in](skilljail_core::dotenv).

use std::os::fd::OwnedFd;

use rustix::fs::OFlags;
use skilljail_core::dotenv;
use skilljail_core::input::decode;
use skilljail_core::path::CanonicalPath;

use super::access::AccessControl;
use super::memfd::Memfd;
use super::protected::content::read_content;
use crate::caller::Caller;
use crate::path_fd::PathFd;
use crate::protocol::Notice;
use crate::reply::SyscallResult;

/// Whether `caller` gets a stand-in for `path`. git gets none, since it would commit the stand-in as
/// if it were the file.
pub fn is_given(access: &AccessControl, caller: &Caller, path: &CanonicalPath) -> bool {
    access.config.files.has_stand_in(path) && !caller.is_git()
}

/// A read-only descriptor of a memfd, so that nothing can be written back through it.
pub fn open(access: &AccessControl, path: &CanonicalPath, file: &PathFd) -> SyscallResult<OwnedFd> {
    let text = dotenv::stand_in(&decode(&read_content(&file.fd)?));
    let memfd = Memfd::new("stand-in", text.as_bytes())?;
    access.supervisor.notify(Notice::StandIn(path.to_path_buf()));
    memfd.open(OFlags::RDONLY)
}
