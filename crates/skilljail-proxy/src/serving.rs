//! HTTP on the jail's side of the proxy, at its own port and inside tunnels alike.

use std::error::Error;
use std::time::Duration;

use http_body_util::BodyExt;
use http_body_util::combinators::UnsyncBoxBody;
use hyper::body::{Body, Bytes, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::{TokioIo, TokioTimer};

use crate::failure::Failure;
use crate::limits::{BATCH_BYTES, MAX_HEAD_BYTES};
use crate::onward::Duplex;

pub(crate) type BodyError = Box<dyn Error + Send + Sync>;

/// A response that is relayed, or one of the proxy's own.
pub(crate) type Reply = Response<UnsyncBoxBody<Bytes, BodyError>>;

pub(crate) fn reply<B>(response: Response<B>) -> Reply
where
    B: Body<Data = Bytes, Error: Into<BodyError>> + Send + 'static,
{
    response.map(|body| body.map_err(Into::into).boxed_unsync())
}

/// Gives each request to `answer`, and hangs up if that has no reply. The error is for text that is
/// not HTTP, which hyper answers itself.
pub(crate) async fn serve<F>(
    stream: impl Duplex + 'static,
    header_timeout: Duration,
    answer: impl Fn(Request<Incoming>) -> F + Send,
) -> Result<(), Failure>
where
    F: Future<Output = Option<Reply>> + Send + 'static,
{
    // Each answer is a task of its own, so that a client cannot cancel its record by hanging up.
    let service = service_fn(move |request| {
        let answering = tokio::spawn(answer(request));
        async { answering.await.ok().flatten().ok_or("there is no reply") }
    });
    let served = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(header_timeout)
        .max_buf_size(BATCH_BYTES)
        .max_header_size(MAX_HEAD_BYTES)
        // A client may finish sending and still wait for the answer.
        .half_close(true)
        .preserve_header_case(true)
        .title_case_headers(true)
        .serve_connection(TokioIo::new(stream), service)
        .with_upgrades()
        .await;
    match served {
        Err(error) if error.is_parse() => Err(Failure::malformed(error)),
        _ => Ok(()),
    }
}
