//! A host, a rule of `net.allow` and a request's path: one text as each, or three joined by `|`.
#![no_main]

use skilljail_core::net::{Host, HostRule, NetPolicy, RequestPath};
use skilljail_fuzz::assert_printable;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut parts = text.splitn(3, '|');
    let [rule, host, path] = [(); 3].map(|()| parts.next().unwrap_or(text));
    let (rule, host, path) = (read_rule(rule), read_host(host), read_path(path));
    let Some((host, port)) = host else { return };
    // No rule can name a method in lower case.
    let method = if text.len().is_multiple_of(2) { "GET" } else { "get" };
    let check = |rules: &[HostRule]| {
        let policy = NetPolicy::new(rules.to_vec());
        policy.check_request(&host, port.unwrap_or(443), method, &path).map(drop)
    };
    if let Err(refusal) = check(rule.as_slice()) {
        assert_printable(&refusal);
        let written = refusal.missing_rules().iter().map(|rule| rule.to_string().parse().unwrap());
        assert_eq!(check(&rule.into_iter().chain(written).collect::<Vec<_>>()), Ok(()));
    }
});

fn read_rule(text: &str) -> Option<HostRule> {
    let rule = text.parse::<HostRule>().map_err(assert_printable).ok()?;
    assert_eq!(rule.to_string().parse().as_ref(), Ok(&rule));
    assert!(!rule.is_narrowed() || rule.to_string().len() <= 256);
    assert!(rule.overlaps(&rule));
    assert_printable(rule.describe());
    Some(rule)
}

fn read_host(text: &str) -> Option<(Host, Option<u16>)> {
    let (host, port) = Host::parse_with_port(text).map_err(assert_printable).ok()?;
    let shown = host.to_string();
    assert_eq!(shown.parse().as_ref(), Ok(&host));
    assert!(shown.len() <= 253 && shown.split('.').all(|label| (1..=63).contains(&label.len())));
    // A browser refuses bad punycode, but never finds another host in the text.
    match (url::Host::parse(&shown), &host) {
        (Ok(url::Host::Domain(name)), Host::Name(_)) => assert_eq!(name, shown),
        (Ok(url::Host::Ipv4(address)), Host::Ip(ip)) => assert_eq!(address, *ip),
        (Ok(url::Host::Ipv6(address)), Host::Ip(ip)) => assert_eq!(address, *ip),
        (Err(_), Host::Name(_)) if shown.contains("xn--") => {}
        other => panic!("two readings: {other:?}"),
    }
    Some((host, port))
}

fn read_path(text: &str) -> RequestPath {
    let path = RequestPath::new(text);
    assert_eq!(RequestPath::new(path.as_str()), path);
    // Nor does a browser find anything left to normalise.
    let url = url::Url::parse(&format!("http://a.test{path}")).unwrap();
    assert_eq!((url.host_str(), url.path()), (Some("a.test"), path.as_str()));
    path
}
