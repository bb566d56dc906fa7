//! Tickets: the single-use right to run one command, under the skill that a hook chose for it.
//!
//! A hook issues a ticket before the client runs the command, and the runner redeems it. The
//! redeemed ticket is the receipt by which a later hook knows that the command reached the jail.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use skilljail_core::skill::Skill;
use subtle::ConstantTimeEq;

use super::lockout::Lockout;
use super::skills::LoadedSkill;
use crate::lifecycle::LifecycleState;

/// What the runner does for a valid ticket.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum TicketAction {
    /// Runs `command` with the permissions of the skill `under`.
    Run { command: String, under: LoadedSkill },
    /// Prints `message`. The command was a `skilljail request`, and that the client ran it proves
    /// that the user said yes.
    Confirm { message: String },
}

/// What becomes of a command that has reached the runner.
///
/// A refusal is not an `Err`, because the failed attempt must be saved for the lockout to count it.
#[derive(Clone, Debug, PartialEq)]
pub enum TicketOutcome {
    Accepted(TicketAction),
    /// The user has said yes to running this command with no jail.
    Outside(String),
    /// The user typed the command, so it runs with no jail.
    UsersOwn,
    Refused(TicketRefusal),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TicketRefusal {
    /// No unused ticket has the command's token.
    UnknownToken,
    LockedOut,
    Halted(LifecycleState),
    /// The command has no ticket, and there is no skill to run it under.
    NoSkillLoaded,
}

/// A command whose tool call has finished although the runner never saw it.
#[derive(Clone, Debug, PartialEq)]
pub struct MissingReceipt {
    pub command: String,
    pub skill: Skill,
    pub token: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Ticket {
    /// A secret that the rewritten command carries. A ticket with none is matched by the command's text.
    pub token: Option<String>,
    pub call_id: String,
    pub agent: Option<String>,
    pub action: TicketAction,
    pub is_redeemed: bool,
    /// The tool call has returned, and its shell may not have started yet.
    pub in_background: bool,
    /// [`Tickets::unticketed`] when the ticket was issued.
    pub unticketed_before: u64,
}

impl Ticket {
    /// Whether the command could still start after the main conversation's turn is over.
    fn outlives_turn(&self) -> bool {
        self.agent.is_some() || (self.in_background && !self.is_redeemed)
    }

    fn matches_text(&self, text: &str) -> bool {
        let is_same = matches!(&self.action, TicketAction::Run { command, .. } if command.trim() == text.trim());
        is_same && self.token.is_none() && !self.is_redeemed
    }
}

/// Shell code in a skill's text, which the client runs while it loads the skill. It has no tool
/// call, so it cannot be rewritten to carry a token.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct InlineCommand {
    pub command: String,
    pub under: LoadedSkill,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tickets {
    pub(super) issued: Vec<Ticket>,
    pub(super) inline: Vec<InlineCommand>,
    /// How many commands matched no ticket, as happens when another hook rewrites one.
    pub(super) unticketed: u64,
    pub(super) lockout: Lockout,
}

impl Tickets {
    pub fn is_empty(&self) -> bool {
        self.issued.is_empty()
    }

    pub fn has(&self, call_id: &str) -> bool {
        self.issued.iter().any(|ticket| ticket.call_id == call_id)
    }

    pub fn lockout(&self) -> &Lockout {
        &self.lockout
    }

    pub(super) fn issue(
        &mut self,
        call_id: &str,
        agent: Option<&str>,
        token: Option<String>,
        action: TicketAction,
    ) {
        self.issued.push(Ticket {
            token,
            call_id: call_id.into(),
            agent: agent.map(String::from),
            action,
            is_redeemed: false,
            in_background: false,
            unticketed_before: self.unticketed,
        });
    }

    pub(super) fn expect_inline(&mut self, command: &str, under: LoadedSkill) {
        self.inline.push(InlineCommand { command: command.into(), under });
    }

    /// The latest ticket whose command has yet to reach the runner.
    pub(super) fn latest_unredeemed(&self) -> Option<&Ticket> {
        self.issued.iter().rfind(|ticket| !ticket.is_redeemed)
    }

    /// Whether a subagent's command, or one in the background, has yet to reach the runner.
    pub(super) fn awaits_background_command(&self) -> bool {
        self.issued.iter().any(|ticket| ticket.outlives_turn() && !ticket.is_redeemed)
    }

    /// Whether a hook has announced exactly this text.
    pub(super) fn expects_text(&self, text: &str) -> bool {
        self.issued.iter().any(|ticket| ticket.matches_text(text))
            || self.inline.iter().any(|inline| inline.command.trim() == text.trim())
    }

    /// Compares every byte of every token, so that the time taken reveals nothing about any.
    pub(super) fn redeem_token(&mut self, token: &str, now: SystemTime) -> Option<Ticket> {
        let matches = |ticket: &&mut Ticket| {
            ticket.token.as_ref().is_some_and(|own| own.as_bytes().ct_eq(token.as_bytes()).into())
        };
        let found = self.issued.iter_mut().filter(matches).last();
        let Some(ticket) = found.filter(|ticket| !ticket.is_redeemed) else {
            self.lockout.fail(now);
            return None;
        };
        ticket.is_redeemed = true;
        Some(ticket.clone())
    }

    pub(super) fn redeem_text(&mut self, text: &str) -> Option<TicketAction> {
        if let Some(ticket) = self.issued.iter_mut().rfind(|ticket| ticket.matches_text(text)) {
            ticket.is_redeemed = true;
            return Some(ticket.action.clone());
        }
        let index = self.inline.iter().position(|inline| inline.command.trim() == text.trim())?;
        Some(TicketAction::Run { command: text.into(), under: self.inline.remove(index).under })
    }

    pub(super) fn count_unticketed(&mut self) {
        self.unticketed += 1;
    }

    pub(super) fn reset_lockout(&mut self) {
        self.lockout = Lockout::default();
    }

    pub(super) fn settle(&mut self, call_id: &str, in_background: bool) -> Option<MissingReceipt> {
        let is_settled = |ticket: &mut Ticket| {
            ticket.call_id == call_id && (ticket.is_redeemed || !in_background)
        };
        let settled = self.issued.extract_if(.., is_settled).last();
        for waiting in self.issued.iter_mut().filter(|ticket| ticket.call_id == call_id) {
            waiting.in_background = true;
        }
        // A command that matched no ticket was jailed too, and may be this one as another hook left it.
        let ticket = settled
            .filter(|ticket| !ticket.is_redeemed && self.unticketed <= ticket.unticketed_before)?;
        match ticket.action {
            TicketAction::Run { command, under } => {
                Some(MissingReceipt { command, skill: under.skill, token: ticket.token })
            }
            TicketAction::Confirm { .. } => None,
        }
    }

    /// Drops the tickets of a subagent that has stopped, except for its background commands.
    pub(super) fn revoke_for_agent(&mut self, agent: &str) {
        self.issued.retain(|ticket| ticket.agent.as_deref() != Some(agent) || ticket.in_background);
    }

    pub(super) fn revoke_foreground(&mut self) {
        self.issued.retain(Ticket::outlives_turn);
    }

    pub(super) fn revoke_all(&mut self) {
        self.issued.clear();
    }

    pub(super) fn forget_inline(&mut self) {
        self.inline.clear();
    }
}
