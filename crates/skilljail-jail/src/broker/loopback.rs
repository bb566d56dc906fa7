//! Servers of a jail that shares the host's network: on loopback only, and told apart from the host's.

use std::collections::HashSet;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::OwnedFd;

use rustix::io::Errno;
use rustix::net::{self, AddressFamily, sockopt};
use sha2::{Digest, Sha256};

use super::sockets::{bound_address, family, internet_address, redirect};
use super::{Broker, Caller, Outcome};

const LISTENING: &str = "0A";
const MAX_SERVERS: usize = 100_000;

/// The inodes of the sockets on which the jail has listened.
#[derive(Default)]
pub struct Loopback(HashSet<u64>);

impl Loopback {
    /// Whether something listens on `port` now, and all that does is the jail's.
    pub fn is_jails(&self, port: u16) -> bool {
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
}

/// What stands for "any address". A socket that speaks both kinds is dialled by IPv4 more often.
fn loopback_of(socket: &OwnedFd) -> IpAddr {
    if sockopt::ipv6_v6only(socket) == Ok(true) {
        Ipv6Addr::LOCALHOST.into()
    } else {
        Ipv4Addr::LOCALHOST.into()
    }
}

impl Broker {
    /// The address that is really bound, for any but a socket file's.
    pub(super) fn confine_binding(&self, socket: &OwnedFd, address: &[u8]) -> Outcome<Vec<u8>> {
        let mut address = self.confine_abstract_name(address.into());
        match internet_address(&address) {
            _ if self.plan.walls.has_namespaces() => {}
            Some(wanted) if wanted.ip().is_loopback() => {}
            Some(wanted) if wanted.ip().is_unspecified() => {
                redirect(&mut address, SocketAddr::new(loopback_of(socket), wanted.port()))
            }
            None if matches!(family(&address), Some(libc::AF_UNIX | libc::AF_NETLINK)) => {}
            _ => return Err(Errno::ADDRNOTAVAIL),
        }
        Ok(address)
    }

    /// Abstract names are shared with the host, so each is replaced by one that only this jail uses.
    pub(super) fn confine_abstract_name(&self, address: Vec<u8>) -> Vec<u8> {
        if self.plan.walls.has_namespaces() || family(&address) != Some(libc::AF_UNIX) {
            return address;
        }
        let prefix = format!("\0skilljail-{}-", std::process::id());
        if address[2..].starts_with(prefix.as_bytes()) {
            return address;
        }
        [&address[..2], prefix.as_bytes(), hex::encode(Sha256::digest(&address)).as_bytes()]
            .concat()
    }

    pub(super) fn listen(&mut self, caller: &Caller, socket: i32, backlog: i32) -> Outcome<()> {
        let Some(socket) = self.spare_sockets.for_listen(caller, socket)? else { return Ok(()) };
        if sockopt::socket_domain(&socket)? == AddressFamily::UNIX {
            return net::listen(&socket, backlog);
        }
        // The kernel would bind it to every address.
        if let Some(unbound) = bound_address(&socket).filter(|bound| bound.port() == 0) {
            let ip = match loopback_of(&socket) {
                IpAddr::V4(ip) if unbound.is_ipv6() => ip.to_ipv6_mapped().into(),
                ip => ip,
            };
            net::bind(&socket, &SocketAddr::new(ip, 0))?;
        }
        let on_loopback =
            || bound_address(&socket).filter(|at| at.ip().to_canonical().is_loopback());
        on_loopback().filter(|_| self.loopback.0.len() < MAX_SERVERS).ok_or(Errno::ACCESS)?;
        net::listen(&socket, backlog)?;
        // A connection that the caller broke off in the meantime can have taken the address with it.
        let Some(bound) = on_loopback() else {
            return net::shutdown(&socket, net::Shutdown::Both).and(Err(Errno::ACCESS));
        };
        self.loopback.0.insert(rustix::fs::fstat(&socket)?.st_ino);
        self.note_bound(bound.port());
        Ok(())
    }
}
