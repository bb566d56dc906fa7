//! The two ways through the network namespace, besides the proxy's own port.
//!
//! A connection to a declared host is led to a door, a socket that the supervisor's proxy serves.
//! A server on a `net.listen` port is visited through a socket that the supervisor binds on the host.

use std::collections::{HashMap, HashSet};
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::os::fd::AsFd;
use std::thread;

use rustix::io::Errno;
use skilljail_core::net::Host;
use skilljail_core::policy::Refusal;

use super::{Broker, Caller, Outcome};
use crate::message::{Attempt, Event};

const MAX_DOORS: usize = 256;
const MAX_VISITORS: usize = 128;

#[derive(Default)]
pub struct Doors {
    /// By destination, and by whether the caller speaks IPv6.
    outward: HashMap<(Host, u16, bool), SocketAddr>,
    /// The ports that the jail has bound, so that dialling one is not taken for a try at the host's.
    bound: HashSet<u16>,
    published: HashSet<u16>,
}

impl Broker {
    /// Where a TCP connection to `target` really goes.
    pub(super) fn route(&mut self, caller: &Caller, target: SocketAddr) -> Outcome<SocketAddr> {
        let (host, port) = (self.names.host_at(target.ip()), target.port());
        let is_local = host.is_loopback() || target.ip().is_unspecified();
        if is_local
            && (self.doors.bound.contains(&port)
                || self.plan.ports.iter().any(|open| open.address.port() == port))
        {
            return Ok(target);
        }
        if is_local || self.plan.net.check_host(&host, port).is_err() {
            self.refuse(Some(caller), Attempt::Dial(host.to_string(), port), &Refusal::NotGranted);
            return if is_local { Ok(target) } else { Err(Errno::CONNREFUSED) };
        }
        let key = (host, port, target.is_ipv6());
        if let Some(door) = self.doors.outward.get(&key) {
            return Ok(*door);
        }
        if self.doors.outward.len() >= MAX_DOORS {
            return Err(Errno::ADDRNOTAVAIL);
        }
        let loopback = if target.is_ipv6() {
            IpAddr::from(Ipv6Addr::LOCALHOST)
        } else {
            Ipv4Addr::LOCALHOST.into()
        };
        let open = || {
            let door = TcpListener::bind((loopback, 0))?;
            self.events.send(&Event::Door { host: key.0.to_string(), port }, &[door.as_fd()])?;
            door.local_addr()
        };
        let door = open().map_err(|_| Errno::NETUNREACH)?;
        self.doors.outward.insert(key, door);
        Ok(door)
    }

    /// Notes a TCP port that the jail has bound, and has it published if `net.listen` names it.
    pub(super) fn note_bound(&mut self, port: u16) {
        self.doors.bound.insert(port);
        let is_wanted = self.plan.listen.iter().any(|ports| ports.contains(&port));
        if !is_wanted
            || self.doors.published.contains(&port)
            || self.doors.published.len() >= MAX_DOORS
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
