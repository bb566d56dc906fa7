//! While a session is paused, disconnected or aborted, its skills stay in play and no tool runs.

use anyhow::Result;
use skilljail_core::text::printable;
use skilljail_store::lifecycle::LifecycleState;
use skilljail_store::session_state::{ClientInfo, SessionState};
use skilljail_store::{audit, messages};

use super::context::HookContext;
use crate::decision::{Decision, Reason};
use crate::event::Event;

/// `None` if the event is to be decided as usual.
pub fn refusal(context: &HookContext) -> Result<Option<Decision>> {
    let tool = match context.event {
        Event::ToolCall(call) => &call.name,
        Event::InlineShell(_) => context.vocabulary().shell_tool,
        _ => return Ok(None),
    };
    if !context.session.is_halted() {
        return Ok(None);
    }
    context.update(|state| {
        adopt_orphaned_session(context, state)?;
        let Some(why) = messages::halted(state.lifecycle()) else { return Ok(None) };
        let (action, reason) =
            (format!("use {}", printable(tool)), audit::RefusalReason::Halted(state.lifecycle()));
        let skill = context.governing(state).map_or("", |loaded| &loaded.skill.name);
        context.session.audit().record(skill, audit::Event::refusal(action, reason))?;
        let message = format!("skilljail: not run, because {why}.");
        Ok(Some(Decision::deny(Reason::SessionNotRunning, message)))
    })
}

/// Two client processes can share a conversation. When one exits, the session passes to the other.
fn adopt_orphaned_session(context: &HookContext, state: &mut SessionState) -> Result<()> {
    let caller = ClientInfo { pid: context.origin.client_pid, ..state.client().clone() };
    if matches!(state.lifecycle(), LifecycleState::Disconnected | LifecycleState::Completed)
        && (caller.pid.is_none() || caller.is_running())
    {
        *state.client_mut() = caller;
        context.session.client_returned(state)?;
    }
    Ok(())
}
