//! Every reason why a request does not go through.
//!
//! The text of these errors reaches the jail, the audit log and the debug log. So it never quotes
//! the request, a server, an upstream proxy or a certificate.

use std::io;

use hyper::header::InvalidHeaderValue;
use hyper::http::uri::InvalidUri;
use rustls::CertificateError;
use rustls::pki_types::InvalidDnsNameError;
use skilljail_core::denial::Denial;
use skilljail_core::net::NetRefusal;
use thiserror::Error;

use crate::sniff::SniffError;
use crate::target::{Target, TargetError};
use crate::token::Rejection;

#[derive(Debug, Error)]
pub(crate) enum Failure {
    #[error("Authentication failed")]
    Unauthenticated(Rejection),
    #[error("malformed request: {0}")]
    Malformed(#[from] Malformed),
    #[error(transparent)]
    Refused(#[from] NetRefusal),
    #[error(transparent)]
    Unreachable(#[from] Unreachable),
    #[error(transparent)]
    Withheld(#[from] Withheld),
    #[error("the request was not sent, because the audit log cannot be written")]
    Unaudited(io::Error),
}

/// The client sent something that the proxy cannot check.
#[derive(Debug, Error)]
pub(crate) enum Malformed {
    #[error(transparent)]
    Http(hyper::Error),
    #[error(transparent)]
    Target(TargetError),
    #[error(transparent)]
    Uri(InvalidUri),
    #[error(transparent)]
    HostHeader(InvalidHeaderValue),
    #[error(transparent)]
    ServerName(InvalidDnsNameError),
    #[error(transparent)]
    FirstBytes(SniffError),
    #[error("a host with secrets, methods or paths takes only HTTP/1")]
    NotHttp1,
    #[error("a tunnel cannot hold another")]
    NestedConnect,
}

/// The policy allows the destination, but the network or the server failed.
#[derive(Debug, Error)]
pub(crate) enum Unreachable {
    #[error("cannot resolve: {0}")]
    Resolve(io::Error),
    #[error("cannot list own addresses: {0}")]
    OwnAddresses(io::Error),
    #[error("cannot connect: {0}")]
    Connect(io::Error),
    #[error("no TLS connection: {0}")]
    Tls(io::Error),
    #[error("no valid response: {0}")]
    Response(hyper::Error),
    #[error("no valid response: an upgrade was not asked for")]
    UnrequestedUpgrade,
    /// Names the environment variable and not its value, which the jail has no need to learn.
    #[error("the proxy in {variable}: {fault}")]
    Upstream { variable: &'static str, fault: UpstreamFault },
    #[error(
        "{variable} names a kind of proxy that SkillJail cannot use; \
         set it to an http:// proxy, or list this host in NO_PROXY"
    )]
    UnsupportedUpstream { variable: &'static str },
}

/// What went wrong with the user's upstream proxy.
#[derive(Debug, Error)]
pub(crate) enum UpstreamFault {
    #[error(transparent)]
    Connect(io::Error),
    #[error(transparent)]
    Http(hyper::Error),
    #[error("no answer to CONNECT")]
    ConnectTimeout,
    #[error("authentication failed; check the user and password in that variable")]
    Authentication,
    #[error("answered {0}")]
    Status(u16),
    #[error("TRACE is not sent, as it would echo the credentials")]
    Trace,
}

/// The policy allows the destination, but the request or its response is not safe to pass on. Only
/// the user can fix these, so each becomes a [`Denial`].
#[derive(Debug, Error)]
pub(crate) enum Withheld {
    #[error("cannot read its requests: this jail has no authority")]
    NoAuthority,
    #[error("cannot make a certificate: {0}")]
    CannotIssue(Box<dyn std::error::Error + Send + Sync>),
    #[error(
        "SkillJail reads the requests to this host, so a program must speak HTTP/1 and trust \
         the roots in $SSL_CERT_FILE; this one did not: {0}"
    )]
    ClientHandshake(io::Error),
    #[error("cannot start TLS: {0}")]
    TlsConfig(rustls::Error),
    #[error("its certificate was not accepted: {}", describe_certificate(.0))]
    ServerCertificate(CertificateError),
    #[error("the secret {0} is not sent: this jail could itself listen on that port; use https")]
    SecretNeedsTls(String),
    #[error("the secret {0} is not to be had: {1}")]
    SecretUnavailable(String, SecretError),
    #[error(
        "a WebSocket to a secret's host is not carried: its frames cannot be searched for the secret"
    )]
    WebSocketWithSecret,
    #[error(
        "the response cannot be searched for the secret: \
         the server compressed it unasked, and not with gzip or deflate"
    )]
    UnsupportedEncoding,
}

/// Why a secret has no value.
#[derive(Clone, Debug, Error)]
pub(crate) enum SecretError {
    /// The source's own explanation.
    #[error("{0}")]
    Source(String),
    #[error("its source failed")]
    SourcePanicked,
    #[error("its value must be one line of ASCII, of at most 8 KiB")]
    InvalidValue,
}

impl Failure {
    /// Whether the request failed for some other reason than a refusal by the proxy's checks.
    pub fn was_allowed(&self) -> bool {
        matches!(self, Failure::Unreachable(_) | Failure::Withheld(_) | Failure::Unaudited(_))
    }

    /// What the user is told after the command, if the client's own error message is not enough.
    pub fn denial(&self, target: Option<&Target>) -> Option<Denial> {
        match (self, target) {
            (Failure::Refused(refusal), Some(to)) => Some(refusal.denial(&to.host, to.port)),
            (Failure::Malformed(_) | Failure::Withheld(_), Some(to)) => {
                Some(Denial::new(format!("talk to {to}"), self, None))
            }
            (Failure::Unaudited(cause), _) => Some(Denial::new(
                "use the network".into(),
                format_args!("the audit log cannot be written: {cause}"),
                None,
            )),
            (Failure::Unauthenticated(Rejection::StartsLockout), _) => Some(Denial::new(
                "use the network for up to 30 minutes".into(),
                "a program on this machine kept giving the proxy a wrong password",
                None,
            )),
            _ => None,
        }
    }
}

/// rustls's own message is not used, since it quotes names from the untrusted certificate.
fn describe_certificate(error: &CertificateError) -> &'static str {
    use CertificateError::*;
    match error {
        UnknownIssuer | BadSignature => {
            "no trusted root signed it; if the root is your own, name its file in SSL_CERT_FILE"
        }
        NotValidForName | NotValidForNameContext { .. } => "it is for another name",
        Expired | ExpiredContext { .. } | NotValidYet | NotValidYetContext { .. } => {
            "it is not valid today"
        }
        _ => "it is malformed, or is not a server's",
    }
}
