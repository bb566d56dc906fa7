//! A file in memory, which a caller is given in place of a real one.

use std::fs::File;
use std::io::Write;
use std::os::fd::OwnedFd;

use rustix::fs::{self, MemfdFlags, Mode, OFlags};
use rustix::io::Errno;

use crate::procfs::magic_link;
use crate::reply::SyscallResult;

pub struct Memfd(File);

impl Memfd {
    /// `name` shows only in `/proc/PID/fd`.
    pub fn new(name: &str, content: &[u8]) -> SyscallResult<Self> {
        let mut file = File::from(fs::memfd_create(name, MemfdFlags::CLOEXEC)?);
        file.write_all(content).map_err(|_| Errno::NOMEM)?;
        Ok(Self(file))
    }

    /// A new open file description, with its own offset, access mode and `flock`.
    pub fn open(&self, flags: OFlags) -> SyscallResult<OwnedFd> {
        fs::open(magic_link(&self.0), flags | OFlags::CLOEXEC, Mode::empty())
    }
}
