//! Why a request did not go through, and the response that tells the jail so.

use std::fmt::Display;

use http_body_util::Full;
use hyper::header::{CONTENT_TYPE, HeaderValue, PROXY_AUTHENTICATE};
use hyper::{Response, StatusCode};
use skilljail_core::denial::Denial;
use skilljail_core::net::NetRefusal;

use crate::headers::BLOCKED;
use crate::serving::{Reply, reply};
use crate::target::Target;
use crate::token::Rejection;

/// Its text reaches the jail and the audit log, so it never quotes the request or an upstream.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error("malformed request: {0}")]
    Malformed(String),
    #[error(transparent)]
    Refused(#[from] NetRefusal),
    #[error("{0}")]
    Unreachable(String),
    /// Allowed and within reach, but not safe to carry. Only the user can mend it, so they are told.
    #[error("{0}")]
    Withheld(String),
    #[error("Authentication failed")]
    Unauthenticated(Rejection),
}

impl Failure {
    pub fn malformed(problem: impl Display) -> Failure {
        Failure::Malformed(problem.to_string())
    }

    pub fn unreachable(step: &str, cause: impl Display) -> Failure {
        Failure::Unreachable(format!("{step}: {cause}"))
    }

    pub fn withheld(step: &str, cause: impl Display) -> Failure {
        Failure::Withheld(format!("{step}: {cause}"))
    }

    /// What the user is told after the command. The client's own error explains the rest.
    pub fn denial(&self, target: Option<&Target>) -> Option<Denial> {
        match (self, target) {
            (Failure::Refused(refusal), Some(to)) => Some(refusal.denial(&to.host, to.port)),
            (Failure::Malformed(_) | Failure::Withheld(_), Some(to)) => {
                Some(Denial::new(format!("talk to {to}"), self, None))
            }
            (Failure::Unauthenticated(Rejection::WrongOnceTooOften), _) => Some(Denial::new(
                "use the network for up to 30 minutes".into(),
                "a program on this machine kept giving the proxy a wrong password",
                None,
            )),
            _ => None,
        }
    }

    pub fn response(&self, target: Option<&Target>) -> Reply {
        let subject = target.map(|to| format!("{to}: ")).unwrap_or_default();
        let line = format!("skilljail: {subject}{self}");
        let (status, text) = match self {
            Failure::Malformed(_) => (StatusCode::BAD_REQUEST, line),
            Failure::Refused(refusal) => (StatusCode::FORBIDDEN, line + &mend(refusal)),
            Failure::Unreachable(_) | Failure::Withheld(_) => (StatusCode::BAD_GATEWAY, line),
            Failure::Unauthenticated(_) => {
                (StatusCode::PROXY_AUTHENTICATION_REQUIRED, self.to_string())
            }
        };
        let mut response = reply(Response::new(Full::from(text + "\n")));
        *response.status_mut() = status;

        let headers = response.headers_mut();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("text/plain"));
        if let Failure::Refused(refusal) = self
            && let Ok(reason) = HeaderValue::try_from(refusal.to_string())
        {
            headers.insert(BLOCKED, reason);
        }
        if let Failure::Unauthenticated(_) = self {
            headers.insert(PROXY_AUTHENTICATE, HeaderValue::from_static("Basic realm=\"proxy\""));
        }
        response
    }
}

fn mend(refusal: &NetRefusal) -> String {
    let rules = refusal.missing_rules().iter();
    let quoted: Vec<_> = rules.map(|rule| format!("\"{rule}\"")).collect();
    if quoted.is_empty() {
        return String::new();
    }
    format!("; to allow it, net.allow needs {}", quoted.join(" and "))
}
