//! Addresses and names that are not on the public internet. They are the targets of SSRF, so the
//! rule `*` does not cover them.

use std::fmt;
use std::net::IpAddr;
use std::sync::LazyLock;

use ipnet::IpNet;

use super::host::{Host, HostName};
use LocalKind::*;

/// Why a host is not on the public internet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LocalKind {
    Loopback,
    Unspecified,
    Metadata,
    LinkLocal,
    Private,
    Multicast,
    Broadcast,
    Reserved,
    EmbeddedIpv4,
    LocalName,
    /// The address of one of this host's own interfaces.
    OwnAddress,
}

/// The first match wins, so a narrow row comes before the range that holds it.
const RANGES: &[(&str, LocalKind)] = &[
    ("169.254.169.254/32", Metadata), // most clouds
    ("100.100.100.200/32", Metadata), // Alibaba
    ("168.63.129.16/32", Metadata),   // Azure, from its public space
    ("fd00:ec2::254/128", Metadata),  // AWS
    ("0.0.0.0/8", Unspecified),       // connecting to 0.0.0.0 reaches loopback
    ("::/128", Unspecified),
    ("127.0.0.0/8", Loopback),
    ("::1/128", Loopback),
    ("169.254.0.0/16", LinkLocal),
    ("fe80::/10", LinkLocal),
    ("10.0.0.0/8", Private),
    ("172.16.0.0/12", Private),
    ("192.168.0.0/16", Private),
    ("100.64.0.0/10", Private), // carrier-grade NAT and mesh VPNs
    ("fc00::/7", Private),
    ("224.0.0.0/4", Multicast),
    ("ff00::/8", Multicast),
    ("255.255.255.255/32", Broadcast),
    // A translator or relay decides where these end up, and it may sit on the local network.
    ("::/96", EmbeddedIpv4),          // IPv4-compatible
    ("64:ff9b::/96", EmbeddedIpv4),   // NAT64
    ("64:ff9b:1::/48", EmbeddedIpv4), // NAT64, local use
    ("2001::/32", EmbeddedIpv4),      // Teredo
    ("2002::/16", EmbeddedIpv4),      // 6to4
    ("192.0.0.0/24", Reserved),       // protocol assignments
    ("192.0.2.0/24", Reserved),       // documentation
    ("192.88.99.0/24", Reserved),     // 6to4 relays
    ("198.18.0.0/15", Reserved),      // benchmarking
    ("198.51.100.0/24", Reserved),    // documentation
    ("203.0.113.0/24", Reserved),     // documentation
    ("240.0.0.0/4", Reserved),        // future use
    ("2001::/23", Reserved),          // protocol assignments
    ("2001:db8::/32", Reserved),      // documentation
    ("3fff::/20", Reserved),          // documentation
    // Together, everything outside 2000::/3, the only IPv6 space that is routed globally.
    ("::/3", Reserved),
    ("4000::/2", Reserved),
    ("8000::/1", Reserved),
];

/// Domains that only a local resolver answers for, such as `metadata.google.internal`.
const LOCAL_DOMAINS: &[&str] = &[".localhost", ".localdomain", ".local", ".internal", ".home.arpa"];

static PARSED_RANGES: LazyLock<Vec<(IpNet, LocalKind)>> = LazyLock::new(|| {
    let parse = |&(range, kind): &(&str, _)| (range.parse().expect("a range in the table"), kind);
    RANGES.iter().map(parse).collect()
});

/// How `host` is local. `None` for a public address, and for a name that needs DNS to tell.
pub(super) fn local_kind(host: &Host) -> Option<LocalKind> {
    match host {
        Host::Ip(ip) => range_of(*ip),
        Host::Name(name) => is_local_name(name).then_some(LocalName),
    }
}

fn range_of(ip: IpAddr) -> Option<LocalKind> {
    let row = PARSED_RANGES.iter().find(|(range, _)| range.contains(&ip));
    row.map(|&(_, kind)| kind)
}

/// A name with no dot is completed from the resolver's search domains.
fn is_local_name(name: &HostName) -> bool {
    let name = name.as_str();
    !name.contains('.') || LOCAL_DOMAINS.iter().any(|domain| name.ends_with(domain))
}

impl fmt::Display for LocalKind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Loopback => "a loopback address",
            Unspecified => "an unspecified address",
            Metadata => "a cloud metadata address",
            LinkLocal => "a link-local address",
            Private => "a private address",
            Multicast => "a multicast address",
            Broadcast => "the broadcast address",
            Reserved => "a reserved address",
            EmbeddedIpv4 => "an IPv4 address embedded in IPv6",
            LocalName => "a local name",
            OwnAddress => "an address of this machine",
        })
    }
}
