//! Hosts, rules and the network policy, through the public API. Nothing here opens a socket.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use skilljail_core::net::{Host, HostError, HostRule, NetPolicy, NetRefusal};

const LOCAL_ADDRESSES: &str = "
    127.0.0.1 127.9.9.9 ::1 0.0.0.0 :: 169.254.169.254 169.254.0.1 fe80::1 fd00:ec2::254
    100.100.100.200 168.63.129.16 10.0.0.1 172.16.0.1 172.31.255.255 192.168.1.1 100.64.0.1
    100.127.255.255 fc00::1 fec0::1 224.0.0.1 ff02::1 255.255.255.255 240.0.0.1 192.0.0.192
    198.18.0.1 2001:db8::1 ::ffff:127.0.0.1 ::ffff:10.0.0.1 ::10.0.0.1 ::ffff:0:a00:1
    64:ff9b::a9fe:a9fe 64:ff9b:1::a00:1 2002:7f00:1:: 2001:0:4136:e378:8000:63bf:80ff:fffe";

fn host(text: &str) -> Host {
    text.parse().unwrap()
}

fn rule(text: &str) -> HostRule {
    text.parse().unwrap()
}

fn policy(rules: &[&str]) -> NetPolicy {
    NetPolicy::new(rules.iter().copied().map(rule).collect())
}

fn allows(rules: &[&str], name: &str, port: u16) -> bool {
    policy(rules).check_host(&host(name), port).is_ok()
}

fn resolving(rules: &[&str], name: &str, ip: &str, port: u16) -> Result<(), NetRefusal> {
    let address = SocketAddr::new(ip.parse().unwrap(), port);
    policy(rules).check_address(&host(name), address, &[])
}

#[test]
fn hosts_have_one_spelling() {
    for (text, canonical) in [
        ("API.Example.COM.", "api.example.com"),
        ("_srv.3com.example", "_srv.3com.example"),
        ("1.2.3.4.", "1.2.3.4"),
        ("::1", "[::1]"),
        ("[0:0::1]", "[::1]"),
        ("[::ffff:7f00:1]", "127.0.0.1"),
    ] {
        assert_eq!(host(text).to_string(), canonical);
    }
}

#[test]
fn text_with_a_second_reading_is_not_a_host() {
    let refused = |error, texts: &[&str]| {
        for text in texts {
            assert_eq!(text.parse::<Host>(), Err(error), "{text:?}");
        }
    };
    refused(HostError::Empty, &["", ".", "a..b", "a.com..", ".a.com"]);
    refused(HostError::Character, &["a\0.b", "a%2eb", "a@b", "a b", "a\n", "a:80", "a\\b"]);
    refused(HostError::NotAscii, &["bücher.example", "\u{212a}.com"]);
    refused(HostError::Numeric, &["0x7f.1", "2130706433", "017.0.0.1", "127.1", "0X7F000001"]);
    refused(HostError::Ipv6, &["[fe80::1%eth0]", "[1.2.3.4]", "[::1"]);
    refused(HostError::TooLong, &[&"a".repeat(64), &"a.".repeat(128)]);
}

#[test]
fn a_bad_rule_says_how_to_fix_it() {
    for (text, hint) in [
        ("https://x.com/", "not a URL; write x.com"),
        ("http://localhost:3000", "write localhost:3000"),
        ("x.com/", "not a URL; write x.com"),
        ("GET https://x.com/a/**", "write GET x.com/a/**"),
        ("get x.com", "in capitals"),
        ("GET, x.com", "in capitals"),
        ("x.com/a?b=1", "no query"),
        ("x.com/a/../b", "dot segment"),
        ("x.com/a/%2e%2e", "dot segment"),
        ("x.com/a**", "as a whole segment"),
        ("x.com/**/a/**", "** once"),
        (&format!("x.com/{}", "a".repeat(256)), "at most 256 bytes"),
        ("10.0.0.0/8", "each address"),
        ("api-*.x.com", "write *.example.com"),
        (".x.com", "write *.example.com"),
        ("::1", "in brackets"),
        ("x.com:0", "1 to 65535"),
        ("x.com:+80", "1 to 65535"),
        ("x.com:*", "1 to 65535"),
        ("x.com:65536", "1 to 65535"),
        ("*.1.2.3.4", "ends in a number"),
    ] {
        let message = text.parse::<HostRule>().unwrap_err().to_string();
        assert!(message.contains(hint), "{text}: {message}");
    }
}

#[test]
fn a_policy_serializes_as_its_rules() {
    let json = serde_json::to_string(&policy(&["X.com", "*.y.org:8443", "[::1]:80", "*"]));
    assert_eq!(json.unwrap(), r#"["x.com","*.y.org:8443","[::1]:80","*"]"#);
}

#[test]
fn shared_hosts_are_flagged_through_wildcards_in_both_directions() {
    for text in ["github.com:22", "*.npmjs.org", "b.s3.amazonaws.com", "*.s3.amazonaws.com", "*"] {
        assert!(rule(text).is_shared_host(), "{text}");
    }
    for text in ["example.com", "notgithub.com", "*.example.com", "1.2.3.4"] {
        assert!(!rule(text).is_shared_host(), "{text}");
    }
}

#[test]
fn local_addresses_need_their_own_literal_and_port() {
    for ip in LOCAL_ADDRESSES.split_whitespace() {
        let literal = &format!("{}:443", host(ip));
        let unparsed = Host::Ip(ip.parse().unwrap());
        assert!(policy(&["*"]).check_host(&unparsed, 443).is_err(), "{ip}");
        assert!(policy(&[literal]).check_host(&unparsed, 443).is_ok(), "{ip}");
        assert!(resolving(&["x.com", "*"], "x.com", ip, 443).is_err(), "{ip}");
        assert!(resolving(&["x.com", literal], "x.com", ip, 443).is_ok(), "{ip}");
        assert!(resolving(&["x.com", literal], "x.com", ip, 80).is_err(), "{ip}");
    }
}

#[test]
fn addresses_beside_the_refused_ranges_are_public() {
    for ip in ["172.15.255.255", "172.32.0.0", "100.128.0.0", "168.63.129.17", "2001:200::1"] {
        assert_eq!(resolving(&["x.com"], "x.com", ip, 443), Ok(()), "{ip}");
    }
}

#[test]
fn any_host_does_not_cover_local_names() {
    for name in ["localhost", "app.localhost", "metadata.google.internal", "nas.local", "wiki"] {
        assert!(!allows(&["*"], name, 80), "{name}");
        assert!(allows(&[name], name, 80), "{name}");
    }
    assert!(allows(&["*"], "example.com", 80));
}

#[test]
fn the_machines_own_public_address_needs_a_literal() {
    let address: SocketAddr = "93.184.216.34:443".parse().unwrap();
    let check = |rules| policy(rules).check_address(&host("x.com"), address, &[address.ip()]);
    let refusal = check(&["x.com"]).unwrap_err();
    assert_eq!(refusal.to_string(), "host resolves to an address of this machine");
    assert_eq!(check(&["x.com", "93.184.216.34:443"]), Ok(()));
}

#[test]
fn each_spelling_of_localhost_declares_the_others() {
    let spellings = ["localhost", "127.0.0.1", "[::1]"];
    for declared in spellings {
        let rules = [&*format!("{declared}:3000")];
        assert!(spellings.iter().all(|asked| allows(&rules, asked, 3000)));
        assert!(spellings.iter().all(|asked| !allows(&rules, asked, 3001)));
        assert!(!allows(&rules, "127.0.0.2", 3000));
        assert_eq!(resolving(&rules, "localhost", "::1", 3000), Ok(()));
    }
}

#[test]
fn another_name_reaches_declared_loopback_only_when_it_is_named_too() {
    let reach = |other| resolving(&["localhost:3000", other], "dev.x.com", "127.0.0.1", 3000);
    assert!(reach("y.com:3000").is_err());
    assert_eq!(reach("*:3000").unwrap_err().missing_rules(), [rule("dev.x.com:3000")]);
    assert_eq!(reach("*.x.com:3000"), Ok(()));
}

#[test]
fn loopback_ports_lists_each_declared_destination_once() {
    let policy = policy(&["localhost", "*:1", "127.0.0.2:9", "10.0.0.1:2", "localhost:80"]);
    let expected = [("localhost", 80), ("localhost", 443), ("127.0.0.2", 9)];
    assert_eq!(policy.loopback_ports(), expected.map(|(name, port)| (host(name), port)));
}

const NAME: &str = "[a-z0-9_-]{1,8}(\\.[a-z]{2,5}){1,2}";

fn any_host() -> impl Strategy<Value = Host> {
    let name = NAME.prop_map(|name| host(&name));
    prop_oneof![name, any::<IpAddr>().prop_map(Host::from)]
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn an_empty_list_allows_nothing(host in any_host(), port: u16) {
        prop_assert!(NetPolicy::default().check_host(&host, port).is_err());
    }

    #[test]
    fn rules_round_trip(host in any_host(), port in 1u16.., name in NAME) {
        for text in [format!("{host}"), format!("{host}:{port}"), format!("*.{name}:{port}")] {
            prop_assert_eq!(rule(&text).to_string(), text);
        }
    }

    #[test]
    fn any_text_is_refused_in_one_line_or_round_trips(text in "[]\\[aX01.:*/@ \né-]{0,7}") {
        match text.parse::<HostRule>() {
            Ok(parsed) => prop_assert_eq!(rule(&parsed.to_string()), parsed),
            Err(error) => prop_assert_eq!(error.to_string().lines().count(), 1),
        }
    }

    #[test]
    fn a_wildcard_matches_subdomains_only(domain in NAME, label in "[a-z]{1,5}") {
        let rules = [&*format!("*.{domain}")];
        let asked = [
            format!("{label}.{domain}"),
            format!("{label}.{label}.{domain}"),
            format!("{label}{domain}"),
            format!("{label}.{domain}.example"),
            domain,
        ];
        let answers = asked.map(|name| allows(&rules, &name, 443));
        prop_assert_eq!(answers, [true, true, false, false, false]);
    }

    #[test]
    fn a_rule_opens_its_port_or_else_the_web_ports(name in NAME, own in 78u16..83, asked in 78u16..83) {
        let with_port = format!("{name}:{own}");
        prop_assert_eq!(allows(&[&with_port], &name, asked), asked == own);
        prop_assert_eq!(allows(&[&name], &name, asked), asked == 80);
        prop_assert!(allows(&[&name], &name, 443));
    }

    #[test]
    fn a_mapped_address_is_judged_as_its_ipv4_address(ip: Ipv4Addr) {
        let judge = |ip: String| resolving(&["x.com"], "x.com", &ip, 443);
        prop_assert_eq!(judge(ip.to_ipv6_mapped().to_string()), judge(ip.to_string()));
    }

    #[test]
    fn the_rules_that_a_refusal_names_lift_it(name in NAME, ip: IpAddr, port in 1u16..) {
        let (host, address) = (host(&name), SocketAddr::new(ip, port));
        let check = |rules: &[_]| NetPolicy::new(rules.to_vec()).check_address(&host, address, &[ip]);
        // One refusal for the name, then one for the address.
        let mut rules = Vec::new();
        for _ in 0..2 {
            let refusal = check(&rules).unwrap_err();
            prop_assert!(refusal.to_string().bytes().all(|byte| (b' '..=b'~').contains(&byte)));
            rules.extend_from_slice(refusal.missing_rules());
        }
        prop_assert_eq!(check(&rules), Ok(()));
    }
}
