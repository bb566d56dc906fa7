//! The egress proxy, a jail's only way to the network.
//!
//! The proxy runs on the host. Its listeners are bound inside the jail's network namespace and
//! passed out, so it accepts in the jail and dials from the host. Everything that it reads from
//! those listeners is untrusted. A request passes through the modules in this order:
//!
//! 1. `listen` accepts the connection, and `connection` serves it;
//! 2. `target` reads the destination from the request line;
//! 3. `dialer` checks the name, resolves it once, checks the addresses (SSRF) and connects;
//! 4. `audit` writes the request's record, before any byte from the jail is sent on;
//! 5. `tunnel` has `sniff` identify the protocol inside a CONNECT or a forwarded connection, checks
//!    the SNI, and terminates `tls` if the requests must be inspected;
//! 6. `request` checks each HTTP request, and has `secrets` inject credentials and mask echoes;
//! 7. `http_client` sends the request on, or `error_response` tells the client why not.

#![forbid(unsafe_code)]

mod audit;
mod body;
mod compat;
mod config;
mod connection;
mod context;
mod dialer;
mod error_response;
mod failure;
mod headers;
mod http_client;
mod http_server;
mod inspection;
mod limits;
mod listen;
mod network;
mod no_proxy;
mod request;
mod secrets;
mod sniff;
mod stream;
mod target;
mod tls;
mod token;
mod tunnel;
mod upstream;

pub use audit::{AuditSink, RequestRecord};
pub use compat::*;
pub use config::ProxyConfig;
pub use inspection::Inspection;
pub use limits::Limits;
pub use listen::{Handed, Handover, Inbound, run};
pub use network::{Network, Pending, SystemNetwork};
pub use secrets::{Credential, MAX_SECRET_BYTES};
pub use tls::Roots;
pub use token::Token;
pub use upstream::{Upstream, UpstreamError};
