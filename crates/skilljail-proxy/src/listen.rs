//! The proxy's entry point: accepts the jail's connections on every inbound, up to one shared
//! limit.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use skilljail_core::net::Host;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::config::ProxyConfig;
use crate::connection::{serve_forwarded, serve_http};
use crate::context::{Connection, ProxyContext};
use crate::target::Target;

/// On `EMFILE`, `accept` fails at once and the connection stays queued, so a retry without a pause
/// would spin.
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(50);

/// How many connections from a [`Handover`] may wait to be served, like a listener's backlog.
const BACKLOG: usize = 256;

/// A source of connections from the jail.
#[derive(Debug)]
pub enum Inbound {
    /// An HTTP proxy port: plain requests with an absolute URI, and CONNECT.
    Proxy(std::net::TcpListener),
    /// A port forwarded to one destination, for clients that ignore the proxy variables. Each
    /// connection is checked as a CONNECT to that destination would be.
    Forward { listener: std::net::TcpListener, host: Host, port: u16 },
    /// Sockets that are already connected. See [`Handover::new`].
    Handed(Handed),
}

/// A connected socket, and its destination if it is a forwarded one.
type HandedSocket = (std::net::TcpStream, Option<Target>);

/// Passes connected sockets to a running proxy. A jail that shares the host's loopback needs this,
/// since every local program could connect to a listener there.
pub struct Handover(mpsc::Sender<HandedSocket>);

/// The receiving end of a [`Handover`].
#[derive(Debug)]
pub struct Handed(mpsc::Receiver<HandedSocket>);

impl Handover {
    pub fn new() -> (Self, Inbound) {
        let (sender, receiver) = mpsc::channel(BACKLOG);
        (Self(sender), Inbound::Handed(Handed(receiver)))
    }

    /// Forwards `stream` to `to`, or serves it as an HTTP proxy client if that is `None`. The
    /// stream is closed if the backlog is full.
    pub fn hand(&self, stream: std::net::TcpStream, to: Option<(Host, u16)>) {
        let _ = self.0.try_send((stream, to.map(|(host, port)| Target { host, port })));
    }
}

enum Acceptor {
    Listener(TcpListener, Option<Target>),
    Handed(Handed),
}

impl Acceptor {
    fn new(inbound: Inbound) -> io::Result<Self> {
        let (listener, target) = match inbound {
            Inbound::Proxy(listener) => (listener, None),
            Inbound::Forward { listener, host, port } => (listener, Some(Target { host, port })),
            Inbound::Handed(handed) => return Ok(Self::Handed(handed)),
        };
        listener.set_nonblocking(true)?;
        Ok(Self::Listener(TcpListener::from_std(listener)?, target))
    }

    async fn next(&mut self) -> Option<(TcpStream, Option<Target>)> {
        match self {
            Self::Listener(listener, target) => Some((accept(listener).await, target.clone())),
            Self::Handed(Handed(sockets)) => loop {
                let (stream, target) = sockets.recv().await?;
                let stream =
                    stream.set_nonblocking(true).and_then(|()| TcpStream::from_std(stream));
                if let Ok(stream) = stream {
                    return Some((stream, target));
                }
            },
        }
    }
}

/// Runs the proxy on the calling thread. Returns only if it cannot start, or has no inbound left.
pub fn run(inbounds: Vec<Inbound>, config: ProxyConfig) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let proxy = Arc::new(ProxyContext::new(config));
    runtime.block_on(async {
        let mut loops = JoinSet::new();
        for inbound in inbounds {
            let acceptor = Acceptor::new(inbound)?;
            loops.spawn(accept_loop(acceptor, Arc::clone(&proxy)));
        }
        loops.join_all().await;
        Ok(())
    })
}

async fn accept_loop(mut acceptor: Acceptor, proxy: Arc<ProxyContext>) {
    // Accept first, so that an idle inbound does not hold a permit that a busy one needs.
    while let Some((client, forward_to)) = acceptor.next().await {
        let Ok(_permit) = Arc::clone(&proxy.permits).acquire_owned().await else {
            return;
        };
        // If the peer has already gone, the first read reports it.
        let _ = client.set_nodelay(true);
        let connection = Connection { proxy: Arc::clone(&proxy), _permit };
        match forward_to {
            Some(target) => tokio::spawn(serve_forwarded(connection, client, target)),
            None => tokio::spawn(serve_http(connection, client)),
        };
    }
}

async fn accept(listener: &TcpListener) -> TcpStream {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => return stream,
            Err(_) => tokio::time::sleep(ACCEPT_RETRY_DELAY).await,
        }
    }
}
