//! One response type for all that the proxy returns to the jail, whatever produces the body.

use std::error::Error;

use http_body_util::BodyExt;
use http_body_util::combinators::UnsyncBoxBody;
use hyper::Response;
use hyper::body::{Body, Bytes};

pub(crate) type BodyError = Box<dyn Error + Send + Sync>;

/// A response that is relayed from a server, or one that the proxy made.
pub(crate) type BoxedResponse = Response<UnsyncBoxBody<Bytes, BodyError>>;

pub(crate) fn boxed<B>(response: Response<B>) -> BoxedResponse
where
    B: Body<Data = Bytes, Error: Into<BodyError>> + Send + 'static,
{
    response.map(|body| body.map_err(Into::into).boxed_unsync())
}
