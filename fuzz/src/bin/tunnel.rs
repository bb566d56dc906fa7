//! The first bytes in a tunnel: a TLS ClientHello, an HTTP request or anything else.
#![no_main]

use std::pin::pin;
use std::task::{Context, Poll, Waker};

use tokio::io::AsyncReadExt;

#[path = "../../../crates/skilljail-proxy/src/limits.rs"]
#[allow(dead_code)]
mod limits;
#[path = "../../../crates/skilljail-proxy/src/sniff.rs"]
#[allow(dead_code)]
mod sniff;

use sniff::{Protocol, classify};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let [first, second, sent @ ..] = bytes else { return };
    let whole = verdict(sent, sent.len(), 0);
    // Splitting a ClientHello or a GET request across packets must not change the result.
    if !sent.is_empty() && (matches!(sent, [0x15 | 0x16, 3, ..]) || sent.starts_with(b"GET ")) {
        assert_eq!(verdict(sent, usize::from(*first) + 1, usize::from(*second)), whole);
    }
});

/// How `sent` is classified when it arrives as `first` bytes, then `second`, then the rest.
fn verdict(sent: &[u8], first: usize, second: usize) -> String {
    let (first, rest) = sent.split_at(first.min(sent.len()));
    let (second, rest) = rest.split_at(second.min(rest.len()));
    let (mut client, mut seen) = (second.chain(rest), first.to_vec());
    let polled =
        pin!(classify(&mut client, &mut seen)).poll(&mut Context::from_waker(Waker::noop()));
    assert!(sent.starts_with(&seen), "what is sent on is not what came");
    match polled {
        Poll::Ready(Ok(Protocol::Tls { server_name })) => format!("TLS to {server_name:?}"),
        Poll::Ready(Ok(Protocol::Http)) => "HTTP".into(),
        Poll::Ready(Ok(Protocol::Other)) => "other".into(),
        Poll::Ready(Err(_)) => "refused".into(),
        Poll::Pending => panic!("it waits for a client that has ended"),
    }
}
