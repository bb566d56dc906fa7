//! Serves one connection from the jail, as an HTTP proxy or as a raw pipe.

use std::sync::Arc;
use std::time::Duration;

use http_body_util::{Either, Full};
use hyper::body::{Bytes, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::copy_bidirectional_with_sizes;
use tokio::net::TcpStream;
use tokio::sync::OwnedSemaphorePermit;

use crate::failure::Failure;
use crate::gate::Gate;
use crate::limits::MAX_HEAD_BYTES;
use crate::onward::{self, Duplex};
use crate::target::Target;

/// Per direction. With tokio's default of 8 KiB, one TLS record would take several system calls.
const PIPE_BUFFER_BYTES: usize = 64 * 1024;

/// A response that is relayed, or one of the proxy's own.
type Reply = Response<Either<Incoming, Full<Bytes>>>;

/// One accepted connection. It counts against the limit until the last task that serves it ends.
pub(crate) struct Client {
    pub gate: Arc<Gate>,
    pub _slot: OwnedSemaphorePermit,
}

impl Client {
    /// Pipes the connection to `target`. Raw TCP cannot carry a reason, so a refusal just closes it.
    pub async fn serve_raw(self, stream: TcpStream, target: Target) {
        if let Ok(far) = self.gate.open_tunnel("TCP", &target).await {
            pipe(stream, far).await;
        }
    }

    pub async fn serve_http(self, stream: TcpStream, header_timeout: Duration) {
        let client = Arc::new(self);
        // Each answer is a task of its own, so that a client cannot cancel its record by hanging up.
        let service = service_fn(|request| tokio::spawn(Arc::clone(&client).answer(request)));
        let served = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(header_timeout)
            .max_buf_size(MAX_HEAD_BYTES)
            .max_header_size(MAX_HEAD_BYTES)
            // A client may finish sending and still wait for the answer.
            .half_close(true)
            .preserve_header_case(true)
            .title_case_headers(true)
            .serve_connection(TokioIo::new(stream), service)
            .with_upgrades()
            .await;
        // hyper answers these itself and never calls the service.
        if let Err(error) = served
            && error.is_parse()
        {
            client.gate.record_malformed("", &Failure::malformed(error));
        }
    }

    /// Each request is judged on its own: one connection can name a new host every time.
    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Reply {
        let target = match Target::of_request(request.method(), request.uri()) {
            Ok(target) => target,
            Err(failure) => {
                self.gate.record_malformed(request.method().as_str(), &failure);
                return failure.response(None).map(Either::Right);
            }
        };
        let outcome = match *request.method() {
            Method::CONNECT => self.tunnel(request, &target).await,
            _ => self.forward(request, &target).await,
        };
        outcome.unwrap_or_else(|failure| failure.response(Some(&target)).map(Either::Right))
    }

    async fn forward(&self, request: Request<Incoming>, target: &Target) -> Result<Reply, Failure> {
        let link = self.gate.open_plain(request.method(), target).await?;
        let response = onward::forward(link.stream, link.via, target, request).await?;
        Ok(response.map(Either::Left))
    }

    async fn tunnel(
        self: Arc<Self>,
        request: Request<Incoming>,
        target: &Target,
    ) -> Result<Reply, Failure> {
        let far = self.gate.open_tunnel("CONNECT", target).await?;
        tokio::spawn(async move {
            if let Ok(near) = hyper::upgrade::on(request).await {
                pipe(TokioIo::new(near), far).await;
            }
            // Only now is the connection's slot free.
            drop(self);
        });
        Ok(Response::new(Either::Right(Full::default())))
    }
}

/// Copies both ways, passing each side's end of input on, until both have ended.
async fn pipe(mut near: impl Duplex, mut far: impl Duplex) {
    // An error means that one side has gone, and closing the other is all there is to do.
    let size = PIPE_BUFFER_BYTES;
    let _ = copy_bidirectional_with_sizes(&mut near, &mut far, size, size).await;
}
