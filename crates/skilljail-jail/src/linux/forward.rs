//! Leads connections from outside the jail to its servers.
//!
//! The supervisor decides who may connect, and passes each connection in over the
//! [inbound channel](crate::Inbound). The monitor, which is in the jail's network namespace, relays it.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Once};
use std::thread;

use rustix::net::{Shutdown, shutdown, sockopt};
use skilljail_broker::SupervisorLink;
use skilljail_broker::protocol::{Binding, Message};
use skilljail_sys::Channel;

const MAX_CONNECTIONS: usize = 256;

pub struct PortForwarder {
    supervisor: Arc<SupervisorLink>,
    started: Once,
}

impl PortForwarder {
    pub fn new(supervisor: Arc<SupervisorLink>) -> Self {
        Self { supervisor, started: Once::new() }
    }

    /// Most jails never bind a port, so the channel and its thread wait for the first that does.
    pub fn announce(&self, binding: Binding) {
        if let Some(inbound) = self.supervisor.ask_for_fd(&Message::Bind(binding), &[]) {
            self.started.call_once(|| _ = thread::Builder::new().spawn(|| serve_inbound(inbound)));
        }
    }
}

fn serve_inbound(inbound: OwnedFd) {
    let inbound = Channel::from(UnixStream::from(inbound));
    let mut relays: Vec<thread::JoinHandle<_>> = Vec::new();
    while let Ok(Some((port, mut attached))) = inbound.receive::<u16>() {
        relays.retain(|relay| !relay.is_finished());
        let Some(client) = attached.pop().filter(|_| relays.len() < MAX_CONNECTIONS) else {
            continue;
        };
        let in_jail: [SocketAddr; 2] =
            [(Ipv4Addr::LOCALHOST, port).into(), (Ipv6Addr::LOCALHOST, port).into()];
        let connect_and_relay = move || relay(&client.into(), &TcpStream::connect(&in_jail[..])?);
        relays.extend(thread::Builder::new().spawn(connect_and_relay));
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
