//! Matches a command to its single-use ticket, which names the skill whose policy applies.

use std::time::SystemTime;

use skilljail_core::client::{shell_shim, transcript};

pub use crate::session_state::{TicketAction, TicketOutcome, TicketRefusal};

use crate::audit::{Event, RefusalReason};
use crate::session::Session;
use crate::session_state::SessionState;
use crate::{Result, stored};

impl Session<'_> {
    /// Uses up the ticket of the command `text`, and applies the change of any dialog about it: a
    /// client runs such a command only after the user's yes.
    pub fn redeem_ticket(&self, state: &mut SessionState, text: &str) -> Result<TicketOutcome> {
        let is_hex = |token: &&str| token.bytes().all(|byte| byte.is_ascii_hexdigit());
        let token = shell_shim::token_of(text).filter(is_hex);
        let file = state.client().transcript.clone();
        let was_interrupted = |since: Option<SystemTime>| {
            transcript::was_interrupted_since(
                &file,
                &since.map(stored::timestamp).unwrap_or_default(),
            )
        };
        let (outcome, confirmed) = state.redeem(text, token, was_interrupted, SystemTime::now());
        log::debug!(
            "session {}: command {} a token: {}",
            self.id,
            if token.is_some() { "with" } else { "without" },
            describe(&outcome)
        );
        if let TicketOutcome::Refused(refusal) = outcome {
            self.audit_refusal(state, refusal)?;
        }
        if let Some(change) = confirmed {
            self.apply_change(state, change)?;
        }
        Ok(outcome)
    }

    fn audit_refusal(&self, state: &SessionState, refusal: TicketRefusal) -> Result<()> {
        let skill = state.skills().governing(None).map_or("", |loaded| &loaded.skill.name);
        let record = |reason| self.audit().record(skill, Event::refusal("run a command", reason));
        // An error would discard the state, and with it the failure that the lockout must count.
        match refusal {
            TicketRefusal::UnknownToken => record(RefusalReason::UnknownTicket).or(Ok(())),
            TicketRefusal::LockedOut => record(RefusalReason::LockedOut).or(Ok(())),
            TicketRefusal::Halted(lifecycle) => record(RefusalReason::Halted(lifecycle)),
            TicketRefusal::NoSkillLoaded => Ok(()),
        }
    }
}

/// For the debug log, which must hold neither the command nor its token.
fn describe(outcome: &TicketOutcome) -> String {
    match outcome {
        TicketOutcome::Accepted(TicketAction::Run { under, .. }) => {
            format!("runs under {}", under.skill.name)
        }
        TicketOutcome::Accepted(TicketAction::Confirm { .. }) => "confirms a request".into(),
        TicketOutcome::Outside(_) => "runs outside, on a yes".into(),
        TicketOutcome::UsersOwn => "the user's own, after an interrupt".into(),
        TicketOutcome::Refused(refusal) => format!("refused, {refusal:?}"),
    }
}
