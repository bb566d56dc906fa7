//! The proxy's side of the audit log. A request that cannot be audited is not sent.
//!
//! A request has one record, which holds its outcome and so can only be written after the DNS
//! lookup and the dial. The rule is therefore enforced at two points:
//!
//! 1. [`Auditor::check_writable`] comes before any DNS lookup, dial or TLS handshake.
//! 2. [`Auditor::commit`] comes before any byte from the jail is sent on.
//!
//! If the log fails between the two, the connection is closed unused, and the first check then
//! fails until a write has succeeded again.

use std::io;
use std::sync::Mutex;

use skilljail_core::denial::Denial;
use skilljail_core::mutex::lock_ignoring_poison;

use crate::failure::Failure;
use crate::target::Target;

/// The client chooses the method, at any length. The longest registered method has 17 letters.
const MAX_METHOD_LENGTH: usize = 20;

/// Where the proxy's records go. Both methods run on the proxy's only thread, so all traffic waits
/// for them. An error from either stops the request, and is shown to the user but not to the
/// client.
pub trait AuditSink: Send + Sync {
    /// Fails if a record could not be written at this moment.
    fn check_writable(&self) -> io::Result<()>;

    /// Writes `record`. Its `denial` should reach the user even if the write fails.
    fn record(&self, record: RequestRecord) -> io::Result<()>;
}

/// The outcome of one request. It never holds a query, a header or a credential.
#[derive(Clone, Debug, PartialEq)]
pub struct RequestRecord {
    /// The HTTP method, `TCP` for a forwarded connection, or empty if the request was not HTTP.
    pub method: String,
    /// Empty, with port 0, when the request named no valid destination.
    pub host: String,
    pub port: u16,
    /// Whether the policy allowed the request, even if the destination then could not be reached.
    pub allowed: bool,
    /// Why the request was refused, or why an allowed destination was not reached.
    pub reason: Option<String>,
    /// The notice for the user. It can name a refused URL path, so it must stay out of the log.
    pub denial: Option<Denial>,
}

impl RequestRecord {
    fn new(method: &str, target: Option<&Target>, failure: Option<&Failure>) -> RequestRecord {
        RequestRecord {
            method: method.chars().take(MAX_METHOD_LENGTH).collect(),
            host: target.map(|to| to.host.to_string()).unwrap_or_default(),
            port: target.map_or(0, |to| to.port),
            allowed: failure.is_none_or(Failure::was_allowed),
            reason: failure.map(Failure::to_string),
            denial: failure.and_then(|failure| failure.denial(target)),
        }
    }
}

pub(crate) struct Auditor {
    sink: Box<dyn AuditSink>,
    /// The latest record, if writing it failed.
    unwritten: Mutex<Option<RequestRecord>>,
}

impl Auditor {
    pub fn new(sink: Box<dyn AuditSink>) -> Auditor {
        Auditor { sink, unwritten: Mutex::default() }
    }

    /// Fails unless the log can be expected to take the next record.
    pub fn check_writable(&self) -> Result<(), Failure> {
        // The sink's check can miss a fault, so after a failed write only a real write is proof.
        let unwritten = lock_ignoring_poison(&self.unwritten).take();
        unwritten.map_or(Ok(()), |record| self.write(record))?;
        self.sink.check_writable().map_err(Failure::Unaudited)
    }

    /// Records `outcome` and returns it. A success, which holds the connection to the server,
    /// is returned only if its record was written.
    pub fn commit<T>(
        &self,
        method: &str,
        target: &Target,
        outcome: Result<T, Failure>,
    ) -> Result<T, Failure> {
        let record = RequestRecord::new(method, Some(target), None);
        outcome
            .and_then(|opened| self.write(record).map(|()| opened))
            .inspect(|_| log::debug!("{target}: allowed"))
            .inspect_err(|failure| self.record_failure(method, Some(target), failure))
    }

    /// Records a request that is not sent.
    pub fn record_failure(&self, method: &str, target: Option<&Target>, failure: &Failure) {
        match target {
            Some(target) => log::debug!("{target}: not sent: {failure}"),
            None => log::debug!("no destination: not sent: {failure}"),
        }
        // The request is already stopped, and `write` remembers an error for the next one.
        let _ = self.write(RequestRecord::new(method, target, Some(failure)));
    }

    fn write(&self, record: RequestRecord) -> Result<(), Failure> {
        // The user is given the denial once, so a retry leaves it out.
        let retry = RequestRecord { denial: None, ..record.clone() };
        let written = self.sink.record(record);
        *lock_ignoring_poison(&self.unwritten) = written.is_err().then_some(retry);
        written
            .inspect_err(|error| log::debug!("cannot write the audit log: {error}"))
            .map_err(Failure::Unaudited)
    }
}
