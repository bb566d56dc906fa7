//! The egress proxy, a jail's only way to the network.
//!
//! Its listeners are bound inside the jail's network namespace and handed over, while it dials
//! from the host's. A request passes through the modules in this order:
//!
//! 1. `listen` accepts the connection;
//! 2. `target` reads the destination from the request;
//! 3. `gate` judges it, connects, and delivers the one [`Record`];
//! 4. `relay` carries the bytes, with `onward` speaking HTTP to the far side, or `failure` says why not.

#![forbid(unsafe_code)]

mod failure;
mod gate;
mod headers;
mod limits;
mod listen;
mod network;
mod no_proxy;
mod onward;
mod record;
mod relay;
mod target;
mod upstream;

use std::io;
use std::net::TcpListener;

use skilljail_core::net::{Host, NetPolicy};

pub use limits::Limits;
pub use listen::{Handed, Handover};
pub use network::{Network, Pending, SystemNetwork};
pub use record::Record;
pub use upstream::{Upstream, UpstreamError};

/// A listener that the jail can reach, and what is spoken on it.
#[derive(Debug)]
pub enum Entrance {
    /// An HTTP proxy: plain requests with an absolute URI, and CONNECT.
    Proxy(TcpListener),
    /// Raw TCP to one declared loopback destination, for clients that never proxy `localhost`.
    Forward { listener: TcpListener, host: Host, port: u16 },
    /// Connections that are already made. See [`Handover::new`].
    Handed(Handed),
}

/// What may leave, by which way, and who is told.
pub struct Egress {
    pub policy: NetPolicy,
    pub upstream: Upstream,
    /// Called once per request on the proxy's only thread, so all traffic waits while it runs.
    pub record: Box<dyn Fn(Record) + Send + Sync>,
}

/// Serves the entrances on the calling thread. It returns only if it cannot start, or if there is
/// no entrance to serve.
pub fn serve(entrances: Vec<Entrance>, egress: Egress) -> io::Result<()> {
    serve_with(entrances, egress, SystemNetwork, Limits::default())
}

/// [`serve`], with another network and other limits.
pub fn serve_with(
    entrances: Vec<Entrance>,
    egress: Egress,
    network: impl Network + 'static,
    limits: Limits,
) -> io::Result<()> {
    let gate = gate::Gate::new(egress, Box::new(network), limits);
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?
        .block_on(listen::serve_all(entrances, gate, limits))
}
