//! The only path from a destination to an outgoing connection. In order:
//!
//! 1. Check the name against the policy, so that a refused name causes no DNS query.
//! 2. Check that the audit log can be written.
//! 3. Resolve the name, once.
//! 4. Check each address, so that an allowed name cannot lead to a private one (SSRF).
//! 5. Dial an address that passed. There is no second lookup for DNS rebinding to change.
//!
//! The caller must commit the request's audit record before it sends anything from the jail.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use hyper::Method;
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::context::ProxyContext;
use crate::failure::{Failure, Unreachable, UpstreamFault};
use crate::http_client;
use crate::network::{addresses_of, dial_any};
use crate::stream::Duplex;
use crate::target::Target;
use crate::upstream::{NextHop, ProxyMode};

/// A connection to an allowed destination, or to the upstream proxy that will reach it.
pub(crate) struct Outbound<'a> {
    pub stream: TcpStream,
    pub via: Option<&'a NextHop>,
}

enum Route<'a> {
    Direct(Vec<SocketAddr>),
    Via(&'a NextHop),
}

/// Opens a connection for one plain HTTP request.
pub(crate) async fn dial_plain<'a>(
    proxy: &'a ProxyContext,
    method: &Method,
    target: &Target,
) -> Result<Outbound<'a>, Failure> {
    let route = route(proxy, target, ProxyMode::Plain).await?;
    if let Route::Via(hop) = route
        && hop.authorization.is_some()
        && method.as_str().eq_ignore_ascii_case("TRACE")
    {
        return Err(hop.failure(UpstreamFault::Trace));
    }
    connect(proxy, route).await
}

/// Opens a byte stream to `target`, with a CONNECT if there is an upstream proxy.
pub(crate) async fn dial_tunnel(
    proxy: &ProxyContext,
    target: &Target,
) -> Result<Box<dyn Duplex>, Failure> {
    let route = route(proxy, target, ProxyMode::Tunnel).await?;
    let Outbound { stream, via } = connect(proxy, route).await?;
    let Some(hop) = via else {
        return Ok(Box::new(stream));
    };
    timeout(proxy.limits.connect_timeout, http_client::connect_through(stream, hop, target))
        .await
        .map_err(|_| hop.failure(UpstreamFault::ConnectTimeout))?
}

async fn route<'a>(
    proxy: &'a ProxyContext,
    target: &Target,
    mode: ProxyMode,
) -> Result<Route<'a>, Failure> {
    proxy.policy.check_host(&target.host, target.port)?;
    proxy.auditor.check_writable()?;

    let lookup = addresses_of(&*proxy.network, &target.host, target.port);
    let resolved = with_timeout(proxy.limits.resolve_timeout, lookup).await;
    let hop = match &resolved {
        // An upstream proxy would connect to its own loopback, not to this machine's.
        Ok(addresses) if all_loopback(addresses) => None,
        _ => proxy.upstream.next_hop(target, mode)?,
    };
    match (resolved, hop) {
        (Ok(addresses), hop) => check_addresses(proxy, target, addresses, hop),
        // Networks that force a proxy often resolve no outside names.
        (Err(_), Some(hop)) => Ok(Route::Via(hop)),
        (Err(error), None) => Err(Unreachable::Resolve(error).into()),
    }
}

fn check_addresses<'a>(
    proxy: &ProxyContext,
    target: &Target,
    addresses: Vec<SocketAddr>,
    hop: Option<&'a NextHop>,
) -> Result<Route<'a>, Failure> {
    // This machine's addresses are listed for each request: a VPN can add an interface at any time.
    let own = if all_loopback(&addresses) {
        Vec::new()
    } else {
        proxy.network.own_addresses().map_err(Unreachable::OwnAddresses)?
    };
    let mut passed = Vec::new();
    let mut refused = None;
    for address in addresses {
        match proxy.policy.check_address(&target.host, address, &own) {
            Ok(()) => passed.push(address),
            Err(refusal) => refused = refused.or(Some(refusal)),
        }
    }
    match (refused, hop) {
        // An upstream proxy picks the address itself, so every one of them must pass.
        (Some(refusal), hop) if passed.is_empty() || hop.is_some() => Err(refusal.into()),
        (_, Some(hop)) => Ok(Route::Via(hop)),
        (_, None) => Ok(Route::Direct(passed)),
    }
}

async fn connect<'a>(proxy: &ProxyContext, route: Route<'a>) -> Result<Outbound<'a>, Failure> {
    let (network, limit) = (&*proxy.network, proxy.limits.connect_timeout);
    match route {
        Route::Direct(addresses) => {
            let dialed = with_timeout(limit, dial_any(network, &addresses)).await;
            Ok(Outbound { stream: dialed.map_err(Unreachable::Connect)?, via: None })
        }
        // The user chose the upstream's address, not the skill, so the policy does not apply to it.
        Route::Via(hop) => {
            let Target { host, port } = &hop.address;
            let dial =
                async { dial_any(network, &addresses_of(network, host, *port).await?).await };
            let dialed = with_timeout(limit, dial).await;
            let stream = dialed.map_err(|error| hop.failure(UpstreamFault::Connect(error)))?;
            Ok(Outbound { stream, via: Some(hop) })
        }
    }
}

fn all_loopback(addresses: &[SocketAddr]) -> bool {
    addresses.iter().all(|address| address.ip().is_loopback())
}

async fn with_timeout<T>(
    limit: Duration,
    operation: impl Future<Output = io::Result<T>>,
) -> io::Result<T> {
    timeout(limit, operation).await.map_err(|_| io::ErrorKind::TimedOut)?
}
