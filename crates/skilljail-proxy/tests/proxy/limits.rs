//! The limits on a request's size, on waiting, and on connections.

use std::time::Duration;

use skilljail_proxy::Limits;

use crate::harness::{SILENT, Setup, one_host};
use crate::peer::{TIMEOUT, status};

const SHORT_WAIT: Duration = Duration::from_millis(100);

#[test]
fn oversized_headers_are_refused() {
    let proxy = one_host().start();
    let mut client = proxy.client();
    // Exactly the limit and still unfinished, so that no unread byte turns the close into a reset.
    let start = "GET http://a.example/ HTTP/1.1\nX: ";
    client.send(&format!("{start}{}", "x".repeat(64 * 1024 - start.len() - 1)));
    assert_eq!(status(&client.message()), 431);
    assert!(!proxy.records.recv_timeout(TIMEOUT).unwrap().allowed);
}

#[test]
fn a_client_that_never_sends_its_headers_is_dropped() {
    let limits = Limits { header_timeout: SHORT_WAIT, ..Limits::default() };
    let proxy = Setup { limits, ..one_host() }.start();
    assert_eq!(proxy.client().rest(), "");
}

#[test]
fn a_dial_that_never_ends_becomes_a_502() {
    let limits = Limits { connect_timeout: SHORT_WAIT, ..Limits::default() };
    let proxy = Setup { limits, dns: &[SILENT], ..one_host() }.start();
    let response = proxy.request("CONNECT a.example:443").message();
    assert!(status(&response) == 502 && response.ends_with("timed out\n"), "{response}");
}

#[test]
fn a_connection_over_the_limit_waits_for_a_tunnel_to_close() {
    let limits = Limits { connections: 1, ..Limits::default() };
    let proxy = Setup { limits, ..one_host() }.start();
    let mut first = proxy.request("CONNECT a.example:443");
    first.message();
    proxy.record();

    let mut second = proxy.request("CONNECT b.example:443");
    assert!(proxy.records.recv_timeout(SHORT_WAIT).is_err());
    drop((first, proxy.server()));
    assert_eq!(status(&second.message()), 403);
}
