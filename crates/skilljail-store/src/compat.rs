//! Deprecated names from earlier releases. Each is an alias of, or a wrapper around, its successor.

#![allow(deprecated)]

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use skilljail_core::authorize::check_approvals_are_the_users;
use skilljail_core::client::Catalog;
use skilljail_core::compose::Principal;
use skilljail_core::denial::Denial;
use skilljail_core::host_env::Env;
use skilljail_core::manifest::Limits;
use skilljail_core::policy::Policy;
use skilljail_core::skill::{Digest, Skill};
use skilljail_core::workspace::Workspace;

use self::force::Force;
use self::ledger::{Effect, Ledger};
use self::redeem::Redemption;
use crate::approval::Offer;
use crate::audit::Audit;
use crate::effective::{SealReason, seal_reason};
use crate::lifecycle::LifecycleState;
use crate::limits::EffectiveLimits;
use crate::lock::ApprovalStatus;
use crate::session::Session;
use crate::session_state::{LoadedSkill, SessionState, TicketOutcome, TicketRefusal};
use crate::{Result, Store, StoreError, messages};

#[deprecated(note = "use `create_private_dir`")]
pub fn make_folder(path: &Path) -> Result<()> {
    crate::create_private_dir(path)
}

pub mod allowance {
    #[deprecated(note = "use `limits::EffectiveLimits`")]
    pub type Allowance = crate::limits::EffectiveLimits;
    #[deprecated(note = "use `session_state::Usage`")]
    pub type Usage = crate::session_state::Usage;
}

pub mod audit {
    #[deprecated(note = "use `LogEntry`")]
    pub type Entry = crate::audit::LogEntry;
    #[deprecated(note = "use `TamperFinding`")]
    pub type Finding = crate::audit::TamperFinding;
}

pub mod config {
    #[deprecated(note = "use `JailConfig`")]
    pub type Jail = crate::config::JailConfig;
}

pub mod force {
    use std::path::Path;

    use skilljail_core::manifest::Manifest;

    use crate::effective::{Confinement, SealReason};
    use crate::lock::Lock;

    #[deprecated(note = "use `effective::Confinement`")]
    #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
    pub enum Force {
        Sealed,
        Jailed { manifest: Box<Manifest>, editable: bool },
        Trusted,
    }

    impl Force {
        pub fn of_lock(lock: &Lock, project: &Path) -> Self {
            Self::of(Confinement::preview_of_lock(lock, project))
        }

        pub(super) fn of(confinement: Confinement) -> Self {
            match confinement {
                Confinement::Sealed(_) => Self::Sealed,
                Confinement::Trusted => Self::Trusted,
                Confinement::Jailed(it) => {
                    let mut manifest = it.manifest().clone();
                    it.grants().iter().for_each(|grant| manifest.add(grant));
                    Self::Jailed { manifest: manifest.into(), editable: it.is_editable() }
                }
            }
        }

        pub(super) fn preview(&self) -> Confinement {
            match self.clone() {
                Self::Sealed => Confinement::Sealed(SealReason::NotApproved),
                Self::Trusted => Confinement::Trusted,
                Self::Jailed { manifest, editable: false } => Confinement::preview(*manifest),
                Self::Jailed { manifest, .. } => Confinement::preview_of_development(*manifest),
            }
        }
    }
}

pub mod guard {
    #[deprecated(note = "use `skilljail_core::client::shell_shim`")]
    pub use skilljail_core::client::shell_shim::{guarded, marked, may_close_guard, token_of};
}

pub mod ledger {
    use std::time::SystemTime;

    use skilljail_core::skill::Skill;

    #[deprecated(note = "use `session_state::TicketAction`")]
    pub use crate::session_state::TicketAction as Errand;
    use crate::session_state::format::{StoredChange, StoredState, StoredTicket};
    use crate::session_state::{ClientInfo, LoadedSkill, SessionState, Usage, skills};

    #[deprecated(note = "use `session_state::SessionState`")]
    pub type Ledger = StoredState;
    #[deprecated(note = "use `session_state::ClientInfo`")]
    pub type Client = ClientInfo;
    #[deprecated(note = "use `session_state::LoadedSkill`")]
    pub type InPlay = LoadedSkill;
    #[deprecated(note = "use `session_state::PendingChange`")]
    pub type Effect = StoredChange;
    #[deprecated(note = "use `SessionState::issue_ticket`")]
    pub type Ticket = StoredTicket;

    #[deprecated(note = "use the methods of `session_state::SessionState`")]
    pub fn remember<T: PartialEq>(items: &mut Vec<T>, item: T) {
        crate::bounded::push_unique(items, item);
    }

    impl Ticket {
        pub fn outlives_turn(&self) -> bool {
            self.agent.is_some() || (self.in_background && !self.taken)
        }
    }

    impl Ledger {
        pub(super) fn to_state(&self) -> SessionState {
            self.clone().into()
        }

        pub(super) fn change<T>(&mut self, change: impl FnOnce(&mut SessionState) -> T) -> T {
            let mut state = self.to_state();
            let outcome = change(&mut state);
            *self = state.into();
            outcome
        }

        pub fn governing(&self, agent: Option<&str>) -> Option<&LoadedSkill> {
            skills::governing(&self.skills, agent)
        }

        pub fn entry(&self, skill: &Skill) -> Option<&LoadedSkill> {
            self.skills.iter().find(|loaded| loaded.skill.id == skill.id)
        }

        pub fn any_active(&self) -> bool {
            self.to_state().skills().any_active()
        }

        pub fn is_in_play(&self) -> bool {
            self.to_state().is_in_play()
        }

        pub fn is_jailing(&self) -> bool {
            self.to_state().is_jailing()
        }

        pub fn note_activity(&mut self) {
            self.last_acted = crate::stored::timestamp(SystemTime::now());
        }

        pub fn pause_turn(&mut self) {
            self.change(SessionState::end_foreground_work);
        }

        pub fn end_turn(&mut self) {
            self.change(SessionState::end_turn);
        }

        pub fn take_pending(&mut self, call: &str) -> Option<Effect> {
            self.change(|state| state.dialogs_mut().take(call)).map(Into::into)
        }

        pub fn usage(&mut self, skill: &Skill) -> &mut Usage {
            self.used.entry(skill.id.clone()).or_default()
        }
    }
}

pub mod lock {
    #[deprecated(note = "use `ApprovalStatus`")]
    pub use crate::lock::ApprovalStatus as Standing;
    #[deprecated(note = "use `UserGrant`")]
    pub type Granted = crate::lock::UserGrant;
}

pub mod lockout {
    #[deprecated(note = "use `session_state::Lockout`")]
    pub type Lockout = crate::session_state::Lockout;
}

pub mod redeem {
    #[deprecated(note = "use `ticket::TicketOutcome`")]
    pub enum Redemption {
        Errand(crate::ticket::TicketAction),
        UsersOwn,
        Refused(String),
    }
}

pub mod state {
    #[deprecated(note = "use `lifecycle::GracePeriod`")]
    pub use crate::lifecycle::GracePeriod as Grace;
    #[deprecated(note = "use `lifecycle::LifecycleState`")]
    pub use crate::lifecycle::LifecycleState as State;
    #[deprecated(note = "use `lifecycle::Disconnection`")]
    pub type Absence = crate::lifecycle::Disconnection;
}

pub mod undo;

impl LifecycleState {
    #[deprecated(note = "use `is_halted` and `messages::halted`")]
    pub fn standstill(self) -> Option<&'static str> {
        messages::halted(self)
    }
}

impl Audit {
    #[deprecated(note = "use `with_skill_hash`")]
    pub fn about(self, tree_sha256: &str) -> Self {
        self.with_skill_hash(tree_sha256)
    }

    #[deprecated(note = "use `redacting`")]
    pub fn hiding(self, names: &[String], env: &Env) -> Self {
        self.redacting(names, env)
    }
}

impl Offer {
    #[deprecated(note = "use `needs_explicit_approval`")]
    pub fn needs_naming(&self) -> bool {
        self.needs_explicit_approval()
    }
}

impl Store<'_> {
    #[deprecated(note = "use `effective_limits`")]
    pub fn allowance(&self, manifest: Limits) -> Result<EffectiveLimits> {
        self.effective_limits(manifest)
    }

    #[deprecated(note = "use `data_dir`")]
    pub fn data_folder(&self, skill: &Skill) -> PathBuf {
        self.data_dir(skill)
    }

    #[deprecated(note = "use `approval_status`")]
    pub fn standing(&self, skill: &Skill, files: &Digest) -> Result<ApprovalStatus> {
        self.approval_status(skill, files)
    }
}

impl<'a> Session<'a> {
    #[deprecated(note = "use `load_state`")]
    pub fn read(&self) -> Result<Ledger> {
        self.load_state().map(Into::into)
    }

    #[deprecated(note = "use `update_state`")]
    pub fn update<T, E: From<StoreError>>(
        &self,
        change: impl FnOnce(&mut Ledger) -> std::result::Result<T, E>,
    ) -> std::result::Result<T, E> {
        self.update_state(|state| {
            let mut ledger = state.clone().into();
            let outcome = change(&mut ledger)?;
            *state = ledger.into();
            Ok(outcome)
        })
    }

    #[deprecated(note = "use `reset_state`")]
    pub fn reset(&self, ledger: &Ledger) -> Result<()> {
        self.reset_state(&ledger.to_state())
    }

    #[deprecated(note = "use `flock`")]
    pub fn lock(&self, name: &str) -> Result<File> {
        self.flock(name)
    }

    #[deprecated(note = "use `is_halted`")]
    pub fn stands_still(&self) -> bool {
        self.is_halted()
    }

    #[deprecated(note = "use `temp_dir`")]
    pub fn temp_folder(&self, skill: &Skill) -> PathBuf {
        self.temp_dir(skill)
    }

    #[deprecated(note = "use `env_file_snippet`")]
    pub fn hand_over(&self) -> String {
        self.env_file_snippet()
    }

    #[deprecated(note = "use `ClientInfo::workspace`")]
    pub fn workspace(&self, ledger: &Ledger) -> Result<Workspace> {
        Ok(ledger.client.workspace(self.store.machine)?)
    }

    #[deprecated(note = "use `ClientInfo::catalog`")]
    pub fn catalog(&self, ledger: &Ledger) -> Catalog<'a> {
        ledger.client.catalog(self.store.machine)
    }

    #[deprecated(note = "use `confinement`")]
    pub fn force(&self, ledger: &Ledger, entry: &LoadedSkill) -> Result<Force> {
        self.confinement(&ledger.to_state(), entry).map(Force::of)
    }

    #[deprecated(note = "use `messages::sealed`")]
    pub fn sealed_notice(&self, ledger: &Ledger, skill: &Skill) -> String {
        let moved = check_approvals_are_the_users(self.store.machine, &ledger.client.project).err();
        let reason = moved.and_then(|refusal| seal_reason(refusal).ok());
        messages::sealed(&ledger.to_state(), skill, &reason.unwrap_or(SealReason::NotApproved))
    }

    #[deprecated(note = "use `authorize` to start a jail, and otherwise `resolve_policy`")]
    pub fn policy(&self, ledger: &Ledger, skill: &Skill, force: &Force) -> Result<Policy> {
        self.resolve_policy(&ledger.to_state(), skill, &force.preview())
    }

    #[deprecated(note = "use `composition_party`")]
    pub fn party(&self, ledger: &Ledger, skill: &Skill, force: &Force) -> Result<Principal> {
        self.composition_party(&ledger.to_state(), skill, &force.preview())
    }

    #[deprecated(note = "use `apply_change`")]
    pub fn apply(&self, ledger: &mut Ledger, effect: Effect) -> Result<()> {
        ledger.change(|state| self.apply_change(state, effect.into()))
    }

    #[deprecated(note = "use `release_skills`")]
    pub fn release(&self, ledger: &mut Ledger) -> Result<()> {
        ledger.change(|state| self.release_skills(state))
    }

    #[deprecated(note = "use `report_denials`")]
    pub fn explain(
        &self,
        ledger: &mut Ledger,
        skill: &Skill,
        denials: &[Denial],
    ) -> Result<Vec<String>> {
        ledger.change(|state| self.report_denials(state, skill, denials))
    }

    #[deprecated(note = "use `redeem_ticket`")]
    pub fn redeem(&self, ledger: &mut Ledger, text: &str) -> Result<Redemption> {
        Ok(match ledger.change(|state| self.redeem_ticket(state, text))? {
            TicketOutcome::Accepted(action) => Redemption::Errand(action),
            TicketOutcome::UsersOwn => Redemption::UsersOwn,
            TicketOutcome::Outside(_) => Redemption::Refused("update SkillJail".into()),
            TicketOutcome::Refused(TicketRefusal::NoSkillLoaded) => {
                return Err(StoreError::NotRun(messages::NO_SKILL_LOADED));
            }
            TicketOutcome::Refused(refusal) => {
                Redemption::Refused(messages::ticket_refusal(refusal))
            }
        })
    }

    #[deprecated(note = "use `transition`")]
    pub fn transit(&self, ledger: &mut Ledger, to: LifecycleState) -> Result<()> {
        ledger.change(|state| self.transition(state, to))
    }

    #[deprecated(note = "`apply_change` and `inherit` start the session")]
    pub fn begin(&self, ledger: &mut Ledger) -> Result<()> {
        ledger.change(|state| self.commit(state, SessionState::start_if_loaded))
    }

    #[deprecated(note = "use `client_lost`")]
    pub fn lose_client(&self, ledger: &mut Ledger, pid: i32) -> Result<()> {
        ledger.change(|state| self.client_lost(state, pid))
    }

    #[deprecated(note = "use `remaining_grace`")]
    pub fn grace_left(&self, ledger: &Ledger) -> Option<Duration> {
        self.remaining_grace(&ledger.to_state())
    }

    #[deprecated(note = "use `refresh_lifecycle`")]
    pub fn catch_up(&self, ledger: &mut Ledger) -> Result<()> {
        ledger.change(|state| self.refresh_lifecycle(state))
    }

    #[deprecated(note = "use `client_returned`")]
    pub fn reconnect(&self, ledger: &mut Ledger) -> Result<()> {
        ledger.change(|state| self.client_returned(state))
    }
}
