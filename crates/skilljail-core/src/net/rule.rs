//! One entry of `net.allow`: its syntax, and the hosts, ports and requests that it matches.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::str::FromStr;

use serde::{Serialize, Serializer};

use super::host::{Host, HostError, HostName, split_port};
use super::local::local_kind;
use super::request_filter::RequestFilter;
use super::request_path::PathGlob;
use super::rule_error::RuleError;

pub(super) const DEFAULT_PORTS: [u16; 2] = [80, 443];

/// The longest rule with methods or a path, so that an approval dialog can show all of it.
const MAX_NARROWED_BYTES: usize = 256;

/// `host`, `*.domain` or `*`, with an optional port. With none, it allows ports 80 and 443.
///
/// Methods before the host and a path after it narrow the rule: `GET pypi.org/simple/**`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct HostRule {
    pub(super) pattern: HostPattern,
    pub(super) port: Option<u16>,
    pub(super) requests: RequestFilter,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum HostPattern {
    Exact(Host),
    Subdomains(HostName),
    Any,
}

impl HostRule {
    /// Whether this is `*`, on any port.
    pub fn is_any_host(&self) -> bool {
        self.pattern == HostPattern::Any
    }

    /// Whether it allows only some methods or paths.
    pub fn is_narrowed(&self) -> bool {
        !self.requests.is_all()
    }

    /// Whether it allows only some paths.
    pub fn has_path(&self) -> bool {
        self.requests.path.is_some()
    }

    /// Whether some host and port match both rules.
    pub fn overlaps(&self, other: &HostRule) -> bool {
        self.ports().iter().any(|port| other.ports().contains(port))
            && (self.pattern.includes(&other.pattern) || other.pattern.includes(&self.pattern))
    }

    /// Whether it names one port of this machine's loopback.
    pub fn is_loopback(&self) -> bool {
        self.exact_host().is_some_and(Host::is_loopback)
    }

    /// Whether it names one host, which is not on the public internet.
    pub(super) fn is_local(&self) -> bool {
        self.exact_host().is_some_and(|host| local_kind(host).is_some())
    }

    /// Whether it allows all that `other` does. `*` is for public hosts, and so includes no local one.
    pub(crate) fn includes(&self, other: &HostRule) -> bool {
        other.ports().iter().all(|port| self.ports().contains(port))
            && self.pattern.includes(&other.pattern)
            && (!self.is_narrowed() || self.requests == other.requests)
            && (!other.is_local() || self.exact_host().is_some())
    }

    pub(crate) fn exact_host(&self) -> Option<&Host> {
        match &self.pattern {
            HostPattern::Exact(host) => Some(host),
            HostPattern::Subdomains(_) | HostPattern::Any => None,
        }
    }

    pub(crate) fn ports(&self) -> &[u16] {
        match &self.port {
            Some(port) => std::slice::from_ref(port),
            None => &DEFAULT_PORTS,
        }
    }

    pub(super) fn matches(&self, host: &Host, port: u16) -> bool {
        self.ports().contains(&port) && self.pattern.matches(host)
    }
}

impl HostPattern {
    pub fn matches(&self, host: &Host) -> bool {
        match (self, host) {
            (HostPattern::Any, _) => true,
            (HostPattern::Exact(own), _) => is_same_host(own, host),
            (HostPattern::Subdomains(domain), Host::Name(name)) => name.is_under(domain),
            (HostPattern::Subdomains(_), Host::Ip(_)) => false,
        }
    }

    /// Whether every host that `other` matches is matched by this pattern too.
    pub fn includes(&self, other: &HostPattern) -> bool {
        match (self, other) {
            (_, HostPattern::Exact(host)) => self.matches(host),
            (HostPattern::Subdomains(outer), HostPattern::Subdomains(inner)) => {
                inner == outer || inner.is_under(outer)
            }
            _ => *self == HostPattern::Any,
        }
    }
}

/// Whether the two are equal, or both are spellings of localhost.
pub(super) fn is_same_host(one: &Host, other: &Host) -> bool {
    one == other || (is_localhost(one) && is_localhost(other))
}

/// Programs choose among `localhost`, `127.0.0.1` and `::1` on their own, so a rule for one allows all.
/// The rest of 127.0.0.0/8 is not included: other services may listen there.
fn is_localhost(host: &Host) -> bool {
    match host {
        Host::Name(_) => host.is_loopback(),
        Host::Ip(IpAddr::V4(ip)) => *ip == Ipv4Addr::LOCALHOST,
        Host::Ip(IpAddr::V6(ip)) => *ip == Ipv6Addr::LOCALHOST,
    }
}

impl FromStr for HostPattern {
    type Err = RuleError;

    fn from_str(text: &str) -> Result<HostPattern, RuleError> {
        let domain = text.strip_prefix("*.");
        match domain {
            _ if text == "*" => Ok(HostPattern::Any),
            _ if domain.unwrap_or(text).contains('*') => Err(RuleError::Wildcard),
            Some(domain) => Ok(HostPattern::Subdomains(domain.parse()?)),
            None if text.starts_with('.') => Err(RuleError::Wildcard),
            None => Ok(HostPattern::Exact(text.parse()?)),
        }
    }
}

impl FromStr for HostRule {
    type Err = RuleError;

    fn from_str(text: &str) -> Result<HostRule, RuleError> {
        if text.parse::<ipnet::IpNet>().is_ok() {
            return Err(RuleError::Range);
        }
        let (methods, target) = match text.split_once(' ') {
            Some((methods, target)) => (Some(methods), target.trim_start()),
            _ => (None, text),
        };
        let (scheme, rest) =
            target.split_once("://").filter(|(scheme, _)| !scheme.contains('/')).unzip();
        let rest = rest.unwrap_or(target);
        let (authority, path) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
        if authority.contains('@') {
            return Err(HostError::Character.into());
        }

        let (pattern, port) = split_port(authority)?;
        let pattern = pattern.parse()?;
        let requests = RequestFilter::parse(
            methods,
            if methods.is_none() && path == "/" { "" } else { path },
        )?;
        let rule = HostRule { pattern, port, requests };
        // A path of only `/` is refused like a URL: it could mean the whole site or just its front page.
        if scheme.is_some() || (!path.is_empty() && !rule.has_path()) {
            Err(RuleError::Url { mend: rule.to_string() })
        } else if rule.to_string().parse::<ipnet::IpNet>().is_ok() {
            // A rule is stored as it displays, and that form must parse back to the same rule.
            Err(RuleError::Range)
        } else if rule.is_narrowed() && text.len().max(rule.to_string().len()) > MAX_NARROWED_BYTES
        {
            Err(RuleError::TooLong)
        } else {
            Ok(rule)
        }
    }
}

impl fmt::Display for HostRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let RequestFilter { methods, path } = &self.requests;
        if !methods.is_empty() {
            write!(f, "{} ", methods.join(","))?;
        }
        match &self.pattern {
            HostPattern::Exact(host) => write!(f, "{host}")?,
            HostPattern::Subdomains(domain) => write!(f, "*.{domain}")?,
            HostPattern::Any => f.write_str("*")?,
        }
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))?;
        f.write_str(path.as_ref().map_or("", PathGlob::as_str))
    }
}

impl Serialize for HostRule {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
