//! The proxy as an HTTP/1 server to the jail, both at its own port and inside tunnels.

use std::time::Duration;

use hyper::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};

use crate::body::BoxedResponse;
use crate::failure::{Failure, Malformed};
use crate::limits::MAX_HEAD_BYTES;
use crate::stream::Duplex;

/// Passes each request to `handler`, and closes the connection if that returns `None`. Fails if the
/// client sends something that is not HTTP, which hyper has then already answered.
pub(crate) async fn serve<F>(
    stream: impl Duplex + 'static,
    header_timeout: Duration,
    batch_bytes: usize,
    handler: impl Fn(Request<Incoming>) -> F + Send,
) -> Result<(), Failure>
where
    F: Future<Output = Option<BoxedResponse>> + Send + 'static,
{
    // Each handler is a task of its own, so that a client cannot cancel its audit record by hanging
    // up.
    let service = service_fn(move |request| {
        let task = tokio::spawn(handler(request));
        async { task.await.ok().flatten().ok_or("there is no reply") }
    });
    let served = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(header_timeout)
        .max_buf_size(batch_bytes)
        .max_header_size(MAX_HEAD_BYTES)
        // A client may shut down its sending side and still wait for the response.
        .half_close(true)
        .preserve_header_case(true)
        .title_case_headers(true)
        .serve_connection(TokioIo::new(stream), service)
        .with_upgrades()
        .await;
    match served {
        Err(error) if error.is_parse() => Err(Malformed::Http(error).into()),
        _ => Ok(()),
    }
}
