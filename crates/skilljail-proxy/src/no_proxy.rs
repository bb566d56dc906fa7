//! The user's `NO_PROXY`: destinations that skip the upstream proxy. It never allows anything.

use std::net::IpAddr;

use ipnet::IpNet;
use skilljail_core::net::Host;

use crate::target::Target;

#[derive(Clone, Debug, Default)]
pub(crate) struct NoProxy(Vec<Entry>);

#[derive(Clone, Debug)]
enum Entry {
    Everything,
    Range(IpNet),
    /// A host with an optional port. A name also covers its subdomains.
    Host(Host, Option<u16>),
}

impl NoProxy {
    /// `NO_PROXY` has no standard syntax, so an entry that does not parse is skipped.
    pub fn parse(list: &str) -> NoProxy {
        let entries = list.split(|c: char| c == ',' || c.is_whitespace());
        NoProxy(entries.filter_map(Entry::parse).collect())
    }

    pub fn covers(&self, target: &Target) -> bool {
        self.0.iter().any(|entry| entry.covers(target))
    }
}

impl Entry {
    fn parse(text: &str) -> Option<Entry> {
        if text == "*" {
            return Some(Entry::Everything);
        }
        if let Ok(range) = text.parse() {
            return Some(Entry::Range(range));
        }
        if let Ok(ip) = text.parse::<IpAddr>() {
            return Some(Entry::Host(ip.into(), None));
        }
        let domain = text.strip_prefix("*.").or(text.strip_prefix('.'));
        let (host, port) = Host::parse_with_port(domain.unwrap_or(text)).ok()?;
        Some(Entry::Host(host, port))
    }

    fn covers(&self, target: &Target) -> bool {
        match (self, &target.host) {
            (Entry::Everything, _) => true,
            (Entry::Range(range), host) => matches!(host, Host::Ip(ip) if range.contains(ip)),
            (Entry::Host(_, Some(port)), _) if *port != target.port => false,
            (Entry::Host(Host::Name(domain), _), Host::Name(name)) => {
                name == domain || name.is_under(domain)
            }
            (Entry::Host(own, _), host) => own == host,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_cover_domains_addresses_ranges_and_ports() {
        for (list, host, covered) in [
            ("", "a.example", false),
            ("*", "10.0.0.1", true),
            ("<local>, A.example", "a.example", true),
            ("a.example", "www.a.example", true),
            ("a.example", "spa.example", false),
            (".a.example", "a.example", true),
            ("*.a.example", "www.a.example", true),
            ("a.example:443", "a.example", true),
            ("a.example:80", "a.example", false),
            ("10.0.0.0/8", "10.1.2.3", true),
            ("10.0.0.0/8", "11.1.2.3", false),
            ("fd00::1", "[fd00::1]", true),
        ] {
            let host = host.parse().unwrap();
            let target = Target { host, port: 443 };
            let answer = NoProxy::parse(list).covers(&target);
            assert_eq!(answer, covered, "{list} against {target}");
        }
    }
}
