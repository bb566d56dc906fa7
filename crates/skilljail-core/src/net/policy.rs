//! Decides whether a skill may reach a destination. The proxy and the hooks both ask this.

use std::net::{IpAddr, SocketAddr};

use serde::Serialize;

use super::host::Host;
use super::limit::HostLimit;
use super::local::{LocalKind, local_kind};
use super::refusal::{AssertedHost, NetRefusal, Reason};
use super::request_filter::RequestFilter;
use super::request_path::RequestPath;
use super::rule::{HostRule, is_same_host};
use crate::ceiling::Ceiling;

/// A skill's `net.allow` list. Rules only add, so an empty list allows nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub struct NetPolicy {
    rules: Vec<HostRule>,
    #[serde(skip)]
    ceiling: Option<Box<Capped>>,
}

/// What a ceiling with `hosts` adds to the rules that it has cut down.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Capped {
    limits: Vec<HostLimit>,
    /// The rules before they were cut. What is left of `*` must not count as a declared name.
    written: Vec<HostRule>,
}

impl NetPolicy {
    pub fn new(rules: Vec<HostRule>) -> NetPolicy {
        NetPolicy { rules, ceiling: None }
    }

    /// The part of the `written` rules that is within `ceiling`.
    pub(crate) fn under(ceiling: &Ceiling, written: Vec<HostRule>) -> NetPolicy {
        let rules = written.iter().flat_map(|rule| ceiling.within(rule)).collect();
        let capped = ceiling.hosts().map(|limits| Capped { limits: limits.into(), written }.into());
        NetPolicy { rules, ceiling: capped }
    }

    pub fn rules(&self) -> &[HostRule] {
        &self.rules
    }

    /// Checks a destination before DNS. Call this before resolving it: a query for a
    /// refused name would itself carry data out. A host that passes may still be
    /// [narrowed](Self::narrows).
    pub fn check_host(&self, host: &Host, port: u16) -> Result<(), NetRefusal> {
        let host = &canonical(host);
        let is_within = |capped: &Capped| capped.limits.iter().any(|it| it.allows(host, port));
        if !self.ceiling.as_deref().is_none_or(is_within) {
            return Err(NetRefusal { reason: Reason::Ceiling, missing: Vec::new() });
        }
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
        let missing = vec![HostRule::for_destination(host, port)];
        Err(NetRefusal { reason, missing })
    }

    /// Whether `host` is allowed for only some methods or paths, so that the proxy must inspect
    /// every request to it, and may not just tunnel the connection.
    pub fn narrows(&self, host: &Host, port: u16) -> bool {
        let mut rules = self.rules_for(host, port).peekable();
        rules.peek().is_some() && rules.all(HostRule::is_narrowed)
    }

    /// Checks one HTTP request, and returns the rule that allows it, preferring one with no path.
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
            let rule = HostRule::for_destination(host, port)
                .narrowed_to(RequestFilter::only(method, path));
            NetRefusal { reason: Reason::Request, missing: vec![rule] }
        })
    }

    /// Checks the `Host` header or TLS server name that a program sends on a connection to `host`.
    ///
    /// One server can serve many sites, so another name there would be domain fronting. `asserted`
    /// is `None` if what was sent is not a valid host.
    pub fn check_asserted_host(
        &self,
        host: &Host,
        port: u16,
        source: AssertedHost,
        asserted: Option<&Host>,
    ) -> Result<(), NetRefusal> {
        let host = &canonical(host);
        // An IP address or localhost has no site name of its own, so a program may send any name
        // that is itself allowed without narrowing.
        let is_nameless =
            (matches!(host, Host::Ip(_)) || host.is_loopback()) && !self.narrows(host, port);
        let alias = asserted.filter(|name| is_nameless && matches!(name, Host::Name(_)));
        let is_declared = |name| self.declares(name, port) && !self.narrows(name, port);
        if asserted.is_some_and(|name| is_same_host(name, host)) || alias.is_some_and(is_declared) {
            return Ok(());
        }
        let missing = alias.map(|name| HostRule::for_destination(name, port)).into_iter().collect();
        Err(NetRefusal { reason: Reason::Mismatch(source), missing })
    }

    /// Whether `host` may be looked up, at which point its port is not yet known.
    pub fn allows_some_port(&self, host: &Host) -> bool {
        self.rules.iter().flat_map(HostRule::ports).any(|port| self.check_host(host, *port).is_ok())
    }

    /// Checks one address that `host` resolved to, against SSRF and DNS rebinding.
    ///
    /// `own_addresses` are those of this machine's interfaces, which can be public and still lead
    /// to its local services.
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
        let own = is_own.then_some(LocalKind::OwnAddress);
        let Some(kind) = local_kind(&literal).or(own) else {
            return Ok(());
        };

        // A local address needs a rule for the name and one for the address. With only the second,
        // `*` would let an attacker's name reach the local service.
        let mut missing: Vec<_> = [&host, &literal]
            .into_iter()
            .filter(|needed| !self.declares(needed, port))
            .map(|needed| HostRule::for_destination(needed, port))
            .collect();
        if missing.is_empty() && !self.allows_as_much(&literal, &host, port) {
            missing.push(HostRule::for_destination(&literal, port));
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

    /// The rules for a destination. `*` does not count for a local one.
    fn rules_for(&self, host: &Host, port: u16) -> impl Iterator<Item = &HostRule> {
        let host = canonical(host);
        let is_local = local_kind(&host).is_some();
        let applies =
            move |rule: &&HostRule| !(is_local && rule.is_any_host()) && rule.matches(&host, port);
        self.rules.iter().filter(applies)
    }

    /// Whether the rules for `address` allow every request that those for `name` do. If not,
    /// pointing the name at the address would bypass the address's own rules.
    fn allows_as_much(&self, address: &Host, name: &Host, port: u16) -> bool {
        self.rules_for(name, port).all(|wanted| {
            let mut own = self.rules_for(address, port);
            own.any(|rule| !rule.is_narrowed() || rule.requests == wanted.requests)
        })
    }

    /// Whether a rule other than `*` matches. For an address, that can only be a literal.
    fn declares(&self, host: &Host, port: u16) -> bool {
        let declares = |rules: &[HostRule]| {
            rules.iter().any(|rule| !rule.is_any_host() && rule.matches(host, port))
        };
        declares(&self.rules) && self.ceiling.iter().all(|capped| declares(&capped.written))
    }
}

/// Maps `::ffff:a.b.c.d` to IPv4. A caller can build `Host::Ip` around an IPv4-mapped address
/// without going through the parser.
fn canonical(host: &Host) -> Host {
    match host {
        Host::Ip(ip) => Host::from(*ip),
        Host::Name(_) => host.clone(),
    }
}
