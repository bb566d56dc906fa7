//! One HTTP request on its way out: judged, made fit to send, and its response made fit to return.

use hyper::body::Incoming;
use hyper::header::{CONNECTION, HOST, HeaderValue, TRANSFER_ENCODING, UPGRADE};
use hyper::{Method, Request, Response, StatusCode, Version};
use skilljail_core::net::{Claim, Host, RequestPath, WEBSOCKET};

use crate::failure::Failure;
use crate::gate::Gate;
use crate::headers;
use crate::secrets::{self, Audience, Masker};
use crate::serving::{Reply, reply};
use crate::target::Target;

/// How a request reached the proxy, and so how it goes on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Carrier {
    ProxyRequest,
    PlainTunnel,
    TlsTunnel,
}

pub(crate) struct Passage {
    /// The approved host, as the request spells it.
    pub site: Host,
    masker: Option<Masker>,
    may_upgrade: bool,
}

impl Passage {
    /// Leaves `request` with a path for its target. It may then hold a secret, so in a TLS tunnel
    /// it must go only to a server that has proved to be [`Self::site`].
    pub async fn admit(
        gate: &Gate,
        target: &Target,
        carrier: Carrier,
        request: &mut Request<Incoming>,
    ) -> Result<Passage, Failure> {
        let Target { host, port } = target;
        gate.policy().check_host(host, *port)?;
        let site = site_of(gate, target, request)?;
        let upgrade =
            upgrade_of(gate, target, request).filter(|_| carrier != Carrier::ProxyRequest);

        let path = RequestPath::new(request.uri().path());
        let is_websocket = upgrade.as_ref().is_some_and(is_websocket);
        let method = if is_websocket { WEBSOCKET } else { request.method().as_str() };
        let rule = gate.policy().check_request(host, *port, method, &path)?;
        // The server gets the very path that was judged, so that it has nothing left to resolve.
        let path = if rule.has_path() { path.as_str() } else { request.uri().path() };
        let query = request.uri().query().map(|query| format!("?{query}")).unwrap_or_default();
        *request.uri_mut() = format!("{path}{query}").parse().map_err(Failure::malformed)?;
        *request.version_mut() = Version::HTTP_11;

        let fields = request.headers_mut();
        let (is_chunked, claimed) =
            (fields.contains_key(TRANSFER_ENCODING), fields.get(HOST).cloned());
        headers::strip(fields);
        if gate.inspects(target) {
            headers::strip_overrides(fields);
        }
        if is_chunked {
            // Unless told, hyper takes a GET of unknown length to have no body.
            fields.insert(TRANSFER_ENCODING, HeaderValue::from_static("chunked"));
        }
        // Some servers sign or route by the exact text, so a tunnel's own is kept.
        let own = target.authority(carrier == Carrier::TlsTunnel).parse();
        let claimed = claimed.filter(|_| carrier != Carrier::ProxyRequest);
        fields.insert(HOST, claimed.map_or(own, Ok).map_err(Failure::malformed)?);
        let may_upgrade = upgrade.is_some();
        headers::offer_upgrade(fields, upgrade);

        let credentials = gate.credentials_for(target);
        if credentials.is_empty() {
            return Ok(Passage { site, masker: None, may_upgrade });
        }
        if may_upgrade {
            let step = "a WebSocket to a secret's host is not carried";
            return Err(Failure::withheld(step, "its frames cannot be searched for the secret"));
        }
        let audience = match carrier {
            Carrier::TlsTunnel => Audience::VerifiedServer,
            _ if host.is_loopback() => Audience::LoopbackListener,
            _ => Audience::Anybody,
        };
        let masker = secrets::apply(&credentials, fields, audience).await?;
        Ok(Passage { site, masker: Some(masker), may_upgrade })
    }

    pub fn returning(self, response: Response<Incoming>) -> Result<Reply, Failure> {
        let has_switched = response.status() == StatusCode::SWITCHING_PROTOCOLS;
        if has_switched && !self.may_upgrade {
            return Err(Failure::unreachable("no valid response", "an upgrade was not asked for"));
        }
        let mut response = match self.masker {
            Some(masker) => secrets::scrub(response, masker)?,
            None => reply(response),
        };
        let fields = response.headers_mut();
        let upgrade = fields.get(UPGRADE).filter(|_| has_switched).cloned();
        headers::strip(fields);
        headers::offer_upgrade(fields, upgrade);
        // The jail's connection stays alive or not on its own terms, whatever the server speaks.
        *response.version_mut() = Version::HTTP_11;
        Ok(response)
    }
}

/// Judges every name that the request gives for its host. One server can hold many sites.
fn site_of(gate: &Gate, target: &Target, request: &Request<Incoming>) -> Result<Host, Failure> {
    let in_target = request.uri().authority().map(|authority| authority.as_str());
    let in_headers = request.headers().get_all(HOST).iter();
    let claims = in_headers.map(|value| value.to_str().unwrap_or_default());
    let mut site = target.host.clone();
    for text in in_target.into_iter().chain(claims) {
        let claimed = Host::parse_with_port(text).ok();
        let claimed = claimed.filter(|(_, port)| port.is_none_or(|port| port == target.port));
        site = gate.check_claim(target, Claim::HostHeader, claimed.map(|(host, _)| host))?;
    }
    Ok(site)
}

/// The upgrade to pass on. What follows one is not read, and HTTP/2 could name any site.
fn upgrade_of(gate: &Gate, target: &Target, request: &Request<Incoming>) -> Option<HeaderValue> {
    let fields = request.headers();
    let wanted = fields.get(UPGRADE).filter(|_| fields.contains_key(CONNECTION))?;
    let is_allowed = if is_websocket(wanted) {
        request.method() == Method::GET
    } else {
        !gate.inspects(target) && !wanted.to_str().ok()?.to_ascii_lowercase().contains("h2")
    };
    is_allowed.then(|| wanted.clone())
}

fn is_websocket(protocol: &HeaderValue) -> bool {
    protocol.as_bytes().eq_ignore_ascii_case(b"websocket")
}
