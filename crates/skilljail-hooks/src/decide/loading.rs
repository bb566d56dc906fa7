//! The routes by which the client loads a skill: a tool call, a typed name, a scheduled prompt.

use anyhow::{Context, Result};
use skilljail_core::skill::{Digest, Skill, SkillError};
use skilljail_core::text::printable;
use skilljail_store::session_state::{LoadedSkill, PendingChange, QuestionId, SessionState};

use super::admission::{self, Admission, Chooser};
use super::context::{CannotJail, HookContext};
use super::{activate, profile, unanswered};
use crate::decision::{Decision, Reason};
use crate::event::TypedSkill;

/// The skill that the client would load for `name`, or `None` if that is one of its built-in skills.
pub fn find(
    context: &HookContext,
    state: &SessionState,
    name: &str,
) -> Result<Option<Skill>, SkillError> {
    let catalog = context.catalog(state);
    let sees_every_plugin =
        || context.session.client_state().is_ok_and(|it| !it.invocation.has_unseen_plugins);
    match catalog.named(name) {
        // The client enables only some built-in skills, so a skill on disk can take another's name.
        Err(SkillError::Unknown(name))
            if context.adapter.is_builtin_skill(&name)
                && catalog.rules_out(&name)
                && sees_every_plugin() =>
        {
            Ok(None)
        }
        found => found.map(Some),
    }
}

fn not_found_warning(state: &SessionState, name: &str) -> String {
    let consequence = state.skills().governing(None).map_or("with no jail".into(), |loaded| {
        format!("with the permissions of \"{}\"", loaded.skill.name)
    });
    format!(
        "SkillJail cannot find the files of \"{name}\", so it cannot check them. The skill would run {consequence}.\n"
    )
}

/// For a skill or a plugin's agent that the client may know, and whose files cannot be found.
pub fn ask_about_missing(
    context: &HookContext,
    state: &SessionState,
    name: &str,
) -> Result<Decision> {
    unanswered::record(context, name)?;
    let warning = not_found_warning(state, name);
    Ok(if context.is_strict()? {
        Decision::deny(Reason::SkillNotFound, warning)
    } else {
        Decision::ask(Reason::SkillNotFound, warning)
    })
}

pub fn by_tool(context: &HookContext, name: &str) -> Result<Decision> {
    context.update(|state| match find(context, state, name) {
        Ok(None) => Ok(Decision::default()),
        Err(SkillError::Unknown(name)) => ask_about_missing(context, state, &name),
        Err(error) => Err(error.into()),
        Ok(Some(skill)) if skill.is_skilljails_command(context.host()) => Ok(Decision::deny(
            Reason::SelfGrant,
            "skilljail: only the user can run /skilljail, by typing it.",
        )),
        Ok(Some(skill)) => {
            let admission = admission::of_load(context, state, &skill, Chooser::Model)?;
            let admission = profile::add_to(context, state, admission)?;
            let decision = if context.adapter.may_run_in_subagent(&skill.instructions()?) {
                activate::with_request(context, state, &skill.name, admission)?
            } else {
                activate::with_dialog(context, state, admission)?
            };
            profile::mention(context, state, decision)
        }
    })
}

/// A prompt cannot raise a dialog, so a question blocks it, and typing it again stands for a yes.
pub fn typed(context: &HookContext, typed: &TypedSkill) -> Result<Decision> {
    // The skill's inline shell runs before the event for the prompt.
    context.session.start_undo_turn();
    let name = printable(&typed.name);
    context.update(|state| {
        let scheduler =
            context.session.store.scheduled_by(&state.client().project, &typed.prompt)?;
        let chooser = if scheduler.is_some() { Chooser::Model } else { Chooser::Person };
        let (admission, runs_under) = match find(context, state, &typed.name) {
            Ok(Some(skill)) => (admission::of_load(context, state, &skill, chooser)?, None),
            // The event says that this skill is not built in, even if it has a built-in's name.
            Ok(None) | Err(SkillError::Unknown(_)) => {
                let question = not_found_warning(state, &name);
                let governing = state.skills().governing(None).map(|loaded| &loaded.skill);
                (Admission::Ask { question, change: PendingChange::default() }, governing)
            }
            Err(error) => return Err(error.into()),
        };
        let refusal = match admission {
            Admission::Free(change) => {
                let decision = activate::apply(context, state, change)?;
                return profile::mention(context, state, decision);
            }
            Admission::Refused(message) => Decision::deny(Reason::LoadRefused, message),
            Admission::Ask { question, change } => {
                let id = QuestionId::typed_load(&typed.name, &change.agree, runs_under);
                if chooser == Chooser::Person {
                    if state.consent().was_asked(&id) {
                        return activate::apply(context, state, change);
                    }
                    state.consent_mut().record_asked(id);
                }
                unanswered::record(context, &name)?;
                let message = format!("SkillJail: {question}To go ahead, type /{name} again.");
                Decision::deny(Reason::NeedsConsent, message)
            }
        };
        // A blocked prompt starts no turn, so no `TurnEnd` event will close this one.
        state.close_turn_if_idle();
        Ok(refusal)
    })
}

/// A prompt that was scheduled under a skill runs under that skill.
pub fn scheduled(context: &HookContext, prompt: &str) -> Result<Decision> {
    let state = context.state()?;
    let scheduler = context.session.store.scheduled_by(&state.client().project, prompt);
    let Some(skill) = scheduler.context(CannotJail)? else { return Ok(Decision::default()) };
    // If its files are gone, the empty hash matches no lock, and the skill is sealed.
    let tree = Digest::of(&skill).map(|files| files.tree()).unwrap_or_default();
    let change =
        PendingChange::loading(vec![LoadedSkill { skill, tree, active: true, agent: None }]);
    context.update(|state| activate::apply(context, state, change)).context(CannotJail)
}
