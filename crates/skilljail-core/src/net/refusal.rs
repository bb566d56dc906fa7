//! Why the network policy says no, and which rules would change that.

use std::fmt;

use super::host::Host;
use super::rule::HostRule;
use crate::denial::Denial;
use crate::manifest::{Grant, GrantKind};

/// It displays as one short line of ASCII, fit for an HTTP header and for the log: never a path.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{reason}")]
pub struct NetRefusal {
    pub(super) reason: Reason,
    pub(super) missing: Vec<HostRule>,
}

/// Where a client says, once connected, which site it wants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Claim {
    HostHeader,
    ServerName,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Reason {
    Host,
    Port(u16),
    Local(&'static str),
    ResolvesToLocal(&'static str),
    Request,
    Mismatch(Claim),
}

impl NetRefusal {
    /// The `net.allow` entries that, added together, would lift this refusal.
    pub fn missing_rules(&self) -> &[HostRule] {
        &self.missing
    }

    /// Whether a refusal that displayed as `text` was for want of any rule for its host and port.
    pub fn was_of_destination(text: &str) -> bool {
        text.starts_with("host is ") || text.starts_with("port ")
    }

    /// What a person is told about this refusal of `host`.
    pub fn denial(&self, host: &Host, port: u16) -> Denial {
        let rule = self.missing.first();
        let grant = rule.map(|rule| Grant { kind: GrantKind::Net, value: rule.to_string() });
        match (&self.reason, rule) {
            (Reason::Request, Some(rule)) => Denial::new(rule.in_words(), self, grant),
            (Reason::Mismatch(_), _) => {
                let action = format!("ask {} for another site", HostRule::naming(host, port));
                Denial::new(action, self, grant)
            }
            _ => Denial::of_host(host, port, self),
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Reason::Host => f.write_str("host is not in net.allow"),
            Reason::Port(port) => write!(f, "port {port} is not allowed for this host"),
            Reason::Local(kind) => write!(f, "host is {kind} and is not declared"),
            Reason::ResolvesToLocal(kind) => write!(f, "host resolves to {kind}"),
            Reason::Request => f.write_str("no rule for this host allows this method and path"),
            Reason::Mismatch(Claim::HostHeader) => {
                f.write_str("the Host header names another host")
            }
            Reason::Mismatch(Claim::ServerName) => {
                f.write_str("the TLS server name (SNI) names another host")
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_text_tells_whether_the_destination_was_refused() {
        for (reason, expected) in [
            (Reason::Host, true),
            (Reason::Port(22), true),
            (Reason::Local("loopback"), true),
            (Reason::ResolvesToLocal("loopback"), false),
            (Reason::Request, false),
            (Reason::Mismatch(Claim::HostHeader), false),
            (Reason::Mismatch(Claim::ServerName), false),
        ] {
            assert_eq!(NetRefusal::was_of_destination(&reason.to_string()), expected, "{reason}");
        }
    }
}
