//! Gets hold of a caller's socket, so that the broker can bind or connect it.
//!
//! Docker's seccomp profile refuses `pidfd_getfd`, so there a new socket is swapped in for the
//! caller's. That loses the socket's options, and its place in any epoll set.

use std::collections::{HashSet, VecDeque};
use std::os::fd::OwnedFd;

use rustix::fs::{self, FileType, OFlags};
use rustix::io::Errno;
use rustix::net::{self, AddressFamily, SocketFlags, SocketType, sockopt};

use super::address::family;
use crate::caller::Caller;
use crate::reply::SyscallResult;
use crate::resolve::Process;

/// A bound socket keeps its port while the broker holds it, even if the caller has closed it.
const MAX_BOUND: usize = 16;
const MAX_SWAPPED: usize = 4096;

#[derive(Default)]
pub struct SocketSwap {
    /// Swapped-in sockets, by inode number, that are bound and have yet to listen or connect.
    bound: VecDeque<(u64, OwnedFd)>,
    /// The inode numbers of all swapped-in sockets.
    swapped: HashSet<u64>,
}

enum Socket {
    Held(OwnedFd),
    Unknown { inode: u64, flags: OFlags },
}

impl SocketSwap {
    fn find(&mut self, caller: &Caller, fd: i32) -> SyscallResult<Socket> {
        match caller.duplicate_fd(fd) {
            Err(Errno::PERM | Errno::NOSYS) => {}
            copy => return copy.map(Socket::Held),
        }
        if !FileType::from_raw_mode(fs::fstat(caller.open_path_fd(fd)?)?.st_mode).is_socket() {
            return Err(Errno::NOTSOCK);
        }
        let (flags, inode) = caller.fd_info(fd).ok_or(Errno::BADF)?;
        let index = self.bound.iter().position(|(known, _)| *known == inode);
        Ok(match index.and_then(|index| self.bound.remove(index)) {
            Some((_, socket)) => Socket::Held(socket),
            None => Socket::Unknown { inode, flags },
        })
    }

    pub fn for_bind(&mut self, caller: &Caller, fd: i32, address: &[u8]) -> SyscallResult<OwnedFd> {
        match self.find(caller, fd)? {
            Socket::Held(socket) => Ok(socket),
            Socket::Unknown { flags, .. } => {
                let (inode, socket) = self.replace(caller, fd, flags, address)?;
                self.bound.truncate(MAX_BOUND);
                self.bound.push_front((inode, socket.try_clone().map_err(|_| Errno::MFILE)?));
                Ok(socket)
            }
        }
    }

    pub fn for_connect(
        &mut self,
        caller: &Caller,
        fd: i32,
        address: &[u8],
    ) -> SyscallResult<OwnedFd> {
        match self.find(caller, fd)? {
            Socket::Held(socket) => Ok(socket),
            // Some programs call `connect` again to learn that the first has finished.
            Socket::Unknown { inode, flags }
                if self.swapped.contains(&inode) && flags.contains(OFlags::NONBLOCK) =>
            {
                Err(Errno::ISCONN)
            }
            Socket::Unknown { flags, .. } => {
                self.replace(caller, fd, flags, address).map(|(_, socket)| socket)
            }
        }
    }

    /// `None` for a swapped-in socket that is already listening.
    pub fn for_listen(&mut self, caller: &Caller, fd: i32) -> SyscallResult<Option<OwnedFd>> {
        match self.find(caller, fd)? {
            Socket::Held(socket) => Ok(Some(socket)),
            Socket::Unknown { inode, .. } if self.swapped.contains(&inode) => Ok(None),
            Socket::Unknown { flags, .. } => {
                let internet = (libc::AF_INET as u16).to_ne_bytes();
                self.replace(caller, fd, flags, &internet).map(|(_, socket)| Some(socket))
            }
        }
    }

    fn replace(
        &mut self,
        caller: &Caller,
        fd: i32,
        flags: OFlags,
        address: &[u8],
    ) -> SyscallResult<(u64, OwnedFd)> {
        if self.swapped.len() >= MAX_SWAPPED {
            self.swapped.clear();
        }
        replace(caller, fd, flags, address).inspect(|(inode, _)| _ = self.swapped.insert(*inode))
    }
}

fn replace(
    caller: &Caller,
    fd: i32,
    flags: OFlags,
    address: &[u8],
) -> SyscallResult<(u64, OwnedFd)> {
    let (family, kind) = match family(address) {
        Some(libc::AF_INET) => (AddressFamily::INET, SocketType::STREAM),
        Some(libc::AF_INET6) => (AddressFamily::INET6, SocketType::STREAM),
        Some(libc::AF_UNIX) => (AddressFamily::UNIX, SocketType::STREAM),
        Some(libc::AF_NETLINK) => (AddressFamily::NETLINK, SocketType::RAW),
        _ => return Err(Errno::AFNOSUPPORT),
    };
    let mut socket_flags = SocketFlags::CLOEXEC;
    socket_flags.set(SocketFlags::NONBLOCK, flags.contains(OFlags::NONBLOCK));
    let socket = net::socket_with(family, kind, socket_flags, None)?;
    // Of the lost options, nearly every server sets `SO_REUSEADDR`, and `TCP_NODELAY` harms no client.
    let _ = sockopt::set_socket_reuseaddr(&socket, true);
    let _ = sockopt::set_tcp_nodelay(&socket, true);
    caller.set_fd(fd, &socket, flags.contains(OFlags::CLOEXEC))?;
    Ok((fs::fstat(&socket)?.st_ino, socket))
}
