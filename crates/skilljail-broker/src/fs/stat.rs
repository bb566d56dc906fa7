//! Answers `stat` and its like in the kernel's place.

use std::os::fd::AsFd;

use rustix::fs::{self, Access};
use rustix::io::Errno;
use skilljail_sys as sys;

use crate::caller::Caller;
use crate::path_fd::PathFd;
use crate::reply::{Reply, SyscallResult};
use crate::syscall::Lookup;

/// Describes `file` to the caller, whatever path it asked about.
pub fn answer_lookup(caller: &Caller, file: &PathFd, lookup: Lookup) -> SyscallResult {
    match lookup {
        Lookup::ByKernel { .. } => Ok(Reply::Continue),
        // A jail cannot set extended attributes, so the files that it made have none.
        Lookup::ListXattr => Ok(Reply::Value(0)),
        Lookup::Stat { buffer, .. } => {
            caller.write(buffer, &sys::stat_bytes(file.fd.as_fd())?).map(Reply::success)
        }
        Lookup::Statx { mask, buffer, .. } => {
            caller.write(buffer, &sys::statx_bytes(file.fd.as_fd(), mask)?).map(Reply::success)
        }
        Lookup::Access { mode, .. } => {
            fs::access(file.magic_link(), Access::from_bits_truncate(mode)).map(Reply::success)
        }
        Lookup::Readlink { buffer, size: size @ 1.. } if file.file_type().is_symlink() => {
            let mut target = fs::readlinkat(&file.fd, "", Vec::new())?.into_bytes();
            target.truncate(size as usize);
            caller.write(buffer, &target).map(|()| Reply::Value(target.len()))
        }
        Lookup::Readlink { .. } => Err(Errno::INVAL),
    }
}
