//! The two ways in and out of the jail's network.
//!
//! A connection to a declared host is led to a socket that the broker makes for it alone, and
//! whose other end goes to the supervisor's proxy.
//! A server on a `net.listen` port is visited through a socket that the supervisor binds on the host.

use std::collections::HashSet;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::os::fd::{AsFd, OwnedFd};
use std::thread;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{self, OFlags};
use rustix::io::Errno;
use skilljail_core::policy::Refusal;

use super::sockets::{bound_address, internet_address, redirect};
use super::{Broker, Caller, Outcome, Reply};
use crate::message::{Attempt, Event};
use crate::sys;

const MAX_PUBLISHED: usize = 256;
const MAX_VISITORS: usize = 128;
const NAME_SERVER: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 53);
/// Loopback connects at once. Only a caller that drops its own packets takes this long.
const PATIENCE: Timespec = Timespec { tv_sec: 1, tv_nsec: 0 };

#[derive(Default)]
pub struct Doors {
    /// The ports that the jail has bound, so that dialling one is not taken for a try at the host's.
    bound: HashSet<u16>,
    published: HashSet<u16>,
}

pub enum Route {
    To(SocketAddr),
    Answered(Answerer),
}

pub enum Answerer {
    NameServer,
    /// The proxy: for this host and port, or else as itself.
    Proxy(Option<(String, u16)>),
}

impl Broker {
    /// Where a TCP connection to `target` really goes.
    pub(super) fn route(&mut self, caller: &Caller, target: SocketAddr) -> Outcome<Route> {
        let (host, port) = (self.names.host_at(target.ip()), target.port());
        let (walls, proxy) = (&self.plan.walls, |to| Ok(Route::Answered(Answerer::Proxy(to))));
        let is_local = host.is_loopback() || target.ip().is_unspecified();
        if target == NAME_SERVER {
            return Ok(Route::Answered(Answerer::NameServer));
        }
        if is_local {
            let is_own = self.doors.bound.contains(&port)
                && (walls.has_namespaces() || self.loopback.is_jails(port));
            let open = self.plan.ports.iter().filter(|open| open.address.port() == port);
            match open.max_by_key(|open| open.address == target) {
                _ if is_own => return Ok(Route::To(target)),
                Some(_) if walls.is_native() => return Ok(Route::To(target)),
                Some(open) => return proxy(open.forwards_to.clone().map(|host| (host, port))),
                None => {}
            }
        } else if self.plan.net.check_host(&host, port).is_ok() {
            return proxy(Some((host.to_string(), port)));
        }
        // On its own loopback, a server that bound no port by name may yet be there.
        let may_try = is_local && walls.has_namespaces();
        self.refuse(Some(caller), Attempt::Dial(host.to_string(), port), &Refusal::NotGranted);
        if may_try { Ok(Route::To(target)) } else { Err(Errno::CONNREFUSED) }
    }

    pub(super) fn answer_connection(
        &mut self,
        socket: &OwnedFd,
        mut address: Vec<u8>,
        by: Answerer,
    ) -> Outcome {
        let loopback = match internet_address(&address) {
            Some(SocketAddr::V6(_)) => IpAddr::from(Ipv6Addr::LOCALHOST),
            _ => Ipv4Addr::LOCALHOST.into(),
        };
        let door = TcpListener::bind((loopback, 0)).map_err(|_| Errno::NETUNREACH)?;
        redirect(&mut address, door.local_addr().map_err(|_| Errno::NETUNREACH)?);
        // The broker must not wait on a socket that its caller has a hold of.
        let flags = fs::fcntl_getfl(socket)?;
        fs::fcntl_setfl(socket, flags | OFlags::NONBLOCK)?;
        let outcome = sys::connect(socket.as_fd(), &address);
        let far_end =
            matches!(outcome, Ok(()) | Err(Errno::INPROGRESS)).then(|| accept(&door, socket));
        if far_end.is_some() && !flags.contains(OFlags::NONBLOCK) {
            // Only a second call takes a socket out of its connecting state.
            let _ = sys::connect(socket.as_fd(), &address);
        }
        fs::fcntl_setfl(socket, flags)?;
        let Some(far_end) = far_end else { return outcome.map(|()| Reply::Done) };
        let far_end = far_end.ok_or(Errno::TIMEDOUT)?;
        match by {
            Answerer::NameServer => self.answer_lookups_on(far_end),
            Answerer::Proxy(to) => {
                drop(self.events.send(&Event::Connection { to }, &[far_end.as_fd()]))
            }
        }
        if flags.contains(OFlags::NONBLOCK) { outcome } else { Ok(()) }.map(|()| Reply::Done)
    }

    /// For a keeper that cannot send a socket, and can only be sent one.
    pub fn ask_for_connection(&self, to: &Option<(String, u16)>) -> Option<OwnedFd> {
        self.tell(&Event::Connection { to: to.clone() });
        self.events.receive::<()>().ok()??.1.pop()
    }

    /// Notes a TCP port that the jail has bound, and has it published if `net.listen` names it.
    pub(super) fn note_bound(&mut self, port: u16) {
        self.doors.bound.insert(port);
        let is_wanted = self.plan.walls.has_namespaces()
            && self.plan.listen.iter().any(|ports| ports.contains(&port));
        if !is_wanted
            || self.doors.published.contains(&port)
            || self.doors.published.len() >= MAX_PUBLISHED
        {
            return;
        }
        let answer = self
            .events
            .send(&Event::Publish { port }, &[])
            .and_then(|()| self.events.receive::<()>());
        if let Some(socket) = answer.ok().flatten().and_then(|((), mut sockets)| sockets.pop()) {
            self.doors.published.insert(port);
            let _ = thread::Builder::new().spawn(move || admit_visitors(&socket.into(), port));
        }
    }
}

/// On a loopback that is shared with the host, another program could have come in first.
fn accept(door: &TcpListener, expected: &OwnedFd) -> Option<TcpStream> {
    let own = bound_address(expected)?;
    while poll(&mut [PollFd::new(door, PollFlags::IN)], Some(&PATIENCE)).ok()? > 0 {
        let (stream, peer) = door.accept().ok()?;
        if (peer.ip(), peer.port()) == (own.ip().to_canonical(), own.port()) {
            return Some(stream);
        }
    }
    None
}

fn admit_visitors(on_host: &TcpListener, port: u16) {
    let mut visits: Vec<thread::JoinHandle<_>> = Vec::new();
    while let Ok((visitor, _)) = on_host.accept() {
        visits.retain(|visit| !visit.is_finished());
        if visits.len() < MAX_VISITORS {
            visits.extend(thread::Builder::new().spawn(move || visit(&visitor, port)));
        }
    }
}

fn visit(visitor: &TcpStream, port: u16) -> io::Result<()> {
    let server = TcpStream::connect(
        &[(Ipv4Addr::LOCALHOST, port).into(), (Ipv6Addr::LOCALHOST, port).into()][..]
            as &[SocketAddr],
    )?;
    let carry = |mut from: &TcpStream, mut to: &TcpStream| {
        let _ = to.set_nodelay(true);
        let ended =
            if io::copy(&mut from, &mut to).is_ok() { Shutdown::Write } else { Shutdown::Both };
        let _ = to.shutdown(ended);
    };
    thread::scope(|threads| {
        thread::Builder::new().spawn_scoped(threads, || carry(visitor, &server))?;
        carry(&server, visitor);
        Ok(())
    })
}
