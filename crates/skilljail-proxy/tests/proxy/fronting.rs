//! A connection to an approved host that then asks for another site.

use std::sync::Arc;

use rustls::{ClientConfig, ClientConnection, RootCertStore};

use crate::rig::{OK, Rig, Setup, one_site};
use crate::wire::{PATIENCE, Wire, header, status};

/// A tunnel by CONNECT and one by a door, each with its far side, once it is on record.
pub fn both_tunnels(
    setup: impl Fn() -> Setup<'static>,
    host: &'static str,
    port: u16,
) -> [(Rig, Wire, Wire); 2] {
    [None, Some((host, port))].map(|forward| {
        let rig = Setup { forward, ..setup() }.start();
        let mut client = rig.client();
        if forward.is_none() {
            assert_eq!(
                status(&client.send(&format!("CONNECT {host}:{port} HTTP/1.1\n\n")).message()),
                200
            );
        }
        assert!(rig.records.recv_timeout(PATIENCE).unwrap().allowed);
        let server = rig.far_side();
        (rig, client, server)
    })
}

/// A real ClientHello, cut into records of 64 bytes.
pub fn hello(name: &'static str) -> Vec<u8> {
    #[expect(deprecated, reason = "any provider will do for a hello")]
    let mut config = ClientConfig::builder()
        .with_root_certificates(RootCertStore::empty())
        .with_no_client_auth();
    config.max_fragment_size = Some(64);
    let mut client = ClientConnection::new(Arc::new(config), name.try_into().unwrap()).unwrap();
    let mut bytes = Vec::new();
    while client.wants_write() {
        client.write_tls(&mut bytes).unwrap();
    }
    bytes
}

#[test]
fn a_plain_request_with_another_host_header_is_refused() {
    let rig = Setup { allow: &["a.example", "b.example"], ..one_site() }.start();
    for hosts in ["b.example", "a.example:8080", "a.example\nHost: b.example", "a.example@b", ""] {
        let response = rig
            .client()
            .send(&format!("GET http://a.example/ HTTP/1.1\nHost: {hosts}\n\n"))
            .message();
        assert_eq!(
            header(&response, "x-skilljail-blocked"),
            Some("the Host header names another host")
        );
        assert!(!rig.record().allowed);
    }
    assert!(rig.activity().is_empty());
}

#[test]
fn a_hello_passes_unchanged_with_the_approved_name_or_with_none() {
    for name in ["a.example", "11.0.0.1"] {
        for (_rig, mut client, mut server) in both_tunnels(one_site, "a.example", 443) {
            let hello = hello(name);
            hello.chunks(50).for_each(|piece| _ = client.send_bytes(piece));
            assert_eq!(server.bytes(hello.len()), hello);
        }
    }
}

#[test]
fn a_hello_with_another_name_or_none_that_can_be_read_is_not_sent_on() {
    let unreadable = vec![0x16, 3, 1, 0, 4, 1, 0, 0, 0];
    for (bytes, reason) in
        [(hello("b.example"), "(SNI) names another host"), (unreadable, "cannot be read")]
    {
        for (rig, mut client, mut server) in both_tunnels(one_site, "a.example", 443) {
            client.send_bytes(&bytes);
            assert_eq!(server.rest(), "");
            let record = rig.records.recv_timeout(PATIENCE).unwrap();
            assert!(!record.allowed && record.denial.unwrap().reason.contains(reason));
        }
    }
}

#[test]
fn every_request_in_a_plain_tunnel_must_name_the_approved_host() {
    for (rig, mut client, mut server) in both_tunnels(one_site, "a.example", 80) {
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
            assert_eq!(rig.records.try_iter().count(), usize::from(expected == 403));
        }
    }
}

#[test]
fn a_websocket_and_other_protocols_still_pass_to_a_host_that_is_allowed_in_full() {
    for (_rig, mut client, mut server) in both_tunnels(one_site, "a.example", 80) {
        let upgrade = "Connection: Upgrade\nUpgrade: websocket\n\n";
        client.send(&format!("GET / HTTP/1.1\nHost: a.example\n{upgrade}"));
        assert_eq!(header(&server.message(), "upgrade"), Some("websocket"));
        server.send(&format!("HTTP/1.1 101 Switching Protocols\n{upgrade}down\n"));
        assert_eq!(status(&client.through("down")), 101);
        client.send("up\n");
        server.through("up");
    }
    for opening in ["GET key\r\n", "PING", "SSH-2.0-x\r\n", "\0\0\0\x08"] {
        for (_rig, mut client, mut server) in both_tunnels(one_site, "a.example", 80) {
            client.send_bytes(opening.as_bytes());
            assert_eq!(server.bytes(opening.len()), opening.as_bytes());
        }
    }
}
