//! Requests that must not leave.

use crate::rig::{OWN, PUBLIC, Setup, one_site};
use crate::wire::{PATIENCE, header, status};

#[test]
fn a_refused_name_gets_a_403_with_the_mend_and_no_dns_query() {
    let rig = one_site().start();
    for (request, reason, entry) in [
        ("GET http://b.example/x", "host is not in net.allow", "b.example"),
        ("CONNECT b.example:443", "host is not in net.allow", "b.example"),
        ("CONNECT a.example:22", "port 22 is not allowed for this host", "a.example:22"),
    ] {
        let response = rig.request(request).message();
        assert_eq!(status(&response), 403);
        assert_eq!(header(&response, "X-SkillJail-Blocked"), Some(reason));
        let (_, body) = response.split_once("\n\n").unwrap();
        assert!(body.ends_with(&format!("net.allow needs \"{entry}\"\n")), "{body}");
        assert_eq!(body.lines().count(), 1);
        let record = rig.record();
        assert_eq!((record.allowed, record.reason.as_deref()), (false, Some(reason)));
    }
    assert!(rig.activity().is_empty());
}

#[test]
fn an_allowed_name_that_resolves_to_a_local_address_is_not_dialled() {
    for ip in ["127.0.0.1", "169.254.169.254", "10.0.0.1", "::ffff:10.0.0.1", "64:ff9b::a00:1", OWN]
    {
        let rig = Setup { dns: &[ip], ..one_site() }.start();
        assert_eq!(status(&rig.request("CONNECT a.example:443").message()), 403, "{ip}");
        assert_eq!(rig.activity(), ["resolve a.example"]);
    }
}

#[test]
fn of_a_mixed_answer_only_the_public_address_is_dialled_with_no_second_lookup() {
    let rig = Setup { dns: &["127.0.0.1", PUBLIC], ..one_site() }.start();
    assert_eq!(status(&rig.request("CONNECT a.example:443").message()), 200);
    assert_eq!(rig.activity(), ["resolve a.example", "dial 11.0.0.1:443"]);
}

#[test]
fn any_host_does_not_reach_the_machine_by_its_public_address() {
    let rig = Setup { allow: &["*"], ..one_site() }.start();
    assert_eq!(status(&rig.request(&format!("GET http://{OWN}/")).message()), 403);
    assert!(rig.activity().is_empty());
}

#[test]
fn a_malformed_target_is_a_400_that_quotes_nothing() {
    let rig = Setup { allow: &["*"], ..one_site() }.start();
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
        let response = rig.request(request).message();
        assert_eq!(status(&response), 400, "{request}");
        let record = rig.record();
        assert!(!record.allowed && record.host.is_empty());
        assert!(!format!("{response}{record:?}").contains("secret"));
    }
    assert!(rig.activity().is_empty());
}

#[test]
fn text_that_is_not_http_is_refused_and_recorded() {
    let rig = one_site().start();
    assert_eq!(status(&rig.request("CONNECT b.example\0.a.example:443").message()), 400);
    assert!(!rig.records.recv_timeout(PATIENCE).unwrap().allowed);
}

#[test]
fn hanging_up_at_once_does_not_avoid_the_record() {
    let rig = one_site().start();
    drop(rig.request("GET http://b.example/"));
    assert_eq!(rig.records.recv_timeout(PATIENCE).unwrap().host, "b.example");
}
