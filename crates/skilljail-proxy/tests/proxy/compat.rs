//! The deprecated API of release 0.1.0.

#![allow(deprecated)]

use std::sync::mpsc;
use std::thread;

use skilljail_proxy::{Egress, Entrance, Record, serve};

use crate::harness::listener;
use crate::peer::{Peer, status};

#[test]
fn the_released_entry_point_serves_and_records() {
    let (listener, address) = listener();
    let (recorded, records) = mpsc::channel::<Record>();
    let egress = Egress::new(Default::default(), move |record| recorded.send(record).unwrap());
    thread::spawn(|| serve(vec![Entrance::Proxy(listener)], egress));
    assert_eq!(status(&Peer::to(address).send("CONNECT localhost:1 HTTP/1.1\n\n").message()), 403);
    assert_eq!(records.try_recv().unwrap().host, "localhost");
}
