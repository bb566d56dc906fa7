//! What SkillJail knows about one conversation, and the transitions that change it.
//!
//! No transition here does I/O or reads the clock. One that must be logged, or that affects the
//! jails, is private to this crate and returns its side effects, which
//! [`Session`](crate::session::Session) then performs. So no caller can load a skill, grant a rule
//! or resume a session without an entry in the audit log.

mod agents;
mod client;
mod consent;
mod dialogs;
pub(crate) mod format;
mod lockout;
mod off;
mod question;
pub(crate) mod skills;
mod state;
#[cfg(test)]
mod tests;
mod tickets;
mod transitions;
mod turn;

pub use agents::Agents;
pub use client::ClientInfo;
pub use consent::Consent;
pub use dialogs::{Dialogs, OfferedApproval, PendingChange, SkillApproval, SkillGrant, Widening};
pub use lockout::Lockout;
pub use question::QuestionId;
pub use skills::{LoadedSkill, LoadedSkills};
pub use state::{SessionState, Usage};
pub use tickets::{MissingReceipt, TicketAction, TicketOutcome, TicketRefusal, Tickets};
pub(crate) use transitions::SideEffect;
