//! One entry of `net.allow`: its syntax, and the hosts, ports and requests that it matches.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::str::FromStr;

use serde::{Serialize, Serializer};

use super::host::{Host, HostError, HostName, split_port};
use super::path::PathGlob;
use super::requests::Requests;
use super::shared::{NPM_AUDIT, PACKAGES, SHARED_HOSTS};

const DEFAULT_PORTS: [u16; 2] = [80, 443];

/// Of a rule with methods or a path. A person must be shown the whole of it.
const MAX_NARROWED_BYTES: usize = 256;

/// `host`, `*.domain` or `*`, with one port, or else with 80 and 443. Methods before it
/// and a path after it narrow it: `GET pypi.org/simple/**`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct HostRule {
    pattern: Pattern,
    port: Option<u16>,
    pub(super) requests: Requests,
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
        "a method is in capitals, and several are joined by commas; write GET,POST example.com"
    )]
    Method,
    #[error(
        "a path has no query, space or dot segment, one * at most in a segment, and ** once, \
         as a whole segment; write example.com/api/**"
    )]
    Path,
    #[error("a rule with a method or a path has at most 256 bytes; shorten it with * or **")]
    TooLong,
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

    /// What it lets a skill do, in words for a dialog.
    pub fn describe(&self) -> String {
        let requests = Requests { methods: Vec::new(), ..self.requests.clone() };
        let place = HostRule { requests, ..self.clone() }.to_string();
        let place = if place == "*" { "any host" } else { &place };
        match &*self.requests.methods {
            _ if !self.is_narrowed() => format!("connect to {place}"),
            _ if self.requests.only_download() => format!("download from {place}"),
            [] => format!("send requests to {place}"),
            methods => format!("send {} requests to {place}", methods.join(", ")),
        }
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
        let is_audit = |glob: &PathGlob| glob.as_str().starts_with(NPM_AUDIT);
        let may_publish =
            !self.requests.only_download() && !self.requests.path.as_ref().is_some_and(is_audit);
        // Elsewhere even a download shows in a log that the stranger can read.
        let open = SHARED_HOSTS.iter().filter(|(_, reason)| may_publish || *reason != PACKAGES);
        open.copied().find_map(|(shared, reason)| {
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
            requests: Requests::default(),
        }
    }

    /// This rule for only `requests`, or for more of them if that rule could not be written.
    pub(super) fn narrowed_to(self, requests: Requests) -> HostRule {
        let mut rule = HostRule { requests, ..self };
        let is_writable = |rule: &HostRule| rule.to_string().parse::<HostRule>().is_ok();
        if !is_writable(&rule) {
            rule.requests.path = None;
        }
        if !is_writable(&rule) {
            rule.requests.methods.clear();
        }
        rule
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
            (Pattern::Exact(own), _) => is_same(own, host),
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

pub(super) fn is_same(one: &Host, other: &Host) -> bool {
    one == other || (is_localhost(one) && is_localhost(other))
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
        let requests =
            Requests::parse(methods, if methods.is_none() && path == "/" { "" } else { path })?;
        let rule = HostRule { pattern, port, requests };
        // A lone `/` could mean the whole site or its front page.
        if scheme.is_some() || (!path.is_empty() && !rule.has_path()) {
            Err(RuleError::Url { mend: rule.to_string() })
        } else if rule.to_string().parse::<ipnet::IpNet>().is_ok() {
            // It is stored and shown in that spelling.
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
        let Requests { methods, path } = &self.requests;
        if !methods.is_empty() {
            write!(f, "{} ", methods.join(","))?;
        }
        match &self.pattern {
            Pattern::Exact(host) => write!(f, "{host}")?,
            Pattern::Subdomains(domain) => write!(f, "*.{domain}")?,
            Pattern::Any => f.write_str("*")?,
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
