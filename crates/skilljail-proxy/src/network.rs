//! The proxy's only contact with the host's network, behind a trait so that tests can fake it.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::pin::Pin;
use std::time::Duration;

use skilljail_core::net::{Host, HostName};
use tokio::net::{TcpStream, lookup_host};
use tokio::task::JoinSet;
use tokio::time::timeout;

/// How long one address is tried alone before the next joins in (Happy Eyeballs, RFC 8305).
const CONNECTION_ATTEMPT_DELAY: Duration = Duration::from_millis(250);

/// A boxed future, which lets [`Network`] be a trait object.
pub type Pending<T> = Pin<Box<dyn Future<Output = io::Result<T>> + Send>>;

/// DNS, outgoing connections and the list of interfaces.
pub trait Network: Send + Sync {
    fn resolve(&self, name: &HostName) -> Pending<Vec<IpAddr>>;

    /// Takes an address and never a name, so DNS rebinding cannot replace the checked address.
    fn dial(&self, address: SocketAddr) -> Pending<TcpStream>;

    /// The addresses of this machine's interfaces.
    fn own_addresses(&self) -> io::Result<Vec<IpAddr>>;
}

/// The system's resolver, sockets and interfaces.
#[derive(Clone, Copy, Debug)]
pub struct SystemNetwork;

impl Network for SystemNetwork {
    fn resolve(&self, name: &HostName) -> Pending<Vec<IpAddr>> {
        let lookup = lookup_host((name.to_string(), 0));
        Box::pin(async { Ok(lookup.await?.map(|address| address.ip()).collect()) })
    }

    fn dial(&self, address: SocketAddr) -> Pending<TcpStream> {
        Box::pin(TcpStream::connect(address))
    }

    fn own_addresses(&self) -> io::Result<Vec<IpAddr>> {
        let interfaces = if_addrs::get_if_addrs()?;
        Ok(interfaces.iter().map(if_addrs::Interface::ip).collect())
    }
}

/// The addresses of `host`, at least one. Only a name other than `localhost` costs a DNS query.
pub(crate) async fn addresses_of(
    network: &dyn Network,
    host: &Host,
    port: u16,
) -> io::Result<Vec<SocketAddr>> {
    let ips = match host {
        Host::Ip(ip) => vec![*ip],
        _ if host.is_loopback() => vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()],
        Host::Name(name) => network.resolve(name).await?,
    };
    if ips.is_empty() {
        return Err(io::Error::other("the name has no address"));
    }
    let with_port = |ip: IpAddr| SocketAddr::new(ip.to_canonical(), port);
    Ok(ips.into_iter().map(with_port).collect())
}

/// Connects to the first address that answers. Attempts overlap, because a broken IPv6 route
/// often drops packets instead of refusing them.
pub(crate) async fn dial_any(
    network: &dyn Network,
    addresses: &[SocketAddr],
) -> io::Result<TcpStream> {
    let mut untried = addresses.iter();
    let mut attempts = JoinSet::new();
    let mut first_error = None;
    loop {
        if let Some(&address) = untried.next() {
            attempts.spawn(network.dial(address));
        }
        let Ok(finished) = timeout(CONNECTION_ATTEMPT_DELAY, attempts.join_next()).await else {
            continue;
        };
        match finished.transpose()? {
            Some(Ok(stream)) => {
                stream.set_nodelay(true)?;
                return Ok(stream);
            }
            Some(Err(error)) => first_error = first_error.or(Some(error)),
            None => return Err(first_error.unwrap_or(io::ErrorKind::AddrNotAvailable.into())),
        }
    }
}
