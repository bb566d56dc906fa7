//! The end of a batch of tool calls, which is the last moment before the model sees their results.
//!
//! If an edit in the batch [probed a closed file](edit_oracle), the turn ends here, and only a
//! person can begin the next one.

use std::time::SystemTime;

use anyhow::Result;
use skilljail_store::client_state::ClientState;

use super::context::HookContext;
use super::files::{edit_oracle, pins};
use super::unanswered;
use crate::decision::{Decision, Reason};
use crate::event::{BatchedCall, Prompt};

pub fn finished(context: &HookContext, calls: &[BatchedCall]) -> Result<Decision> {
    unanswered::record_dialogs(context, calls)?;
    if !context.session.is_in_play() {
        // A request that got a no has left its ticket, which would send later commands to the runner.
        if context.session.is_jailing() {
            context.record(|state| {
                calls.iter().for_each(|call| _ = state.settle_ticket(&call.id, false))
            })?;
        }
        return Ok(Decision::allow(Reason::NoSkillInPlay));
    }
    context.session.sweep()?;
    let probe = edit_oracle::find(context, calls, context.session.client_state()?.batch_began())?;
    pins::release(context, |id| calls.iter().any(|call| call.id == id))?;
    match (context.subagent(), probe) {
        (Some(_), None) => Ok(Decision::default()),
        (Some(subagent), Some(warning)) => end_subagent(context, subagent, warning),
        (None, probe) => finish_main_batch(context, probe),
    }
}

fn end_subagent(context: &HookContext, subagent: &str, warning: String) -> Result<Decision> {
    // A message would resume the subagent and show it the result. Messages to unknown agents ask.
    context.record(|state| state.forget_agent(subagent))?;
    context.session.alert(warning.clone())?;
    context.session.update_client_state(ClientState::subagent_probed)?;
    Ok(Decision::end_turn(Reason::EditOracle, warning))
}

fn finish_main_batch(context: &HookContext, probe: Option<String>) -> Result<Decision> {
    let session = &context.session;
    let (must_end_turn, mut alerts) = session.update_client_state(|client| {
        let must_end_turn = client.finish_batch(probe.is_some());
        // A subagent's batch can span several of the main conversation's.
        if session.load_state().is_ok_and(|state| !state.agents().any_running()) {
            client.begin_batch(SystemTime::now());
        }
        (must_end_turn, client.take_alerts())
    })?;
    alerts.extend(probe);
    if !must_end_turn {
        return Ok(Decision::default().tell_user(alerts));
    }
    // No `TurnEnd` event follows a turn that a hook has ended.
    context.record(|state| state.interrupt_turn())?;
    // A headless client prints messages for the user, but not the reason why a turn was ended.
    Ok(Decision::end_turn(Reason::EditOracle, alerts.join("\n")).tell_user(alerts))
}

/// Refuses a prompt that no person typed, while the result of a probe waits for the model.
pub fn refuse_automatic_prompt(context: &HookContext, prompt: &Prompt) -> Result<Option<Decision>> {
    let state = context.state()?;
    let is_automatic = prompt.is_notification
        || context.session.store.scheduled_by(&state.client().project, &prompt.text)?.is_some();
    let is_refused = context
        .session
        .update_client_state(|client| !client.admit_prompt(is_automatic, SystemTime::now()))?;
    let message = format!(
        "SkillJail held this automatic prompt back, because {} would see whether its guess at a closed file was right. Type a message to go on.",
        context.vocabulary().model
    );
    Ok(is_refused.then(|| Decision::deny(Reason::EditOracle, message)))
}
