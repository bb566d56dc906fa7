//! The denials for a DNS lookup or a `connect` that did not go through the proxy.

use std::net::IpAddr;

use skilljail_core::denial::Denial;
use skilljail_core::net::{Host, NetPolicy, NetRefusalKind};

const NOT_DECLARED: &str = "it is not in net.allow";
/// A lookup has no port, so the advice assumes HTTPS.
const ASSUMED_PORT: u16 = 443;

pub fn refused_lookup(net: &NetPolicy, name: &str) -> Option<Denial> {
    let host = name.parse().ok().filter(|_| name.contains('.'))?;
    Some(match net.check_host(&host, ASSUMED_PORT) {
        // No rule is worth suggesting for such a host.
        Err(refusal) if refusal.kind() == NetRefusalKind::AboveCeiling => {
            refusal.denial(&host, ASSUMED_PORT)
        }
        _ => Denial::of_host(&host, ASSUMED_PORT, NOT_DECLARED),
    })
}

pub fn refused_connect(host: Host, port: u16) -> Option<Denial> {
    if !host.is_loopback() && !matches!(host, Host::Ip(ip) if ip.is_unspecified()) {
        return Some(Denial::of_host(&host, port, NOT_DECLARED));
    }
    // If nothing listens on the host either, the program was waiting for a server in the jail.
    let reason = "the jail has its own loopback, and this port of the host's is not in net.allow";
    let host = if matches!(host, Host::Ip(IpAddr::V4(ip)) if ip.is_loopback()) {
        host
    } else {
        IpAddr::from([127, 0, 0, 1]).into()
    };
    host_listens_on(port).then(|| Denial::of_host(&host, port, reason))
}

#[cfg(target_os = "linux")]
fn host_listens_on(port: u16) -> bool {
    use procfs::net::{TcpState, tcp, tcp6};
    let mut sockets = [tcp(), tcp6()].into_iter().flatten().flatten();
    sockets.any(|socket| socket.state == TcpState::Listen && socket.local_address.port() == port)
}

#[cfg(not(target_os = "linux"))]
fn host_listens_on(_: u16) -> bool {
    false
}
