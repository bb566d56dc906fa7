//! The headers that the proxy removes, and the encoding of Basic credentials.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hyper::header::{self, HeaderMap, HeaderName, HeaderValue};

/// Marks a 403 as this proxy's own, and carries the reason.
pub(crate) const BLOCKED: HeaderName = HeaderName::from_static("x-skilljail-blocked");

const HOP_BY_HOP: [&str; 5] = ["connection", "keep-alive", "te", "transfer-encoding", "upgrade"];

/// Web frameworks let these override the request's method, path or host.
const OVERRIDES: [&str; 9] = [
    "x-http-method-override",
    "x-http-method",
    "x-method-override",
    "x-original-url",
    "x-rewrite-url",
    "x-forwarded-host",
    "x-forwarded-prefix",
    "x-host",
    "forwarded",
];

/// Removes the hop-by-hop headers, and any forged [`BLOCKED`].
pub(crate) fn strip_hop_by_hop(headers: &mut HeaderMap) {
    // Request smuggling: given both headers, the next hop could frame the body differently, and
    // read a second, unchecked request out of it.
    if headers.contains_key(header::TRANSFER_ENCODING) {
        headers.remove(header::CONTENT_LENGTH);
    }
    let named_by_connection = headers
        .get_all(header::CONNECTION)
        .iter()
        .flat_map(|value| value.as_bytes().split(|&byte| byte == b','))
        .filter_map(|name| HeaderName::from_bytes(name.trim_ascii()).ok());
    let always = headers
        .keys()
        .filter(|name| HOP_BY_HOP.contains(&name.as_str()) || name.as_str().starts_with("proxy-"));
    let dropped: Vec<_> = named_by_connection.chain(always.cloned()).collect();
    for name in dropped {
        headers.remove(name);
    }
    headers.remove(BLOCKED);
}

/// Removes the headers that could make a server act on another request than the one that was
/// checked.
pub(crate) fn strip_overrides(headers: &mut HeaderMap) {
    // CGI, WSGI and Rack treat `_` and `-` in a header's name alike.
    let is_override = |name: &&HeaderName| OVERRIDES.contains(&&*name.as_str().replace('_', "-"));
    let dropped: Vec<_> = headers.keys().filter(is_override).cloned().collect();
    for name in dropped {
        headers.remove(name);
    }
}

/// Puts back an upgrade that [`strip_hop_by_hop`] removed.
pub(crate) fn restore_upgrade(headers: &mut HeaderMap, protocol: Option<HeaderValue>) {
    if let Some(protocol) = protocol {
        headers.insert(header::CONNECTION, HeaderValue::from_static("Upgrade"));
        headers.insert(header::UPGRADE, protocol);
    }
}

/// `user:password` as the value of an authorization header. It is marked sensitive, which keeps it
/// out of `Debug`.
pub(crate) fn encode_basic(pair: &[u8]) -> HeaderValue {
    let mut value = HeaderValue::try_from(format!("Basic {}", BASE64_STANDARD.encode(pair)))
        .expect("base64 is valid in a header");
    value.set_sensitive(true);
    value
}

/// The reverse of [`encode_basic`].
pub(crate) fn decode_basic(value: &HeaderValue) -> Option<Vec<u8>> {
    let (scheme, encoded) = value.to_str().ok()?.split_once(' ')?;
    BASE64_STANDARD.decode(encoded.trim()).ok().filter(|_| scheme.eq_ignore_ascii_case("basic"))
}
