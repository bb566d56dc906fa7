//! The HTTP response that tells a client in the jail why its request failed.

use http_body_util::Full;
use hyper::header::{CONTENT_TYPE, HeaderValue, PROXY_AUTHENTICATE};
use hyper::{Response, StatusCode};
use skilljail_core::net::NetRefusal;

use crate::body::{BoxedResponse, boxed};
use crate::failure::Failure;
use crate::headers::BLOCKED;
use crate::target::Target;

pub(crate) fn error_response(failure: &Failure, target: Option<&Target>) -> BoxedResponse {
    let subject = target.map(|to| format!("{to}: ")).unwrap_or_default();
    let line = format!("skilljail: {subject}{failure}");
    let (status, text) = match failure {
        Failure::Malformed(_) => (StatusCode::BAD_REQUEST, line),
        Failure::Refused(refusal) => (StatusCode::FORBIDDEN, line + &hint(refusal)),
        Failure::Unreachable(_) | Failure::Withheld(_) => (StatusCode::BAD_GATEWAY, line),
        Failure::Unaudited(_) => (StatusCode::SERVICE_UNAVAILABLE, line),
        Failure::Unauthenticated(_) => {
            (StatusCode::PROXY_AUTHENTICATION_REQUIRED, failure.to_string())
        }
    };
    let mut response = boxed(Response::new(Full::from(text + "\n")));
    *response.status_mut() = status;

    let headers = response.headers_mut();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("text/plain"));
    if let Failure::Refused(refusal) = failure
        && let Ok(reason) = HeaderValue::try_from(refusal.to_string())
    {
        headers.insert(BLOCKED, reason);
    }
    if let Failure::Unauthenticated(_) = failure {
        headers.insert(PROXY_AUTHENTICATE, HeaderValue::from_static("Basic realm=\"proxy\""));
    }
    response
}

/// Names the `net.allow` rules that would lift the refusal, if any would.
fn hint(refusal: &NetRefusal) -> String {
    let rules = refusal.missing_rules().iter();
    let quoted: Vec<_> = rules.map(|rule| format!("\"{rule}\"")).collect();
    if quoted.is_empty() {
        return String::new();
    }
    format!("; to allow it, net.allow needs {}", quoted.join(" and "))
}
