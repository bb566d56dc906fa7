//! What a jail cannot make the proxy hold on to.

use std::time::Duration;

use skilljail_proxy::Limits;

use crate::rig::{SILENT, Setup, one_site};
use crate::wire::{PATIENCE, status};

const MOMENT: Duration = Duration::from_millis(100);

#[test]
fn oversized_headers_are_refused() {
    let rig = one_site().start();
    let mut client = rig.client();
    // Exactly the limit and still unfinished, so that no unread byte turns the close into a reset.
    let start = "GET http://a.example/ HTTP/1.1\nX: ";
    client.send(&format!("{start}{}", "x".repeat(64 * 1024 - start.len() - 1)));
    assert_eq!(status(&client.message()), 431);
    assert!(!rig.records.recv_timeout(PATIENCE).unwrap().allowed);
}

#[test]
fn a_client_that_never_sends_its_headers_is_dropped() {
    let limits = Limits { header_timeout: MOMENT, ..Limits::default() };
    let rig = Setup { limits, ..one_site() }.start();
    assert_eq!(rig.client().rest(), "");
}

#[test]
fn a_dial_that_never_ends_becomes_a_502() {
    let limits = Limits { connect_timeout: MOMENT, ..Limits::default() };
    let rig = Setup { limits, dns: &[SILENT], ..one_site() }.start();
    let response = rig.request("CONNECT a.example:443").message();
    assert!(status(&response) == 502 && response.ends_with("timed out\n"), "{response}");
}

#[test]
fn a_connection_over_the_limit_waits_for_a_tunnel_to_close() {
    let limits = Limits { connections: 1, ..Limits::default() };
    let rig = Setup { limits, ..one_site() }.start();
    let mut first = rig.request("CONNECT a.example:443");
    first.message();
    rig.record();

    let mut second = rig.request("CONNECT b.example:443");
    assert!(rig.records.recv_timeout(MOMENT).is_err());
    drop((first, rig.far_side()));
    assert_eq!(status(&second.message()), 403);
}
