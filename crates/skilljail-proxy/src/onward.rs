//! HTTP on the far side of the proxy, to a destination or to the user's upstream proxy.

use std::error::Error;

use http_body_util::Empty;
use hyper::body::{Body, Bytes, Incoming};
use hyper::client::conn::http1;
use hyper::header::{HOST, HeaderValue, PROXY_AUTHORIZATION, TRANSFER_ENCODING};
use hyper::{Method, Request, Response, StatusCode, Version};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

use crate::failure::Failure;
use crate::headers;
use crate::limits::MAX_HEAD_BYTES;
use crate::target::Target;
use crate::upstream::NextHop;

/// The far end of a tunnel.
pub(crate) trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

/// Sends one of the jail's plain requests on. Both bodies stream.
pub(crate) async fn forward(
    stream: TcpStream,
    via: Option<&NextHop>,
    target: &Target,
    mut request: Request<Incoming>,
) -> Result<Response<Incoming>, Failure> {
    let chunked = request.headers().contains_key(TRANSFER_ENCODING);
    headers::strip(request.headers_mut());
    if chunked {
        // Unless told, hyper takes a GET of unknown length to have no body.
        let coding = HeaderValue::from_static("chunked");
        request.headers_mut().insert(TRANSFER_ENCODING, coding);
    }

    let authority = target.http_authority();
    let origin = via.map(|_| format!("http://{authority}")).unwrap_or_default();
    let query = request.uri().query().map(|query| format!("?{query}"));
    let uri = format!("{origin}{}{}", request.uri().path(), query.unwrap_or_default());
    address(&mut request, &uri, &authority, via)?;

    let mut response = exchange(stream, request)
        .await
        .map_err(|error| Failure::unreachable("no valid response", error))?;
    let status = response.status();
    if let Some(hop) = via
        && is_upstreams_own(&response, hop)
    {
        return Err(rejection(hop, status));
    }
    if status == StatusCode::SWITCHING_PROTOCOLS {
        return Err(Failure::unreachable("no valid response", "an upgrade was not asked for"));
    }
    headers::strip(response.headers_mut());
    // The jail's connection stays alive or not on its own terms, whatever the server speaks.
    *response.version_mut() = Version::HTTP_11;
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
    address(&mut request, &authority, &authority, Some(hop))?;

    let failure = |error| hop.failure(error);
    let response = exchange(stream, request).await.map_err(failure)?;
    if !response.status().is_success() {
        return Err(rejection(hop, response.status()));
    }
    let upgraded = hyper::upgrade::on(response).await.map_err(failure)?;
    Ok(Box::new(TokioIo::new(upgraded)))
}

/// Addresses the request with the approved authority. The jail's own Host header could select
/// another site on the same server.
fn address<B>(
    request: &mut Request<B>,
    uri: &str,
    authority: &str,
    via: Option<&NextHop>,
) -> Result<(), Failure> {
    *request.uri_mut() = uri.parse().map_err(Failure::malformed)?;
    *request.version_mut() = Version::HTTP_11;
    let headers = request.headers_mut();
    headers.insert(HOST, authority.parse().map_err(Failure::malformed)?);
    if let Some(credentials) = via.and_then(|hop| hop.authorization.clone()) {
        headers.insert(PROXY_AUTHORIZATION, credentials);
    }
    Ok(())
}

/// One request on a connection of its own, which closes when the response has been read or dropped.
async fn exchange<B>(stream: TcpStream, request: Request<B>) -> hyper::Result<Response<Incoming>>
where
    B: Body<Data = Bytes, Error: Into<Box<dyn Error + Send + Sync>>> + Send + 'static,
{
    let (mut sender, connection) = http1::Builder::new()
        .max_buf_size(MAX_HEAD_BYTES)
        .preserve_header_case(true)
        .title_case_headers(true)
        .handshake(TokioIo::new(stream))
        .await?;
    tokio::spawn(connection.with_upgrades());
    sender.send_request(request).await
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
