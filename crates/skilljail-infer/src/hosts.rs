//! Turns a URL or a host into a `net.allow` rule, unless it is an example, an XML namespace or a
//! link to documentation.

use skilljail_core::net::Host;
use skilljail_core::path::name_matches_any;

use crate::value::UNKNOWN;

/// Schemes that mean a connection, each with its port when that is not 80 or 443.
#[rustfmt::skip]
const SCHEMES: [(&str, Option<u16>); 13] = [
    ("http", None), ("https", None), ("ws", None), ("wss", None), ("git+https", None),
    ("ssh", Some(22)), ("sftp", Some(22)), ("ftp", Some(21)), ("postgres", Some(5432)),
    ("postgresql", Some(5432)), ("mysql", Some(3306)), ("redis", Some(6379)), ("mongodb", Some(27017)),
];

/// A host with one of these as a DNS label is an example.
#[rustfmt::skip]
const EXAMPLE_LABELS: [&str; 22] = [
    // Reserved for documentation.
    "example", "invalid",
    // What authors write when the reader is to put in their own.
    "example-*", "*-example", "your*", "my-*", "myapp", "mysite", "mycompany", "mydomain", "myserver", "myorg",
    "myregistry", "company", "domain", "acme", "contoso", "foo", "xxx*", "host", "hostname", "placeholder",
];

/// Address ranges reserved for documentation.
const EXAMPLE_ADDRESSES: [&str; 4] = ["192.0.2.*", "198.51.100.*", "203.0.113.*", "[2001:db8:*"];

/// URLs at these hosts identify a vocabulary or a licence. Nothing fetches them.
#[rustfmt::skip]
const NAMESPACES: [&str; 13] = [
    "schemas.*", "*.w3.org", "purl.org", "purl.oclc.org", "ns.adobe.com", "xmlns.*", "schema.org", "json-schema.org",
    "*.oasis-open.org", "www.sitemaps.org", "www.apache.org", "opensource.org", "creativecommons.org",
];

/// A first DNS label or a first path segment that marks documentation.
#[rustfmt::skip]
const DOCUMENTATION: [&str; 11] = [
    "docs", "doc", "documentation", "developer", "developers", "learn", "help", "support", "wiki", "blog", "guides",
];

/// The rule for a URL, or for a `[user@]host[:port]` that is known to be a destination.
pub fn rule(target: &str) -> Option<String> {
    let (scheme, rest) = target.trim().split_once("://").unwrap_or(("https", target));
    let (_, default_port) = SCHEMES.iter().find(|(known, _)| *known == scheme)?;
    let authority = rest.split(['/', '?', '#']).next()?.rsplit('@').next()?;
    // In `https://api.host.com${path}`, what follows the name is its path.
    let authority = authority.trim_end_matches(UNKNOWN);
    let (wildcard, authority) = match authority.rsplit_once([UNKNOWN, '}', '>']) {
        // An unknown subdomain becomes a wildcard, but never one as wide as `*.com`.
        Some((_, domain)) if domain.matches('.').count() > 1 => ("*.", domain.split_once('.')?.1),
        _ => ("", authority),
    };
    let (host, port) = Host::parse_with_port(authority).ok()?;
    let name = host.to_string();
    let port = port.or(*default_port);
    if host.is_loopback() || name == "0.0.0.0" {
        return port.map(|port| format!("localhost:{port}"));
    }
    let is_example =
        name.split('.').any(|label| label != "youtube" && name_matches_any(&EXAMPLE_LABELS, label))
            || name_matches_any(&EXAMPLE_ADDRESSES, &name)
            || name.ends_with(".test")
            || !name.contains(['.', ':']);
    let port = port.filter(|port| ![80, 443].contains(port));
    let port = port.map(|port| format!(":{port}")).unwrap_or_default();
    (!is_example).then(|| format!("{wildcard}{name}{port}"))
}

/// The rule for a string that is a URL or a `host:port`, when nothing shows that it is fetched.
pub fn rule_for_literal(text: &str) -> Option<String> {
    if text.len() > 2048 || !text.contains(':') || text.contains(char::is_whitespace) {
        return None;
    }
    let Some((_, rest)) = text.split_once("://") else {
        // `main.py:42` has the same form, so only a common top-level domain or an address counts.
        let (host, _) = text.rsplit_once(':')?;
        let suffixes = [".com", ".net", ".org", ".io", ".dev", "localhost"];
        let is_host = suffixes.iter().any(|it| host.ends_with(it))
            || host.parse::<std::net::Ipv4Addr>().is_ok();
        return rule(text).filter(|_| is_host);
    };
    let mut parts = rest.split('/');
    let (host, segment) = (parts.next()?, parts.next().unwrap_or_default());
    let is_documentation = DOCUMENTATION.contains(&host.split('.').next()?)
        || DOCUMENTATION.contains(&segment)
        || host.ends_with(".readthedocs.io")
        || rest.contains('#')
        || rest.contains("/blob/");
    rule(text).filter(|_| !is_documentation && !name_matches_any(&NAMESPACES, host))
}
