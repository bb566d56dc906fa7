//! Requests that must not be sent: unlisted hosts, SSRF, DNS rebinding and malformed targets.

use crate::harness::{OWN, PUBLIC, Setup, one_host};
use crate::peer::{TIMEOUT, header, status};

#[test]
fn a_refused_name_gets_a_403_with_a_hint_and_no_dns_query() {
    let proxy = one_host().start();
    for (request, reason, entry) in [
        ("GET http://b.example/x", "host is not in net.allow", "b.example"),
        ("CONNECT b.example:443", "host is not in net.allow", "b.example"),
        ("CONNECT a.example:22", "port 22 is not allowed for this host", "a.example:22"),
    ] {
        let response = proxy.request(request).message();
        assert_eq!(status(&response), 403);
        assert_eq!(header(&response, "X-SkillJail-Blocked"), Some(reason));
        let (_, body) = response.split_once("\n\n").unwrap();
        assert!(body.ends_with(&format!("net.allow needs \"{entry}\"\n")), "{body}");
        assert_eq!(body.lines().count(), 1);
        let record = proxy.record();
        assert_eq!((record.allowed, record.reason.as_deref()), (false, Some(reason)));
    }
    assert!(proxy.activity().is_empty());
}

#[test]
fn ssrf_through_a_name_that_resolves_to_a_local_address_is_refused() {
    for ip in ["127.0.0.1", "169.254.169.254", "10.0.0.1", "::ffff:10.0.0.1", "64:ff9b::a00:1", OWN]
    {
        let proxy = Setup { dns: &[ip], ..one_host() }.start();
        assert_eq!(status(&proxy.request("CONNECT a.example:443").message()), 403, "{ip}");
        assert_eq!(proxy.activity(), ["resolve a.example"]);
    }
}

#[test]
fn dns_rebinding_gets_no_second_lookup_and_only_the_public_address_is_dialed() {
    let proxy = Setup { dns: &["127.0.0.1", PUBLIC], ..one_host() }.start();
    assert_eq!(status(&proxy.request("CONNECT a.example:443").message()), 200);
    assert_eq!(proxy.activity(), ["resolve a.example", "dial 11.0.0.1:443"]);
}

#[test]
fn a_wildcard_does_not_reach_this_machine_by_its_public_address() {
    let proxy = Setup { allow: &["*"], ..one_host() }.start();
    assert_eq!(status(&proxy.request(&format!("GET http://{OWN}/")).message()), 403);
    assert!(proxy.activity().is_empty());
}

#[test]
fn a_malformed_target_is_a_400_that_quotes_nothing() {
    let proxy = Setup { allow: &["*"], ..one_host() }.start();
    for request in [
        "GET /secret",
        "OPTIONS *",
        "GET https://a.example/secret",
        "GET http://user:secret@a.example/",
        "GET http://0x7f.1/secret",
        "GET http://a.example:99999/secret",
        "CONNECT a.example",
        "CONNECT 2130706433:80",
        "CONNECT http://a.example:80/secret",
    ] {
        let response = proxy.request(request).message();
        assert_eq!(status(&response), 400, "{request}");
        let record = proxy.record();
        assert!(!record.allowed && record.host.is_empty());
        assert!(!format!("{response}{record:?}").contains("secret"));
    }
    assert!(proxy.activity().is_empty());
}

#[test]
fn text_that_is_not_http_is_refused_and_recorded() {
    let proxy = one_host().start();
    assert_eq!(status(&proxy.request("CONNECT b.example\0.a.example:443").message()), 400);
    assert!(!proxy.records.recv_timeout(TIMEOUT).unwrap().allowed);
}

#[test]
fn hanging_up_at_once_does_not_avoid_the_record() {
    let proxy = one_host().start();
    drop(proxy.request("GET http://b.example/"));
    assert_eq!(proxy.records.recv_timeout(TIMEOUT).unwrap().host, "b.example");
}
