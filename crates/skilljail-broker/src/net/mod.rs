//! `bind`, `listen` and `connect`.

mod address;
mod host_network;
mod services;
mod socket_swap;
mod sockets;

pub use services::NetworkServices;
pub use sockets::SocketCalls;
