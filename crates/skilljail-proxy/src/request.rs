//! Checks one HTTP request against the policy, rewrites it for sending, and filters its response.

use hyper::body::Incoming;
use hyper::header::{CONNECTION, HOST, HeaderMap, HeaderValue, TRANSFER_ENCODING, UPGRADE};
use hyper::{Method, Request, Response, StatusCode, Version};
use skilljail_core::net::{AssertedHost, Host, RequestPath, WEBSOCKET};

use crate::body::{BoxedResponse, boxed};
use crate::context::ProxyContext;
use crate::failure::{Failure, Malformed, Unreachable, Withheld};
use crate::headers;
use crate::secrets::{self, Audience, Masker};
use crate::target::Target;

/// How a request reached the proxy, which is also how it is sent on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Transport {
    /// A plain request to the proxy itself, with an absolute URI.
    ProxyRequest,
    PlainTunnel,
    /// A tunnel whose TLS the proxy terminates.
    TlsTunnel,
}

/// What the proxy remembers of a request that passed, until its response arrives.
pub(crate) struct ApprovedRequest {
    /// The approved host, by the name that the request uses for it.
    pub virtual_host: Host,
    masker: Option<Masker>,
    may_upgrade: bool,
}

/// Checks `request` and rewrites it in place, with an origin-form URI. It may then hold a secret,
/// so in a TLS tunnel it must go only to a server whose certificate is valid for
/// [`ApprovedRequest::virtual_host`].
pub(crate) async fn approve(
    proxy: &ProxyContext,
    target: &Target,
    transport: Transport,
    request: &mut Request<Incoming>,
) -> Result<ApprovedRequest, Failure> {
    let Target { host, port } = target;
    proxy.policy.check_host(host, *port)?;
    let virtual_host = check_virtual_host(proxy, target, request)?;
    let upgrade =
        allowed_upgrade(proxy, target, request).filter(|_| transport != Transport::ProxyRequest);

    let path = RequestPath::new(request.uri().path());
    let is_websocket = upgrade.as_ref().is_some_and(is_websocket);
    let method = if is_websocket { WEBSOCKET } else { request.method().as_str() };
    let rule = proxy.policy.check_request(host, *port, method, &path)?;
    // The server gets the normalised path that was checked, so it cannot resolve `..` differently.
    let path = if rule.has_path() { path.as_str() } else { request.uri().path() };
    let query = request.uri().query().map(|query| format!("?{query}")).unwrap_or_default();
    *request.uri_mut() = format!("{path}{query}").parse().map_err(Malformed::Uri)?;
    *request.version_mut() = Version::HTTP_11;

    let fields = request.headers_mut();
    rewrite_headers(proxy, target, transport, fields)?;
    let may_upgrade = upgrade.is_some();
    headers::restore_upgrade(fields, upgrade);

    let credentials = proxy.credentials_for(target);
    if credentials.is_empty() {
        return Ok(ApprovedRequest { virtual_host, masker: None, may_upgrade });
    }
    if may_upgrade {
        return Err(Withheld::WebSocketWithSecret.into());
    }
    let audience = match transport {
        Transport::TlsTunnel => Audience::VerifiedServer,
        _ if host.is_loopback() => Audience::LoopbackListener,
        _ => Audience::AnyoneOnPath,
    };
    let masker = secrets::prepare_request(&credentials, fields, audience).await?;
    Ok(ApprovedRequest { virtual_host, masker: Some(masker), may_upgrade })
}

impl ApprovedRequest {
    /// Masks secrets in `response`, and strips its hop-by-hop headers.
    pub fn filter_response(self, response: Response<Incoming>) -> Result<BoxedResponse, Failure> {
        let has_switched = response.status() == StatusCode::SWITCHING_PROTOCOLS;
        if has_switched && !self.may_upgrade {
            return Err(Unreachable::UnrequestedUpgrade.into());
        }
        let mut response = match self.masker {
            Some(masker) => secrets::mask_response(response, masker)?,
            None => boxed(response),
        };
        let fields = response.headers_mut();
        let upgrade = fields.get(UPGRADE).filter(|_| has_switched).cloned();
        headers::strip_hop_by_hop(fields);
        headers::restore_upgrade(fields, upgrade);
        // An HTTP/1.0 server must not turn off keep-alive on the client's connection.
        *response.version_mut() = Version::HTTP_11;
        Ok(response)
    }
}

/// Checks every host name in the request, in its URI and in each `Host` header. One server can hold
/// many virtual hosts, so another name would be domain fronting.
fn check_virtual_host(
    proxy: &ProxyContext,
    target: &Target,
    request: &Request<Incoming>,
) -> Result<Host, Failure> {
    let in_uri = request.uri().authority().map(|authority| authority.as_str());
    let host_headers = request.headers().get_all(HOST).iter();
    let in_headers = host_headers.map(|value| value.to_str().unwrap_or_default());
    let mut virtual_host = target.host.clone();
    for text in in_uri.into_iter().chain(in_headers) {
        let asserted = Host::parse_with_port(text)
            .ok()
            .filter(|(_, port)| port.is_none_or(|port| port == target.port))
            .map(|(host, _)| host);
        virtual_host = proxy.check_asserted_host(target, AssertedHost::HostHeader, asserted)?;
    }
    Ok(virtual_host)
}

/// Removes the headers that stop at the proxy, and leaves exactly one `Host`.
fn rewrite_headers(
    proxy: &ProxyContext,
    target: &Target,
    transport: Transport,
    fields: &mut HeaderMap,
) -> Result<(), Malformed> {
    let is_chunked = fields.contains_key(TRANSFER_ENCODING);
    // Some servers sign or route by the exact text of `Host`, so in a tunnel the client's is kept.
    let clients_host = fields.get(HOST).cloned().filter(|_| transport != Transport::ProxyRequest);
    headers::strip_hop_by_hop(fields);
    if proxy.inspects(target) {
        headers::strip_overrides(fields);
    }
    if is_chunked {
        // Without this header, hyper takes a GET of unknown length to have no body.
        fields.insert(TRANSFER_ENCODING, HeaderValue::from_static("chunked"));
    }
    let default_host = target.authority(transport == Transport::TlsTunnel).parse();
    fields.insert(HOST, clients_host.map_or(default_host, Ok).map_err(Malformed::HostHeader)?);
    Ok(())
}

/// The `Upgrade` header to pass on, if any. The proxy does not parse what follows an upgrade, so it
/// never passes on one to HTTP/2, whose requests could name any host.
fn allowed_upgrade(
    proxy: &ProxyContext,
    target: &Target,
    request: &Request<Incoming>,
) -> Option<HeaderValue> {
    let fields = request.headers();
    let wanted = fields.get(UPGRADE).filter(|_| fields.contains_key(CONNECTION))?;
    let is_allowed = if is_websocket(wanted) {
        request.method() == Method::GET
    } else {
        !proxy.inspects(target) && !wanted.to_str().ok()?.to_ascii_lowercase().contains("h2")
    };
    is_allowed.then(|| wanted.clone())
}

fn is_websocket(protocol: &HeaderValue) -> bool {
    protocol.as_bytes().eq_ignore_ascii_case(b"websocket")
}
