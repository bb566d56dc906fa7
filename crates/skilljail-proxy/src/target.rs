//! The destination of a request, read from its request line and never from a header.

use std::fmt;

use hyper::{Method, Uri};
use skilljail_core::net::{Host, HostError};

pub(crate) const HTTP_PORT: u16 = 80;
const HTTPS_PORT: u16 = 443;

#[derive(Clone, Debug)]
pub(crate) struct Target {
    pub host: Host,
    pub port: u16,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum TargetError {
    #[error("CONNECT takes host:port")]
    ConnectWithScheme,
    #[error("CONNECT needs a port")]
    ConnectWithoutPort,
    #[error("send an absolute http:// URL, or use CONNECT for anything else")]
    NotAbsoluteHttp,
    #[error("send credentials in an Authorization header, not in the URL")]
    Userinfo,
    #[error(transparent)]
    Host(#[from] HostError),
}

impl Target {
    pub fn of_request(method: &Method, uri: &Uri) -> Result<Target, TargetError> {
        let default_port = match (method == Method::CONNECT, uri.scheme_str()) {
            (true, None) => None,
            (true, Some(_)) => return Err(TargetError::ConnectWithScheme),
            (false, Some("http")) => Some(HTTP_PORT),
            (false, _) => return Err(TargetError::NotAbsoluteHttp),
        };
        // The whole authority goes to the strict parser: `Uri::host` would skip a `user@` prefix,
        // and `Uri::port` reports an invalid port as no port.
        let authority = uri.authority().map_or("", |authority| authority.as_str());
        if authority.contains('@') {
            return Err(TargetError::Userinfo);
        }
        let (host, port) = Host::parse_with_port(authority)?;
        match port.or(default_port) {
            Some(port) => Ok(Target { host, port }),
            None => Err(TargetError::ConnectWithoutPort),
        }
    }

    /// The value for a `Host` header. It omits the default port, as clients do, since some servers
    /// sign or route by the exact text.
    pub fn authority(&self, is_tls: bool) -> String {
        let default_port = if is_tls { HTTPS_PORT } else { HTTP_PORT };
        if self.port == default_port { self.host.to_string() } else { self.to_string() }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}
