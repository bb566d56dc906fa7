//! Shell commands. While a skill is in play, each command is sent to one skill's jail.

pub mod inline;
mod operands;
mod self_grant_check;

use std::path::PathBuf;

use anyhow::{Context, Result};
use skilljail_core::skill::Skill;
use skilljail_core::text::printable;
use skilljail_store::effective::Confinement;
use skilljail_store::session_state::SessionState;

use super::admission::Admission;
use super::context::{CannotJail, HookContext};
use super::implicit_load::{self, FileUse};
use super::{activate, requests, tickets};
use crate::adapter::DialogTopic;
use crate::decision::{Decision, Reason};
use crate::event::ToolCall;

use operands::Operands;

pub fn decide(context: &HookContext, command: &str) -> Result<Decision> {
    if let Some(decision) = requests::intercept(context, command)? {
        return Ok(decision);
    }
    let (state, operands) = (context.state()?, Operands::of(context, command));
    let skill_at = |path: &PathBuf| implicit_load::skill_at(context, &state, path);
    let run = operands.script.as_ref().and_then(skill_at);
    let mut read: Vec<Skill> = operands.paths.iter().filter_map(skill_at).collect();
    read.dedup();
    read.retain(|skill| run.as_ref().is_none_or(|run| run.id != skill.id));

    if state.skills().is_empty() && read.is_empty() && run.is_none() {
        implicit_load::record_credential_reads(context, &operands.paths)?;
        let question = self_grant_check::question(command);
        return Ok(question.unwrap_or(Decision::allow(Reason::NoSkillInPlay)));
    }
    context.update(|state| under_skill(context, state, command, run, &read)).context(CannotJail)
}

/// Only the command would go to the jail, and the WebSocket would go unchecked.
pub fn refuse_websocket(call: &ToolCall) -> Decision {
    let tool = printable(&call.name);
    let message = format!("skilljail: give {tool} a command or a WebSocket, and not both.");
    Decision::deny(Reason::MalformedCall, message)
}

/// `run` is the skill whose script the command runs, and `read` are the others whose files it names.
fn under_skill(
    context: &HookContext,
    state: &mut SessionState,
    command: &str,
    run: Option<Skill>,
    read: &[Skill],
) -> Result<Decision> {
    let run = run.map(|skill| implicit_load::as_loaded(state, &skill)).transpose()?;
    let mut admission = Admission::empty();
    for skill in read {
        // One dialog approves a whole plugin, and holding one of its skills jails them all alike.
        if admission.approves(skill) {
            continue;
        }
        let loaded = implicit_load::as_loaded(state, skill)?;
        admission = admission.and(implicit_load::admit(context, state, &loaded, FileUse::Read)?);
    }
    if let Some(loaded) = &run {
        admission = admission.and(implicit_load::admit(context, state, loaded, FileUse::Run)?);
    }
    let Some(change) = admission.change() else {
        return activate::with_dialog(context, state, admission);
    };

    let topic = DialogTopic::Command { runs_skill_script: run.is_some() };
    let taking_over = change.load.last().filter(|_| !change.beneath);
    let Some(under) = run.or_else(|| taking_over.or(context.governing(state)).cloned()) else {
        return Ok(Decision::allow(Reason::NoSkillInPlay));
    };
    let is_approved_by_a_yes = admission.approves(&under.skill);
    let mut decision = if context.adapter.shows_dialog(topic) {
        activate::with_dialog(context, state, admission)?
    } else {
        activate::with_request(context, state, &under.skill.name, admission)?
    };
    if decision.is_deny() {
        return Ok(decision);
    }
    match context.session.confinement(state, &under)? {
        Confinement::Sealed(seal) if !is_approved_by_a_yes => {
            let action = format!("run {}", printable(command));
            return context.deny_sealed(state, &under.skill, &seal, action);
        }
        Confinement::Trusted if decision.is_allow() => {
            let allow = decision.if_allowed_because(Reason::SkillIsTrusted);
            decision = self_grant_check::question(command).unwrap_or(allow);
        }
        _ => decision = decision.if_allowed_because(Reason::SentToJail),
    }
    let refusal = tickets::check_route_to_jail(context, state);
    Ok(refusal.unwrap_or_else(|| tickets::send_to_jail(context, state, command, under, decision)))
}
