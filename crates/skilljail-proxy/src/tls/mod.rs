//! TLS termination: the proxy is a TLS server to the jail, and a TLS client to the real host.

mod authority;
mod provider;
mod roots;

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use rustls::ClientConnection;
use rustls::pki_types::ServerName;
use skilljail_core::net::Host;
use tokio::io::{AsyncRead, AsyncWrite, BufReader, ReadBuf};
use tokio_rustls::{TlsAcceptor, TlsConnector};

pub(crate) use authority::Authority;
pub use roots::Roots;

use crate::failure::{Failure, Malformed, Unreachable, Withheld};
use crate::limits::BATCH_BYTES;
use crate::stream::{Duplex, delegate_async_write};

/// rustls reads 4 KiB at a time, which would be four syscalls for each TLS record.
const READ_BUFFER_BYTES: usize = 64 * 1024;

/// Completes the client's handshake with a certificate for `host`. Returns `None` if it hung up.
pub(crate) async fn accept<S: Duplex>(
    authority: &Authority,
    host: &Host,
    client: S,
) -> Result<Option<impl Duplex + use<S>>, Failure> {
    let config = authority.server_config(host).map_err(Withheld::CannotIssue)?;
    let client = BufReader::with_capacity(READ_BUFFER_BYTES, client);
    match TlsAcceptor::from(config)
        .accept_with(client, |tls| tls.set_buffer_limit(Some(BATCH_BYTES)))
        .await
    {
        Ok(stream) => Ok(Some(AllowAbruptClose(stream))),
        Err(error) if error.kind() == io::ErrorKind::InvalidData => {
            Err(Withheld::ClientHandshake(error).into())
        }
        Err(_) => Ok(None),
    }
}

/// Starts TLS with `server`. Succeeds only if its certificate is valid for `host`.
pub(crate) async fn connect(
    roots: &Roots,
    host: &Host,
    server: Box<dyn Duplex>,
) -> Result<Box<dyn Duplex>, Failure> {
    let name = match host {
        Host::Ip(ip) => ServerName::from(*ip),
        Host::Name(name) => {
            ServerName::try_from(name.to_string()).map_err(Malformed::ServerName)?
        }
    };
    let config = roots.client_config().map_err(Withheld::TlsConfig)?;
    let server = BufReader::with_capacity(READ_BUFFER_BYTES, server);
    let raise_buffer_limit = |tls: &mut ClientConnection| tls.set_buffer_limit(Some(BATCH_BYTES));
    let error =
        match TlsConnector::from(config).connect_with(name, server, raise_buffer_limit).await {
            Ok(stream) => return Ok(Box::new(AllowAbruptClose(stream))),
            Err(error) => error,
        };
    Err(match error.get_ref().and_then(|cause| cause.downcast_ref()) {
        Some(rustls::Error::InvalidCertificate(problem)) => {
            Withheld::ServerCertificate(problem.clone()).into()
        }
        _ => Unreachable::Tls(error).into(),
    })
}

/// Treats a close without `close_notify` as the end of the stream, as curl and browsers do. Many
/// servers send none, and HTTP's framing still reveals a truncated body.
struct AllowAbruptClose<S>(S);

impl<S: Duplex> AsyncRead for AllowAbruptClose<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Poll::Ready(match ready!(Pin::new(&mut self.0).poll_read(context, buffer)) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(()),
            other => other,
        })
    }
}

impl<S: Duplex> AsyncWrite for AllowAbruptClose<S> {
    delegate_async_write!(0);
}
