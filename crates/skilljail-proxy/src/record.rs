//! What the audit log is told about a request.

use skilljail_core::denial::Denial;

use crate::failure::Failure;
use crate::target::Target;

/// A method is the client's own text, of any length. The longest registered one has 17 letters.
const MAX_METHOD_LENGTH: usize = 20;

/// One request's fate. It never holds a query, a header or a credential.
#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    /// The HTTP method, `TCP` for a forwarded connection, or empty if the request was not HTTP.
    pub method: String,
    /// Empty, with port 0, when the request named no valid destination.
    pub host: String,
    pub port: u16,
    /// Whether the policy let it pass. A destination that then cannot be reached is still allowed.
    pub allowed: bool,
    /// Why it was refused, or why an allowed destination was not reached.
    pub reason: Option<String>,
    /// What the user is to be told. It can name a refused path, so it is not for the log.
    pub denial: Option<Denial>,
}

impl Record {
    pub(crate) fn new(method: &str, target: Option<&Target>, failure: Option<&Failure>) -> Record {
        Record {
            method: method.chars().take(MAX_METHOD_LENGTH).collect(),
            host: target.map(|to| to.host.to_string()).unwrap_or_default(),
            port: target.map_or(0, |to| to.port),
            allowed: matches!(failure, None | Some(Failure::Unreachable(_) | Failure::Withheld(_))),
            reason: failure.map(Failure::to_string),
            denial: failure.and_then(|failure| failure.denial(target)),
        }
    }
}
