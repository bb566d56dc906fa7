//! Why the network policy refused, and which rules would allow the destination.

use std::fmt;

use super::local::LocalKind;
use super::rule::HostRule;

/// A refusal displays as one short line of ASCII, for an HTTP header and the audit log. It never
/// includes the request's path, which may hold a secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{reason}")]
pub struct NetRefusal {
    pub(crate) reason: Reason,
    pub(super) missing: Vec<HostRule>,
}

/// Where a program names the site that it wants, after it has connected.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AssertedHost {
    HostHeader,
    /// The TLS server name indication (SNI).
    ServerName,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Reason {
    Host,
    Port(u16),
    Local(LocalKind),
    ResolvesToLocal(LocalKind),
    Request,
    Mismatch(AssertedHost),
    Ceiling,
}

/// Which check refused, for a log or a program to act on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum NetRefusalKind {
    HostNotAllowed,
    PortNotAllowed,
    /// The host is a local name or a non-public address, which `*` does not cover.
    LocalHost,
    /// The name is allowed, and resolved to a non-public address that is not.
    ResolvesToLocal,
    /// The host is allowed, but not for this method and path.
    RequestNotAllowed,
    /// The `Host` header or the TLS server name is not the host that was connected to.
    HostMismatch,
    /// The organisation's ceiling leaves out the host or the port, so no rule can allow it.
    AboveCeiling,
}

impl NetRefusalKind {
    /// How each kind's reason starts in an audit log record that has no kind. These strings are a
    /// stored format, and do not follow a change to the messages. The first match wins.
    const LOGGED: [(&str, Self); 7] = [
        ("host is not in net.allow", Self::HostNotAllowed),
        ("host is ", Self::LocalHost),
        ("host resolves to ", Self::ResolvesToLocal),
        ("port ", Self::PortNotAllowed),
        ("no rule for this host allows ", Self::RequestNotAllowed),
        ("the Host header names ", Self::HostMismatch),
        ("the TLS server name (SNI) names ", Self::HostMismatch),
    ];

    /// The kind of a refusal in an audit log record that holds only its `reason`.
    pub fn from_logged_reason(reason: &str) -> Option<Self> {
        Self::LOGGED.iter().find(|(start, _)| reason.starts_with(start)).map(|(_, kind)| *kind)
    }

    /// Whether no rule matched the host and port, so that adding one for them would help.
    pub fn is_unlisted_destination(self) -> bool {
        matches!(self, Self::HostNotAllowed | Self::PortNotAllowed | Self::LocalHost)
    }
}

impl NetRefusal {
    /// The `net.allow` entries that, added together, would lift this refusal.
    pub fn missing_rules(&self) -> &[HostRule] {
        &self.missing
    }

    pub fn kind(&self) -> NetRefusalKind {
        match self.reason {
            Reason::Host => NetRefusalKind::HostNotAllowed,
            Reason::Port(_) => NetRefusalKind::PortNotAllowed,
            Reason::Local(_) => NetRefusalKind::LocalHost,
            Reason::ResolvesToLocal(_) => NetRefusalKind::ResolvesToLocal,
            Reason::Request => NetRefusalKind::RequestNotAllowed,
            Reason::Mismatch(_) => NetRefusalKind::HostMismatch,
            Reason::Ceiling => NetRefusalKind::AboveCeiling,
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Reason::Host => f.write_str("host is not in net.allow"),
            Reason::Ceiling => write!(f, "not allowed by {}", crate::ceiling::NAME),
            Reason::Port(port) => write!(f, "port {port} is not allowed for this host"),
            Reason::Local(kind) => write!(f, "host is {kind} and is not declared"),
            Reason::ResolvesToLocal(kind) => write!(f, "host resolves to {kind}"),
            Reason::Request => f.write_str("no rule for this host allows this method and path"),
            Reason::Mismatch(AssertedHost::HostHeader) => {
                f.write_str("the Host header names another host")
            }
            Reason::Mismatch(AssertedHost::ServerName) => {
                f.write_str("the TLS server name (SNI) names another host")
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_logged_reason_reads_back_as_its_kind() {
        use NetRefusalKind::*;
        for (reason, kind) in [
            ("host is not in net.allow", Some(HostNotAllowed)),
            ("port 22 is not allowed for this host", Some(PortNotAllowed)),
            ("host is a loopback address and is not declared", Some(LocalHost)),
            ("host resolves to a private address", Some(ResolvesToLocal)),
            ("no rule for this host allows this method and path", Some(RequestNotAllowed)),
            ("the Host header names another host", Some(HostMismatch)),
            ("the TLS server name (SNI) names another host", Some(HostMismatch)),
            ("connection refused", None),
        ] {
            assert_eq!(NetRefusalKind::from_logged_reason(reason), kind, "{reason}");
        }
    }
}
