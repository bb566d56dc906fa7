//! The servers that run beside the broker, and to which it leads some of the jail's connections.

use std::net::{IpAddr, TcpStream};

use skilljail_core::net::Host;

use crate::protocol::Binding;

pub trait NetworkServices: Send + Sync {
    /// The host that the jail means by `address`, which its DNS server may have made up for a name.
    fn host_at(&self, address: IpAddr) -> Host;
    /// Answers the DNS queries on this connection, without blocking the caller.
    fn serve_dns(&self, stream: TcpStream);
    /// Tells the supervisor, which may then lead connections from outside the jail to that port.
    fn announce(&self, binding: Binding);
}
