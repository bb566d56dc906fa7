//! Addresses and names that are not on the public internet, and so need a rule of their own.

use std::net::IpAddr;
use std::sync::LazyLock;

use ipnet::IpNet;

use super::host::{Host, HostName};

const LOOPBACK: &str = "a loopback address";
const UNSPECIFIED: &str = "an unspecified address";
const METADATA: &str = "a cloud metadata address";
const LINK_LOCAL: &str = "a link-local address";
const PRIVATE: &str = "a private address";
const MULTICAST: &str = "a multicast address";
const RESERVED: &str = "a reserved address";
const EMBEDDED: &str = "an IPv4 address embedded in IPv6";

/// The first match wins, so a narrow row comes before the range that holds it.
const RANGES: &[(&str, &str)] = &[
    ("169.254.169.254/32", METADATA), // most clouds
    ("100.100.100.200/32", METADATA), // Alibaba
    ("168.63.129.16/32", METADATA),   // Azure, from its public space
    ("fd00:ec2::254/128", METADATA),  // AWS
    ("0.0.0.0/8", UNSPECIFIED),       // dialling 0.0.0.0 reaches loopback
    ("::/128", UNSPECIFIED),
    ("127.0.0.0/8", LOOPBACK),
    ("::1/128", LOOPBACK),
    ("169.254.0.0/16", LINK_LOCAL),
    ("fe80::/10", LINK_LOCAL),
    ("10.0.0.0/8", PRIVATE),
    ("172.16.0.0/12", PRIVATE),
    ("192.168.0.0/16", PRIVATE),
    ("100.64.0.0/10", PRIVATE), // carrier-grade NAT and mesh VPNs
    ("fc00::/7", PRIVATE),
    ("224.0.0.0/4", MULTICAST),
    ("ff00::/8", MULTICAST),
    ("255.255.255.255/32", "the broadcast address"),
    // A translator or relay decides where these end up, and it may sit on the local network.
    ("::/96", EMBEDDED),           // IPv4-compatible
    ("64:ff9b::/96", EMBEDDED),    // NAT64
    ("64:ff9b:1::/48", EMBEDDED),  // NAT64, local use
    ("2001::/32", EMBEDDED),       // Teredo
    ("2002::/16", EMBEDDED),       // 6to4
    ("192.0.0.0/24", RESERVED),    // protocol assignments
    ("192.0.2.0/24", RESERVED),    // documentation
    ("192.88.99.0/24", RESERVED),  // 6to4 relays
    ("198.18.0.0/15", RESERVED),   // benchmarking
    ("198.51.100.0/24", RESERVED), // documentation
    ("203.0.113.0/24", RESERVED),  // documentation
    ("240.0.0.0/4", RESERVED),     // future use
    ("2001::/23", RESERVED),       // protocol assignments
    ("2001:db8::/32", RESERVED),   // documentation
    ("3fff::/20", RESERVED),       // documentation
    // Together, everything outside 2000::/3, the only IPv6 space that is routed globally.
    ("::/3", RESERVED),
    ("4000::/2", RESERVED),
    ("8000::/1", RESERVED),
];

/// Domains that only a local resolver answers for, such as `metadata.google.internal`.
const LOCAL_DOMAINS: &[&str] = &[".localhost", ".localdomain", ".local", ".internal", ".home.arpa"];

static PARSED_RANGES: LazyLock<Vec<(IpNet, &str)>> = LazyLock::new(|| {
    let parse = |&(range, kind): &(&str, _)| (range.parse().expect("a range in the table"), kind);
    RANGES.iter().map(parse).collect()
});

/// What kind of local thing `host` is, or `None` if nothing in its spelling says that it is one.
pub(super) fn local_kind(host: &Host) -> Option<&'static str> {
    match host {
        Host::Ip(ip) => range_of(*ip),
        Host::Name(name) => is_local_name(name).then_some("a local name"),
    }
}

fn range_of(ip: IpAddr) -> Option<&'static str> {
    let row = PARSED_RANGES.iter().find(|(range, _)| range.contains(&ip));
    row.map(|&(_, kind)| kind)
}

/// A name with no dot is completed from the machine's own search domains.
fn is_local_name(name: &HostName) -> bool {
    let name = name.as_str();
    !name.contains('.') || LOCAL_DOMAINS.iter().any(|domain| name.ends_with(domain))
}
