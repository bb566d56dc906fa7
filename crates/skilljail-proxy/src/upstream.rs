//! The user's own proxy, read from the environment, for networks that forbid direct connections.
//!
//! hyper-util has a reader for these variables, but it treats a value that it cannot use as unset,
//! and the traffic would then silently bypass the user's proxy.

use hyper::header::HeaderValue;
use percent_encoding::percent_decode_str;
use skilljail_core::net::{Host, HostError};

use crate::failure::{Failure, Unreachable, UpstreamFault};
use crate::headers;
use crate::no_proxy::NoProxy;
use crate::target::{HTTP_PORT, Target};

/// Where allowed requests go next. The default is straight to their destination.
#[derive(Clone, Debug, Default)]
pub struct Upstream {
    plain: Option<ProxyUrl>,
    tunnel: Option<ProxyUrl>,
    no_proxy: NoProxy,
}

/// A proxy environment variable that is not a URL. The value is left out, as it may hold a
/// password.
#[derive(Debug, thiserror::Error)]
#[error("{variable} is not a proxy URL of the form http://[user:password@]host:port: {problem}")]
pub struct UpstreamError {
    variable: &'static str,
    problem: HostError,
}

#[derive(Clone, Debug)]
enum ProxyUrl {
    Http(NextHop),
    /// A scheme other than `http`. It is no error until a request needs it,
    /// so that a skill with no network still runs.
    Unsupported {
        variable: &'static str,
    },
}

/// One upstream HTTP proxy.
#[derive(Clone, Debug)]
pub(crate) struct NextHop {
    variable: &'static str,
    pub address: Target,
    /// Marked sensitive, which keeps it out of `Debug`.
    pub authorization: Option<HeaderValue>,
}

/// How an upstream proxy would carry a request, which decides the environment variable that
/// applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ProxyMode {
    /// A request with an absolute URI: `HTTP_PROXY`.
    Plain,
    /// CONNECT: `HTTPS_PROXY`.
    Tunnel,
}

impl Upstream {
    /// Reads the proxy environment variables through `get`. As in curl, lower case wins, and a
    /// scheme's own variable comes before `ALL_PROXY`. An empty value counts as unset.
    pub fn from_env(get: impl Fn(&str) -> Option<String>) -> Result<Upstream, UpstreamError> {
        let first_set = |variables: &[&'static str]| {
            variables.iter().find_map(|&variable| {
                let value = get(variable)?.trim().to_owned();
                (!value.is_empty()).then_some((variable, value))
            })
        };
        let setting = |lower, upper| {
            first_set(&[lower, upper, "all_proxy", "ALL_PROXY"])
                .map(|(variable, value)| ProxyUrl::parse(variable, &value))
                .transpose()
        };
        let (_, no_proxy) = first_set(&["no_proxy", "NO_PROXY"]).unwrap_or_default();
        Ok(Upstream {
            plain: setting("http_proxy", "HTTP_PROXY")?,
            tunnel: setting("https_proxy", "HTTPS_PROXY")?,
            no_proxy: NoProxy::parse(&no_proxy),
        })
    }

    /// The proxy to go through, or `None` to dial directly.
    pub(crate) fn next_hop(
        &self,
        target: &Target,
        mode: ProxyMode,
    ) -> Result<Option<&NextHop>, Failure> {
        let setting = match mode {
            ProxyMode::Plain => &self.plain,
            ProxyMode::Tunnel => &self.tunnel,
        };
        match setting.as_ref().filter(|_| !self.no_proxy.covers(target)) {
            None => Ok(None),
            Some(ProxyUrl::Http(hop)) => Ok(Some(hop)),
            Some(ProxyUrl::Unsupported { variable }) => {
                Err(Unreachable::UnsupportedUpstream { variable }.into())
            }
        }
    }
}

impl ProxyUrl {
    fn parse(variable: &'static str, url: &str) -> Result<ProxyUrl, UpstreamError> {
        let (scheme, rest) = url.split_once("://").unwrap_or(("http", url));
        if !scheme.eq_ignore_ascii_case("http") {
            return Ok(ProxyUrl::Unsupported { variable });
        }
        // Split at the last `@`, because people leave `@` and `/` in a password unescaped.
        let (credentials, location) = rest.rsplit_once('@').unzip();
        let authority = location.unwrap_or(rest).split('/').next().unwrap_or("");
        let (host, port) = Host::parse_with_port(authority)
            .map_err(|problem| UpstreamError { variable, problem })?;
        let port = port.unwrap_or(HTTP_PORT);
        Ok(ProxyUrl::Http(NextHop {
            variable,
            address: Target { host, port },
            authorization: credentials.map(basic_authorization),
        }))
    }
}

impl NextHop {
    pub fn failure(&self, fault: UpstreamFault) -> Failure {
        Unreachable::Upstream { variable: self.variable, fault }.into()
    }
}

fn basic_authorization(credentials: &str) -> HeaderValue {
    let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
    let pair: Vec<u8> = percent_decode_str(&format!("{user}:{password}")).collect();
    headers::encode_basic(&pair)
}
