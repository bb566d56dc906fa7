//! The proxy as an HTTP/1 client, of a destination or of the user's upstream proxy.

use http_body_util::Empty;
use hyper::body::{Body, Bytes, Incoming};
use hyper::client::conn::http1::{self, SendRequest};
use hyper::header::{HOST, HeaderValue, PROXY_AUTHORIZATION};
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

use crate::body::BodyError;
use crate::failure::{Failure, Malformed, Unreachable, UpstreamFault};
use crate::limits::{BATCH_BYTES, MAX_HEAD_BYTES};
use crate::stream::Duplex;
use crate::target::Target;
use crate::upstream::NextHop;

/// Sends an approved plain request, directly or `via` an upstream proxy. Both bodies are streamed.
pub(crate) async fn send_plain(
    stream: TcpStream,
    via: Option<&NextHop>,
    target: &Target,
    mut request: Request<Incoming>,
    batch_bytes: usize,
) -> Result<Response<Incoming>, Failure> {
    if let Some(hop) = via {
        let uri = format!("http://{}{}", target.authority(false), request.uri());
        address_to_upstream(&mut request, &uri, hop)?;
    }
    let response = send_once(stream, request, batch_bytes).await.map_err(Unreachable::Response)?;
    let status = response.status();
    if let Some(hop) = via
        && is_upstream_error_page(&response, hop)
    {
        return Err(upstream_failure(hop, status));
    }
    Ok(response)
}

/// Sends CONNECT to the upstream proxy at the other end of `stream`, for a tunnel to `target`.
pub(crate) async fn connect_through(
    stream: TcpStream,
    hop: &NextHop,
    target: &Target,
) -> Result<Box<dyn Duplex>, Failure> {
    let authority = target.to_string();
    let mut request = Request::new(Empty::<Bytes>::new());
    *request.method_mut() = Method::CONNECT;
    request
        .headers_mut()
        .insert(HOST, authority.parse::<HeaderValue>().map_err(Malformed::HostHeader)?);
    address_to_upstream(&mut request, &authority, hop)?;

    let failure = |error| hop.failure(UpstreamFault::Http(error));
    let response = send_once(stream, request, BATCH_BYTES).await.map_err(failure)?;
    if !response.status().is_success() {
        return Err(upstream_failure(hop, response.status()));
    }
    let upgraded = hyper::upgrade::on(response).await.map_err(failure)?;
    Ok(Box::new(TokioIo::new(upgraded)))
}

/// Sets the request's URI and credentials as the upstream proxy needs them.
fn address_to_upstream<B>(
    request: &mut Request<B>,
    uri: &str,
    hop: &NextHop,
) -> Result<(), Failure> {
    *request.uri_mut() = uri.parse().map_err(Malformed::Uri)?;
    if let Some(credentials) = hop.authorization.clone() {
        request.headers_mut().insert(PROXY_AUTHORIZATION, credentials);
    }
    Ok(())
}

/// Sends one request on a connection that is not reused.
async fn send_once<B>(
    stream: TcpStream,
    request: Request<B>,
    batch_bytes: usize,
) -> hyper::Result<Response<Incoming>>
where
    B: Body<Data = Bytes, Error: Into<BodyError>> + Send + 'static,
{
    handshake(stream, batch_bytes).await?.send_request(request).await
}

/// Starts an HTTP/1 connection. It closes once the sender and its last response are dropped.
pub(crate) async fn handshake<B>(
    stream: impl Duplex + 'static,
    batch_bytes: usize,
) -> hyper::Result<SendRequest<B>>
where
    B: Body<Data = Bytes, Error: Into<BodyError>> + Send + 'static,
{
    let (sender, connection) = http1::Builder::new()
        .max_buf_size(batch_bytes)
        .max_header_size(MAX_HEAD_BYTES)
        .preserve_header_case(true)
        .title_case_headers(true)
        .handshake(TokioIo::new(stream))
        .await?;
    tokio::spawn(connection.with_upgrades());
    Ok(sender)
}

/// Whether `response` is an error page of the upstream proxy that could leak its credentials.
/// Squid's error pages can quote the request's headers.
fn is_upstream_error_page(response: &Response<Incoming>, hop: &NextHop) -> bool {
    response.status() == StatusCode::PROXY_AUTHENTICATION_REQUIRED
        || (hop.authorization.is_some() && response.headers().contains_key("x-squid-error"))
}

/// Only the status code is passed on: the jail must not read the upstream proxy's text.
fn upstream_failure(hop: &NextHop, status: StatusCode) -> Failure {
    match status {
        StatusCode::PROXY_AUTHENTICATION_REQUIRED => hop.failure(UpstreamFault::Authentication),
        _ => hop.failure(UpstreamFault::Status(status.as_u16())),
    }
}
