//! The one answer to "may this skill reach that destination?", for the proxy and the hooks alike.

use std::fmt;
use std::net::{IpAddr, SocketAddr};

use serde::Serialize;

use super::host::Host;
use super::ranges::local_kind;
use super::rule::HostRule;

/// A skill's `net.allow` list. Rules only add, so an empty list allows nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub struct NetPolicy {
    rules: Vec<HostRule>,
}

/// Why a destination is refused. It displays as one short line of ASCII, fit for an HTTP header.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{reason}")]
pub struct NetRefusal {
    reason: Reason,
    missing: Vec<HostRule>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Reason {
    Host,
    Port(u16),
    Local(&'static str),
    ResolvesToLocal(&'static str),
}

impl NetPolicy {
    pub fn new(rules: Vec<HostRule>) -> NetPolicy {
        NetPolicy { rules }
    }

    pub fn rules(&self) -> &[HostRule] {
        &self.rules
    }

    /// Judges a destination as it is spelled. Call this before resolving it: a DNS query for a
    /// refused name would itself carry data out.
    pub fn check_host(&self, host: &Host, port: u16) -> Result<(), NetRefusal> {
        let host = &canonical(host);
        let local = local_kind(host);
        let allows = |port| match local {
            Some(_) => self.declares(host, port),
            None => self.rules.iter().any(|rule| rule.matches(host, port)),
        };
        if allows(port) {
            return Ok(());
        }
        let mut listed_ports = self.rules.iter().flat_map(HostRule::ports).copied();
        let reason = match local {
            _ if listed_ports.any(allows) => Reason::Port(port),
            Some(kind) => Reason::Local(kind),
            None => Reason::Host,
        };
        let missing = vec![HostRule::naming(host, port)];
        Err(NetRefusal { reason, missing })
    }

    /// Whether `host` may be looked up, at which point its port is not yet known.
    pub fn allows_some_port(&self, host: &Host) -> bool {
        self.rules.iter().flat_map(HostRule::ports).any(|port| self.check_host(host, *port).is_ok())
    }

    /// Judges one address that `host` resolved to. `own_addresses` are those of the machine's
    /// interfaces, which can be public and still lead to its local services.
    pub fn check_address(
        &self,
        host: &Host,
        address: SocketAddr,
        own_addresses: &[IpAddr],
    ) -> Result<(), NetRefusal> {
        let port = address.port();
        self.check_host(host, port)?;

        let (host, literal) = (canonical(host), Host::from(address.ip()));
        let is_own = own_addresses.iter().any(|&ip| Host::from(ip) == literal);
        let own = is_own.then_some("an address of this machine");
        let Some(kind) = local_kind(&literal).or(own) else {
            return Ok(());
        };

        // Both must be declared, or under `*` a stranger's name could lead to a local service.
        let mut missing: Vec<_> = [&host, &literal]
            .into_iter()
            .filter(|needed| !self.declares(needed, port))
            .map(|needed| HostRule::naming(needed, port))
            .collect();
        missing.dedup();
        let reason = match host {
            _ if missing.is_empty() => return Ok(()),
            Host::Name(_) => Reason::ResolvesToLocal(kind),
            Host::Ip(_) => Reason::Local(kind),
        };
        Err(NetRefusal { reason, missing })
    }

    /// Each declared loopback destination, once, as it was spelled and in the order of the rules.
    pub fn loopback_ports(&self) -> Vec<(Host, u16)> {
        let mut found = Vec::new();
        for rule in &self.rules {
            let Some(host) = rule.exact_host().filter(|host| host.is_loopback()) else {
                continue;
            };
            for &port in rule.ports() {
                let destination = (host.clone(), port);
                if !found.contains(&destination) {
                    found.push(destination);
                }
            }
        }
        found
    }

    /// Whether a rule other than `*` matches. For an address, that can only be a literal.
    fn declares(&self, host: &Host, port: u16) -> bool {
        let mut specific = self.rules.iter().filter(|rule| !rule.is_any_host());
        specific.any(|rule| rule.matches(host, port))
    }
}

/// A caller can build `Host::Ip` around an IPv4-mapped address without going through the parser.
fn canonical(host: &Host) -> Host {
    match host {
        Host::Ip(ip) => Host::from(*ip),
        Host::Name(_) => host.clone(),
    }
}

impl NetRefusal {
    /// The `net.allow` entries that, added together, would lift this refusal.
    pub fn missing_rules(&self) -> &[HostRule] {
        &self.missing
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Reason::Host => f.write_str("host is not in net.allow"),
            Reason::Port(port) => write!(f, "port {port} is not allowed for this host"),
            Reason::Local(kind) => write!(f, "host is {kind} and is not declared"),
            Reason::ResolvesToLocal(kind) => write!(f, "host resolves to {kind}"),
        }
    }
}
