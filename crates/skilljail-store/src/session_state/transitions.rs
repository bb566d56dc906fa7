//! The transitions that widen or end a session. Each returns the I/O that must go with it.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use skilljail_core::compose::Flow;
use skilljail_core::manifest::{Grant, GrantKind, Manifest};
use skilljail_core::skill::Skill;

use super::dialogs::{PendingChange, SkillApproval, SkillGrant, Widening};
use super::off::OffPeriod;
use super::skills::LoadedSkill;
use super::state::SessionState;
use super::tickets::{TicketAction, TicketOutcome, TicketRefusal};
use crate::lifecycle::{Disconnection, LifecycleState};
use crate::project::{ApprovedProfile, Holder};
use crate::{Result, StoreError};

/// Something that a transition needs done outside the state, in the order given.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum SideEffect {
    SaveLock(Box<SkillApproval>),
    SaveProfile {
        root: PathBuf,
        profile: Box<ApprovedProfile>,
    },
    SaveGrant {
        root: PathBuf,
        holder: Holder,
        grant: Grant,
    },
    /// A jail is about to write the skill, which therefore no longer counts as the user's own work.
    Disown(Skill),
    LogGrant {
        holder: Holder,
        grant: Grant,
    },
    /// The jails are off for this long, or with `None` on again.
    LogOff(Option<Duration>),
    LogLoad(LoadedSkill),
    LogRelease(LoadedSkill),
    LogTransition {
        from: LifecycleState,
        to: LifecycleState,
    },
    /// The skill's next change starts a new undo journal.
    EndActivation {
        skill_id: String,
    },
    StopJails,
}

type SideEffects = Result<Vec<SideEffect>>;

/// The lifecycle.
impl SessionState {
    pub(crate) fn transition(&mut self, to: LifecycleState, now: SystemTime) -> SideEffects {
        let from = self.lifecycle;
        if !from.may_become(to) {
            return Err(StoreError::Transition { from, to });
        }
        self.lifecycle = to;
        self.disconnection = (to == LifecycleState::Disconnected)
            .then_some(Disconnection { since: now, was_paused: from == LifecycleState::Paused });
        Ok(vec![SideEffect::LogTransition { from, to }])
    }

    /// Makes a pending session active once it has a skill.
    pub(crate) fn start_if_loaded(&mut self, now: SystemTime) -> SideEffects {
        if self.lifecycle == LifecycleState::Pending && !self.skills.is_empty() {
            return self.transition(LifecycleState::Active, now);
        }
        Ok(Vec::new())
    }

    /// Begins a new session in the conversation of one that is over.
    fn restart(&mut self) {
        self.lifecycle = LifecycleState::Pending;
        self.tickets.reset_lockout();
        self.usage.clear();
    }

    /// The process `pid` has died. That is ignored if another client has taken the session over.
    pub(crate) fn client_lost(&mut self, pid: i32, now: SystemTime) -> SideEffects {
        if self.client.pid == Some(pid) && self.lifecycle.may_become(LifecycleState::Disconnected) {
            return self.transition(LifecycleState::Disconnected, now);
        }
        Ok(Vec::new())
    }

    pub(crate) fn abort_after_grace(&mut self, grace: Duration, now: SystemTime) -> SideEffects {
        if self.remaining_grace(grace, now) == Some(Duration::ZERO) {
            return self.transition(LifecycleState::Aborted, now);
        }
        Ok(Vec::new())
    }

    /// A clean exit completes the session, unless it is paused: only the user ends a pause.
    pub(crate) fn client_exited(&mut self, now: SystemTime) -> SideEffects {
        self.end_turn();
        match self.lifecycle {
            LifecycleState::Active => self.transition(LifecycleState::Completed, now),
            LifecycleState::Paused => self.transition(LifecycleState::Disconnected, now),
            _ => Ok(Vec::new()),
        }
    }

    /// A client has resumed the conversation. The loaded skills stay loaded.
    pub(crate) fn client_returned(&mut self, now: SystemTime) -> SideEffects {
        let mut effects = Vec::new();
        if let Some(Disconnection { was_paused, .. }) = self.disconnection {
            effects.extend(self.transition(LifecycleState::Active, now)?);
            if was_paused {
                effects.extend(self.transition(LifecycleState::Paused, now)?);
            }
        } else if self.lifecycle.is_over() {
            effects.push(SideEffect::StopJails);
            self.restart();
        }
        effects.extend(self.start_if_loaded(now)?);
        Ok(effects)
    }
}

/// Loading and releasing skills.
impl SessionState {
    pub(crate) fn apply(&mut self, change: PendingChange, now: SystemTime) -> SideEffects {
        let approvals = change.approve.into_iter();
        let mut effects: Vec<_> = approvals.map(|it| SideEffect::SaveLock(it.into())).collect();
        change.agree.into_iter().for_each(|question| self.consent.agree(question));
        let for_skill = change.grant.map(|SkillGrant { skill, grant }| Widening::GrantForSession {
            holder: Holder::skill(&skill),
            grant,
        });
        effects.extend(for_skill.into_iter().chain(change.widen).flat_map(|it| self.widen(it)));
        for loaded in change.load {
            // With skills still loaded, a restart would lift an abort, which only the user may do.
            if self.skills.is_empty() && self.lifecycle.is_over() {
                self.restart();
            }
            effects.push(SideEffect::LogLoad(loaded.clone()));
            if self.skills.get(&loaded.skill).is_none_or(|known| loaded.active && !known.active) {
                effects.push(SideEffect::EndActivation { skill_id: loaded.skill.id.clone() });
            }
            self.skills.insert(loaded, change.beneath);
            self.turn.is_open = true;
        }
        effects.extend(self.start_if_loaded(now)?);
        if change.release {
            effects.extend(self.release(now)?);
        }
        Ok(effects)
    }

    fn widen(&mut self, widening: Widening) -> Vec<SideEffect> {
        match widening {
            Widening::ApproveProfile { root, profile } => {
                vec![SideEffect::SaveProfile { root, profile }]
            }
            Widening::GrantAlways { root, holder, grant } => {
                vec![SideEffect::SaveGrant { root, holder, grant }]
            }
            Widening::GrantForSession { holder, grant } => {
                self.consent.grant(&holder, grant.clone());
                vec![SideEffect::LogGrant { holder, grant }]
            }
            Widening::Develop(skill) => {
                if !self.consent.is_developing(&skill) {
                    self.consent.develop(&skill, Manifest::workspace_only());
                }
                let grant =
                    Grant { kind: GrantKind::Write, value: skill.root.to_string_lossy().into() };
                vec![
                    SideEffect::LogGrant { holder: Holder::project(), grant },
                    SideEffect::Disown(skill),
                ]
            }
            // `skilljail exec` logs the command as it starts it.
            Widening::RunOutside(_) => Vec::new(),
        }
    }

    /// Turns the jails off for `length`, or with `None` on.
    pub(crate) fn set_off(&mut self, length: Option<Duration>, now: SystemTime) -> SideEffects {
        let was_off = self.off.is_some();
        self.off = length.map(|length| OffPeriod { since: now, length });
        Ok(Vec::from_iter((was_off || length.is_some()).then_some(SideEffect::LogOff(length))))
    }

    /// Loads a skill, and leaves the turn open or closed as it is.
    pub(crate) fn hold(&mut self, loaded: LoadedSkill, now: SystemTime) -> SideEffects {
        let was_open = self.turn.is_open;
        let effects = self.apply(PendingChange::loading(vec![loaded]), now)?;
        self.turn.is_open = was_open;
        Ok(effects)
    }

    pub(crate) fn inherit(
        &mut self,
        skills: Vec<LoadedSkill>,
        flows: &[Flow],
        now: SystemTime,
    ) -> SideEffects {
        self.skills.inherit(skills);
        self.flows.extend_from_slice(flows);
        self.awaits_inheritance = false;
        self.start_if_loaded(now)
    }

    /// The flows are kept, because what the model has read stays in the conversation.
    pub(crate) fn release(&mut self, now: SystemTime) -> SideEffects {
        let mut effects = Vec::new();
        if self.lifecycle != LifecycleState::Pending && !self.lifecycle.is_over() {
            effects.extend(self.transition(LifecycleState::Completed, now)?);
        }
        self.awaits_inheritance = false;
        self.dialogs.withdraw_offers();
        effects.push(SideEffect::StopJails);
        effects.extend(self.skills.take_all().into_iter().map(SideEffect::LogRelease));
        Ok(effects)
    }
}

/// Redeeming tickets.
impl SessionState {
    /// Matches the command `text`, which carries `token`, to its ticket, and uses that up. If the
    /// command had a dialog, the change that the user has thereby said yes to is returned too.
    ///
    /// `was_interrupted` says whether the user has interrupted the model since the given time.
    pub(crate) fn redeem(
        &mut self,
        text: &str,
        token: Option<&str>,
        was_interrupted: impl FnOnce(Option<SystemTime>) -> bool,
        now: SystemTime,
    ) -> (TicketOutcome, Option<PendingChange>) {
        let refused = |refusal| (TicketOutcome::Refused(refusal), None);
        self.client.has_handed_over = true;
        // A command that a hook has announced may happen to quote a token. That is not a guess at one.
        let (action, call_id) = if let Some(token) = token
            && !self.tickets.expects_text(text)
        {
            let Some(ticket) = self.tickets.redeem_token(token, now) else {
                return refused(TicketRefusal::UnknownToken);
            };
            (ticket.action, Some(ticket.call_id))
        } else if !self.tickets.awaits_background_command()
            && was_interrupted(self.turn.last_activity)
        {
            return (TicketOutcome::UsersOwn, None);
        } else {
            match self.tickets.redeem_text(text).or_else(|| self.run_unticketed(text)) {
                Some(action) => (action, None),
                None => return refused(TicketRefusal::NoSkillLoaded),
            }
        };
        if self.tickets.lockout().left(now).is_some() {
            return refused(TicketRefusal::LockedOut);
        }
        if self.is_halted() {
            return refused(TicketRefusal::Halted(self.lifecycle));
        }
        let confirmed = call_id.and_then(|call_id| {
            self.tickets.reset_lockout();
            self.dialogs.take(&call_id)
        });
        let outside = confirmed.iter().flat_map(|it| &it.widen).find_map(|it| match it {
            Widening::RunOutside(command) => Some(TicketOutcome::Outside(command.clone())),
            _ => None,
        });
        (outside.unwrap_or(TicketOutcome::Accepted(action)), confirmed)
    }

    /// A command that matches no ticket is jailed all the same. Another hook has probably rewritten
    /// the latest command, so it runs under the skill that governs that command's agent.
    fn run_unticketed(&mut self, text: &str) -> Option<TicketAction> {
        let agent = self.tickets.latest_unredeemed().and_then(|ticket| ticket.agent.as_deref());
        let under = self.skills.governing(agent)?.clone();
        self.tickets.count_unticketed();
        Some(TicketAction::Run { command: text.into(), under })
    }
}
