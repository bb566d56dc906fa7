//! What a jail tells its supervisor, in order.

use std::collections::HashMap;
use std::io;
use std::net::TcpListener;
use std::ops::RangeInclusive;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::{Mutex, OnceLock};

use skilljail_broker::protocol::{self, Binding, Notice, Port};
use skilljail_core::keys::KeyService;
use skilljail_core::mutex::lock_ignoring_poison as lock;
use skilljail_sys::Channel;

use crate::change_observer::{self, ChangeObserver};
use crate::error::{During, JailError, Step};
use crate::inbound::{Inbound, PublishedPort};
use crate::message::Event;
use crate::plan::Plan;
use crate::readiness::await_ready_with_init;
use crate::responder::Responder;

/// The plan's ports, each with its listening socket on the jail's loopback.
pub type Listeners = Vec<(Port, TcpListener)>;

pub struct Events {
    pub(crate) channel: Channel,
    changes: Option<Channel>,
    ports: Vec<Port>,
    /// The ports for which [`Self::receive`] gives an [`Event::Publish`], until each is published.
    listen: Vec<RangeInclusive<u16>>,
    published: Mutex<HashMap<u16, PublishedPort>>,
    inbound: Inbound,
    responder: Mutex<Responder>,
    init_pid: OnceLock<i32>,
}

/// One message from the jail.
pub enum Received {
    Event(Event, Option<OwnedFd>),
    Notice(Notice),
    /// The broker waits for [`Events::acknowledge_bind`].
    Bind(Binding),
    /// The broker waits for [`Events::answer_find_peer`].
    FindPeer {
        port: u16,
    },
    PeerConnection {
        port: u16,
        socket: OwnedFd,
    },
    /// The broker waits for [`Events::answer_key_service`].
    KeyService(KeyService),
    /// The message has been dealt with here, as a query of the broker's is.
    Handled,
}

#[derive(serde::Deserialize)]
#[serde(untagged)]
enum Message {
    Broker(protocol::Message),
    Monitor(Event),
}

impl AsFd for Events {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.channel.as_fd()
    }
}

impl Events {
    pub(crate) fn new(
        channel: Channel,
        changes: Option<Channel>,
        plan: &Plan,
        responder: Responder,
    ) -> Self {
        let (ports, responder) = (plan.ports.clone(), Mutex::new(responder));
        // With no network namespace, a server is on the host's loopback already.
        let listen = if plan.private_dirs.is_none() { plan.listen.clone() } else { Vec::new() };
        let (published, inbound, init_pid) = Default::default();
        Self { channel, changes, ports, listen, published, inbound, responder, init_pid }
    }

    /// Starts the thread on which `observer` is called. A jail with no broker never calls it.
    pub fn observe_changes(&mut self, mut observer: Box<dyn ChangeObserver>) -> io::Result<()> {
        let Some(changes) = self.changes.take() else { return Ok(()) };
        let serve = move || change_observer::serve(&changes, &mut *observer);
        std::thread::Builder::new().spawn(serve).map(drop)
    }

    /// Waits until the jail is built. This must come before any event is received.
    pub fn ready(&self) -> Result<Listeners, JailError> {
        let mut listeners = Vec::new();
        let (sockets, init_pid) = await_ready_with_init(&self.channel)?;
        init_pid.inspect(|&pid| _ = self.init_pid.set(pid));
        for listener in sockets.into_iter().map(TcpListener::from) {
            let address = listener.local_addr().during(Step::StartMonitor)?;
            let is_it = |port: &&Port| port.address == address || port.address.port() == 0;
            listeners.extend(self.ports.iter().find(is_it).map(|port| (port.clone(), listener)));
        }
        Ok(listeners)
    }

    /// Init's pid in the monitor's PID namespace, once the jail is ready. The monitor gave it before
    /// it read anything from the jail.
    pub fn init_pid(&self) -> Option<i32> {
        self.init_pid.get().copied()
    }

    /// Waits for the next event, and the socket that may come with it. `None` once the jail has ended.
    pub fn receive(&self) -> Option<(Event, Option<OwnedFd>)> {
        loop {
            match self.receive_one()? {
                Received::Event(event, socket) => return Some((event, socket)),
                Received::Bind(Binding { port, .. })
                    if self.listen.iter().any(|ports| ports.contains(&port))
                        && !lock(&self.published).contains_key(&port) =>
                {
                    return Some((Event::Publish { port }, None));
                }
                Received::Bind(_) => self.acknowledge_bind(),
                Received::FindPeer { .. } => self.answer_find_peer(false),
                Received::KeyService(_) => self.answer_key_service(None),
                Received::PeerConnection { .. } | Received::Notice(_) | Received::Handled => {}
            }
        }
    }

    /// As [`Self::receive`], for a caller that polls: it waits for one message only.
    pub fn receive_one(&self) -> Option<Received> {
        use protocol::Message::*;
        let (message, mut descriptors) = self.channel.receive().ok().flatten()?;
        let attached = descriptors.pop();
        Some(match message {
            Message::Monitor(event @ Event::Changed(_)) => Received::Event(event, None),
            Message::Monitor(event) => {
                lock(&self.responder).end_command();
                Received::Event(event, None)
            }
            Message::Broker(Refused(refused)) => Received::Event(Event::Refused(refused), None),
            Message::Broker(Bind(binding)) => Received::Bind(binding),
            Message::Broker(FindPeer { port }) => Received::FindPeer { port },
            Message::Broker(PeerConnection { port }) => attached
                .map_or(Received::Handled, |socket| Received::PeerConnection { port, socket }),
            Message::Broker(Connection { to }) => Received::Event(
                Event::Connection { to },
                attached.or_else(|| self.send_socket_pair()),
            ),
            Message::Broker(KeyService(service)) => Received::KeyService(service),
            Message::Broker(Notice(notice)) => Received::Notice(notice),
            Message::Broker(Query(query)) => {
                let _ = lock(&self.responder).answer(query, attached, &self.channel);
                Received::Handled
            }
            Message::Broker(Debug(line)) => {
                log::debug!(target: "skilljail_broker", "{line}");
                Received::Handled
            }
        })
    }

    /// Answers [`Event::Publish`] with the host's socket for that port, if it could be bound.
    pub fn publish(&self, socket: Option<&TcpListener>) {
        let publish = |socket: &TcpListener| -> io::Result<_> {
            Ok((socket.local_addr()?.port(), self.inbound.publish(socket.try_clone()?)?))
        };
        lock(&self.published).extend(socket.and_then(|socket| publish(socket).ok()));
        self.acknowledge_bind();
    }

    pub fn inbound(&self) -> Inbound {
        self.inbound.clone()
    }

    pub fn acknowledge_bind(&self) {
        let _ = self.channel.send(&(), self.inbound.open().as_ref().map(AsFd::as_fd).as_slice());
    }

    pub fn answer_find_peer(&self, is_found: bool) {
        let _ = self.channel.send(&is_found, &[]);
    }

    /// `socket` is the jail's end of its connection to the service.
    pub fn answer_key_service(&self, socket: Option<UnixStream>) {
        let _ = self.channel.send(&(), socket.as_ref().map(AsFd::as_fd).as_slice());
    }

    /// No socket can leave gVisor, so its monitor waits to be sent one end of a pair.
    fn send_socket_pair(&self) -> Option<OwnedFd> {
        let (ours, theirs) = UnixStream::pair().ok().unzip();
        let _ = self.channel.send(&(), theirs.as_ref().map(AsFd::as_fd).as_slice());
        ours.map(OwnedFd::from)
    }
}
