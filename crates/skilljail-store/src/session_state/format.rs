//! The layout of `ledger.json`, and its lossless conversion to and from a [`SessionState`].
//!
//! This is format 1. A supervisor can outlive an upgrade and go on reading the file, so the names
//! and shapes here do not follow changes to the types in memory.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use skilljail_core::compose::Flow;
use skilljail_core::manifest::{Grant, Manifest};
use skilljail_core::skill::Skill;

use super::agents::Agents;
use super::client::ClientInfo;
use super::consent::{Consent, Development, SkillRule};
use super::dialogs::{
    Dialogs, OfferedApproval, OpenDialog, PendingChange, SkillApproval, SkillGrant, Widening,
};
use super::lockout::Lockout;
use super::off::OffPeriod;
use super::skills::{LoadedSkill, LoadedSkills};
use super::state::{SessionState, Usage};
use super::tickets::{InlineCommand, Ticket, TicketAction, Tickets};
use super::turn::Turn;
use crate::lifecycle::{Disconnection, LifecycleState};
use crate::lock::Lock;
use crate::stored::timestamp;

/// The whole file. A reader that knows only [`StoredState`] skips the other keys, and so allows less.
#[derive(Serialize, Deserialize)]
pub(crate) struct StateFile {
    #[serde(flatten)]
    state: StoredState,
    /// The widenings of each change in `pending`, and then of each in `offered`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    widenings: Vec<Vec<Widening>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    off: Option<OffPeriod>,
}

impl From<SessionState> for StateFile {
    fn from(mut state: SessionState) -> Self {
        let mut widenings: Vec<_> =
            changes(&mut state.dialogs).map(|it| it.widen.clone()).collect();
        while widenings.pop_if(|last| last.is_empty()).is_some() {}
        Self { widenings, off: state.off, state: state.into() }
    }
}

impl From<StateFile> for SessionState {
    fn from(file: StateFile) -> Self {
        let mut state = Self { off: file.off, ..file.state.into() };
        changes(&mut state.dialogs).zip(file.widenings).for_each(|(it, widen)| it.widen = widen);
        state
    }
}

fn changes(dialogs: &mut Dialogs) -> impl Iterator<Item = &mut PendingChange> {
    let open = dialogs.open.iter_mut().map(|it| &mut it.change);
    open.chain(dialogs.offered.iter_mut().map(|it| &mut it.change))
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StoredState {
    pub client: ClientInfo,
    pub state: LifecycleState,
    pub absence: Option<Disconnection>,
    pub skills: Vec<LoadedSkill>,
    pub turn_open: bool,
    pub turn_id: String,
    /// In RFC 3339, or empty.
    pub last_acted: String,
    pub turns: u64,
    pub inherits: bool,
    pub tickets: Vec<StoredTicket>,
    pub lockout: Lockout,
    pub inline: Vec<(String, LoadedSkill)>,
    pub unticketed: u64,
    pub pending: Vec<(String, StoredChange)>,
    pub offered: Vec<(String, String, StoredChange)>,
    pub refused: Vec<(String, Grant)>,
    pub granted: Vec<(String, Grant)>,
    pub asked: Vec<String>,
    pub agreed: Vec<String>,
    pub flows: Vec<Flow>,
    pub in_development: Vec<(String, Manifest)>,
    pub agents: Vec<String>,
    pub working: Vec<String>,
    pub plans: Vec<PathBuf>,
    pub used: BTreeMap<String, Usage>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredTicket {
    pub token: Option<String>,
    pub call: String,
    pub agent: Option<String>,
    pub errand: TicketAction,
    pub taken: bool,
    pub in_background: bool,
    pub unticketed_before: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StoredChange {
    pub approve: Vec<(Skill, Lock)>,
    pub enter: Vec<LoadedSkill>,
    pub beneath: bool,
    pub agree: Vec<String>,
    pub grant: Option<(Skill, Grant)>,
    pub release: bool,
}

fn map<T, U>(items: Vec<T>, convert: impl FnMut(T) -> U) -> Vec<U> {
    items.into_iter().map(convert).collect()
}

impl From<StoredState> for SessionState {
    fn from(it: StoredState) -> Self {
        let rule = |(skill_id, grant)| SkillRule { skill_id, grant };
        Self {
            client: it.client,
            lifecycle: it.state,
            disconnection: it.absence,
            skills: LoadedSkills(it.skills),
            awaits_inheritance: it.inherits,
            turn: Turn {
                is_open: it.turn_open,
                id: it.turn_id,
                last_activity: humantime::parse_rfc3339(&it.last_acted).ok(),
                ended: it.turns,
            },
            agents: Agents { known: it.agents, running: it.working },
            consent: Consent {
                denied: map(it.refused, rule),
                granted: map(it.granted, rule),
                asked: map(it.asked, Into::into),
                agreed: map(it.agreed, Into::into),
                in_development: map(it.in_development, |(skill_id, manifest)| Development {
                    skill_id,
                    manifest,
                }),
            },
            dialogs: Dialogs {
                open: map(it.pending, |(call_id, change)| OpenDialog {
                    call_id,
                    change: change.into(),
                }),
                offered: map(it.offered, |(name, question, change)| OfferedApproval {
                    name,
                    question,
                    change: change.into(),
                }),
            },
            tickets: Tickets {
                issued: map(it.tickets, Into::into),
                inline: map(it.inline, |(command, under)| InlineCommand { command, under }),
                unticketed: it.unticketed,
                lockout: it.lockout,
            },
            off: None,
            flows: it.flows,
            plans: it.plans,
            usage: it.used,
        }
    }
}

impl From<SessionState> for StoredState {
    fn from(state: SessionState) -> Self {
        let SessionState { turn, agents, consent, dialogs, tickets, .. } = state;
        let rule = |rule: SkillRule| (rule.skill_id, rule.grant);
        Self {
            client: state.client,
            state: state.lifecycle,
            absence: state.disconnection,
            skills: state.skills.0,
            turn_open: turn.is_open,
            turn_id: turn.id,
            last_acted: turn.last_activity.map(timestamp).unwrap_or_default(),
            turns: turn.ended,
            inherits: state.awaits_inheritance,
            tickets: map(tickets.issued, Into::into),
            lockout: tickets.lockout,
            inline: map(tickets.inline, |it| (it.command, it.under)),
            unticketed: tickets.unticketed,
            pending: map(dialogs.open, |it| (it.call_id, it.change.into())),
            offered: map(dialogs.offered, |it| (it.name, it.question, it.change.into())),
            refused: map(consent.denied, rule),
            granted: map(consent.granted, rule),
            asked: map(consent.asked, Into::into),
            agreed: map(consent.agreed, Into::into),
            flows: state.flows,
            in_development: map(consent.in_development, |it| (it.skill_id, it.manifest)),
            agents: agents.known,
            working: agents.running,
            plans: state.plans,
            used: state.usage,
        }
    }
}

impl From<StoredTicket> for Ticket {
    fn from(it: StoredTicket) -> Self {
        Self {
            token: it.token,
            call_id: it.call,
            agent: it.agent,
            action: it.errand,
            is_redeemed: it.taken,
            in_background: it.in_background,
            unticketed_before: it.unticketed_before,
        }
    }
}

impl From<Ticket> for StoredTicket {
    fn from(it: Ticket) -> Self {
        Self {
            token: it.token,
            call: it.call_id,
            agent: it.agent,
            errand: it.action,
            taken: it.is_redeemed,
            in_background: it.in_background,
            unticketed_before: it.unticketed_before,
        }
    }
}

impl From<StoredChange> for PendingChange {
    fn from(it: StoredChange) -> Self {
        Self {
            approve: map(it.approve, |(skill, lock)| SkillApproval { skill, lock }),
            load: it.enter,
            beneath: it.beneath,
            agree: map(it.agree, Into::into),
            grant: it.grant.map(|(skill, grant)| SkillGrant { skill, grant }),
            release: it.release,
            widen: Vec::new(),
        }
    }
}

impl From<PendingChange> for StoredChange {
    fn from(it: PendingChange) -> Self {
        Self {
            approve: map(it.approve, |it| (it.skill, it.lock)),
            enter: it.load,
            beneath: it.beneath,
            agree: map(it.agree, Into::into),
            grant: it.grant.map(|it| (it.skill, it.grant)),
            release: it.release,
        }
    }
}
