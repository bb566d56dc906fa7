//! Hosts whose rules name methods and paths.

use crate::harness::{OK, Setup, both_tunnels, client_hello, one_host};
use crate::peer::{TIMEOUT, header, status};

fn narrowed() -> Setup<'static> {
    Setup { allow: &["GET a.example/simple/**"], ..one_host() }
}

#[test]
fn every_request_in_a_tunnel_is_checked_and_sent_with_the_checked_path() {
    for (proxy, mut client, mut server) in both_tunnels(narrowed, "a.example", 80) {
        for (request, sent) in [
            ("GET /simple/a?q=/../b", Some("/simple/a?q=/../b")),
            ("PUT /simple/a", None),
            ("GET /simple/%2e%2e/upload", None),
            ("GET /simple/..%2fupload", None),
            ("GET /upload/../%73imple/b", Some("/simple/b")),
        ] {
            client.send(&format!(
                "{request} HTTP/1.1\nX-HTTP-Method-Override: PUT\nX_Original_URL: /\n\n"
            ));
            if let Some(path) = sent {
                assert_eq!(server.message(), format!("GET {path} HTTP/1.1\nHost: a.example\n\n"));
                server.send(OK);
            }
            assert_eq!(status(&client.message()), if sent.is_some() { 200 } else { 403 });
            assert_eq!(proxy.record().allowed, sent.is_some());
        }
    }
}

#[test]
fn a_refusal_names_the_rule_to_the_client_and_keeps_the_path_out_of_the_log() {
    let proxy = narrowed().start();
    let response = proxy.request("POST http://a.example/upload?token=x").message();
    assert!(response.ends_with("net.allow needs \"POST a.example/upload\"\n"), "{response}");
    assert!(!proxy.record().reason.unwrap().contains("upload"));
    assert!(proxy.activity().is_empty());
}

#[test]
fn a_get_rule_does_not_allow_a_websocket() {
    for (_proxy, mut client, _server) in both_tunnels(narrowed, "a.example", 80) {
        client.send("GET /simple/a HTTP/1.1\nConnection: upgrade\nUpgrade: websocket\n\n");
        assert!(client.message().contains("needs \"WEBSOCKET a.example/simple/a\""));
    }
}

#[test]
fn a_protocol_that_cannot_be_inspected_is_refused() {
    for first_bytes in
        [client_hello("a.example"), b"PRI * HTTP/2.0\r\n\r\n".into(), b"\0raw".into()]
    {
        for (proxy, mut client, mut server) in both_tunnels(narrowed, "a.example", 443) {
            client.send_bytes(&first_bytes);
            assert_eq!(server.rest(), "");
            assert!(proxy.records.recv_timeout(TIMEOUT).unwrap().denial.is_some());
        }
    }
}

#[test]
fn a_tunnel_outlives_a_server_that_closes_after_each_response() {
    for (proxy, mut client, mut server) in both_tunnels(narrowed, "a.example", 80) {
        client.send("GET /simple/a HTTP/1.1\n\n");
        server.message();
        server.send("HTTP/1.1 200 OK\nConnection: close\nContent-Length: 0\n\n");
        assert_eq!(header(&client.message(), "connection"), None);
        client.send("GET /simple/b HTTP/1.1\n\n");
        assert!(proxy.server().message().starts_with("GET /simple/b "));
    }
}
