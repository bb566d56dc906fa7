//! The one answer to "may this skill reach that destination?", for the proxy and the hooks alike.

use std::net::{IpAddr, SocketAddr};

use serde::Serialize;

use super::host::Host;
use super::path::RequestPath;
use super::ranges::local_kind;
use super::refusal::{AssertedHost, NetRefusal, Reason};
use super::requests::Requests;
use super::rule::{HostRule, is_same};

/// A skill's `net.allow` list. Rules only add, so an empty list allows nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub struct NetPolicy {
    rules: Vec<HostRule>,
}

impl NetPolicy {
    pub fn new(rules: Vec<HostRule>) -> NetPolicy {
        NetPolicy { rules }
    }

    pub fn rules(&self) -> &[HostRule] {
        &self.rules
    }

    /// Judges a destination as it is spelled. Call this before resolving it: a DNS query for a
    /// refused name would itself carry data out. A host that passes may still be
    /// [narrowed](Self::narrows).
    pub fn check_host(&self, host: &Host, port: u16) -> Result<(), NetRefusal> {
        let host = &canonical(host);
        let local = local_kind(host);
        let allows = |port| self.rules_for(host, port).next().is_some();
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

    /// Whether `host` is allowed for only some methods or paths, so that no connection to it may
    /// pass unread.
    pub fn narrows(&self, host: &Host, port: u16) -> bool {
        let mut rules = self.rules_for(host, port).peekable();
        rules.peek().is_some() && rules.all(HostRule::is_narrowed)
    }

    /// Judges one request, and returns the rule that allows it: one with no path if there is one.
    pub fn check_request(
        &self,
        host: &Host,
        port: u16,
        method: &str,
        path: &RequestPath,
    ) -> Result<&HostRule, NetRefusal> {
        self.check_host(host, port)?;
        let allowing =
            self.rules_for(host, port).filter(|rule| rule.requests.matches(method, path));
        allowing.min_by_key(|rule| rule.has_path()).ok_or_else(|| {
            let rule = HostRule::naming(host, port).narrowed_to(Requests::only(method, path));
            NetRefusal { reason: Reason::Request, missing: vec![rule] }
        })
    }

    /// Judges the site that a client asks for on a connection to `host`, since one server can hold
    /// many. `claimed` is `None` if it is no host at all.
    pub fn check_asserted_host(
        &self,
        host: &Host,
        port: u16,
        claim: AssertedHost,
        claimed: Option<&Host>,
    ) -> Result<(), NetRefusal> {
        let host = &canonical(host);
        // An address has no name of its own, so it may be called by one that is allowed in full.
        let is_nameless =
            (matches!(host, Host::Ip(_)) || host.is_loopback()) && !self.narrows(host, port);
        let alias = claimed.filter(|name| is_nameless && matches!(name, Host::Name(_)));
        let is_declared = |name| self.declares(name, port) && !self.narrows(name, port);
        if claimed.is_some_and(|name| is_same(name, host)) || alias.is_some_and(is_declared) {
            return Ok(());
        }
        let missing = alias.map(|name| HostRule::naming(name, port)).into_iter().collect();
        Err(NetRefusal { reason: Reason::Mismatch(claim), missing })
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
        if missing.is_empty() && !self.is_as_open(&literal, &host, port) {
            missing.push(HostRule::naming(&literal, port));
        }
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

    /// `*` leaves out whatever is local.
    fn rules_for(&self, host: &Host, port: u16) -> impl Iterator<Item = &HostRule> {
        let host = canonical(host);
        let is_local = local_kind(&host).is_some();
        let applies =
            move |rule: &&HostRule| !(is_local && rule.is_any_host()) && rule.matches(&host, port);
        self.rules.iter().filter(applies)
    }

    /// Whether `address` takes every request that `name` does. If not, pointing the name at the
    /// address would be a way round the address's own rules.
    fn is_as_open(&self, address: &Host, name: &Host, port: u16) -> bool {
        self.rules_for(name, port).all(|wanted| {
            let mut own = self.rules_for(address, port);
            own.any(|rule| !rule.is_narrowed() || rule.requests == wanted.requests)
        })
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
