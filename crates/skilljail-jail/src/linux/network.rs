//! The sockets on a jail's own loopback, which is the only interface that the jail has.

use std::net::{Ipv4Addr, TcpListener, UdpSocket};

use crate::error::{During, JailError, Step};
use crate::plan::{FAKE_IP_BASE, Plan};

#[derive(Default)]
pub struct Sockets {
    /// For the plan's ports. The supervisor's proxy accepts their connections.
    pub ports: Vec<TcpListener>,
    pub dns: Option<UdpSocket>,
}

pub fn raise_loopback() -> Result<(), JailError> {
    skilljail_sys::raise_loopback(FAKE_IP_BASE).during(Step::SetUpNetwork)
}

pub fn bind_ports(plan: &Plan) -> Result<Sockets, JailError> {
    let mut sockets = Sockets::default();
    for port in &plan.ports {
        match TcpListener::bind(port.address) {
            // The kernel may have no IPv6, and behind a launcher no port below 1024 can be bound.
            Err(_) if port.address.is_ipv6() || port.address.port() < 1024 => {}
            bound => sockets.ports.push(bound.during(Step::SetUpNetwork)?),
        }
    }
    Ok(sockets)
}

impl Sockets {
    /// Binds UDP port 53 too. The DNS server's fake addresses are of use only with a broker.
    pub fn with_dns(self, has_broker: bool) -> Result<Self, JailError> {
        let bind = || {
            let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 53))?;
            socket.set_nonblocking(true).map(|()| socket)
        };
        Ok(Self { dns: has_broker.then(bind).transpose().during(Step::SetUpNetwork)?, ..self })
    }
}
