//! Secrets over plain HTTP, where the test sees every byte. The black-box tests cover TLS.

use std::io::Write;

use flate2::Compression;
use flate2::write::{GzEncoder, ZlibEncoder};

use crate::harness::{SECRET, Setup, TestProxy, both_tunnels, one_host};
use crate::peer::{Peer, header, status};

fn on_loopback() -> Setup<'static> {
    Setup {
        allow: &["localhost:7", "localhost:8", "a.example:7"],
        secret: Some("localhost:7"),
        ..one_host()
    }
}

/// Sends a request with the placeholder. Returns the client, the server, and what the server
/// received.
fn ask(proxy: &TestProxy, url: &str, more: &str) -> (Peer, Peer, String) {
    let mut client = proxy.client();
    client.send(&format!("GET {url} HTTP/1.0\nX-Api-Key: {}\n{more}\n", proxy.placeholder));
    let mut server = proxy.server();
    let seen = server.message();
    (client, server, seen)
}

fn masked() -> String {
    "*".repeat(SECRET.len())
}

#[test]
fn plain_http_gets_the_value_only_at_the_secrets_own_loopback_port() {
    let remote = Setup { secret: Some("a.example"), ..one_host() }.start();
    let local = on_loopback().start();
    for (proxy, url, is_given) in [
        (&local, "http://127.0.0.1:7/", true),
        (&local, "http://127.0.0.1:8/", false),
        (&remote, "http://a.example/", false),
        (&remote, "http://a.example:443/", false),
    ] {
        let (.., seen) = ask(proxy, url, "");
        assert_eq!(
            header(&seen, "x-api-key"),
            Some(if is_given { SECRET } else { &proxy.placeholder }),
            "{url}"
        );
    }
}

#[test]
fn plain_http_in_a_tunnel_to_the_tls_port_does_not_get_the_value() {
    let setup = || Setup { secret: Some("a.example"), ..one_host() };
    for (proxy, mut client, mut server) in both_tunnels(setup, "a.example", 443) {
        client.send(&format!("GET / HTTP/1.1\nAuthorization: Bearer {}\n\n", proxy.placeholder));
        assert!(server.message().contains(&proxy.placeholder));
    }
}

#[test]
fn neither_another_virtual_host_nor_a_websocket_gets_the_value() {
    for (more, expected) in
        [("Host: a.example:7", 403), ("Connection: upgrade\nUpgrade: websocket", 502)]
    {
        for (proxy, mut client, _server) in both_tunnels(on_loopback, "localhost", 7) {
            client.send(&format!("GET / HTTP/1.1\nX-Api-Key: {}\n{more}\n\n", proxy.placeholder));
            assert_eq!(status(&client.message()), expected);
            assert!(proxy.record().denial.is_some());
        }
    }
}

#[test]
fn the_server_is_asked_for_no_range_and_no_compression() {
    let more = "Accept-Encoding: br\nConnection: accept-encoding\nRange: bytes=0-3\n";
    let (.., seen) = ask(&on_loopback().start(), "http://localhost:7/", more);
    assert_eq!(
        (header(&seen, "accept-encoding"), header(&seen, "range")),
        (Some("identity"), None)
    );
    // With no placeholder too, since a server can recall an earlier request.
    let proxy = on_loopback().start();
    let mut client = proxy.client();
    client.send(&format!("GET http://localhost:7/ HTTP/1.0\n{more}\n"));
    assert_eq!(header(&proxy.server().message(), "range"), None);
}

#[test]
fn an_echo_is_masked_in_every_part_of_a_response_to_any_request() {
    let proxy = on_loopback().start();
    let mut client = proxy.request("GET http://localhost:7/");
    let mut server = proxy.server();
    server.message();
    server.send(&format!(
        "HTTP/1.1 200 {SECRET}\nX-{SECRET}: 1\nEcho: a{SECRET}\nTransfer-Encoding: chunked\n\n"
    ));
    SECRET.chars().for_each(|letter| _ = server.send(&format!("1\n{letter}\n")));
    server.send(&format!("0\nEcho: {SECRET}\n\n"));
    let response = client.through_line("0") + &client.through_line("");
    assert!(!response.contains(&SECRET[..6]), "{response}");
    assert_eq!(header(&response, "echo"), Some(&*format!("a{}", masked())));
    assert_eq!(response.matches(&masked()).count(), 2, "{response}");
}

#[test]
fn a_compressed_echo_is_decompressed_and_masked() {
    let text = |secret: &str| format!("{}{secret}.", " ".repeat(3 << 20));
    let (mut gzip, mut zlib) = (
        GzEncoder::new(vec![], Compression::fast()),
        ZlibEncoder::new(vec![], Compression::fast()),
    );
    gzip.write_all(text(SECRET).as_bytes()).unwrap();
    zlib.write_all(text(SECRET).as_bytes()).unwrap();
    for (coding, compressed) in
        [("GZIP", gzip.finish().unwrap()), ("deflate", zlib.finish().unwrap())]
    {
        let (mut client, mut server, _) = ask(&on_loopback().start(), "http://localhost:7/", "");
        let length = compressed.len();
        server.send(&format!(
            "HTTP/1.1 200 OK\nContent-Encoding: {coding}\nContent-Length: {length}\n\n"
        ));
        server.send_bytes(&compressed);
        assert_eq!(header(&client.through_line(""), "content-encoding"), None);
        assert!(client.rest() == text(&masked()), "{coding}");
    }
}

#[test]
fn a_response_that_cannot_be_searched_is_withheld() {
    for coding in [
        "Content-Encoding: br\nTransfer-Encoding: chunked",
        "Content-Encoding: gzip, gzip\nTransfer-Encoding: chunked",
        "Content-Encoding: zstd\nConnection: content-encoding\nTransfer-Encoding: chunked",
        "Transfer-Encoding: gzip, chunked",
    ] {
        let (mut client, mut server, _) = ask(&on_loopback().start(), "http://localhost:7/", "");
        server.send(&format!("HTTP/1.1 200 OK\n{coding}\n\n6\npacked\n0\n\n"));
        let response = client.rest();
        assert!(status(&response) == 502 && !response.contains("packed"), "{response}");
    }
}

#[test]
fn a_server_sent_event_arrives_before_the_stream_ends() {
    let (mut client, mut server, _) = ask(&on_loopback().start(), "http://localhost:7/", "");
    server.send(&format!("HTTP/1.1 200 OK\n\ndata: {SECRET}\n"));
    client.through_line(&format!("data: {}", masked()));
}
