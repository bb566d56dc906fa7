//! Runs the transitions of a [`SessionState`] that have side effects: audit entries, locks, jails.
//!
//! Call these inside [`Session::update_state`], which saves the result.

use std::time::{Duration, SystemTime};

use skilljail_core::compose::Flow;
use skilljail_core::skill::Skill;

use super::Session;
use crate::Result;
use crate::audit::{Event, RefusalReason};
use crate::lifecycle::LifecycleState;
use crate::project::ProjectGrant;
use crate::session_state::{LoadedSkill, PendingChange, SessionState, SideEffect};

impl Session<'_> {
    /// Makes a change that the user has said yes to, or that needs no question.
    pub fn apply_change(&self, state: &mut SessionState, change: PendingChange) -> Result<()> {
        let granted = change.grant.iter().map(|granted| &granted.skill);
        let affected: Vec<Skill> =
            change.load.iter().map(|loaded| &loaded.skill).chain(granted).cloned().collect();
        self.commit(state, |state, now| state.apply(change, now))?;
        affected.iter().try_for_each(|skill| self.record_reach(state, skill))
    }

    /// Loads a skill without opening a turn, for when the model is not about to act.
    pub fn hold(&self, state: &mut SessionState, loaded: LoadedSkill) -> Result<()> {
        let skill = loaded.skill.clone();
        self.commit(state, |state, now| state.hold(loaded, now))?;
        self.record_reach(state, &skill)
    }

    /// Takes over the skills and flows of the conversation that this session continues.
    pub fn inherit(
        &self,
        state: &mut SessionState,
        skills: Vec<LoadedSkill>,
        flows: &[Flow],
    ) -> Result<()> {
        self.commit(state, |state, now| state.inherit(skills, flows, now))
    }

    /// Unloads every skill and stops the jails. That completes the session, so it fails while the
    /// session is paused or disconnected.
    pub fn release_skills(&self, state: &mut SessionState) -> Result<()> {
        self.commit(state, SessionState::release)
    }

    /// Turns the jails off for `length`, or with `None` on. Only a person may do the first.
    pub fn set_off(&self, state: &mut SessionState, length: Option<Duration>) -> Result<()> {
        self.commit(state, |state, now| state.set_off(length, now))
    }

    /// Fails unless [`LifecycleState::may_become`] allows it. The jails follow when the state is saved.
    pub fn transition(&self, state: &mut SessionState, to: LifecycleState) -> Result<()> {
        self.commit(state, |state, now| state.transition(to, now))
    }

    /// The client with process id `pid` has died.
    pub fn client_lost(&self, state: &mut SessionState, pid: i32) -> Result<()> {
        self.commit(state, |state, now| state.client_lost(pid, now))
    }

    /// The client is exiting cleanly.
    pub fn client_exited(&self, state: &mut SessionState) -> Result<()> {
        self.commit(state, SessionState::client_exited)
    }

    /// A client has resumed the conversation. Its skills stay loaded and jailed.
    pub fn client_returned(&self, state: &mut SessionState) -> Result<()> {
        self.commit(state, SessionState::client_returned)
    }

    /// Notices a dead client and an expired grace period. A supervisor does that as they happen,
    /// but a session that has run no command has no supervisor.
    pub fn refresh_lifecycle(&self, state: &mut SessionState) -> Result<()> {
        if let Some(pid) = state.client().pid.filter(|_| !state.client().is_running()) {
            self.client_lost(state, pid)?;
        }
        self.commit(state, |state, now| state.abort_after_grace(self.grace(), now))
    }

    /// How long a disconnected session's jails are kept.
    pub fn grace(&self) -> Duration {
        self.store.config().map(|config| config.grace).unwrap_or_default().0
    }

    /// `None` unless the session is disconnected.
    pub fn remaining_grace(&self, state: &SessionState) -> Option<Duration> {
        state.remaining_grace(self.grace(), SystemTime::now())
    }

    /// Changes `state` only if the transition and all of its side effects succeed.
    pub(crate) fn commit(
        &self,
        state: &mut SessionState,
        transition: impl FnOnce(&mut SessionState, SystemTime) -> Result<Vec<SideEffect>>,
    ) -> Result<()> {
        let mut next = state.clone();
        for effect in transition(&mut next, SystemTime::now())? {
            self.perform(effect)?;
        }
        *state = next;
        Ok(())
    }

    fn perform(&self, effect: SideEffect) -> Result<()> {
        let id = &self.id;
        match effect {
            SideEffect::SaveLock(it) => self.store.approve(Some(id), &it.skill, &it.lock)?,
            SideEffect::SaveProfile { root, profile } => {
                self.store.approve_profile(Some(id), &root, *profile)?
            }
            SideEffect::SaveGrant { root, holder, grant } => {
                let granted = ProjectGrant { holder, grant, declare: Vec::new(), is_typed: false };
                self.store.grant_in_project(Some(id), &root, granted)?;
            }
            SideEffect::Disown(skill) => self.store.disown(&skill)?,
            SideEffect::LogGrant { holder, grant } => {
                log::debug!("session {id}: {} is granted a `{}` rule", holder.name, grant.kind);
                self.audit().record(&holder.name, Event::Grant { grant, lasting: false })?;
            }
            SideEffect::LogOff(Some(length)) => {
                let command = format!("skilljail off {}", humantime::format_duration(length));
                self.audit().record("", Event::Start { command, trusted: true })?;
            }
            // An unwritable log must not keep the jails off.
            SideEffect::LogOff(None) => {
                let _ = self
                    .audit()
                    .record("", Event::Start { command: "skilljail on".into(), trusted: false });
            }
            SideEffect::LogLoad(LoadedSkill { skill, tree, active, agent }) => {
                log::debug!("session {id}: {} loaded, active {active}, by {agent:?}", skill.name);
                self.audit()
                    .record(&skill.name, Event::Activation { tree_sha256: tree, active })?;
            }
            SideEffect::LogRelease(LoadedSkill { skill, .. }) => {
                log::debug!("session {id}: {} released", skill.name);
                self.audit().record(&skill.name, Event::Release)?;
            }
            SideEffect::LogTransition { from, to } => {
                log::debug!("session {id}: {from} -> {to}");
                let recorded = self.audit().record("", Event::State { from, to });
                // Every other transition stops the jails, which an unwritable log must not prevent.
                if to == LifecycleState::Active {
                    recorded?;
                }
            }
            SideEffect::EndActivation { skill_id } => self.end_activation(&skill_id),
            SideEffect::StopJails => self.stop_jails(),
        }
        Ok(())
    }

    /// No hook sees what a command reads, so the credentials that a loaded skill may read count as
    /// read from the start (R1). A sealed skill is logged as refused.
    fn record_reach(&self, state: &mut SessionState, skill: &Skill) -> Result<()> {
        let Some(loaded) = state.skills().get(skill) else { return Ok(()) };
        let confinement = self.confinement(state, loaded)?;
        // A pipeline must be able to tell, even if the agent then tries nothing.
        if confinement.is_sealed() {
            self.audit()
                .record(&skill.name, Event::refusal("do its work", RefusalReason::Sealed))?;
        }
        let party = self.composition_party(state, skill, &confinement)?;
        party.flows().into_iter().for_each(|flow| state.record_flow(flow));
        Ok(())
    }
}
