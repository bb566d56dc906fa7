//! One entry of `net.allow`: its syntax, and the hosts and ports that it matches.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::str::FromStr;

use serde::{Serialize, Serializer};

use super::host::{Host, HostError, HostName, split_port};
use super::shared::SHARED_HOSTS;

const DEFAULT_PORTS: [u16; 2] = [80, 443];

/// `host`, `*.domain` or `*`, with one port, or else with 80 and 443.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct HostRule {
    pattern: Pattern,
    port: Option<u16>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Pattern {
    Exact(Host),
    Subdomains(HostName),
    Any,
}

/// What is wrong with a rule, and how to mend it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RuleError {
    #[error("a rule names a host, not a URL; write {mend}")]
    Url { mend: String },
    #[error(
        "rules on methods and paths cannot be enforced in this version; \
         name the host alone: write {mend}"
    )]
    MethodOrPath { mend: String },
    #[error("address ranges are not supported; write each address with its port")]
    Range,
    #[error("a wildcard stands alone or as the whole first label; write *.example.com or *")]
    Wildcard,
    #[error(transparent)]
    Host(#[from] HostError),
}

impl HostRule {
    /// Whether this is `*`, on any port.
    pub fn is_any_host(&self) -> bool {
        self.pattern == Pattern::Any
    }

    /// Whether the rule reaches a well-known host at which anybody can receive data.
    pub fn is_shared_host(&self) -> bool {
        self.shared_host_reason().is_some()
    }

    /// How a stranger could receive data through this rule, for the person who approves it.
    pub fn shared_host_reason(&self) -> Option<&'static str> {
        if self.is_any_host() {
            return Some("anybody can run a public host");
        }
        SHARED_HOSTS.iter().find_map(|&(shared, reason)| {
            let shared = shared.parse().ok()?;
            (self.pattern.includes(&shared) || shared.includes(&self.pattern)).then_some(reason)
        })
    }

    /// The rule that a person would write to allow this destination.
    pub(super) fn naming(host: &Host, port: u16) -> HostRule {
        let implied = DEFAULT_PORTS.contains(&port) && matches!(host, Host::Name(_));
        HostRule {
            pattern: Pattern::Exact(host.clone()),
            port: (!implied || host.is_loopback()).then_some(port),
        }
    }

    pub(super) fn exact_host(&self) -> Option<&Host> {
        match &self.pattern {
            Pattern::Exact(host) => Some(host),
            Pattern::Subdomains(_) | Pattern::Any => None,
        }
    }

    pub(super) fn ports(&self) -> &[u16] {
        match &self.port {
            Some(port) => std::slice::from_ref(port),
            None => &DEFAULT_PORTS,
        }
    }

    pub(super) fn matches(&self, host: &Host, port: u16) -> bool {
        self.ports().contains(&port) && self.pattern.matches(host)
    }
}

impl Pattern {
    fn matches(&self, host: &Host) -> bool {
        match (self, host) {
            (Pattern::Any, _) => true,
            (Pattern::Exact(own), _) => own == host || (is_localhost(own) && is_localhost(host)),
            (Pattern::Subdomains(domain), Host::Name(name)) => name.is_under(domain),
            (Pattern::Subdomains(_), Host::Ip(_)) => false,
        }
    }

    /// Whether every host that `other` matches is matched by this pattern too.
    fn includes(&self, other: &Pattern) -> bool {
        match (self, other) {
            (_, Pattern::Exact(host)) => self.matches(host),
            (Pattern::Subdomains(outer), Pattern::Subdomains(inner)) => {
                inner == outer || inner.is_under(outer)
            }
            _ => *self == Pattern::Any,
        }
    }
}

/// Clients choose among these three spellings on their own, so declaring one declares them all.
/// The rest of 127.0.0.0/8 is not included: other services may listen there.
fn is_localhost(host: &Host) -> bool {
    match host {
        Host::Name(_) => host.is_loopback(),
        Host::Ip(IpAddr::V4(ip)) => *ip == Ipv4Addr::LOCALHOST,
        Host::Ip(IpAddr::V6(ip)) => *ip == Ipv6Addr::LOCALHOST,
    }
}

impl FromStr for Pattern {
    type Err = RuleError;

    fn from_str(text: &str) -> Result<Pattern, RuleError> {
        let domain = text.strip_prefix("*.");
        match domain {
            _ if text == "*" => Ok(Pattern::Any),
            _ if domain.unwrap_or(text).contains('*') => Err(RuleError::Wildcard),
            Some(domain) => Ok(Pattern::Subdomains(domain.parse()?)),
            None if text.starts_with('.') => Err(RuleError::Wildcard),
            None => Ok(Pattern::Exact(text.parse()?)),
        }
    }
}

impl FromStr for HostRule {
    type Err = RuleError;

    fn from_str(text: &str) -> Result<HostRule, RuleError> {
        if text.parse::<ipnet::IpNet>().is_ok() {
            return Err(RuleError::Range);
        }
        let (method, target) = match text.split_once(' ') {
            Some((method, target)) if is_method(method) => (Some(method), target.trim_start()),
            _ => (None, text),
        };
        let (scheme, rest) = target.split_once("://").unzip();
        let rest = rest.unwrap_or(target);
        let (authority, path) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
        if authority.contains('@') {
            return Err(HostError::Character.into());
        }

        let (pattern, port) = split_port(authority)?;
        let pattern = pattern.parse()?;
        let rule = HostRule { pattern, port };
        // Dropping the extra parts silently would grant more than the author wrote.
        let mend = rule.to_string();
        if method.is_some() || path.len() > 1 {
            Err(RuleError::MethodOrPath { mend })
        } else if scheme.is_some() || !path.is_empty() {
            Err(RuleError::Url { mend })
        } else {
            Ok(rule)
        }
    }
}

fn is_method(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphabetic())
}

impl fmt::Display for HostRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.pattern {
            Pattern::Exact(host) => write!(f, "{host}")?,
            Pattern::Subdomains(domain) => write!(f, "*.{domain}")?,
            Pattern::Any => f.write_str("*")?,
        }
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

impl Serialize for HostRule {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
