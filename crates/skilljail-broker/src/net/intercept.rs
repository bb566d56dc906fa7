//! Leads a caller's TCP `connect` to a listener that the broker creates for that connection alone.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream};
use std::os::fd::{AsFd, OwnedFd};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{self, OFlags};
use rustix::io::Errno;
use skilljail_sys as sys;

use super::address::{internet_address, local_address, redirect};
use crate::reply::{Reply, SyscallResult};

/// Loopback connects at once. Only a caller that drops its own packets takes this long.
const ACCEPT_TIMEOUT: Timespec = Timespec { tv_sec: 1, tv_nsec: 0 };

/// Connects `socket` to a new loopback listener in place of `address`, and passes the other end on.
pub fn intercept(
    socket: &OwnedFd,
    mut address: Vec<u8>,
    serve: impl FnOnce(TcpStream),
) -> SyscallResult {
    let loopback = match internet_address(&address) {
        Some(SocketAddr::V6(_)) => IpAddr::from(Ipv6Addr::LOCALHOST),
        _ => Ipv4Addr::LOCALHOST.into(),
    };
    let listener = TcpListener::bind((loopback, 0)).map_err(|_| Errno::NETUNREACH)?;
    redirect(&mut address, listener.local_addr().map_err(|_| Errno::NETUNREACH)?);
    // The caller shares this socket and could stall it, so the broker must not block on it.
    let flags = fs::fcntl_getfl(socket)?;
    let was_blocking = !flags.contains(OFlags::NONBLOCK);
    fs::fcntl_setfl(socket, flags | OFlags::NONBLOCK)?;
    let result = sys::connect(socket.as_fd(), &address);
    let accepted =
        matches!(result, Ok(()) | Err(Errno::INPROGRESS)).then(|| accept_from(&listener, socket));
    if accepted.is_some() && was_blocking {
        // Only a second `connect` takes a socket out of its connecting state.
        let _ = sys::connect(socket.as_fd(), &address);
    }
    fs::fcntl_setfl(socket, flags)?;
    let Some(accepted) = accepted else { return result.map(Reply::success) };
    serve(accepted.ok_or(Errno::TIMEDOUT)?);
    if was_blocking { Ok(()) } else { result }.map(Reply::success)
}

/// Accepts only `client`: on a loopback that is shared with the host, another program could have
/// connected first.
fn accept_from(listener: &TcpListener, client: &OwnedFd) -> Option<TcpStream> {
    let expected = local_address(client)?;
    while poll(&mut [PollFd::new(listener, PollFlags::IN)], Some(&ACCEPT_TIMEOUT)).ok()? > 0 {
        let (stream, peer) = listener.accept().ok()?;
        if (peer.ip(), peer.port()) == (expected.ip().to_canonical(), expected.port()) {
            return Some(stream);
        }
    }
    None
}
