//! `bind` and `connect`. A network namespace holds in every address but a socket file's path.

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;

use rustix::fs::{self, OFlags};
use rustix::io::Errno;
use skilljail_core::journal::Step;
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::{Files, Kind, Refusal};

use super::doors::Route;
use super::locate::{Found, alias, entry, locate, locate_entry};
use super::request::At;
use super::{Broker, Caller, Outcome, Reply};
use crate::message::Attempt;
use crate::sys;

const MAX_REMEMBERED: usize = 256;
const MAX_SOCKET_PATH: usize = 107;

/// The sockets and FIFOs that the jail made among the host's files. Any other leads to a host program.
#[derive(Default)]
pub struct Rendezvous(VecDeque<Found>);

impl Rendezvous {
    /// The handle is kept open, so that the host cannot come by the same inode number.
    pub fn add(&mut self, files: &Files, path: &CanonicalPath) {
        if !files.is_private(path) {
            self.0.truncate(MAX_REMEMBERED);
            Found::at(path).into_iter().for_each(|found| self.0.push_front(found));
        }
    }

    pub fn is_jails(&self, files: &Files, path: &CanonicalPath, found: &Found) -> bool {
        files.is_private(path) || self.0.iter().any(|own| own.inode() == found.inode())
    }
}

pub fn family(address: &[u8]) -> Option<i32> {
    Some(u16::from_ne_bytes(*address.first_chunk()?).into())
}

/// The path of a Unix address, unless it is abstract, and so in the jail's own namespace.
fn socket_file(address: &[u8]) -> Option<At> {
    let name = address.get(2..).filter(|_| family(address) == Some(libc::AF_UNIX))?;
    let name = name.split(|&byte| byte == 0).next().filter(|name| !name.is_empty())?;
    Some(At { fd: libc::AT_FDCWD, path: Some(OsStr::from_bytes(name).into()) })
}

fn unix_address(path: &[u8]) -> Vec<u8> {
    [&(libc::AF_UNIX as u16).to_ne_bytes(), path].concat()
}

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
        // No socket takes such a pair, and the kernel will say so.
        (Some(libc::AF_INET), IpAddr::V6(_)) => {}
        (_, IpAddr::V4(ip)) => address[8..24].copy_from_slice(&ip.to_ipv6_mapped().octets()),
        (_, IpAddr::V6(ip)) => address[8..24].copy_from_slice(&ip.octets()),
    }
}

pub fn bound_address(socket: impl AsFd) -> Option<SocketAddr> {
    SocketAddr::try_from(rustix::net::getsockname(socket).ok()?).ok()
}

fn is_stream(socket: impl AsFd) -> bool {
    rustix::net::sockopt::socket_type(socket) == Ok(rustix::net::SocketType::STREAM)
}

impl Broker {
    pub(super) fn bind(&mut self, caller: &Caller, socket: i32, address: &[u8]) -> Outcome<()> {
        let socket = self.spare_sockets.for_bind(caller, socket, address)?;
        let Some(at) = socket_file(address) else {
            sys::bind(socket.as_fd(), &self.confine_binding(&socket, address)?)?;
            let bound = bound_address(&socket).filter(|_| is_stream(&socket));
            bound.inspect(|bound| self.note_bound(bound.port()));
            return Ok(());
        };
        let located = locate_entry(caller, &at)?;
        let path = &located.path;
        if located.found.is_ok() {
            return Err(Errno::ADDRINUSE);
        }
        self.require_write(caller, path, Kind::Special)?;
        let (parent, name) = entry(path)?;
        // Programs ask a socket for its path, so it gets the real one wherever that fits.
        let short = std::path::Path::new(&alias(&parent)).join(name);
        let spelling = if path.as_os_str().len() <= MAX_SOCKET_PATH { path } else { &*short };
        caller.lend_umask();
        let address = unix_address(spelling.as_os_str().as_bytes());
        self.journalled(Step::Touch(path), || sys::bind(socket.as_fd(), &address))?;
        self.rendezvous.add(&self.plan.files, path);
        Ok(())
    }

    pub(super) fn connect(
        &mut self,
        caller: &Caller,
        socket: i32,
        mut address: Vec<u8>,
    ) -> Outcome {
        // Before Linux 5.19 a signal starts the call again, while its first try still waits here.
        caller.surroundings.end_abandoned_waits();
        let socket = self.spare_sockets.for_connect(caller, socket, &address)?;
        let mut peer = None;
        if let Some(at) = socket_file(&address) {
            let located = locate(caller, &at, true)?;
            let is_jails = |found: &Found| {
                !located.pathless
                    && self.rendezvous.is_jails(&self.plan.files, &located.path, found)
            };
            if !located.found.as_ref().is_ok_and(is_jails) {
                let refusal = Refusal::RunsOutside("a socket of a program outside the jail");
                let errno = self.refuse(
                    Some(caller),
                    Attempt::Socket(located.path.to_path_buf()),
                    &refusal,
                );
                return Err(located.found.err().unwrap_or(errno));
            }
            let found = located.found?;
            address = unix_address(found.alias().as_bytes());
            peer = Some(found);
        } else {
            address = self.confine_abstract_name(address);
        }
        // Programs connect a datagram socket to anywhere just to learn their own address.
        if let Some(target) = internet_address(&address).filter(|_| is_stream(&socket)) {
            match self.route(caller, target)? {
                Route::To(route) => redirect(&mut address, route),
                Route::Answered(by) => return self.answer_connection(&socket, address, by),
            }
        }
        let waits = !fs::fcntl_getfl(&socket)?.contains(OFlags::NONBLOCK);
        // Through the handle, so that the path cannot be made to lead elsewhere in the meantime.
        let connect = move || {
            let _held = &peer;
            sys::connect(socket.as_fd(), &address).map(|()| Reply::Done)
        };
        if waits { Ok(Reply::Later(Box::new(connect))) } else { connect() }
    }
}
