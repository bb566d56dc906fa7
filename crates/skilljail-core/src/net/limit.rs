//! One entry of the [ceiling](crate::ceiling)'s `hosts`, and what it leaves of a `net.allow` rule.

use std::fmt;

use serde::Deserialize;

use super::host::Host;
use super::local::local_kind;
use super::rule::{DEFAULT_PORTS, HostRule};
use crate::text::printable;

const ANY_PORT: &str = ":*";

/// A rule as in `net.allow`, with no method or path. Its port may be `*`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct HostLimit {
    rule: HostRule,
    any_port: bool,
}

impl HostLimit {
    pub(super) fn allows(&self, host: &Host, port: u16) -> bool {
        self.allows_port(port)
            && self.rule.pattern.matches(host)
            && !(self.rule.is_any_host() && local_kind(host).is_some())
    }

    fn allows_port(&self, port: u16) -> bool {
        self.any_port || self.rule.ports().contains(&port)
    }

    /// The part of `rule` that is within this limit, if any is.
    pub(crate) fn intersect(&self, rule: &HostRule) -> Option<HostRule> {
        let (wider, narrower) = if self.rule.pattern.includes(&rule.pattern) {
            (&self.rule, rule)
        } else {
            (rule, &self.rule)
        };
        // `*` is for public hosts.
        if !wider.pattern.includes(&narrower.pattern)
            || (wider.is_any_host() && narrower.is_local())
        {
            return None;
        }
        let ports: Vec<u16> =
            rule.ports().iter().copied().filter(|port| self.allows_port(*port)).collect();
        let port = if ports == DEFAULT_PORTS { None } else { Some(*ports.first()?) };
        Some(HostRule { pattern: narrower.pattern.clone(), port, requests: rule.requests.clone() })
    }
}

impl TryFrom<String> for HostLimit {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let host = text.strip_suffix(ANY_PORT);
        let problem = |why: &dyn fmt::Display| format!("`{}`: {why}", printable(&text));
        if text.contains(',') {
            return Err(problem(&"give each host its own quotes, with no method or path"));
        }
        let rule: HostRule = host.unwrap_or(&text).parse().map_err(|error| problem(&error))?;
        if rule.is_narrowed() || (host.is_some() && rule.port.is_some()) {
            return Err(problem(&"write a host and at most one port, with no method or path"));
        }
        Ok(Self { rule, any_port: host.is_some() })
    }
}

impl fmt::Display for HostLimit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", self.rule, if self.any_port { ANY_PORT } else { "" })
    }
}
