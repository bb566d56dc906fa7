//! The destination of a request, read from its first line and from nowhere else.

use std::fmt;

use hyper::{Method, Uri};
use skilljail_core::net::Host;

use crate::failure::Failure;

pub(crate) const HTTP_PORT: u16 = 80;
const HTTPS_PORT: u16 = 443;

#[derive(Clone, Debug)]
pub(crate) struct Target {
    pub host: Host,
    pub port: u16,
}

impl Target {
    pub fn of_request(method: &Method, uri: &Uri) -> Result<Target, Failure> {
        let default_port = match (method == Method::CONNECT, uri.scheme_str()) {
            (true, None) => None,
            (true, Some(_)) => return Err(Failure::malformed("CONNECT takes host:port")),
            (false, Some("http")) => Some(HTTP_PORT),
            (false, _) => {
                let mend = "send an absolute http:// URL, or use CONNECT for anything else";
                return Err(Failure::malformed(mend));
            }
        };
        // The whole authority goes to the strict parser: `Uri::host` would skip a `user@` prefix,
        // and `Uri::port` takes a bad port for none.
        let authority = uri.authority().map_or("", |authority| authority.as_str());
        if authority.contains('@') {
            let mend = "send credentials in an Authorization header, not in the URL";
            return Err(Failure::malformed(mend));
        }
        let (host, port) = Host::parse_with_port(authority).map_err(Failure::malformed)?;
        match port.or(default_port) {
            Some(port) => Ok(Target { host, port }),
            None => Err(Failure::malformed("CONNECT needs a port")),
        }
    }

    /// The spelling for a Host header. Clients leave the default port out, and
    /// some servers sign or route by the exact text.
    pub fn authority(&self, is_tls: bool) -> String {
        let usual = if is_tls { HTTPS_PORT } else { HTTP_PORT };
        if self.port == usual { self.host.to_string() } else { self.to_string() }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}
