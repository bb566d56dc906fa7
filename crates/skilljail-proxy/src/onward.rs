//! HTTP on the far side of the proxy, to a destination or to the user's upstream proxy.

use http_body_util::Empty;
use hyper::body::{Body, Bytes, Incoming};
use hyper::client::conn::http1::{self, SendRequest};
use hyper::header::{HOST, HeaderValue, PROXY_AUTHORIZATION};
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

use crate::failure::Failure;
use crate::limits::{BATCH_BYTES, MAX_HEAD_BYTES};
use crate::serving::BodyError;
use crate::target::Target;
use crate::upstream::NextHop;

/// The far end of a tunnel.
pub(crate) trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

/// Sends one of the jail's plain requests on, once it has been admitted. Both bodies stream.
pub(crate) async fn forward(
    stream: TcpStream,
    via: Option<&NextHop>,
    target: &Target,
    mut request: Request<Incoming>,
) -> Result<Response<Incoming>, Failure> {
    if let Some(hop) = via {
        let uri = format!("http://{}{}", target.authority(false), request.uri());
        address(&mut request, &uri, hop)?;
    }
    let response = exchange(stream, request)
        .await
        .map_err(|error| Failure::unreachable("no valid response", error))?;
    let status = response.status();
    if let Some(hop) = via
        && is_upstreams_own(&response, hop)
    {
        return Err(rejection(hop, status));
    }
    Ok(response)
}

/// Asks the upstream proxy at the other end of `stream` for a tunnel to `target`.
pub(crate) async fn tunnel(
    stream: TcpStream,
    hop: &NextHop,
    target: &Target,
) -> Result<Box<dyn Duplex>, Failure> {
    let authority = target.to_string();
    let mut request = Request::new(Empty::<Bytes>::new());
    *request.method_mut() = Method::CONNECT;
    request
        .headers_mut()
        .insert(HOST, authority.parse::<HeaderValue>().map_err(Failure::malformed)?);
    address(&mut request, &authority, hop)?;

    let failure = |error| hop.failure(error);
    let response = exchange(stream, request).await.map_err(failure)?;
    if !response.status().is_success() {
        return Err(rejection(hop, response.status()));
    }
    let upgraded = hyper::upgrade::on(response).await.map_err(failure)?;
    Ok(Box::new(TokioIo::new(upgraded)))
}

/// Addresses the request to the upstream proxy.
fn address<B>(request: &mut Request<B>, uri: &str, hop: &NextHop) -> Result<(), Failure> {
    *request.uri_mut() = uri.parse().map_err(Failure::malformed)?;
    if let Some(credentials) = hop.authorization.clone() {
        request.headers_mut().insert(PROXY_AUTHORIZATION, credentials);
    }
    Ok(())
}

/// One request on a connection of its own.
async fn exchange<B>(stream: TcpStream, request: Request<B>) -> hyper::Result<Response<Incoming>>
where
    B: Body<Data = Bytes, Error: Into<BodyError>> + Send + 'static,
{
    start(stream).await?.send_request(request).await
}

/// Starts to speak HTTP. The connection closes once the sender and its last response are dropped.
pub(crate) async fn start<B>(stream: impl Duplex + 'static) -> hyper::Result<SendRequest<B>>
where
    B: Body<Data = Bytes, Error: Into<BodyError>> + Send + 'static,
{
    let (sender, connection) = http1::Builder::new()
        .max_buf_size(BATCH_BYTES)
        .max_header_size(MAX_HEAD_BYTES)
        .preserve_header_case(true)
        .title_case_headers(true)
        .handshake(TokioIo::new(stream))
        .await?;
    tokio::spawn(connection.with_upgrades());
    Ok(sender)
}

/// Whether the upstream wrote this response itself, in a form that can give its credentials away.
/// Squid's error pages can quote the request's headers.
fn is_upstreams_own(response: &Response<Incoming>, hop: &NextHop) -> bool {
    response.status() == StatusCode::PROXY_AUTHENTICATION_REQUIRED
        || (hop.authorization.is_some() && response.headers().contains_key("x-squid-error"))
}

/// Only the status code is passed on: the upstream's text is not the jail's to read.
fn rejection(hop: &NextHop, status: StatusCode) -> Failure {
    match status {
        StatusCode::PROXY_AUTHENTICATION_REQUIRED => {
            hop.failure("authentication failed; check the user and password in that variable")
        }
        _ => hop.failure(format_args!("answered {}", status.as_u16())),
    }
}
