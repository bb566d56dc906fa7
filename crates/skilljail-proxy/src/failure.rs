//! Why a request did not go through, and the response that tells the jail so.

use std::fmt::Display;

use http_body_util::Full;
use hyper::body::Bytes;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::{Response, StatusCode};
use skilljail_core::net::NetRefusal;

use crate::headers::BLOCKED;
use crate::target::Target;

/// Its text reaches the jail and the audit log, so it never quotes the request or an upstream.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error("malformed request: {0}")]
    Malformed(String),
    #[error(transparent)]
    Refused(#[from] NetRefusal),
    #[error("{0}")]
    Unreachable(String),
}

impl Failure {
    pub fn malformed(problem: impl Display) -> Failure {
        Failure::Malformed(problem.to_string())
    }

    pub fn unreachable(step: &str, cause: impl Display) -> Failure {
        Failure::Unreachable(format!("{step}: {cause}"))
    }

    pub fn response(&self, target: Option<&Target>) -> Response<Full<Bytes>> {
        let subject = target.map(|to| format!("{to}: ")).unwrap_or_default();
        let (status, mend) = match self {
            Failure::Malformed(_) => (StatusCode::BAD_REQUEST, String::new()),
            Failure::Refused(refusal) => (StatusCode::FORBIDDEN, mend(refusal)),
            Failure::Unreachable(_) => (StatusCode::BAD_GATEWAY, String::new()),
        };
        let mut response = Response::new(format!("skilljail: {subject}{self}{mend}\n").into());
        *response.status_mut() = status;

        let headers = response.headers_mut();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("text/plain"));
        if let Failure::Refused(refusal) = self
            && let Ok(reason) = HeaderValue::try_from(refusal.to_string())
        {
            headers.insert(BLOCKED, reason);
        }
        response
    }
}

fn mend(refusal: &NetRefusal) -> String {
    let rules = refusal.missing_rules().iter();
    let quoted: Vec<_> = rules.map(|rule| format!("\"{rule}\"")).collect();
    format!("; to allow it, net.allow needs {}", quoted.join(" and "))
}
