//! Getting hold of a caller's socket. Docker forbids copying it, so there a new one takes its place.
//!
//! Its options are lost, and so is its place in any epoll set.

use std::collections::{HashSet, VecDeque};
use std::os::fd::OwnedFd;

use rustix::fs::{self, FileType, OFlags};
use rustix::io::Errno;
use rustix::net::{self, AddressFamily, SocketFlags, SocketType, sockopt};

use super::sockets::family;
use super::{Caller, Outcome};

/// A bound socket keeps its port while it is held, though its caller may have closed it.
const MAX_BOUND: usize = 16;
const MAX_MADE: usize = 4096;

#[derive(Default)]
pub struct SpareSockets {
    /// Bound, and yet to listen or connect.
    bound: VecDeque<(u64, OwnedFd)>,
    made: HashSet<u64>,
}

enum Socket {
    Held(OwnedFd),
    Unknown { inode: u64, flags: OFlags },
}

impl SpareSockets {
    fn find(&mut self, caller: &Caller, fd: i32) -> Outcome<Socket> {
        match caller.duplicate(fd) {
            Err(Errno::PERM | Errno::NOSYS) => {}
            copy => return copy.map(Socket::Held),
        }
        if !FileType::from_raw_mode(fs::fstat(caller.handle_of(fd)?)?.st_mode).is_socket() {
            return Err(Errno::NOTSOCK);
        }
        let (flags, inode) = caller.flags_of(fd).ok_or(Errno::BADF)?;
        let index = self.bound.iter().position(|(known, _)| *known == inode);
        Ok(match index.and_then(|index| self.bound.remove(index)) {
            Some((_, socket)) => Socket::Held(socket),
            None => Socket::Unknown { inode, flags },
        })
    }

    pub fn for_bind(&mut self, caller: &Caller, fd: i32, address: &[u8]) -> Outcome<OwnedFd> {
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

    pub fn for_connect(&mut self, caller: &Caller, fd: i32, address: &[u8]) -> Outcome<OwnedFd> {
        match self.find(caller, fd)? {
            Socket::Held(socket) => Ok(socket),
            // Some programs call again to learn that the first call has finished.
            Socket::Unknown { inode, flags }
                if self.made.contains(&inode) && flags.contains(OFlags::NONBLOCK) =>
            {
                Err(Errno::ISCONN)
            }
            Socket::Unknown { flags, .. } => {
                self.replace(caller, fd, flags, address).map(|(_, socket)| socket)
            }
        }
    }

    /// `None` for one that listens already.
    pub fn for_listen(&mut self, caller: &Caller, fd: i32) -> Outcome<Option<OwnedFd>> {
        match self.find(caller, fd)? {
            Socket::Held(socket) => Ok(Some(socket)),
            Socket::Unknown { inode, .. } if self.made.contains(&inode) => Ok(None),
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
    ) -> Outcome<(u64, OwnedFd)> {
        if self.made.len() >= MAX_MADE {
            self.made.clear();
        }
        replace(caller, fd, flags, address).inspect(|(inode, _)| _ = self.made.insert(*inode))
    }
}

fn replace(caller: &Caller, fd: i32, flags: OFlags, address: &[u8]) -> Outcome<(u64, OwnedFd)> {
    let (family, kind) = match family(address) {
        Some(libc::AF_INET) => (AddressFamily::INET, SocketType::STREAM),
        Some(libc::AF_INET6) => (AddressFamily::INET6, SocketType::STREAM),
        Some(libc::AF_UNIX) => (AddressFamily::UNIX, SocketType::STREAM),
        Some(libc::AF_NETLINK) => (AddressFamily::NETLINK, SocketType::RAW),
        _ => return Err(Errno::AFNOSUPPORT),
    };
    let mut how = SocketFlags::CLOEXEC;
    how.set(SocketFlags::NONBLOCK, flags.contains(OFlags::NONBLOCK));
    let socket = net::socket_with(family, kind, how, None)?;
    // Nearly every server asks for the first, and nearly every client does well with the second.
    let _ = sockopt::set_socket_reuseaddr(&socket, true);
    let _ = sockopt::set_tcp_nodelay(&socket, true);
    caller.replace(fd, &socket, flags.contains(OFlags::CLOEXEC))?;
    Ok((fs::fstat(&socket)?.st_ino, socket))
}
