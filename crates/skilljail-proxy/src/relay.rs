//! Serves one connection from the jail, as an HTTP proxy or as a tunnel to a fixed destination.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use http_body_util::Empty;
use hyper::body::Incoming;
use hyper::header::PROXY_AUTHORIZATION;
use hyper::{Method, Request, Response};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio::sync::OwnedSemaphorePermit;

use crate::failure::Failure;
use crate::gate::Gate;
use crate::onward::{self, Duplex};
use crate::passage::{Carrier, Passage};
use crate::serving::{self, Reply, reply};
use crate::target::Target;
use crate::tunnel;

/// One accepted connection. It counts against the limit until the last task that serves it ends.
pub(crate) struct Client {
    pub gate: Arc<Gate>,
    pub _slot: OwnedSemaphorePermit,
}

impl Client {
    /// Leads the connection to `target`. Raw TCP cannot carry a reason, so a refusal just closes it.
    pub async fn serve_raw(self, stream: impl Duplex + 'static, target: Target) {
        if let Ok(far) = self.gate.open_tunnel("TCP", &target).await {
            tunnel::carry(Arc::new(self), target, stream, far).await;
        }
    }

    pub async fn serve_http(self, stream: TcpStream, header_timeout: Duration) {
        let (client, peer) = (Arc::new(self), stream.peer_addr().ok().map(|peer| peer.ip()));
        let answer = |request| {
            let client = Arc::clone(&client);
            async move { Some(client.answer(request, peer).await) }
        };
        if let Err(failure) = serving::serve(stream, header_timeout, answer).await {
            client.gate.record("", None, Some(&failure));
        }
    }

    /// Each request is judged on its own: one connection can name a new host every time.
    async fn answer(self: Arc<Self>, request: Request<Incoming>, peer: Option<IpAddr>) -> Reply {
        let (method, offered) = (request.method(), request.headers().get(PROXY_AUTHORIZATION));
        if let Err(failure) = self.gate.authenticate(method, offered, peer) {
            return failure.response(None);
        }
        let target = match Target::of_request(method, request.uri()) {
            Ok(target) => target,
            Err(failure) => {
                self.gate.record(method.as_str(), None, Some(&failure));
                return failure.response(None);
            }
        };
        let outcome = match *method {
            Method::CONNECT => self.tunnel(request, target.clone()).await,
            _ => self.forward(request, &target).await,
        };
        outcome.unwrap_or_else(|failure| failure.response(Some(&target)))
    }

    async fn forward(
        &self,
        mut request: Request<Incoming>,
        target: &Target,
    ) -> Result<Reply, Failure> {
        let (gate, method) = (&self.gate, request.method().clone());
        let opening = async {
            let passage = Passage::admit(gate, target, Carrier::ProxyRequest, &mut request).await?;
            Ok((passage, gate.dial_plain(&method, target).await?))
        };
        let (passage, link) = gate.recorded(method.as_str(), target, opening).await?;
        passage.returning(onward::forward(link.stream, link.via, target, request).await?)
    }

    async fn tunnel(
        self: Arc<Self>,
        request: Request<Incoming>,
        target: Target,
    ) -> Result<Reply, Failure> {
        let far = self.gate.open_tunnel("CONNECT", &target).await?;
        tokio::spawn(async move {
            if let Ok(near) = hyper::upgrade::on(request).await {
                tunnel::carry(self, target, TokioIo::new(near), far).await;
            }
        });
        Ok(reply(Response::new(Empty::new())))
    }
}
