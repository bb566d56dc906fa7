//! Reads and rewrites a `sockaddr`, given as the bytes that the caller passed.

use std::ffi::OsStr;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;

use crate::syscall::PathArg;

pub fn family(address: &[u8]) -> Option<i32> {
    Some(u16::from_ne_bytes(*address.first_chunk()?).into())
}

/// The path of a Unix socket. `None` for an abstract name, and for any other family.
pub fn socket_path(address: &[u8]) -> Option<PathArg> {
    let name = address.get(2..).filter(|_| family(address) == Some(libc::AF_UNIX))?;
    let name = name.split(|&byte| byte == 0).next().filter(|name| !name.is_empty())?;
    Some(PathArg::from_cwd(OsStr::from_bytes(name)))
}

pub fn unix_address(path: impl AsRef<OsStr>) -> Vec<u8> {
    [&(libc::AF_UNIX as u16).to_ne_bytes(), path.as_ref().as_bytes()].concat()
}

/// An IPv4-mapped IPv6 address is returned as IPv4, so that one host has one spelling.
pub fn internet_address(address: &[u8]) -> Option<SocketAddr> {
    let ip = match family(address)? {
        libc::AF_INET => IpAddr::from(*address.get(4..)?.first_chunk::<4>()?),
        libc::AF_INET6 => IpAddr::from(*address.get(8..)?.first_chunk::<16>()?).to_canonical(),
        _ => return None,
    };
    Some(SocketAddr::new(ip, u16::from_be_bytes([address[2], address[3]])))
}

/// Puts `to` into an address that [`internet_address`] has read, in the family that it came in.
pub fn redirect(address: &mut [u8], to: SocketAddr) {
    address[2..4].copy_from_slice(&to.port().to_be_bytes());
    match (family(address), to.ip()) {
        (Some(libc::AF_INET), IpAddr::V4(ip)) => address[4..8].copy_from_slice(&ip.octets()),
        // An IPv4 socket cannot reach an IPv6 address, and the kernel will say so.
        (Some(libc::AF_INET), IpAddr::V6(_)) => {}
        (_, IpAddr::V4(ip)) => address[8..24].copy_from_slice(&ip.to_ipv6_mapped().octets()),
        (_, IpAddr::V6(ip)) => address[8..24].copy_from_slice(&ip.octets()),
    }
}

pub fn local_address(socket: impl AsFd) -> Option<SocketAddr> {
    SocketAddr::try_from(rustix::net::getsockname(socket).ok()?).ok()
}
