//! CONNECT, and raw connections forwarded to loopback.

use std::thread;

use skilljail_core::net::NetPolicy;
use skilljail_proxy::{Inbound, ProxyConfig, run};

use crate::harness::{Setup, audit_sink, listener, one_host};
use crate::peer::{Peer, status};

#[test]
fn bytes_sent_with_the_connect_arrive_and_the_reply_outlives_a_half_close() {
    let proxy = one_host().start();
    let mut client = proxy.request("CONNECT a.example:443");
    client.send("early").finish_sending();
    let mut server = proxy.server();
    assert_eq!(server.rest(), "early");
    server.send("late").finish_sending();
    assert_eq!(status(&client.message()), 200);
    assert_eq!(client.rest(), "late");
    assert_eq!(proxy.record().method, "CONNECT");
}

#[test]
fn the_client_can_still_send_after_the_server_has_finished() {
    let proxy = one_host().start();
    let mut client = proxy.request("CONNECT a.example:443");
    client.message();
    let mut server = proxy.server();
    server.finish_sending();
    assert_eq!(client.rest(), "");
    client.send("more").finish_sending();
    assert_eq!(server.rest(), "more");
}

#[test]
fn localhost_is_forwarded_to_ipv4_then_ipv6_with_no_dns() {
    let proxy =
        Setup { allow: &["localhost:6"], forward: Some(("localhost", 6)), ..Setup::default() }
            .start();
    let mut client = proxy.client();
    proxy.server().send("greeting");
    assert_eq!(client.rest(), "greeting");
    assert_eq!(proxy.activity(), ["dial 127.0.0.1:6", "dial [::1]:6"]);
    assert_eq!(proxy.record().method, "TCP");
}

#[test]
fn an_undeclared_forward_is_closed_and_recorded() {
    let proxy = Setup {
        allow: &["localhost:6", "*:7"],
        forward: Some(("localhost", 7)),
        ..Setup::default()
    }
    .start();
    assert_eq!(proxy.client().rest(), "");
    assert!(!proxy.record().allowed);
    assert!(proxy.activity().is_empty());
}

#[test]
fn on_real_sockets_only_the_declared_one_of_two_ports_answers() {
    let [(server, declared), (_other, undeclared), (proxy, address)] = [(); 3].map(|()| listener());
    let (audit, records) = audit_sink();
    let policy = NetPolicy::new(vec![declared.to_string().parse().unwrap()]);
    let config = ProxyConfig::new(policy, audit);
    thread::spawn(|| run(vec![Inbound::Proxy(proxy)], config));

    let mut client = Peer::to(address);
    for (target, expected) in [(undeclared, 403), (declared, 200)] {
        client.send(&format!("CONNECT {target} HTTP/1.1\n\n"));
        assert_eq!(status(&client.message()), expected);
    }
    Peer::new(server.accept().unwrap().0).send("greeting");
    assert_eq!(client.rest(), "greeting");
    assert_eq!(records.try_iter().map(|record| record.allowed).collect::<Vec<_>>(), [false, true]);
}
