//! CONNECT, and raw connections forwarded to loopback.

use std::{sync::mpsc, thread};

use skilljail_core::net::NetPolicy;
use skilljail_proxy::{Egress, Entrance, serve};

use crate::rig::{Setup, listener, one_site};
use crate::wire::{Wire, status};

#[test]
fn bytes_sent_with_the_connect_arrive_and_the_reply_outlives_a_half_close() {
    let rig = one_site().start();
    let mut client = rig.request("CONNECT a.example:443");
    client.send("early").finish_sending();
    let mut server = rig.far_side();
    assert_eq!(server.rest(), "early");
    server.send("late").finish_sending();
    assert_eq!(status(&client.message()), 200);
    assert_eq!(client.rest(), "late");
    assert_eq!(rig.record().method, "CONNECT");
}

#[test]
fn the_client_can_still_send_after_the_server_has_finished() {
    let rig = one_site().start();
    let mut client = rig.request("CONNECT a.example:443");
    client.message();
    let mut server = rig.far_side();
    server.finish_sending();
    assert_eq!(client.rest(), "");
    client.send("more").finish_sending();
    assert_eq!(server.rest(), "more");
}

#[test]
fn localhost_is_forwarded_to_ipv4_then_ipv6_with_no_dns() {
    let rig =
        Setup { allow: &["localhost:6"], forward: Some(("localhost", 6)), ..Setup::default() }
            .start();
    let mut client = rig.client();
    rig.far_side().send("greeting");
    assert_eq!(client.rest(), "greeting");
    assert_eq!(rig.activity(), ["dial 127.0.0.1:6", "dial [::1]:6"]);
    assert_eq!(rig.record().method, "TCP");
}

#[test]
fn an_undeclared_forward_is_closed_and_recorded() {
    let rig = Setup {
        allow: &["localhost:6", "*:7"],
        forward: Some(("localhost", 7)),
        ..Setup::default()
    }
    .start();
    assert_eq!(rig.client().rest(), "");
    assert!(!rig.record().allowed);
    assert!(rig.activity().is_empty());
}

#[test]
fn on_real_sockets_only_the_declared_one_of_two_ports_answers() {
    let [(server, declared), (_other, undeclared), (proxy, entrance)] =
        [(); 3].map(|()| listener());
    let (recorded, records) = mpsc::channel();
    let policy = NetPolicy::new(vec![declared.to_string().parse().unwrap()]);
    let egress = Egress::new(policy, move |record| recorded.send(record.allowed).unwrap());
    thread::spawn(|| serve(vec![Entrance::Proxy(proxy)], egress));

    let mut client = Wire::to(entrance);
    for (target, expected) in [(undeclared, 403), (declared, 200)] {
        client.send(&format!("CONNECT {target} HTTP/1.1\n\n"));
        assert_eq!(status(&client.message()), expected);
    }
    Wire::new(server.accept().unwrap().0).send("greeting");
    assert_eq!(client.rest(), "greeting");
    assert_eq!(records.try_iter().collect::<Vec<_>>(), [false, true]);
}
