//! The servers that run in the monitor beside the broker: DNS, and port forwarding.

use std::net::{IpAddr, TcpStream};
use std::sync::Arc;

use skilljail_broker::protocol::Binding;
use skilljail_broker::{NetworkServices, SupervisorLink};
use skilljail_core::net::{Host, NetPolicy};

use super::dns::DnsServer;
use super::forward::PortForwarder;

pub struct Services {
    pub dns: Arc<DnsServer>,
    forwarder: PortForwarder,
}

impl Services {
    pub fn new(net: NetPolicy, supervisor: Arc<SupervisorLink>) -> Self {
        let dns = Arc::new(DnsServer::new(net, Arc::clone(&supervisor)));
        Self { dns, forwarder: PortForwarder::new(supervisor) }
    }
}

impl NetworkServices for Services {
    fn host_at(&self, address: IpAddr) -> Host {
        self.dns.host_at(address)
    }

    fn serve_dns(&self, stream: TcpStream) {
        self.dns.serve_stream(stream);
    }

    fn announce(&self, binding: Binding) {
        self.forwarder.announce(binding);
    }
}
