//! A connection to one destination, opened by CONNECT or through a forwarded port.
//!
//! | The client speaks | To a host with secrets, or method or path rules | To any other host |
//! |---|---|---|
//! | TLS | terminated, and each request checked | the SNI is checked, then bytes are copied |
//! | HTTP/1 | each request checked | each request's `Host` is checked |
//! | anything else | refused | bytes are copied |
//!
//! The checks of the SNI and of `Host` stop domain fronting.

use std::io;
use std::sync::Arc;

use hyper::body::Incoming;
use hyper::client::conn::http1::SendRequest;
use hyper::{Method, Request, StatusCode};
use hyper_util::rt::TokioIo;
use skilljail_core::net::{AssertedHost, Host};
use tokio::io::{AsyncWriteExt, copy_bidirectional_with_sizes};
use tokio::sync::Mutex;
use tokio::time::timeout;

use crate::body::BoxedResponse;
use crate::context::{Connection, ProxyContext};
use crate::error_response::error_response;
use crate::failure::{Failure, Malformed, Unreachable};
use crate::limits::BATCH_BYTES;
use crate::request::{self, ApprovedRequest, Transport};
use crate::sniff::{self, Protocol};
use crate::stream::{Duplex, Rewind};
use crate::target::Target;
use crate::{dialer, http_client, http_server, tls};

/// A fatal TLS `access_denied` alert, so that the client reports a refusal and does not retry.
const TLS_ACCESS_DENIED: [u8; 7] = [0x15, 0x03, 0x03, 0, 2, 2, 49];

/// A tunnel that carries HTTP/1, whose requests the proxy parses.
struct HttpTunnel {
    connection: Arc<Connection>,
    target: Target,
    transport: Transport,
    /// `None` after a failure, until the next request dials again.
    server: Mutex<Option<ServerSide>>,
}

enum ServerSide {
    /// Connected, with nothing sent yet.
    Unused(Box<dyn Duplex>),
    Http(SendRequest<Incoming>),
}

/// Relays between `client` and `server`. The caller has dialed `server` and recorded the tunnel.
pub(crate) async fn relay(
    connection: Arc<Connection>,
    target: Target,
    client: impl Duplex + 'static,
    server: Box<dyn Duplex>,
) {
    if let Err(failure) = try_relay(&connection, &target, client, server).await {
        connection.proxy.auditor.record_failure("", Some(&target), &failure);
    }
}

async fn try_relay(
    connection: &Arc<Connection>,
    target: &Target,
    mut client: impl Duplex + 'static,
    mut server: Box<dyn Duplex>,
) -> Result<(), Failure> {
    let proxy = &connection.proxy;
    let (is_inspected, header_timeout) = (proxy.inspects(target), proxy.limits.header_timeout);
    let [mut seen, greeting] = sniff::first_bytes(&mut client, &mut server).await;
    let Ok(protocol) = timeout(header_timeout, sniff::classify(&mut client, &mut seen)).await
    else {
        log::debug!("{target}: closed, as the client's first message timed out");
        return Ok(());
    };
    let is_silent = seen.is_empty() && greeting.is_empty();
    let mut client = Rewind::new(seen, client);
    let http_tunnel = |transport, server| {
        let (connection, target) = (Arc::clone(connection), target.clone());
        let server = Mutex::new(Some(ServerSide::Unused(server)));
        Arc::new(HttpTunnel { connection, target, transport, server })
    };

    match protocol.map_err(Malformed::FirstBytes)? {
        Protocol::Http => return http_tunnel(Transport::PlainTunnel, server).serve(client).await,
        Protocol::Tls { server_name } => {
            let check_sni = |name: String| {
                proxy.check_asserted_host(target, AssertedHost::ServerName, name.parse().ok())
            };
            let virtual_host = match server_name.map_or(Ok(target.host.clone()), check_sni) {
                Ok(virtual_host) => virtual_host,
                Err(failure) => {
                    // The record comes first: the alert can end the client, and its jail with it.
                    proxy.auditor.record_failure("", Some(target), &failure);
                    let _ = client.write_all(&TLS_ACCESS_DENIED).await;
                    return Ok(());
                }
            };
            if is_inspected {
                let handshake = tls::accept(&proxy.inspection()?.authority, &virtual_host, client);
                return match timeout(header_timeout, handshake).await.unwrap_or(Ok(None))? {
                    Some(client) => http_tunnel(Transport::TlsTunnel, server).serve(client).await,
                    None => Ok(()),
                };
            }
        }
        Protocol::Other if is_inspected && is_silent => return Ok(()),
        Protocol::Other if is_inspected => return Err(Malformed::NotHttp1.into()),
        Protocol::Other => {}
    }
    log::debug!("{target}: relaying bytes without inspection");
    copy_both_ways(proxy, client, Rewind::new(greeting, server)).await;
    Ok(())
}

impl HttpTunnel {
    async fn serve(self: Arc<Self>, client: impl Duplex + 'static) -> Result<(), Failure> {
        log::debug!("{}: checking each request in a {:?}", self.target, self.transport);
        let header_timeout = self.connection.proxy.limits.header_timeout;
        let handler = move |request| Arc::clone(&self).handle_request(request);
        http_server::serve(client, header_timeout, BATCH_BYTES, handler).await
    }

    async fn handle_request(
        self: Arc<Self>,
        mut request: Request<Incoming>,
    ) -> Option<BoxedResponse> {
        let (proxy, target) = (&self.connection.proxy, &self.target);
        let method = request.method().clone();
        let client_upgrade = hyper::upgrade::on(&mut request);
        let mut server = self.server.lock().await;
        let mut opened = self.open(&mut request, &mut server).await;
        // For a host that is allowed in full, the tunnel's record covers its allowed requests.
        if opened.is_err() || proxy.inspects(target) {
            opened = proxy.auditor.commit(method.as_str(), target, opened);
        }
        let (approved, mut sender) = match opened {
            Ok(opened) => opened,
            Err(failure) => return Some(error_response(&failure, Some(target))),
        };

        // If the server hangs up, so does the proxy: only the client knows whether a retry is safe.
        let mut response = sender.send_request(request).await.ok()?;
        let server_upgrade = (response.status() == StatusCode::SWITCHING_PROTOCOLS)
            .then(|| hyper::upgrade::on(&mut response));
        let response = match approved.filter_response(response) {
            Ok(response) => response,
            Err(failure) => {
                log::debug!("{target}: no response is returned: {failure}");
                return Some(error_response(&failure, Some(target)));
            }
        };
        *server = Some(ServerSide::Http(sender));
        if let Some(server_upgrade) = server_upgrade {
            let connection = Arc::clone(&self.connection);
            tokio::spawn(async move {
                if let (Ok(client), Ok(server)) = (client_upgrade.await, server_upgrade.await) {
                    copy_both_ways(&connection.proxy, TokioIo::new(client), TokioIo::new(server))
                        .await;
                }
                // The upgraded stream counts against the connection limit until it ends.
                drop(connection);
            });
        }
        Some(response)
    }

    /// Checks `request` and, if it passes, takes the connection to send it on out of `server`.
    async fn open(
        &self,
        request: &mut Request<Incoming>,
        server: &mut Option<ServerSide>,
    ) -> Result<(ApprovedRequest, SendRequest<Incoming>), Failure> {
        let (proxy, target) = (&self.connection.proxy, &self.target);
        if request.method() == Method::CONNECT {
            return Err(Malformed::NestedConnect.into());
        }
        let approved = request::approve(proxy, target, self.transport, request).await?;
        if proxy.inspects(target) {
            // This request needs a record of its own, and a TLS handshake may come before that.
            proxy.auditor.check_writable()?;
        }
        let sender = self.sender(server.take(), &approved.virtual_host).await?;
        Ok((approved, sender))
    }

    /// Reuses the tunnel's connection, or dials a new one if the server has closed it.
    async fn sender(
        &self,
        server: Option<ServerSide>,
        virtual_host: &Host,
    ) -> Result<SendRequest<Incoming>, Failure> {
        let proxy = &self.connection.proxy;
        let mut stream = match server {
            Some(ServerSide::Unused(stream)) => stream,
            Some(ServerSide::Http(mut sender)) => match sender.ready().await {
                Ok(()) => return Ok(sender),
                Err(_) => dialer::dial_tunnel(proxy, &self.target).await?,
            },
            None => dialer::dial_tunnel(proxy, &self.target).await?,
        };
        if self.transport == Transport::TlsTunnel {
            let handshake = tls::connect(&proxy.inspection()?.roots, virtual_host, stream);
            stream = timeout(proxy.limits.connect_timeout, handshake)
                .await
                .map_err(|_| Unreachable::Tls(io::ErrorKind::TimedOut.into()))??;
        }
        let sender = http_client::handshake(stream, BATCH_BYTES).await;
        Ok(sender.map_err(|error| Unreachable::Connect(io::Error::other(error)))?)
    }
}

/// Copies in both directions, passing each half-close on, until both have ended.
async fn copy_both_ways(proxy: &ProxyContext, mut client: impl Duplex, mut server: impl Duplex) {
    // Unlike hyper's, these buffers have their full size from the start.
    let size = proxy.batch_bytes() / 4;
    // An error means that one side has gone, and closing the other is all there is to do.
    let _ = copy_bidirectional_with_sizes(&mut client, &mut server, size, size).await;
}
