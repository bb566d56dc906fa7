//! Both ends of a terminated tunnel: a server to the jail, and a client to the real host.

mod authority;
mod roots;

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use rustls::crypto::{CryptoProvider, ring};
use rustls::pki_types::ServerName;
use rustls::{CertificateError, ClientConnection};
use skilljail_core::net::Host;
use tokio::io::{AsyncRead, AsyncWrite, BufReader, ReadBuf};
use tokio_rustls::{TlsAcceptor, TlsConnector};

pub(crate) use authority::Authority;
pub use roots::Roots;

use crate::failure::Failure;
use crate::limits::BATCH_BYTES;
use crate::onward::Duplex;

/// rustls reads 4 KiB at a time, which would be four system calls a record.
const READ_BUFFER_BYTES: usize = 64 * 1024;

/// Every byte is ciphered twice on one thread, so the quickest suites come first.
fn provider() -> Arc<CryptoProvider> {
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but is the small build")]
    let mut provider = ring::default_provider();
    let quickest = ring::cipher_suite::TLS13_AES_128_GCM_SHA256;
    provider.cipher_suites.sort_by_key(|suite| *suite != quickest);
    Arc::new(provider)
}

/// Answers the jail's handshake as `site`. `Ok(None)` if the client just went away.
pub(crate) async fn accept<S: Duplex>(
    authority: &Authority,
    site: &Host,
    near: S,
) -> Result<Option<impl Duplex + use<S>>, Failure> {
    let config = authority.server_for(site);
    let config = config.map_err(|error| Failure::withheld("cannot make a certificate", error))?;
    let near = BufReader::with_capacity(READ_BUFFER_BYTES, near);
    match TlsAcceptor::from(config)
        .accept_with(near, |tls| tls.set_buffer_limit(Some(BATCH_BYTES)))
        .await
    {
        Ok(stream) => Ok(Some(Lenient(stream))),
        Err(error) if error.kind() == io::ErrorKind::InvalidData => Err(Failure::withheld(
            "SkillJail reads the requests to this host, so a program must speak HTTP/1 and trust \
             the roots in $SSL_CERT_FILE; this one did not",
            error,
        )),
        Err(_) => Ok(None),
    }
}

/// Returns only once `far` has proved to be `site`.
pub(crate) async fn connect(
    roots: &Roots,
    site: &Host,
    far: Box<dyn Duplex>,
) -> Result<Box<dyn Duplex>, Failure> {
    let name = match site {
        Host::Ip(ip) => ServerName::from(*ip),
        Host::Name(name) => ServerName::try_from(name.to_string()).map_err(Failure::malformed)?,
    };
    let config = roots.client().map_err(|error| Failure::withheld("cannot start TLS", error))?;
    let far = BufReader::with_capacity(READ_BUFFER_BYTES, far);
    let widen = |tls: &mut ClientConnection| tls.set_buffer_limit(Some(BATCH_BYTES));
    let error = match TlsConnector::from(config).connect_with(name, far, widen).await {
        Ok(stream) => return Ok(Box::new(Lenient(stream))),
        Err(error) => error,
    };
    Err(match error.get_ref().and_then(|cause| cause.downcast_ref()) {
        Some(rustls::Error::InvalidCertificate(problem)) => {
            Failure::withheld("its certificate was not accepted", in_words(problem))
        }
        _ => Failure::unreachable("no TLS connection", error),
    })
}

/// In our own words, since a certificate's names are a stranger's text.
fn in_words(problem: &CertificateError) -> &'static str {
    use CertificateError::*;
    match problem {
        UnknownIssuer | BadSignature => {
            "no trusted root signed it; if the root is your own, name its file in SSL_CERT_FILE"
        }
        NotValidForName | NotValidForNameContext { .. } => "it is for another name",
        Expired | ExpiredContext { .. } | NotValidYet | NotValidYetContext { .. } => {
            "it is not valid today"
        }
        _ => "it is malformed, or is not a server's",
    }
}

/// Takes a close without TLS's own farewell as the end, as curl and browsers do. Many servers send
/// none, and HTTP's framing still shows a body that was cut short.
struct Lenient<S>(S);

impl<S: Duplex> AsyncRead for Lenient<S> {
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

impl<S: Duplex> AsyncWrite for Lenient<S> {
    crate::rewind::write_through!(0);
}
