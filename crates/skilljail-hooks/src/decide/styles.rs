//! A plugin's output style is in the system prompt from the start, with no event at which to refuse
//! it. So it is held, like a skill whose text is already in the conversation.

use std::time::SystemTime;

use anyhow::Result;
use skilljail_store::config::AfterTurn;
use skilljail_store::session_state::{LoadedSkill, SessionState};

use super::activate;
use super::context::HookContext;
use crate::decision::Decision;
use crate::event::Event;

/// Holds each style that is in use and has not been in play before, and adds its notes to `decision`.
pub fn hold(context: &HookContext, mut decision: Decision) -> Result<Decision> {
    let client = context.session.client_state()?;
    let mut styles = context.catalog(&context.state()?).styles_in_force(&client.invocation);
    // A style that the user released stays released. With `after_turn = "release"` every turn ends
    // in a release, so the style is held again for each.
    if !styles.is_empty() && context.session.store.config()?.after_turn == AfterTurn::Hold {
        styles.retain(|style| !client.has_had_text_from(&style.id));
    }
    for style in styles {
        let style = LoadedSkill::held(style)?;
        decision = context.update(|state| hold_one(context, state, &style, decision))?;
        context.session.update_client_state(|client| client.record_text_from(style.skill.id))?;
    }
    Ok(decision)
}

fn hold_one(
    context: &HookContext,
    state: &mut SessionState,
    style: &LoadedSkill,
    mut decision: Decision,
) -> Result<Decision> {
    let confinement = context.session.confinement(state, style)?;
    if confinement.is_trusted() || state.skills().get(&style.skill).is_some() {
        return Ok(decision);
    }
    context.session.hold(state, style.clone())?;
    if matches!(context.event, Event::Prompt(_)) {
        state.open_turn(SystemTime::now());
    }
    if confinement.is_sealed() {
        decision = decision.tell_user([activate::offer_approval(context, state, &style.skill)?]);
    }
    Ok(decision.tell_model([activate::note_for_model(context, state, style)?]))
}
