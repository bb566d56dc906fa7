//! Identifies the protocol in a tunnel from the client's first bytes, before any of them is sent
//! on.
//!
//! The fuzz target includes this file by path, so from this crate it may use only `limits`.

use std::error::Error;
use std::fmt;
use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;

use rustls::server::Acceptor;
use tokio::io::{AsyncRead, AsyncReadExt};

use crate::limits::MAX_HEAD_BYTES;

/// Enough for most ClientHellos and request heads.
const FIRST_READ_BYTES: usize = 4096;
/// The TLS record types that can come first. Some servers skip an alert before the ClientHello.
const ALERT: u8 = 0x15;
const HANDSHAKE: u8 = 0x16;
/// Text that starts with one of these is read to the end of its line. Other text is classified at
/// once, since its sender may be waiting for an answer.
const METHODS: [&str; 8] =
    ["GET ", "HEAD ", "POST ", "PUT ", "PATCH ", "DELETE ", "OPTIONS ", "CONNECT "];

pub(crate) enum Protocol {
    /// With the ClientHello's SNI, if it has one.
    Tls {
        server_name: Option<String>,
    },
    Http,
    Other,
}

#[derive(Debug)]
pub(crate) enum SniffError {
    TooLong,
    InvalidClientHello,
}

impl fmt::Display for SniffError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            SniffError::TooLong => "its first line or its TLS hello is over 64 KiB",
            SniffError::InvalidClientHello => "the TLS hello cannot be read",
        })
    }
}

impl Error for SniffError {}

/// Waits until either side has sent something or has closed, and returns what each has sent.
/// Both are watched because the server speaks first in ssh, SMTP and many database protocols.
pub(crate) async fn first_bytes(
    client: &mut (impl AsyncRead + Unpin),
    server: &mut (impl AsyncRead + Unpin),
) -> [Vec<u8>; 2] {
    let [mut from_client, mut from_server] = [(); 2].map(|()| Vec::with_capacity(FIRST_READ_BYTES));
    {
        let (mut client, mut server) =
            (pin!(client.read_buf(&mut from_client)), pin!(server.read_buf(&mut from_server)));
        let either = poll_fn(|context| {
            let has_spoken = client.as_mut().poll(context).is_ready()
                || server.as_mut().poll(context).is_ready();
            if has_spoken { Poll::Ready(()) } else { Poll::Pending }
        });
        either.await;
    }
    [from_client, from_server]
}

/// Reads more into `seen`, which holds the client's first bytes, until the protocol is clear.
pub(crate) async fn classify(
    client: &mut (impl AsyncRead + Unpin),
    seen: &mut Vec<u8>,
) -> Result<Protocol, SniffError> {
    let (mut hello, mut examined) = (Acceptor::default(), 0);
    loop {
        let protocol = match seen[..] {
            [] => Some(Protocol::Other),
            [ALERT | HANDSHAKE] => None,
            [ALERT | HANDSHAKE, 3, ..] => {
                let unread = &seen[std::mem::replace(&mut examined, seen.len())..];
                classify_tls(&mut hello, unread)?
            }
            _ => classify_text(seen),
        };
        if let Some(protocol) = protocol {
            return Ok(protocol);
        }
        if seen.len() >= MAX_HEAD_BYTES {
            return Err(SniffError::TooLong);
        }
        seen.reserve(FIRST_READ_BYTES);
        if !matches!(client.read_buf(seen).await, Ok(1..)) {
            return Ok(Protocol::Other);
        }
    }
}

/// Returns `None` while the ClientHello is incomplete. One that does not parse is refused, since
/// the server might find an unchecked SNI in it.
fn classify_tls(hello: &mut Acceptor, mut unread: &[u8]) -> Result<Option<Protocol>, SniffError> {
    let invalid = || SniffError::InvalidClientHello;
    while !unread.is_empty() {
        hello.read_tls(&mut unread).ok().filter(|count| *count > 0).ok_or_else(invalid)?;
        if let Some(accepted) = hello.accept().map_err(|_| invalid())? {
            let server_name = accepted.client_hello().server_name().map(Into::into);
            return Ok(Some(Protocol::Tls { server_name }));
        }
    }
    Ok(None)
}

/// Returns `None` while `seen` could still become an HTTP/1 request line.
fn classify_text(seen: &[u8]) -> Option<Protocol> {
    // Servers skip blank lines before a request.
    let text = seen.trim_ascii_start();
    let Some(end) = memchr::memchr(b'\n', text) else {
        let mut methods = METHODS.iter().map(|method| method.as_bytes());
        let could_be_http =
            methods.any(|method| text.starts_with(method) || method.starts_with(text));
        return (!could_be_http).then_some(Protocol::Other);
    };
    let line = text[..end].trim_ascii_end();
    let is_http = line.ends_with(b"HTTP/1.1") || line.ends_with(b"HTTP/1.0");
    Some(if is_http { Protocol::Http } else { Protocol::Other })
}
