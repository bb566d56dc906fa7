//! The one path from a destination to a connection: judge the name, resolve it once, judge the
//! addresses, dial a judged address, and record the outcome.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::{Duration, Instant};

use hyper::Method;
use hyper::header::HeaderValue;
use skilljail_core::net::{Claim, Host, NetPolicy};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::failure::Failure;
use crate::limits::Limits;
use crate::network::{Network, addresses_of, dial_any};
use crate::onward::{self, Duplex};
use crate::record::Record;
use crate::target::Target;
use crate::token::Rejection;
use crate::upstream::{Carriage, NextHop};
use crate::{Credential, Egress, Inspection};

pub(crate) struct Gate {
    egress: Egress,
    network: Box<dyn Network>,
    pub limits: Limits,
}

/// A connection to an allowed destination, or to the upstream proxy that will reach it.
pub(crate) struct Link<'a> {
    pub stream: TcpStream,
    pub via: Option<&'a NextHop>,
}

enum Route<'a> {
    Direct(Vec<SocketAddr>),
    Via(&'a NextHop),
}

impl Gate {
    pub fn new(egress: Egress, network: Box<dyn Network>, limits: Limits) -> Gate {
        Gate { egress, network, limits }
    }

    pub fn policy(&self) -> &NetPolicy {
        &self.egress.policy
    }

    pub fn inspection(&self) -> Result<&Inspection, Failure> {
        let missing =
            || Failure::withheld("cannot read its requests", "this jail has no authority");
        self.egress.inspection.as_deref().ok_or_else(missing)
    }

    pub fn credentials_for(&self, target: &Target) -> Vec<&Arc<Credential>> {
        let all = self.egress.inspection.iter().flat_map(|inspection| &inspection.credentials);
        all.filter(|credential| credential.secret.is_for(&target.host, target.port)).collect()
    }

    /// Whether nothing may pass to `target` unread.
    pub fn inspects(&self, target: &Target) -> bool {
        self.policy().narrows(&target.host, target.port) || !self.credentials_for(target).is_empty()
    }

    /// Returns the site that a client has asked `target` for, if it may.
    pub fn check_claim(
        &self,
        target: &Target,
        claim: Claim,
        claimed: Option<Host>,
    ) -> Result<Host, Failure> {
        // The policy lets an address go by another name, but its secrets are not for that site.
        let credentials = self.credentials_for(target);
        let claimed =
            claimed.filter(|site| credentials.iter().all(|it| it.secret.is_for(site, target.port)));
        self.policy().check_claim(&target.host, target.port, claim, claimed.as_ref())?;
        Ok(claimed.unwrap_or_else(|| target.host.clone()))
    }

    /// Records only the guesses that count, so that a stranger cannot fill the log.
    pub fn authenticate(
        &self,
        method: &Method,
        offered: Option<&HeaderValue>,
        from: Option<IpAddr>,
    ) -> Result<(), Failure> {
        let Some(token) = &self.egress.token else { return Ok(()) };
        token.check(offered, from, Instant::now()).map_err(|rejection| {
            let failure = Failure::Unauthenticated(rejection);
            if rejection != Rejection::Unjudged {
                self.record(method.as_str(), None, Some(&failure));
            }
            failure
        })
    }

    /// Opens a connection for one plain HTTP request, which the caller records.
    pub async fn dial_plain(&self, method: &Method, target: &Target) -> Result<Link<'_>, Failure> {
        let route = self.route(target, Carriage::Plain).await?;
        if let Route::Via(hop) = route
            && hop.authorization.is_some()
            && method.as_str().eq_ignore_ascii_case("TRACE")
        {
            return Err(hop.failure("TRACE is not sent, as it would echo the credentials"));
        }
        self.connect(route).await
    }

    /// Opens a byte stream to `target`, and records that.
    pub async fn open_tunnel(
        &self,
        method: &str,
        target: &Target,
    ) -> Result<Box<dyn Duplex>, Failure> {
        self.recorded(method, target, self.dial_tunnel(target)).await
    }

    /// Opens a byte stream for a tunnel that is on record already.
    pub async fn dial_tunnel(&self, target: &Target) -> Result<Box<dyn Duplex>, Failure> {
        let route = self.route(target, Carriage::Tunnel).await?;
        let Link { stream, via } = self.connect(route).await?;
        let Some(hop) = via else {
            return Ok(Box::new(stream));
        };
        timeout(self.limits.connect_timeout, onward::tunnel(stream, hop, target))
            .await
            .map_err(|_| hop.failure("no answer to CONNECT"))?
    }

    pub fn record(&self, method: &str, target: Option<&Target>, failure: Option<&Failure>) {
        (self.egress.record)(Record::new(method, target, failure));
    }

    /// The caller gets the connection only after the record, so none of the jail's bytes can
    /// leave unrecorded.
    pub async fn recorded<T>(
        &self,
        method: &str,
        target: &Target,
        opening: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        let outcome = opening.await;
        self.record(method, Some(target), outcome.as_ref().err());
        outcome
    }

    async fn route(&self, target: &Target, carriage: Carriage) -> Result<Route<'_>, Failure> {
        self.egress.policy.check_host(&target.host, target.port)?;

        let lookup = addresses_of(&*self.network, &target.host, target.port);
        let resolved = within(self.limits.resolve_timeout, lookup).await;
        let hop = match &resolved {
            // To an upstream proxy, loopback is another machine.
            Ok(addresses) if addresses.iter().all(|to| to.ip().is_loopback()) => None,
            _ => self.egress.upstream.next_hop(target, carriage)?,
        };
        match (resolved, hop) {
            (Ok(addresses), hop) => self.judge_addresses(target, addresses, hop),
            // Networks that force a proxy often resolve no outside names.
            (Err(_), Some(hop)) => Ok(Route::Via(hop)),
            (Err(error), None) => Err(Failure::unreachable("cannot resolve", error)),
        }
    }

    fn judge_addresses<'a>(
        &self,
        target: &Target,
        addresses: Vec<SocketAddr>,
        hop: Option<&'a NextHop>,
    ) -> Result<Route<'a>, Failure> {
        // Looked up for each request, since a VPN can add an interface at any time.
        let own = if addresses.iter().all(|to| to.ip().is_loopback()) {
            Vec::new()
        } else {
            let listed = self.network.own_addresses();
            listed.map_err(|error| Failure::unreachable("cannot list own addresses", error))?
        };
        let mut passed = Vec::new();
        let mut refused = None;
        for address in addresses {
            match self.egress.policy.check_address(&target.host, address, &own) {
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

    async fn connect<'a>(&self, route: Route<'a>) -> Result<Link<'a>, Failure> {
        let (network, limit) = (&*self.network, self.limits.connect_timeout);
        match route {
            Route::Direct(addresses) => within(limit, dial_any(network, &addresses))
                .await
                .map(|stream| Link { stream, via: None })
                .map_err(|error| Failure::unreachable("cannot connect", error)),
            // The user chose this address, not the skill, so the policy does not apply to it.
            Route::Via(hop) => {
                let Target { host, port } = &hop.address;
                let dial =
                    async { dial_any(network, &addresses_of(network, host, *port).await?).await };
                let stream = within(limit, dial).await.map_err(|error| hop.failure(error))?;
                Ok(Link { stream, via: Some(hop) })
            }
        }
    }
}

async fn within<T>(limit: Duration, step: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    timeout(limit, step).await.map_err(|_| io::ErrorKind::TimedOut)?
}
