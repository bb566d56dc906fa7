//! A connection to one destination, whether the jail asked with CONNECT or dialled it.
//!
//! | The client speaks | To a host with secrets or narrowed rules | To any other |
//! |---|---|---|
//! | TLS | terminated, and each request judged | its server name is judged, then it is piped |
//! | HTTP/1 | each request judged | each request's Host is judged |
//! | anything else | refused | piped |

use std::sync::Arc;

use hyper::body::Incoming;
use hyper::client::conn::http1::SendRequest;
use hyper::{Method, Request, StatusCode};
use hyper_util::rt::TokioIo;
use skilljail_core::net::Claim;
use tokio::io::{AsyncWriteExt, copy_bidirectional_with_sizes};
use tokio::sync::Mutex;
use tokio::time::timeout;

use crate::failure::Failure;
use crate::onward::{self, Duplex};
use crate::opening::{self, Opening};
use crate::passage::{Carrier, Passage};
use crate::relay::Client;
use crate::rewind::Rewind;
use crate::serving::{self, Reply};
use crate::target::Target;
use crate::tls;

/// Per direction. With tokio's default of 8 KiB, one TLS record would take several system calls.
const PIPE_BUFFER_BYTES: usize = 64 * 1024;
/// A fatal `access_denied`, so that the client reports a refusal and does not retry.
const TLS_REFUSAL: [u8; 7] = [0x15, 0x03, 0x03, 0, 2, 2, 49];

/// A tunnel whose requests are read.
struct Tunnel {
    client: Arc<Client>,
    target: Target,
    carrier: Carrier,
    far: Mutex<Option<Far>>,
}

enum Far {
    Dialled(Box<dyn Duplex>),
    InUse(SendRequest<Incoming>),
}

/// Carries what passes between `near` and `far`, which the gate has opened to `target`.
pub(crate) async fn carry(
    client: Arc<Client>,
    target: Target,
    near: impl Duplex + 'static,
    far: Box<dyn Duplex>,
) {
    if let Err(failure) = try_carry(&client, &target, near, far).await {
        client.gate.record("", Some(&target), Some(&failure));
    }
}

async fn try_carry(
    client: &Arc<Client>,
    target: &Target,
    mut near: impl Duplex + 'static,
    mut far: Box<dyn Duplex>,
) -> Result<(), Failure> {
    let gate = &client.gate;
    let (is_inspected, patience) = (gate.inspects(target), gate.limits.header_timeout);
    let [mut seen, greeting] = opening::first_bytes(&mut near, &mut far).await;
    let Ok(opening) = timeout(patience, opening::classify(&mut near, &mut seen)).await else {
        return Ok(());
    };
    let is_silent = seen.is_empty() && greeting.is_empty();
    let mut near = Rewind::new(seen, near);
    let tunnel = |carrier, far| {
        let far = Mutex::new(Some(Far::Dialled(far)));
        Arc::new(Tunnel { client: Arc::clone(client), target: target.clone(), carrier, far })
    };

    match opening? {
        Opening::Http => return tunnel(Carrier::PlainTunnel, far).serve(near).await,
        Opening::Tls { server_name } => {
            let judge =
                |name: String| gate.check_claim(target, Claim::ServerName, name.parse().ok());
            let site = match server_name.map_or(Ok(target.host.clone()), judge) {
                Ok(site) => site,
                Err(failure) => {
                    // Recorded first, as the client may end at once and its jail with it.
                    gate.record("", Some(target), Some(&failure));
                    let _ = near.write_all(&TLS_REFUSAL).await;
                    return Ok(());
                }
            };
            if is_inspected {
                let accepting = tls::accept(&gate.inspection()?.authority, &site, near);
                return match timeout(patience, accepting).await.unwrap_or(Ok(None))? {
                    Some(near) => tunnel(Carrier::TlsTunnel, far).serve(near).await,
                    None => Ok(()),
                };
            }
        }
        Opening::Other if is_inspected && is_silent => return Ok(()),
        Opening::Other if is_inspected => {
            return Err(Failure::malformed(
                "a host with secrets, methods or paths takes only HTTP/1",
            ));
        }
        Opening::Other => {}
    }
    pipe(near, Rewind::new(greeting, far)).await;
    Ok(())
}

impl Tunnel {
    async fn serve(self: Arc<Self>, near: impl Duplex + 'static) -> Result<(), Failure> {
        let patience = self.client.gate.limits.header_timeout;
        serving::serve(near, patience, move |request| Arc::clone(&self).answer(request)).await
    }

    async fn answer(self: Arc<Self>, mut request: Request<Incoming>) -> Option<Reply> {
        let (gate, target) = (&self.client.gate, &self.target);
        let (method, near) = (request.method().clone(), hyper::upgrade::on(&mut request));
        let mut far = self.far.lock().await;
        let admitted = async {
            if method == Method::CONNECT {
                return Err(Failure::malformed("a tunnel cannot hold another"));
            }
            let passage = Passage::admit(gate, target, self.carrier, &mut request).await?;
            Ok((self.connection(far.take(), &passage).await?, passage))
        }
        .await;
        // To a host that is allowed in full, the tunnel's own record says all that there is.
        if admitted.is_err() || gate.inspects(target) {
            gate.record(method.as_str(), Some(target), admitted.as_ref().err());
        }
        let (mut sender, passage) = match admitted {
            Ok(admitted) => admitted,
            Err(failure) => return Some(failure.response(Some(target))),
        };

        // If the server hangs up, so does the proxy: a client knows whether it may try again.
        let mut response = sender.send_request(request).await.ok()?;
        *far = Some(Far::InUse(sender));
        let switched = (response.status() == StatusCode::SWITCHING_PROTOCOLS)
            .then(|| hyper::upgrade::on(&mut response));
        let reply = match passage.returning(response) {
            Ok(reply) => reply,
            Err(failure) => {
                *far = None;
                return Some(failure.response(Some(target)));
            }
        };
        if let Some(far) = switched {
            let client = Arc::clone(&self.client);
            tokio::spawn(async move {
                if let (Ok(near), Ok(far)) = (near.await, far.await) {
                    pipe(TokioIo::new(near), TokioIo::new(far)).await;
                }
                // Only now is the connection's slot free.
                drop(client);
            });
        }
        Some(reply)
    }

    /// The connection that the tunnel has, or a new one if the server has closed that.
    async fn connection(
        &self,
        far: Option<Far>,
        passage: &Passage,
    ) -> Result<SendRequest<Incoming>, Failure> {
        let gate = &self.client.gate;
        let mut stream = match far {
            Some(Far::Dialled(stream)) => stream,
            Some(Far::InUse(mut sender)) => match sender.ready().await {
                Ok(()) => return Ok(sender),
                Err(_) => gate.dial_tunnel(&self.target).await?,
            },
            None => gate.dial_tunnel(&self.target).await?,
        };
        if self.carrier == Carrier::TlsTunnel {
            let verifying = tls::connect(&gate.inspection()?.roots, &passage.site, stream);
            let verified = timeout(gate.limits.connect_timeout, verifying).await;
            stream =
                verified.map_err(|_| Failure::unreachable("no TLS connection", "timed out"))??;
        }
        onward::start(stream).await.map_err(|error| Failure::unreachable("cannot connect", error))
    }
}

/// Copies both ways, passing each side's end of input on, until both have ended.
async fn pipe(mut near: impl Duplex, mut far: impl Duplex) {
    // An error means that one side has gone, and closing the other is all there is to do.
    let size = PIPE_BUFFER_BYTES;
    let _ = copy_bidirectional_with_sizes(&mut near, &mut far, size, size).await;
}
