//! What is spoken in a tunnel, told from its first bytes before any of them is sent on.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;

use rustls::server::Acceptor;
use tokio::io::AsyncReadExt;

use crate::failure::Failure;
use crate::limits::MAX_HEAD_BYTES;
use crate::onward::Duplex;

/// Enough for a ClientHello or a request's head, as a rule.
const FIRST_READ_BYTES: usize = 4096;
/// The types of a TLS record that can come first. Some servers pass over an alert before the hello.
const ALERT: u8 = 0x15;
const HANDSHAKE: u8 = 0x16;
/// Text that starts so is awaited to the end of its line. Other text is judged as it stands, since
/// its sender may be waiting for an answer.
const METHODS: [&str; 8] =
    ["GET ", "HEAD ", "POST ", "PUT ", "PATCH ", "DELETE ", "OPTIONS ", "CONNECT "];

pub(crate) enum Opening {
    Tls { server_name: Option<String> },
    Http,
    Other,
}

/// Waits until either side has sent something or has ended, and returns what each has sent.
/// In ssh, SMTP and many databases, the server speaks first.
pub(crate) async fn first_bytes(near: &mut impl Duplex, far: &mut impl Duplex) -> [Vec<u8>; 2] {
    let [mut from_near, mut from_far] = [(); 2].map(|()| Vec::with_capacity(FIRST_READ_BYTES));
    {
        let (mut near, mut far) =
            (pin!(near.read_buf(&mut from_near)), pin!(far.read_buf(&mut from_far)));
        let either = poll_fn(|context| {
            let has_spoken =
                near.as_mut().poll(context).is_ready() || far.as_mut().poll(context).is_ready();
            if has_spoken { Poll::Ready(()) } else { Poll::Pending }
        });
        either.await;
    }
    [from_near, from_far]
}

/// Reads on into `seen`, which holds the client's first bytes, until it is clear what they are.
pub(crate) async fn classify(
    near: &mut impl Duplex,
    seen: &mut Vec<u8>,
) -> Result<Opening, Failure> {
    let (mut hello, mut examined) = (Acceptor::default(), 0);
    loop {
        let opening = match seen[..] {
            [] => Some(Opening::Other),
            [ALERT | HANDSHAKE] => None,
            [ALERT | HANDSHAKE, 3, ..] => {
                let unread = &seen[std::mem::replace(&mut examined, seen.len())..];
                of_hello(&mut hello, unread)?
            }
            _ => of_text(seen),
        };
        if let Some(opening) = opening {
            return Ok(opening);
        }
        if seen.len() >= MAX_HEAD_BYTES {
            return Err(Failure::malformed("its first line or its TLS hello is over 64 KiB"));
        }
        seen.reserve(FIRST_READ_BYTES);
        if !matches!(near.read_buf(seen).await, Ok(1..)) {
            return Ok(Opening::Other);
        }
    }
}

/// A hello that cannot be read is refused, since the server might find a name in it.
fn of_hello(hello: &mut Acceptor, mut unread: &[u8]) -> Result<Option<Opening>, Failure> {
    let unreadable = || Failure::malformed("the TLS hello cannot be read");
    while !unread.is_empty() {
        hello.read_tls(&mut unread).ok().filter(|count| *count > 0).ok_or_else(unreadable)?;
        if let Some(accepted) = hello.accept().map_err(|_| unreadable())? {
            let server_name = accepted.client_hello().server_name().map(Into::into);
            return Ok(Some(Opening::Tls { server_name }));
        }
    }
    Ok(None)
}

fn of_text(seen: &[u8]) -> Option<Opening> {
    // Servers skip blank lines before a request.
    let text = seen.trim_ascii_start();
    let Some(end) = memchr::memchr(b'\n', text) else {
        let mut methods = METHODS.iter().map(|method| method.as_bytes());
        let could_be_http =
            methods.any(|method| text.starts_with(method) || method.starts_with(text));
        return (!could_be_http).then_some(Opening::Other);
    };
    let line = text[..end].trim_ascii_end();
    let is_http = line.ends_with(b"HTTP/1.1") || line.ends_with(b"HTTP/1.0");
    Some(if is_http { Opening::Http } else { Opening::Other })
}
