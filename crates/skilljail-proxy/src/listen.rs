//! Accepts the jail's connections on every entrance, up to one shared limit.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use skilljail_core::net::Host;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, mpsc};
use tokio::task::JoinSet;

use crate::Entrance;
use crate::gate::Gate;
use crate::limits::Limits;
use crate::relay::Client;
use crate::target::Target;

/// Out of descriptors, `accept` fails at once and the connection stays queued, so retrying without
/// a pause would spin.
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(50);

/// Handed connections that may wait for a slot, as a listener's backlog would.
const BACKLOG: usize = 256;

type Arrival = (std::net::TcpStream, Option<Target>);

/// For a jail with no loopback of its own, where a listener would be open to every local program.
pub struct Handover(mpsc::Sender<Arrival>);

#[derive(Debug)]
pub struct Handed(mpsc::Receiver<Arrival>);

impl Handover {
    pub fn new() -> (Self, Entrance) {
        let (sender, receiver) = mpsc::channel(BACKLOG);
        (Self(sender), Entrance::Handed(Handed(receiver)))
    }

    /// With no destination, the client speaks to the proxy itself. Past the backlog it is cut off.
    pub fn hand(&self, stream: std::net::TcpStream, to: Option<(Host, u16)>) {
        let _ = self.0.try_send((stream, to.map(|(host, port)| Target { host, port })));
    }
}

enum Source {
    Listener(TcpListener, Option<Target>),
    Handed(Handed),
}

impl Source {
    fn new(entrance: Entrance) -> io::Result<Self> {
        let (listener, target) = match entrance {
            Entrance::Proxy(listener) => (listener, None),
            Entrance::Forward { listener, host, port } => (listener, Some(Target { host, port })),
            Entrance::Handed(handed) => return Ok(Self::Handed(handed)),
        };
        listener.set_nonblocking(true)?;
        Ok(Self::Listener(TcpListener::from_std(listener)?, target))
    }

    async fn next(&mut self) -> Option<(TcpStream, Option<Target>)> {
        match self {
            Self::Listener(listener, target) => Some((accept(listener).await, target.clone())),
            Self::Handed(Handed(arrivals)) => loop {
                let (stream, target) = arrivals.recv().await?;
                let stream =
                    stream.set_nonblocking(true).and_then(|()| TcpStream::from_std(stream));
                if let Ok(stream) = stream {
                    return Some((stream, target));
                }
            },
        }
    }
}

pub(crate) async fn serve_all(
    entrances: Vec<Entrance>,
    gate: Gate,
    limits: Limits,
) -> io::Result<()> {
    let gate = Arc::new(gate);
    let slots = Arc::new(Semaphore::new(limits.connections));
    let mut loops = JoinSet::new();
    for entrance in entrances {
        let mut source = Source::new(entrance)?;
        let (gate, slots) = (Arc::clone(&gate), Arc::clone(&slots));
        loops.spawn(async move {
            // Accept first: an idle entrance must not sit on a slot that a busy one needs.
            while let Some((stream, fixed_target)) = source.next().await {
                let Ok(_slot) = Arc::clone(&slots).acquire_owned().await else {
                    return;
                };
                // If the peer has already gone, the first read reports it.
                let _ = stream.set_nodelay(true);
                let gate = Arc::clone(&gate);
                let client = Client { gate, _slot };
                match fixed_target {
                    Some(target) => tokio::spawn(client.serve_raw(stream, target)),
                    None => tokio::spawn(client.serve_http(stream, limits.header_timeout)),
                };
            }
        });
    }
    loops.join_all().await;
    Ok(())
}

async fn accept(listener: &TcpListener) -> TcpStream {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => return stream,
            Err(_) => tokio::time::sleep(ACCEPT_RETRY_DELAY).await,
        }
    }
}
