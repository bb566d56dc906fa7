//! Forwards a `net.listen` port from the host's loopback to the jail's.
//!
//! The supervisor binds the host's port and passes the socket in. The monitor, which is in the
//! jail's network namespace, accepts its connections and relays each.

use std::collections::HashSet;
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream};
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex};
use std::thread;

use rustix::net::{Shutdown, shutdown, sockopt};
use skilljail_broker::SupervisorLink;
use skilljail_broker::protocol::Message;
use skilljail_core::mutex::lock_ignoring_poison as lock;

const MAX_PORTS: usize = 256;
/// For each port.
const MAX_CONNECTIONS: usize = 128;

pub struct PortForwarder {
    supervisor: Arc<SupervisorLink>,
    published: Mutex<HashSet<u16>>,
}

impl PortForwarder {
    pub fn new(supervisor: Arc<SupervisorLink>) -> Self {
        Self { supervisor, published: Mutex::default() }
    }

    pub fn publish(&self, port: u16) {
        let mut published = lock(&self.published);
        if !published.contains(&port)
            && published.len() < MAX_PORTS
            && let Some(((), Some(on_host))) =
                self.supervisor.exchange(&Message::Publish { port }, &[])
        {
            published.insert(port);
            let _ = thread::Builder::new().spawn(move || accept_inbound(&on_host.into(), port));
        }
    }
}

fn accept_inbound(on_host: &TcpListener, port: u16) {
    let in_jail: [SocketAddr; 2] =
        [(Ipv4Addr::LOCALHOST, port).into(), (Ipv6Addr::LOCALHOST, port).into()];
    let mut relays: Vec<thread::JoinHandle<_>> = Vec::new();
    while let Ok((client, _)) = on_host.accept() {
        relays.retain(|relay| !relay.is_finished());
        if relays.len() < MAX_CONNECTIONS {
            let connect_and_relay = move || relay(&client, &TcpStream::connect(&in_jail[..])?);
            relays.extend(thread::Builder::new().spawn(connect_and_relay));
        }
    }
}

/// Copies bytes both ways until both directions have ended.
pub fn relay<S: AsFd + Sync>(client: &TcpStream, server: &S) -> io::Result<()>
where
    for<'a> &'a S: Read + Write,
{
    thread::scope(|threads| {
        thread::Builder::new().spawn_scoped(threads, || copy(client, server))?;
        copy(server, client);
        Ok(())
    })
}

fn copy(mut from: impl Read, mut to: impl Write + AsFd) {
    let _ = sockopt::set_tcp_nodelay(&to, true);
    let how = if io::copy(&mut from, &mut to).is_ok() { Shutdown::Write } else { Shutdown::Both };
    let _ = shutdown(to, how);
}
