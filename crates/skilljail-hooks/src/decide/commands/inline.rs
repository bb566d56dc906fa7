//! Inline shell: commands in a skill's text, which the client runs as it loads the skill.
//!
//! A hook cannot rewrite these, so they carry no token. The session records each command's text
//! with its skill, and opens the turn, which makes the shim pass every command to the jail.

use std::time::SystemTime;

use anyhow::Result;
use skilljail_store::effective::Confinement;
use skilljail_store::session_state::PendingChange;

use crate::decide::context::HookContext;
use crate::decide::tickets;
use crate::decision::{Decision, Reason};
use crate::event::InlineShell;

pub fn decide(context: &HookContext, inline: &InlineShell) -> Result<Decision> {
    context.update(|state| {
        // Inline shell runs only once the loading call has been allowed, so its dialog got a yes.
        if let Some(change) = state.dialogs_mut().take(&inline.loading_call) {
            // The end of that call is where the model gets its note about each skill.
            let notes = PendingChange::loading(change.load.clone());
            state.dialogs_mut().open(&inline.loading_call, notes);
            context.session.apply_change(state, change)?;
        }
        let deny = |message| Ok(Decision::deny(Reason::SkillNotFound, message));
        let skill = match context.catalog(state).named(&inline.skill) {
            Ok(skill) => skill,
            Err(_) if inline.is_builtin => return Ok(Decision::default()),
            Err(_) => return deny("SkillJail cannot find this skill's files"),
        };
        let Some(loaded) = state.skills().get(&skill).cloned() else {
            return deny("SkillJail did not see this skill load");
        };
        if let Confinement::Sealed(seal) = context.session.confinement(state, &loaded)? {
            return context.deny_sealed(state, &skill, &seal, "run inline shell".into());
        }
        state.expect_inline(&inline.command, loaded, SystemTime::now());
        let refusal = tickets::check_route_to_jail(context, state);
        Ok(refusal.unwrap_or(Decision::allow(Reason::SentToJail)))
    })
}
