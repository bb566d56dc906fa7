//! In a session that no person attends, a question is a refusal. It is logged as one, so that a
//! pipeline can fail on it.

use anyhow::Result;
use skilljail_core::text::printable;
use skilljail_store::audit::{Event, RefusalReason};

use super::context::HookContext;
use crate::event::BatchedCall;

/// For a question about `skill` that no dialog will settle.
pub fn record(context: &HookContext, skill: &str) -> Result<()> {
    if !context.origin.can_ask {
        let refusal = Event::refusal("go on", RefusalReason::Unanswered);
        context.session.audit().record(&printable(skill), refusal)?;
    }
    Ok(())
}

/// For a question whose yes changes no state, and so would leave no dialog open.
pub fn watch_question(context: &HookContext) -> Result<()> {
    if context.origin.can_ask {
        return Ok(());
    }
    context.record(|state| state.dialogs_mut().open(&context.origin.call_id, Default::default()))
}

/// For the dialogs on `calls` that are still open at the end of their batch, and so got no yes.
pub fn record_dialogs(context: &HookContext, calls: &[BatchedCall]) -> Result<()> {
    // A state that cannot be read has blocked the calls themselves, if a skill was involved.
    let state = (!context.origin.can_ask).then(|| context.session.load_state().ok()).flatten();
    let Some(mut state) = state else { return Ok(()) };
    for call in calls {
        if let Some(change) = state.dialogs_mut().take(&call.id) {
            let loaded = change.load.last().or(context.governing(&state));
            record(context, loaded.map_or("", |it| &it.skill.name))?;
        }
    }
    Ok(())
}
