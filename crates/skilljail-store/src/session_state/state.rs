//! [`SessionState`] itself: its parts, and the transitions that have no side effect.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use skilljail_core::compose::Flow;
use skilljail_core::manifest::Grant;
use skilljail_core::skill::Skill;

use super::agents::Agents;
use super::client::ClientInfo;
use super::consent::Consent;
use super::dialogs::Dialogs;
use super::off::OffPeriod;
use super::skills::{LoadedSkill, LoadedSkills};
use super::tickets::{MissingReceipt, TicketAction, Tickets};
use super::turn::Turn;
use crate::bounded::push_unique;
use crate::lifecycle::{Disconnection, LifecycleState};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct SessionState {
    pub(super) client: ClientInfo,
    pub(super) lifecycle: LifecycleState,
    /// Set exactly while `lifecycle` is `Disconnected`.
    pub(super) disconnection: Option<Disconnection>,
    pub(super) skills: LoadedSkills,
    /// The session continues another's conversation, whose skills it has yet to take over.
    pub(super) awaits_inheritance: bool,
    pub(super) turn: Turn,
    pub(super) agents: Agents,
    pub(super) consent: Consent,
    pub(super) off: Option<OffPeriod>,
    pub(super) dialogs: Dialogs,
    pub(super) tickets: Tickets,
    /// Credentials that may be in the model's context (R1).
    pub(super) flows: Vec<Flow>,
    /// The plan files that this session created.
    pub(super) plans: Vec<PathBuf>,
    /// By skill id.
    pub(super) usage: BTreeMap<String, Usage>,
}

/// What one skill has used of its limits in this session.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    /// Calls of the file tools that read.
    pub reads: u64,
    /// Calls of the file tools that write.
    pub writes: u64,
    /// Bytes, by file tools and commands together.
    pub written: u64,
}

impl SessionState {
    pub fn new(client: ClientInfo) -> Self {
        Self { client, ..Self::default() }
    }

    pub fn client(&self) -> &ClientInfo {
        &self.client
    }

    pub fn client_mut(&mut self) -> &mut ClientInfo {
        &mut self.client
    }

    pub fn lifecycle(&self) -> LifecycleState {
        self.lifecycle
    }

    pub fn skills(&self) -> &LoadedSkills {
        &self.skills
    }

    pub fn agents(&self) -> &Agents {
        &self.agents
    }

    pub fn consent(&self) -> &Consent {
        &self.consent
    }

    pub fn consent_mut(&mut self) -> &mut Consent {
        &mut self.consent
    }

    pub fn dialogs(&self) -> &Dialogs {
        &self.dialogs
    }

    pub fn dialogs_mut(&mut self) -> &mut Dialogs {
        &mut self.dialogs
    }

    pub fn tickets(&self) -> &Tickets {
        &self.tickets
    }

    /// Whether a skill's text is, or may be, in the conversation.
    pub fn is_in_play(&self) -> bool {
        !self.skills.is_empty() || self.awaits_inheritance
    }

    /// Whether every command and tool call must be refused.
    pub fn is_halted(&self) -> bool {
        self.is_in_play() && self.lifecycle.is_halted()
    }

    /// Whether the client's shell must hand its next command to the runner.
    pub fn is_jailing(&self) -> bool {
        (self.turn.is_open && !self.skills.is_empty()) || self.tickets.latest_unredeemed().is_some()
    }

    /// How much of `grace` is left. `None` unless the session is disconnected.
    pub fn remaining_grace(&self, grace: Duration, now: SystemTime) -> Option<Duration> {
        let elapsed = now.duration_since(self.disconnection?.since).unwrap_or_default();
        Some(grace.saturating_sub(elapsed))
    }

    /// How much longer the user has turned the jails off for. `None` if they are on.
    pub fn off_for(&self, now: SystemTime) -> Option<Duration> {
        self.off?.left(now)
    }

    /// Whether the jails have come back on by themselves, and that is not yet on record.
    pub fn off_has_expired(&self, now: SystemTime) -> bool {
        self.off.is_some_and(|off| off.left(now).is_none())
    }

    pub fn awaits_inheritance(&self) -> bool {
        self.awaits_inheritance
    }

    /// Marks a session that continues another's conversation, so that it is in play from the start.
    pub fn await_inheritance(&mut self) {
        self.awaits_inheritance = true;
    }

    /// Adds skills with no audit entry. It is for a copy of the state that is never saved, to judge
    /// what would follow from loading them.
    pub fn assume_loaded(&mut self, skills: &[LoadedSkill]) {
        skills.iter().for_each(|loaded| self.skills.insert(loaded.clone(), false));
    }

    /// The loaded skill that was last denied something for want of `grant`.
    pub fn skill_denied(&self, grant: &Grant) -> Option<&LoadedSkill> {
        self.consent.skills_denied(grant).find_map(|id| self.skills.by_id(id))
    }

    pub fn flows(&self) -> &[Flow] {
        &self.flows
    }

    pub fn record_flow(&mut self, flow: Flow) {
        push_unique(&mut self.flows, flow);
    }

    pub fn owns_plan(&self, path: &Path) -> bool {
        self.plans.iter().any(|plan| plan == path)
    }

    pub fn record_plan(&mut self, path: &Path) {
        push_unique(&mut self.plans, path.into());
    }

    pub fn usage(&self, skill: &Skill) -> Usage {
        self.usage.get(&skill.id).copied().unwrap_or_default()
    }

    pub fn usage_mut(&mut self, skill: &Skill) -> &mut Usage {
        self.usage.entry(skill.id.clone()).or_default()
    }
}

/// Turns.
impl SessionState {
    /// How many turns have ended with a skill loaded.
    pub fn turn_count(&self) -> u64 {
        self.turn.ended
    }

    /// A prompt has been submitted, so the model may act.
    pub fn open_turn(&mut self, now: SystemTime) {
        self.turn.is_open = true;
        self.turn.last_activity = Some(now);
    }

    /// A prompt was answered without the model, so no event will end its turn. An active skill
    /// means that an earlier turn is still running, and that one stays open.
    pub fn close_turn_if_idle(&mut self) {
        self.turn.is_open &= self.skills.any_active();
    }

    /// Notes the turn id of an event from the main conversation. If a new prompt finds the last
    /// turn still open, the user interrupted that turn.
    pub fn follow_turn(&mut self, id: &str, is_new_prompt: bool) {
        if id.is_empty() || id == self.turn.id {
            return;
        }
        if self.turn.is_open && is_new_prompt {
            self.interrupt_turn();
        }
        self.turn.id = id.into();
    }

    /// The turn is over, and the client has not said whether background work goes on.
    pub fn interrupt_turn(&mut self) {
        self.finish_turn(true);
        if !self.agents.any_running() && self.tickets.is_empty() {
            self.end_turn();
        }
    }

    /// The model has stopped. While background work goes on, the skills stay active for it.
    pub fn finish_turn(&mut self, has_background_work: bool) {
        self.turn.ended += 1;
        if has_background_work { self.end_foreground_work() } else { self.end_turn() }
    }

    pub(crate) fn end_foreground_work(&mut self) {
        self.turn.is_open = false;
        self.tickets.revoke_foreground();
    }

    /// Nothing is running. Tickets and unanswered dialogs lapse, and active skills become held.
    pub fn end_turn(&mut self) {
        self.turn.is_open = false;
        self.tickets.revoke_all();
        self.tickets.forget_inline();
        self.dialogs.close_all();
        self.agents.stop_all();
        self.skills.hold_all();
    }
}

/// Subagents.
impl SessionState {
    pub fn agent_started(&mut self, id: &str) {
        self.agents.start(id);
    }

    /// The subagent's skills stay loaded, because what it read comes back in its report.
    pub fn agent_stopped(&mut self, id: &str) {
        self.agents.stop(id);
        self.tickets.revoke_for_agent(id);
    }

    /// Makes the subagent unknown, so that a message which would resume it is asked about.
    pub fn forget_agent(&mut self, id: &str) {
        self.agents.forget(id);
    }
}

/// Tickets.
impl SessionState {
    /// A ticket with no `token` is redeemed by the exact text of its command.
    pub fn issue_ticket(
        &mut self,
        call_id: &str,
        agent: Option<&str>,
        token: Option<String>,
        action: TicketAction,
        now: SystemTime,
    ) {
        self.turn.last_activity = Some(now);
        self.tickets.issue(call_id, agent, token, action);
    }

    /// Announces a skill's inline shell command. That has no ticket, so the turn is opened to jail it.
    pub fn expect_inline(&mut self, command: &str, under: LoadedSkill, now: SystemTime) {
        self.open_turn(now);
        self.tickets.expect_inline(command, under);
    }

    /// Removes the ticket of a tool call that has returned, and reports a command that never reached
    /// the runner. The ticket of a call `in_background` is kept until its command arrives.
    pub fn settle_ticket(&mut self, call_id: &str, in_background: bool) -> Option<MissingReceipt> {
        self.tickets.settle(call_id, in_background)
    }

    pub fn clear_tickets(&mut self) {
        self.tickets.revoke_all();
    }
}
