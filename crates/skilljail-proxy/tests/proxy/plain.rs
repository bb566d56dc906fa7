//! Plain HTTP requests that are allowed.

use skilljail_proxy::RequestRecord;

use crate::harness::{OK, PUBLIC, REFUSING, SILENT, Setup, one_host};
use crate::peer::{header, status};

#[test]
fn the_server_sees_the_approved_host_and_no_hop_by_hop_headers() {
    let proxy = one_host().start();
    let mut client = proxy.client();
    client.send(
        "POST http://A.example.:80/p?q=1 HTTP/1.1\nHost: A.EXAMPLE:80\nConnection: x-hop, host\n\
         X-Hop: 1\nProxy-Authorization: x\nProxy-Connection: close\nUpgrade: h2c\n\
         x-KEPT: 1\nContent-Length: 4\n\nbody",
    );
    let seen = proxy.server().message();
    let mut lines: Vec<_> = seen.lines().collect();
    lines.sort();
    let expected =
        ["", "Content-Length: 4", "Host: a.example", "POST /p?q=1 HTTP/1.1", "body", "x-KEPT: 1"];
    assert_eq!(lines, expected);
    assert_eq!(proxy.activity(), ["resolve a.example", "dial 11.0.0.1:80"]);
}

#[test]
fn the_record_comes_first_and_holds_only_the_destination() {
    let proxy = one_host().start();
    let _client = proxy.request("GET http://a.example?token=secret");
    assert!(proxy.server().message().starts_with("GET /?token=secret HTTP/1.1\n"));
    let (method, host) = ("GET".into(), "a.example".into());
    assert_eq!(
        proxy.record(),
        RequestRecord { method, host, port: 80, allowed: true, reason: None, denial: None }
    );
}

#[test]
fn every_request_on_a_connection_is_checked() {
    let proxy = one_host().start();
    let mut client = proxy.client();
    for (host, allowed) in [("a.example", true), ("b.example", false), ("a.example", true)] {
        client.send(&format!("GET http://{host}/ HTTP/1.1\nHost: {host}\n\n"));
        if allowed {
            let mut server = proxy.server();
            server.message();
            server.send("HTTP/1.0 200 OK\nConnection: close\nContent-Length: 0\n\n");
        }
        assert_eq!(status(&client.message()), if allowed { 200 } else { 403 });
        assert_eq!(proxy.record().allowed, allowed);
    }
}

#[test]
fn bodies_flow_both_ways_before_they_end() {
    let proxy = one_host().start();
    let mut client = proxy.client();
    client.send(
        "GET http://a.example/ HTTP/1.1\nContent-Length: 1\nTransfer-Encoding: chunked\n\n2\nup\n",
    );
    let mut server = proxy.server();
    let seen = server.through_line("up");
    assert_eq!(header(&seen, "content-length"), None);
    assert_eq!(header(&seen, "transfer-encoding"), Some("chunked"));

    server.send("HTTP/1.1 200 OK\nTransfer-Encoding: chunked\n\n4\ndown\n");
    assert_eq!(status(&client.through_line("down")), 200);
}

#[test]
fn a_server_cannot_forge_the_blocked_header() {
    let proxy = one_host().start();
    let mut client = proxy.request("GET http://a.example/");
    let mut server = proxy.server();
    server.message();
    server.send("HTTP/1.1 403 No\nX-SkillJail-Blocked: forged\nContent-Length: 0\n\n");
    let response = client.message();
    assert_eq!((status(&response), header(&response, "x-skilljail-blocked")), (403, None));
}

#[test]
fn the_next_address_is_tried_when_one_hangs_or_refuses() {
    let proxy = Setup { dns: &[SILENT, REFUSING, PUBLIC], ..one_host() }.start();
    let mut client = proxy.request("GET http://a.example/");
    let mut server = proxy.server();
    server.message();
    server.send(OK);
    assert!(client.message().ends_with("\n\nhi"));
}

#[test]
fn an_unreachable_host_is_a_502_that_is_recorded_as_allowed() {
    for (dns, step) in [(&[][..], "cannot resolve"), (&[REFUSING], "cannot connect")] {
        let proxy = Setup { dns, ..one_host() }.start();
        assert_eq!(status(&proxy.request("GET http://a.example/").message()), 502);
        let record = proxy.record();
        assert!(record.allowed && record.reason.unwrap().starts_with(step));
    }
}
