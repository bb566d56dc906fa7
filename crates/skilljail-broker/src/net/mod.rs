//! `bind`, `listen` and `connect`.

mod address;
mod host_network;
mod intercept;
mod services;
mod socket_names;
mod socket_swap;
mod sockets;
mod unrouted;

pub use services::NetworkServices;
pub use sockets::SocketCalls;
pub use unrouted::UnroutedPackets;
