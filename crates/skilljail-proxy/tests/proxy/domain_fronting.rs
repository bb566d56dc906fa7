//! Domain fronting: a client connects to an approved host, and then names another in its SNI or
//! its `Host` header.

use crate::harness::{OK, Setup, both_tunnels, client_hello, one_host};
use crate::peer::{TIMEOUT, header, status};

#[test]
fn a_plain_request_with_another_host_header_is_refused() {
    let proxy = Setup { allow: &["a.example", "b.example"], ..one_host() }.start();
    for hosts in ["b.example", "a.example:8080", "a.example\nHost: b.example", "a.example@b", ""] {
        let response = proxy
            .client()
            .send(&format!("GET http://a.example/ HTTP/1.1\nHost: {hosts}\n\n"))
            .message();
        assert_eq!(
            header(&response, "x-skilljail-blocked"),
            Some("the Host header names another host")
        );
        assert!(!proxy.record().allowed);
    }
    assert!(proxy.activity().is_empty());
}

#[test]
fn a_client_hello_passes_unchanged_with_the_approved_sni_or_none() {
    for name in ["a.example", "11.0.0.1"] {
        for (_proxy, mut client, mut server) in both_tunnels(one_host, "a.example", 443) {
            let client_hello = client_hello(name);
            client_hello.chunks(50).for_each(|piece| _ = client.send_bytes(piece));
            assert_eq!(server.bytes(client_hello.len()), client_hello);
        }
    }
}

#[test]
fn a_client_hello_that_has_another_sni_or_does_not_parse_is_not_sent() {
    let unreadable = vec![0x16, 3, 1, 0, 4, 1, 0, 0, 0];
    for (bytes, reason) in
        [(client_hello("b.example"), "(SNI) names another host"), (unreadable, "cannot be read")]
    {
        for (proxy, mut client, mut server) in both_tunnels(one_host, "a.example", 443) {
            client.send_bytes(&bytes);
            assert_eq!(server.rest(), "");
            let record = proxy.records.recv_timeout(TIMEOUT).unwrap();
            assert!(!record.allowed && record.denial.unwrap().reason.contains(reason));
        }
    }
}

#[test]
fn every_request_in_a_plain_tunnel_must_name_the_approved_host() {
    for (proxy, mut client, mut server) in both_tunnels(one_host, "a.example", 80) {
        for (request, expected) in [
            ("\nGET / HTTP/1.1\nHost: a.example", 200),
            ("GET / HTTP/1.1\nHost: b.example", 403),
            ("GET http://b.example/ HTTP/1.1\nHost: a.example", 403),
            ("GET / HTTP/1.1\nHost: a.example\nConnection: upgrade\nUpgrade: h2c", 200),
        ] {
            client.send(&format!("{request}\n\n"));
            if expected == 200 {
                assert_eq!(server.message(), "GET / HTTP/1.1\nHost: a.example\n\n");
                server.send(OK);
            }
            assert_eq!(status(&client.message()), expected);
            assert_eq!(proxy.records.try_iter().count(), usize::from(expected == 403));
        }
    }
}

#[test]
fn a_websocket_and_other_protocols_still_pass_to_a_host_that_is_allowed_in_full() {
    for (_proxy, mut client, mut server) in both_tunnels(one_host, "a.example", 80) {
        let upgrade = "Connection: Upgrade\nUpgrade: websocket\n\n";
        client.send(&format!("GET / HTTP/1.1\nHost: a.example\n{upgrade}"));
        assert_eq!(header(&server.message(), "upgrade"), Some("websocket"));
        server.send(&format!("HTTP/1.1 101 Switching Protocols\n{upgrade}down\n"));
        assert_eq!(status(&client.through_line("down")), 101);
        client.send("up\n");
        server.through_line("up");
    }
    for first_bytes in ["GET key\r\n", "PING", "SSH-2.0-x\r\n", "\0\0\0\x08"] {
        for (_proxy, mut client, mut server) in both_tunnels(one_host, "a.example", 80) {
            client.send_bytes(first_bytes.as_bytes());
            assert_eq!(server.bytes(first_bytes.len()), first_bytes.as_bytes());
        }
    }
}
