//! The egress proxy, a jail's only way to the network.
//!
//! Its listeners are bound inside the jail's network namespace and handed over, while it dials
//! from the host's. A request passes through the modules in this order:
//!
//! 1. `listen` accepts the connection;
//! 2. `target` reads the destination from the request;
//! 3. `gate` judges it, connects, and delivers the one [`Record`];
//! 4. `tunnel` looks at what a CONNECT or a raw connection carries, and ends its `tls` if need be;
//! 5. `passage` judges each HTTP request, and has `secrets` put in and masked;
//! 6. `onward` speaks HTTP to the far side, or `failure` says why not.

#![forbid(unsafe_code)]

mod failure;
mod gate;
mod headers;
mod inspection;
mod limits;
mod listen;
mod network;
mod no_proxy;
mod onward;
mod opening;
mod passage;
mod record;
mod relay;
mod rewind;
mod secrets;
mod serving;
mod target;
mod tls;
mod token;
mod tunnel;
mod upstream;

use std::io;
use std::net::TcpListener;
use std::sync::Arc;

use skilljail_core::net::{Host, NetPolicy};

pub use inspection::Inspection;
pub use limits::Limits;
pub use listen::{Handed, Handover};
pub use network::{Network, Pending, SystemNetwork};
pub use record::Record;
pub use secrets::{Credential, MAX_SECRET_BYTES};
pub use tls::Roots;
pub use token::Token;
pub use upstream::{Upstream, UpstreamError};

/// A listener that the jail can reach, and what is spoken on it.
#[derive(Debug)]
pub enum Entrance {
    /// An HTTP proxy: plain requests with an absolute URI, and CONNECT.
    Proxy(TcpListener),
    /// Raw TCP to one declared destination, for clients that use no proxy. It is served as a CONNECT is.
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
    /// With one, an [`Entrance::Proxy`] serves only the requests that bring it.
    pub token: Option<Token>,
    /// Without one there are no secrets, and TLS to a host with narrowed rules is refused.
    pub inspection: Option<Arc<Inspection>>,
}

impl Egress {
    /// With no upstream proxy, no token and no inspection.
    pub fn new(policy: NetPolicy, record: impl Fn(Record) + Send + Sync + 'static) -> Egress {
        let record = Box::new(record);
        Egress { policy, upstream: Upstream::default(), record, token: None, inspection: None }
    }
}

/// 128 bits that nobody can guess.
fn random_hex() -> io::Result<String> {
    let mut bits = [0; 16];
    getrandom::fill(&mut bits).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(hex::encode(bits))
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
