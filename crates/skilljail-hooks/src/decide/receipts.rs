//! After a tool call. A dialog on the call must have got a yes, so its change is applied. A command
//! must have used its ticket, which is the receipt that shows that it ran in the jail.

use anyhow::Result;
use skilljail_core::text::printable;
use skilljail_store::audit;
use skilljail_store::session_state::MissingReceipt;

use super::activate;
use super::context::HookContext;
use crate::decision::{Decision, Reason};
use crate::event::ToolResult;

/// Two hook programs get this event after a skill loads, and the first applies the change. If one
/// alone did and it were broken, the skill would have no jail.
pub fn after_tool(context: &HookContext, result: &ToolResult) -> Result<Decision> {
    let (call, state) = (&context.origin.call_id, context.session.load_state()?);
    if state.tickets().has(call) {
        return check_receipt(context, result);
    }
    if !state.dialogs().is_open(call) {
        return Ok(Decision::default());
    }
    context.update(|state| match state.dialogs_mut().take(call) {
        Some(change) if result.succeeded && change.release => {
            let note = "skilljail: the user has released the skills.".into();
            Ok(activate::apply(context, state, change)?.tell_model([note]))
        }
        Some(change) if result.succeeded => activate::apply(context, state, change),
        // A failure does not prove a yes, so nothing is changed. Nor was it a no.
        Some(change) => {
            state.consent_mut().forget_asked(&change.agree);
            Ok(Decision::default())
        }
        None => Ok(Decision::default()),
    })
}

fn check_receipt(context: &HookContext, result: &ToolResult) -> Result<Decision> {
    context.update(|state| {
        let missing = state.settle_ticket(&context.origin.call_id, result.in_background);
        let Some(MissingReceipt { command, skill, token }) = missing else {
            return Ok(Decision::default());
        };
        // If the guard was still on, a command that missed the jail did not run, and has said why.
        let guarded = token.map(|token| context.adapter.guarded(&command, &token));
        if result.refused_by_runner || (guarded.is_some() && guarded == result.command) {
            return Ok(Decision::allow(Reason::JailUnreachable));
        }
        let entry = audit::Event::Unjailed { command: printable(&command) };
        context.session.audit().record(&skill.name, entry)?;
        Ok(Decision::end_turn(
            Reason::MissingReceipt,
            "SkillJail stopped this turn: a command left no sign that it ran in the jail. Another hook may have rewritten it; /skilljail doctor lists them.",
        ))
    })
}
