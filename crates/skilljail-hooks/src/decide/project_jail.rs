//! Holds a session in the project's jail when no skill's jail holds it: under `always_jail`, and once
//! a plugin's hook has put text into the conversation.

use std::time::SystemTime;

use anyhow::{Context, Result};
use skilljail_core::skill::Skill;
use skilljail_store::session_state::{LoadedSkill, SessionState};

use super::activate;
use super::context::{CannotJail, HookContext};
use crate::event::Event;

/// Called before the model acts. Returns what to tell it, if the jail is new.
pub fn hold(context: &HookContext) -> Result<Option<String>> {
    match context.event {
        Event::ToolCall(_) => hold_if_wanted(context).context(CannotJail),
        // A failure must not block the prompt, which may be the `/skilljail` that fixes it. The
        // first tool call reports it.
        Event::Prompt(_) => Ok(hold_if_wanted(context).unwrap_or_default()),
        _ => Ok(None),
    }
}

fn hold_if_wanted(context: &HookContext) -> Result<Option<String>> {
    let session = &context.session;
    let has_text = session.has_unheld_text();
    if !has_text && !session.store.always_jails()? {
        return Ok(None);
    }
    let (mut state, mut note) = (context.state()?, None);
    if is_needed(context, &state)? {
        let jail = Skill::project_jail(context.host());
        let jail = LoadedSkill { skill: jail, tree: String::new(), active: false, agent: None };
        (note, state) = context.update(|state| {
            // Another call of the same batch may have come first.
            if !is_needed(context, state)? {
                return Ok((None, state.clone()));
            }
            session.hold(state, jail.clone())?;
            state.open_turn(SystemTime::now());
            Ok((Some(activate::note_for_model(context, state, &jail)?), state.clone()))
        })?;
    }
    // Under a trusted skill the text stays unheld, and is held when that skill's turn is over.
    if has_text && !is_unjailed(context, &state)? {
        session.mark_text_held()?;
    }
    Ok(note)
}

fn is_unjailed(context: &HookContext, state: &SessionState) -> Result<bool> {
    let Some(loaded) = state.skills().governing(None) else { return Ok(true) };
    Ok(context.session.confinement(state, loaded)?.is_trusted())
}

/// A trusted skill has no jail during its own turn. After that it is no reason to have none.
fn is_needed(context: &HookContext, state: &SessionState) -> Result<bool> {
    let governing = state.skills().governing(None);
    Ok(!governing.is_some_and(|it| it.active || it.skill.is_project_jail())
        && (governing.is_none() || state.off_for(SystemTime::now()).is_none())
        && is_unjailed(context, state)?)
}
