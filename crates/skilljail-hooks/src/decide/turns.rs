//! The start and the end of a turn. A skill is active until its turn ends, and is then held.

use std::time::SystemTime;

use anyhow::{Context, Result};
use skilljail_store::config::AfterTurn;

use super::context::{CannotJail, HookContext};
use super::files::pins;
use super::{batch, loading, notices, styles};
use crate::decision::Decision;
use crate::event::Prompt;

pub fn begin(context: &HookContext, prompt: &Prompt) -> Result<Decision> {
    let session = &context.session;
    if session.is_in_play() {
        if let Some(refusal) = batch::refuse_automatic_prompt(context, prompt)? {
            return Ok(refusal);
        }
        session.sweep().context(CannotJail)?;
        context.record(|state| state.open_turn(SystemTime::now()))?;
    }
    // A notification only continues the work that the last prompt asked for.
    if !prompt.is_notification {
        session.start_undo_turn();
    }
    let decision = loading::scheduled(context, &prompt.text)?;
    // A plugin may have been turned on, or a style chosen, since the session began.
    let decision = styles::hold(context, decision).context(CannotJail)?;
    notices::with_alerts(context, decision)
}

pub fn end(context: &HookContext, may_have_background_work: bool) -> Result<Decision> {
    let state = context.session.load_state()?;
    if !state.is_in_play() && state.tickets().is_empty() && !state.dialogs().any_open() {
        return notices::with_alerts(context, Decision::default());
    }
    let after_turn = context.session.store.config()?.after_turn;
    if !may_have_background_work {
        // A batch that the user interrupted had no event at its end, and so left its pins behind.
        pins::release(context, |_| true)?;
    }
    context.update(|state| {
        state.finish_turn(may_have_background_work);
        // The end of a turn never undoes a pause or an abort.
        if after_turn == AfterTurn::Release
            && !may_have_background_work
            && !state.lifecycle().is_halted()
        {
            context.session.release_skills(state)?;
        }
        Ok(())
    })?;
    notices::with_alerts(context, Decision::default())
}
