//! The jail's DNS server, for programs that ignore the proxy variables.

mod server;
mod wire;

pub use server::DnsServer;
