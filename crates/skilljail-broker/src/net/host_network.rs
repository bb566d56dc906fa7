//! For a jail with no network namespace: keeps its servers on loopback, and apart from the host's.

use std::collections::HashSet;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::OwnedFd;

use rustix::io::Errno;
use rustix::net::{self, AddressFamily, sockopt};
use sha2::{Digest, Sha256};

use super::address::{family, internet_address, local_address, redirect};
use crate::reply::SyscallResult;

/// `TCP_LISTEN`, as the state column of `/proc/net/tcp` shows it.
const LISTENING: &str = "0A";
const MAX_SERVERS: usize = 100_000;

/// The inode numbers of the sockets on which the jail has listened.
#[derive(Default)]
pub struct OwnServers(HashSet<u64>);

impl OwnServers {
    /// Whether something listens on `port` now, and every socket that does is the jail's.
    pub fn have_port(&self, port: u16) -> bool {
        let tables =
            ["tcp", "tcp6"].map(|table| std::fs::read_to_string(format!("/proc/net/{table}")));
        let suffix = format!(":{port:04X}");
        let rows = tables.iter().flatten().flat_map(|table| table.lines());
        let mut servers = rows
            .map(|row| row.split_whitespace().collect::<Vec<_>>())
            .filter(|row| row.len() > 9 && row[1].ends_with(&suffix) && row[3] == LISTENING)
            .map(|row| row[9].parse().is_ok_and(|inode| self.0.contains(&inode)))
            .peekable();
        servers.peek().is_some() && servers.all(|is_own| is_own)
    }

    /// `listen`, on loopback only. Returns the port of a TCP socket.
    pub fn listen(&mut self, socket: &OwnedFd, backlog: i32) -> SyscallResult<Option<u16>> {
        if sockopt::socket_domain(socket)? == AddressFamily::UNIX {
            return net::listen(socket, backlog).map(|()| None);
        }
        // `listen` would bind an unbound socket to every interface.
        if let Some(unbound) = local_address(socket).filter(|bound| bound.port() == 0) {
            let ip = match loopback_for(socket) {
                IpAddr::V4(ip) if unbound.is_ipv6() => ip.to_ipv6_mapped().into(),
                ip => ip,
            };
            net::bind(socket, &SocketAddr::new(ip, 0))?;
        }
        let on_loopback =
            || local_address(socket).filter(|at| at.ip().to_canonical().is_loopback());
        on_loopback().filter(|_| self.0.len() < MAX_SERVERS).ok_or(Errno::ACCESS)?;
        net::listen(socket, backlog)?;
        // TOCTOU: the caller can have disconnected the socket meanwhile, which resets its address.
        let Some(bound) = on_loopback() else {
            return net::shutdown(socket, net::Shutdown::Both).and(Err(Errno::ACCESS));
        };
        self.0.insert(rustix::fs::fstat(socket)?.st_ino);
        Ok(Some(bound.port()))
    }
}

/// What takes the place of the wildcard address. A dual-stack socket is more often reached by IPv4.
fn loopback_for(socket: &OwnedFd) -> IpAddr {
    if sockopt::ipv6_v6only(socket) == Ok(true) {
        Ipv6Addr::LOCALHOST.into()
    } else {
        Ipv4Addr::LOCALHOST.into()
    }
}

/// The address that is really bound in place of `address`, which is not a Unix socket's path.
pub fn confine_bind_address(socket: &OwnedFd, address: Vec<u8>) -> SyscallResult<Vec<u8>> {
    let mut address = confine_abstract_name(address);
    match internet_address(&address) {
        Some(wanted) if wanted.ip().is_loopback() => {}
        Some(wanted) if wanted.ip().is_unspecified() => {
            redirect(&mut address, SocketAddr::new(loopback_for(socket), wanted.port()))
        }
        None if matches!(family(&address), Some(libc::AF_UNIX | libc::AF_NETLINK)) => {}
        _ => return Err(Errno::ADDRNOTAVAIL),
    }
    Ok(address)
}

/// Abstract Unix names are shared with the host, so each is replaced by one that only this jail uses.
pub fn confine_abstract_name(address: Vec<u8>) -> Vec<u8> {
    let prefix = format!("\0skilljail-{}-", std::process::id());
    if family(&address) != Some(libc::AF_UNIX) || address[2..].starts_with(prefix.as_bytes()) {
        return address;
    }
    [&address[..2], prefix.as_bytes(), hex::encode(Sha256::digest(&address)).as_bytes()].concat()
}
