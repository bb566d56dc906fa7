//! What every kind of request has in common.

use anyhow::Result;
use skilljail_store::proposal::Proposal;
use skilljail_store::session_state::{PendingChange, QuestionId, SessionState};

use crate::decide::context::HookContext;

/// A skill can provoke any number of denials, so after this many noes it can request nothing more.
const MAX_DECLINED: usize = 3;

pub struct Request {
    /// The session remembers this, so that a no is final.
    pub id: QuestionId,
    pub question: String,
    pub change: PendingChange,
    /// What the agent is told after a yes.
    pub confirmation: String,
    /// The files that a yes writes.
    pub proposals: Vec<Proposal>,
}

impl Request {
    pub fn new(
        id: QuestionId,
        question: String,
        change: PendingChange,
        confirmation: String,
    ) -> Self {
        Self { id, question, change, confirmation, proposals: Vec::new() }
    }
}

/// An error that tells the agent why its request is not put to the user.
#[derive(Debug, thiserror::Error)]
#[error("skilljail: {0}")]
pub struct Refused(pub String);

pub fn refuse<T>(why: impl Into<String>) -> Result<T> {
    Err(Refused(why.into()).into())
}

pub fn check_requests_are_open(context: &HookContext, state: &SessionState) -> Result<()> {
    if context.is_strict()? {
        return refuse("strict mode is on, so nothing can be requested.");
    }
    if state.consent().declined_requests() >= MAX_DECLINED {
        return refuse(format!(
            "the user has declined {MAX_DECLINED} requests, so no more are put in this session. They can type /skilljail grant."
        ));
    }
    Ok(())
}
