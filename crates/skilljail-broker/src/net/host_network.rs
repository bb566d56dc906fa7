//! For a jail with no network namespace: keeps its servers on loopback, and apart from the host's.

use std::collections::HashSet;
use std::fs::read_to_string;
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

/// A TCP socket that listens, in any process on the host.
struct Server {
    ip: IpAddr,
    inode: u64,
}

/// `None` if the kernel's table cannot be read.
fn servers_on(port: u16) -> Option<Vec<Server>> {
    // A kernel with no IPv6 lacks the second table.
    let tables = read_to_string("/proc/net/tcp").ok()?
        + &read_to_string("/proc/net/tcp6").unwrap_or_default();
    let suffix = format!(":{port:04X}");
    let rows = tables.lines().map(|row| row.split_whitespace().collect::<Vec<_>>());
    rows.filter(|row| row.len() > 9 && row[1].ends_with(&suffix) && row[3] == LISTENING)
        .map(|row| {
            Some(Server {
                ip: parse_ip(row[1].strip_suffix(&suffix)?)?,
                inode: row[9].parse().ok()?,
            })
        })
        .collect()
}

/// The tables print an address as 32-bit words, each in the machine's byte order.
fn parse_ip(text: &str) -> Option<IpAddr> {
    let bytes = hex::decode(text).ok()?;
    let words = bytes.as_chunks().0.iter().map(|word| u32::from_be_bytes(*word).to_ne_bytes());
    let bytes: Vec<u8> = words.flatten().collect();
    let v6 = || Some(IpAddr::from(*bytes.first_chunk::<16>()?).to_canonical());
    v6().or_else(|| Some(IpAddr::from(*bytes.first_chunk::<4>()?)))
}

#[derive(Default)]
pub struct OwnServers {
    /// The inode numbers of the sockets on which the jail has listened.
    inodes: HashSet<u64>,
    /// The ports that were last bound for both IPv4 and IPv6. The socket has only `127.0.0.1`.
    dual_stack: HashSet<u16>,
}

impl OwnServers {
    /// Whether something listens on `port` now, and every socket that does is the jail's.
    pub fn have_port(&self, port: u16) -> bool {
        let servers = servers_on(port).unwrap_or_default();
        !servers.is_empty() && servers.iter().all(|server| self.inodes.contains(&server.inode))
    }

    /// For a socket that has got `port`, after its program asked for the address `wanted`.
    pub fn note_bind(&mut self, socket: &OwnedFd, wanted: IpAddr, port: u16) {
        if wanted == Ipv6Addr::UNSPECIFIED && sockopt::ipv6_v6only(socket) == Ok(false) {
            self.dual_stack.insert(port);
        } else {
            self.dual_stack.remove(&port);
        }
    }

    /// Where `socket` is to connect, to reach the jail's own server at `target`.
    pub fn real_address(&self, socket: &OwnedFd, target: SocketAddr) -> SocketAddr {
        if target.is_ipv4() || !self.dual_stack.contains(&target.port()) {
            return target;
        }
        let _ = sockopt::set_ipv6_v6only(socket, false);
        (Ipv4Addr::LOCALHOST, target.port()).into()
    }

    /// With `SO_REUSEPORT`, the jail could take a share of the connections to a server of the user's.
    /// The caller can set that option at any moment, so this does not ask whether it has.
    fn require_unshared(&self, address: SocketAddr) -> SyscallResult<()> {
        let overlaps = |ip: IpAddr| ip.is_unspecified() || ip == address.ip().to_canonical();
        let is_others =
            |server: &Server| overlaps(server.ip) && !self.inodes.contains(&server.inode);
        let servers = servers_on(address.port()).ok_or(Errno::ACCESS)?;
        if servers.iter().any(is_others) { Err(Errno::ADDRINUSE) } else { Ok(()) }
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
            local_address(socket)
                .inspect(|bound| self.note_bind(socket, unbound.ip(), bound.port()));
        }
        let on_loopback =
            || local_address(socket).filter(|at| at.ip().to_canonical().is_loopback());
        let checked =
            on_loopback().filter(|_| self.inodes.len() < MAX_SERVERS).ok_or(Errno::ACCESS)?;
        self.require_unshared(checked)?;
        net::listen(socket, backlog)?;
        // TOCTOU: the caller can have disconnected the socket meanwhile, which resets its address.
        let Some(bound) = on_loopback().filter(|bound| *bound == checked) else {
            return net::shutdown(socket, net::Shutdown::Both).and(Err(Errno::ACCESS));
        };
        self.inodes.insert(rustix::fs::fstat(socket)?.st_ino);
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
