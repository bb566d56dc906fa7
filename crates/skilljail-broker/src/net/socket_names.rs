//! `getsockname` for a Unix socket that the broker has bound under another name than was asked for.
//!
//! A jail with no mount namespace has its `/tmp` at a path that may not fit a socket address. Python's
//! `multiprocessing` passes the name that it reads back to the processes that are to connect.

use std::collections::VecDeque;
use std::os::fd::OwnedFd;

use rustix::io::Errno;

use super::address::{family, socket_path};
use crate::caller::Caller;
use crate::reply::{Reply, SyscallResult};
use crate::syscall::Memory;

const MAX_REMEMBERED: usize = 1024;

/// Each socket's inode number, and the address that its program gave. The latest is first.
#[derive(Default)]
pub struct SocketNames(VecDeque<(u64, Vec<u8>)>);

impl SocketNames {
    pub fn add(&mut self, socket: &OwnedFd, mut address: Vec<u8>) {
        // An address with no name asks the kernel to choose one.
        if family(&address) != Some(libc::AF_UNIX) || address.len() <= 2 {
            return;
        }
        // The kernel gives a path back with one closing zero, however it was padded.
        if let Some(path) = socket_path(&address).and_then(|at| at.path) {
            address.truncate(2 + path.as_os_str().len());
            address.push(0);
        }
        if let Ok(stat) = rustix::fs::fstat(socket) {
            self.0.truncate(MAX_REMEMBERED);
            self.0.push_front((stat.st_ino, address));
        }
    }

    /// `length` is the address of the buffer's size, which becomes the size of the name.
    pub fn answer(&self, caller: &Caller, fd: i32, buffer: u64, length: u64) -> SyscallResult {
        let inode = (!self.0.is_empty()).then(|| caller.socket_inode(fd)).flatten();
        let Some((_, address)) = self.0.iter().find(|(known, _)| Some(*known) == inode) else {
            return Ok(Reply::Continue);
        };
        let room = i32::from_ne_bytes(*caller.read(length, 4)?.first_chunk().ok_or(Errno::FAULT)?);
        let room = usize::try_from(room).map_err(|_| Errno::INVAL)?;
        caller.write(buffer, &address[..room.min(address.len())])?;
        caller.write(length, &(address.len() as u32).to_ne_bytes()).map(Reply::success)
    }
}
