//! Serves one connection from the jail: as an HTTP proxy, or as a port forwarded to one
//! destination.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Instant;

use http_body_util::Empty;
use hyper::body::Incoming;
use hyper::header::PROXY_AUTHORIZATION;
use hyper::{Method, Request, Response};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

use crate::body::{BoxedResponse, boxed};
use crate::context::{Connection, ProxyContext};
use crate::error_response::error_response;
use crate::failure::{Failure, Malformed};
use crate::request::{self, Transport};
use crate::target::Target;
use crate::token::Rejection;
use crate::{dialer, http_client, http_server, tunnel};

/// Tunnels `client` to `target`. Raw TCP cannot carry a reason, so a failure closes the connection,
/// and the user learns why from the record's denial.
pub(crate) async fn serve_forwarded(connection: Connection, client: TcpStream, target: Target) {
    let dialed = dialer::dial_tunnel(&connection.proxy, &target).await;
    if let Ok(server) = connection.proxy.auditor.commit("TCP", &target, dialed) {
        tunnel::relay(Arc::new(connection), target, client, server).await;
    }
}

/// Serves HTTP proxy requests: plain ones with an absolute URI, and CONNECT.
pub(crate) async fn serve_http(connection: Connection, client: TcpStream) {
    let connection = Arc::new(connection);
    let peer = client.peer_addr().ok().map(|peer| peer.ip());
    let handler = |request| {
        let connection = Arc::clone(&connection);
        async move { Some(handle_request(connection, request, peer).await) }
    };
    let proxy = &connection.proxy;
    let served =
        http_server::serve(client, proxy.limits.header_timeout, proxy.batch_bytes(), handler);
    if let Err(failure) = served.await {
        proxy.auditor.record_failure("", None, &failure);
    }
}

/// Each request is checked on its own, since one connection can name a new host every time.
async fn handle_request(
    connection: Arc<Connection>,
    request: Request<Incoming>,
    peer: Option<IpAddr>,
) -> BoxedResponse {
    let (proxy, method) = (&connection.proxy, request.method());
    if let Err(failure) = authenticate(proxy, &request, peer) {
        return error_response(&failure, None);
    }
    let target = match Target::of_request(method, request.uri()) {
        Ok(target) => target,
        Err(error) => {
            let failure = Malformed::Target(error).into();
            proxy.auditor.record_failure(method.as_str(), None, &failure);
            return error_response(&failure, None);
        }
    };
    let outcome = match *method {
        Method::CONNECT => handle_connect(connection, request, target.clone()).await,
        _ => handle_plain(proxy, request, &target).await,
    };
    outcome.unwrap_or_else(|failure| error_response(&failure, Some(&target)))
}

/// Only guesses that count towards a lockout are recorded, so that another local program cannot
/// fill the audit log.
fn authenticate(
    proxy: &ProxyContext,
    request: &Request<Incoming>,
    peer: Option<IpAddr>,
) -> Result<(), Failure> {
    let Some(token) = &proxy.token else { return Ok(()) };
    let offered = request.headers().get(PROXY_AUTHORIZATION);
    token.check(offered, peer, Instant::now()).map_err(|rejection| {
        let failure = Failure::Unauthenticated(rejection);
        if rejection != Rejection::NotCompared {
            proxy.auditor.record_failure(request.method().as_str(), None, &failure);
        }
        failure
    })
}

async fn handle_plain(
    proxy: &ProxyContext,
    mut request: Request<Incoming>,
    target: &Target,
) -> Result<BoxedResponse, Failure> {
    let method = request.method().clone();
    let opened = async {
        let approved =
            request::approve(proxy, target, Transport::ProxyRequest, &mut request).await?;
        Ok((approved, dialer::dial_plain(proxy, &method, target).await?))
    };
    let (approved, outbound) = proxy.auditor.commit(method.as_str(), target, opened.await)?;
    http_client::send_plain(outbound.stream, outbound.via, target, request, proxy.batch_bytes())
        .await
        .and_then(|response| approved.filter_response(response))
        .inspect_err(|failure| log::debug!("{target}: no response is returned: {failure}"))
}

async fn handle_connect(
    connection: Arc<Connection>,
    request: Request<Incoming>,
    target: Target,
) -> Result<BoxedResponse, Failure> {
    let dialed = dialer::dial_tunnel(&connection.proxy, &target).await;
    let server = connection.proxy.auditor.commit("CONNECT", &target, dialed)?;
    tokio::spawn(async move {
        if let Ok(client) = hyper::upgrade::on(request).await {
            tunnel::relay(connection, target, TokioIo::new(client), server).await;
        }
    });
    Ok(boxed(Response::new(Empty::new())))
}
