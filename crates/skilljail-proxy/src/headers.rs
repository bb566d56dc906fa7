//! Which headers stop at the proxy.

use hyper::header::{self, HeaderMap, HeaderName};

/// Marks a 403 as this proxy's own, and carries the reason.
pub(crate) const BLOCKED: HeaderName = HeaderName::from_static("x-skilljail-blocked");

const HOP_BY_HOP: [&str; 5] = ["connection", "keep-alive", "te", "transfer-encoding", "upgrade"];

/// Removes what concerns one connection only, and any forged [`BLOCKED`].
pub(crate) fn strip(headers: &mut HeaderMap) {
    // With both present the next hop could frame the body differently, and read a second,
    // unjudged request out of it.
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
