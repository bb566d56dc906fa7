//! The sockets on a jail's own loopback, which is the only interface that the jail has.

use std::net::{Ipv4Addr, Ipv6Addr, TcpListener, UdpSocket};

use crate::error::{During, JailError, Step};
use crate::plan::{FAKE_IP_BASE, Plan};

/// With no IPv6 address but `::1`, a lookup of `localhost` under `AI_ADDRCONFIG` leaves `::1` out.
/// Node looks it up that way to connect, and without the flag to listen.
const LINK_LOCAL: Ipv6Addr = Ipv6Addr::new(0xfe80, 0, 0, 0, 0, 0, 0, 1);

#[derive(Default)]
pub struct Sockets {
    /// For the plan's ports. The supervisor's proxy accepts their connections.
    pub ports: Vec<TcpListener>,
    pub dns: Option<UdpSocket>,
}

pub fn raise_loopback() -> Result<(), JailError> {
    skilljail_sys::raise_loopback(FAKE_IP_BASE).during(Step::SetUpNetwork)?;
    // The kernel may have no IPv6.
    let _ = skilljail_sys::add_loopback_ipv6(LINK_LOCAL);
    Ok(())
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
