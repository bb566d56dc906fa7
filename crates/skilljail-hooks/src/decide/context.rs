//! What every decision works with: the event, the client that sent it, and the session's state.

use std::time::SystemTime;

use anyhow::Result;
use skilljail_core::ceiling::{self, Ceiling};
use skilljail_core::client::Catalog;
use skilljail_core::denial::Denial;
use skilljail_core::host_env::HostEnv;
use skilljail_core::skill::Skill;
use skilljail_store::effective::SealReason;
use skilljail_store::session::Session;
use skilljail_store::session_state::{LoadedSkill, SessionState};
use skilljail_store::{audit, messages};

use super::inherit;
use crate::adapter::{Adapter, Vocabulary};
use crate::decision::{Decision, Reason};
use crate::event::{Event, Origin};

/// One event, in its session.
pub struct HookContext<'a> {
    pub(super) session: Session<'a>,
    pub(super) adapter: &'a dyn Adapter,
    pub(super) event: &'a Event,
    pub(super) origin: &'a Origin,
}

/// Context for an error that must block its call even if no skill is in play, because the call
/// would bring one in.
#[derive(Debug, thiserror::Error)]
#[error("stopped, because a skill cannot be jailed")]
pub struct CannotJail;

impl<'a> HookContext<'a> {
    pub(crate) fn new(
        session: Session<'a>,
        adapter: &'a dyn Adapter,
        event: &'a Event,
        origin: &'a Origin,
    ) -> Self {
        Self { session, adapter, event, origin }
    }

    pub(super) fn host(&self) -> &'a HostEnv {
        self.session.store.machine
    }

    pub(super) fn subagent(&self) -> Option<&'a str> {
        self.origin.subagent.as_deref()
    }

    pub(super) fn vocabulary(&self) -> &'static Vocabulary {
        self.adapter.vocabulary()
    }

    /// In strict mode, whatever would be asked about is refused.
    pub(super) fn is_strict(&self) -> Result<bool> {
        Ok(self.session.store.config()?.strict)
    }

    pub(super) fn catalog(&self, state: &SessionState) -> Catalog<'a> {
        state.client().catalog(self.host())
    }

    /// The skill whose policy applies to this event.
    pub(super) fn governing<'s>(&self, state: &'s SessionState) -> Option<&'s LoadedSkill> {
        state.skills().governing(self.subagent())
    }

    /// A copy of the session's state. It takes the session's `flock` only if the state is incomplete.
    pub(super) fn state(&self) -> Result<SessionState> {
        let state = self.session.load_state()?;
        if state.awaits_inheritance() || !state.client().is_known() {
            self.update(|state| Ok(state.clone()))
        } else {
            Ok(state)
        }
    }

    /// Brings the session's state up to date and runs `change` on it, under the session's `flock`.
    /// A call from inside `change` would deadlock.
    pub(super) fn update<T>(
        &self,
        change: impl FnOnce(&mut SessionState) -> Result<T>,
    ) -> Result<T> {
        self.session.update_state(|state| {
            if !state.client().is_known() {
                *state.client_mut() = self.adapter.describe();
            }
            // A client may not save the conversation until the model has answered.
            if state.awaits_inheritance() && matches!(self.event, Event::ToolCall(_)) {
                inherit::from_history(&self.session, state, self.adapter.history()?)?;
            }
            if self.subagent().is_none() && !self.origin.turn_id.is_empty() {
                state.follow_turn(&self.origin.turn_id, self.event.is_prompt());
            }
            if state.off_has_expired(SystemTime::now()) {
                self.session.set_off(state, None)?;
                self.session.alert(
                    "SkillJail is on again: the time that you turned it off for is over.".into(),
                )?;
            }
            if state.off_for(SystemTime::now()).is_some() && !Ceiling::in_force().allows_off() {
                self.session.set_off(state, None)?;
                self.session
                    .alert(format!("SkillJail is on again, because of {}.", ceiling::NAME))?;
            }
            change(state)
        })
    }

    /// [`Self::update`], for a change that cannot fail.
    pub(super) fn record(&self, change: impl FnOnce(&mut SessionState)) -> Result<()> {
        self.update(|state| {
            change(state);
            Ok(())
        })
    }

    /// Adds a denial to the audit log.
    pub(super) fn audit_denial(&self, skill: &Skill, denial: &Denial) -> Result<()> {
        Ok(self.session.audit().record(&skill.name, denial.into())?)
    }

    /// Refuses the call, logs that, and tells the agent how to request what was refused.
    pub(super) fn deny(&self, skill: &Skill, denial: Denial) -> Result<Decision> {
        self.audit_denial(skill, &denial)?;
        let lines =
            self.update(|state| Ok(self.session.report_denials(state, skill, &[denial])?))?;
        Ok(Decision::deny(Reason::OutsidePolicy, lines.join("\n")))
    }

    /// Refuses `action` because `skill` is sealed, and logs that.
    pub(super) fn deny_sealed(
        &self,
        state: &SessionState,
        skill: &Skill,
        seal: &SealReason,
        action: String,
    ) -> Result<Decision> {
        let refusal = audit::Event::refusal(action, audit::RefusalReason::Sealed);
        self.session.audit().record(&skill.name, refusal)?;
        Ok(Decision::deny(Reason::SkillIsSealed, messages::sealed(state, skill, seal)))
    }
}
