//! The servers that run beside the broker, and to which it leads some of the jail's connections.

use std::net::{IpAddr, TcpStream};

use skilljail_core::net::Host;

pub trait NetworkServices: Send + Sync {
    /// The host that the jail means by `address`, which its DNS server may have made up for a name.
    fn host_at(&self, address: IpAddr) -> Host;
    /// Answers the DNS queries on this connection, without blocking the caller.
    fn serve_dns(&self, stream: TcpStream);
    /// Makes the jail's server on this `net.listen` port reachable from the host's loopback.
    fn publish(&self, port: u16);
}
