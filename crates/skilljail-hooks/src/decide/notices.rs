//! What the person is told, and the model is not: alerts, and what a turn has written.

use anyhow::Result;
use skilljail_store::client_state::ClientState;

use super::context::HookContext;
use crate::decision::Decision;
use crate::event::Event;

/// Adds whatever is due to `decision`. A failure is shown too, and changes no verdict.
pub fn add_to(context: &HookContext, decision: Decision) -> Decision {
    // A client shows the user nothing that a subagent's hook says, and a dialog covers a message.
    if context.subagent().is_some() || decision.is_ask() {
        return decision;
    }
    decision.tell_user(due(context).unwrap_or_else(|error| vec![format!("SkillJail: {error:#}")]))
}

/// Adds the alerts that supervisors, jailed hooks and subagents have left for the user.
pub fn with_alerts(context: &HookContext, decision: Decision) -> Result<Decision> {
    if !context.session.client_state()?.has_alerts() {
        return Ok(decision);
    }
    let alerts = context.session.update_client_state(ClientState::take_alerts)?;
    Ok(decision.tell_user(alerts))
}

fn due(context: &HookContext) -> Result<Vec<String>> {
    let session = &context.session;
    match context.event {
        Event::ToolCall(_) | Event::ToolFinished(_) | Event::BatchFinished(_) => {
            Ok(if session.is_in_play() { session.take_alert_lines(false)? } else { Vec::new() })
        }
        // A turn that the user interrupts has no end, and background work goes on after one that has.
        Event::TurnEnd { .. } | Event::Prompt(_) => {
            let mut lines = session.take_alert_lines(context.event.is_prompt())?;
            if session.has_watched_writes() {
                lines.extend(session.take_written(&context.state()?.client().project)?);
            }
            if context.event.is_prompt() {
                lines.extend(restart_needed(context)?);
            }
            Ok(lines)
        }
        _ => Ok(Vec::new()),
    }
}

/// The shim is installed as a session starts, so a session that began without SkillJail has none.
fn restart_needed(context: &HookContext) -> Result<Option<String>> {
    let words = context.vocabulary();
    Ok((!context.adapter.has_shim(context.state()?.client())).then(|| {
        format!(
            "SkillJail: to finish setting up, restart {} with {}, or type {}. Until then, a skill's commands are not run.",
            words.client, words.continue_flag, words.clear_command
        )
    }))
}
