//! Hosts whose rules name methods and paths.

use crate::fronting::{both_tunnels, hello};
use crate::rig::{OK, Setup, one_site};
use crate::wire::{PATIENCE, header, status};

fn narrowed() -> Setup<'static> {
    Setup { allow: &["GET a.example/simple/**"], ..one_site() }
}

#[test]
fn every_request_of_a_kept_alive_tunnel_is_judged_and_sent_as_it_was_judged() {
    for (rig, mut client, mut server) in both_tunnels(narrowed, "a.example", 80) {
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
            assert_eq!(rig.record().allowed, sent.is_some());
        }
    }
}

#[test]
fn a_refusal_names_the_rule_to_the_client_and_keeps_the_path_out_of_the_log() {
    let rig = narrowed().start();
    let response = rig.request("POST http://a.example/upload?token=x").message();
    assert!(response.ends_with("net.allow needs \"POST a.example/upload\"\n"), "{response}");
    assert!(!rig.record().reason.unwrap().contains("upload"));
    assert!(rig.activity().is_empty());
}

#[test]
fn a_websocket_is_no_download() {
    for (_rig, mut client, _server) in both_tunnels(narrowed, "a.example", 80) {
        client.send("GET /simple/a HTTP/1.1\nConnection: upgrade\nUpgrade: websocket\n\n");
        assert!(client.message().contains("needs \"WEBSOCKET a.example/simple/a\""));
    }
}

#[test]
fn nothing_passes_unread_not_even_tls_when_there_is_no_authority() {
    for opening in [hello("a.example"), b"PRI * HTTP/2.0\r\n\r\n".into(), b"\0raw".into()] {
        for (rig, mut client, mut server) in both_tunnels(narrowed, "a.example", 443) {
            client.send_bytes(&opening);
            assert_eq!(server.rest(), "");
            assert!(rig.records.recv_timeout(PATIENCE).unwrap().denial.is_some());
        }
    }
}

#[test]
fn a_tunnel_outlives_a_server_that_closes_after_each_response() {
    for (rig, mut client, mut server) in both_tunnels(narrowed, "a.example", 80) {
        client.send("GET /simple/a HTTP/1.1\n\n");
        server.message();
        server.send("HTTP/1.1 200 OK\nConnection: close\nContent-Length: 0\n\n");
        assert_eq!(header(&client.message(), "connection"), None);
        client.send("GET /simple/b HTTP/1.1\n\n");
        assert!(rig.far_side().message().starts_with("GET /simple/b "));
    }
}
