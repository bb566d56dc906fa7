//! Carries out an admission, at once or after the user's yes, and tells the model about the jail.

use std::time::SystemTime;

use anyhow::Result;
use skilljail_core::ceiling::Ceiling;
use skilljail_core::skill::Skill;
use skilljail_core::text::shell_word;
use skilljail_store::approval::{abilities, indented};
use skilljail_store::effective::Confinement;
use skilljail_store::messages;
use skilljail_store::session_state::{LoadedSkill, OfferedApproval, PendingChange, SessionState};

use super::admission::Admission;
use super::context::HookContext;
use super::unanswered;
use super::unapproved::{Unapproved, fits_a_dialog};
use crate::adapter::SESSION_MARK;
use crate::decision::{Decision, Reason};

/// Applies `change`, and tells the model about each skill that it loads.
pub fn apply(
    context: &HookContext,
    state: &mut SessionState,
    change: PendingChange,
) -> Result<Decision> {
    let loaded = change.load.clone();
    context.session.apply_change(state, change)?;
    if !loaded.is_empty() {
        context.session.watch_writes(&state.client().project)?;
    }
    let notes = loaded.iter().map(|it| note_for_model(context, state, it));
    Ok(Decision::allow(Reason::SkillAdmitted).tell_model(notes.collect::<Result<Vec<_>>>()?))
}

/// Puts any question in a dialog on the current tool call. No event reports the answer: if the
/// call goes on to run, the user said yes.
pub fn with_dialog(
    context: &HookContext,
    state: &mut SessionState,
    admission: Admission,
) -> Result<Decision> {
    match admission {
        Admission::Refused(message) => Ok(Decision::deny(Reason::LoadRefused, message)),
        Admission::Free(change) => apply(context, state, change),
        Admission::Ask { question, change } => {
            state.dialogs_mut().open(&context.origin.call_id, change);
            Ok(Decision::ask(Reason::NeedsConsent, format!("SkillJail: {question}")))
        }
    }
}

/// If there is a question, refuses the call and has the agent ask it with `skilljail request
/// approve NAME`. That is for a call whose dialog the client might skip, and for one that starts a
/// subagent, which would be at work before the yes was known.
pub fn with_request(
    context: &HookContext,
    state: &mut SessionState,
    name: &str,
    admission: Admission,
) -> Result<Decision> {
    let Admission::Ask { question, change } = admission else {
        return with_dialog(context, state, admission);
    };
    unanswered::record(context, name)?;
    // The skills are loaded by the repeated call.
    let change = PendingChange { load: Vec::new(), ..change };
    state.dialogs_mut().offer(OfferedApproval { name: name.into(), question, change });
    let message = format!(
        "skilljail: the user must agree first. Run this with {}, then repeat this call: skilljail request approve {}",
        context.vocabulary().shell_tool,
        shell_word(name)
    );
    Ok(Decision::deny(Reason::NeedsConsent, message))
}

/// For a plugin's agent or style that is sealed before any dialog could be shown. Lets the agent
/// request its approval, and returns what to tell the user meanwhile.
pub fn offer_approval(
    context: &HookContext,
    state: &mut SessionState,
    skill: &Skill,
) -> Result<String> {
    if let Err(ban) = Ceiling::admitting(context.host(), skill, None) {
        return Ok(format!("SkillJail: {}.", messages::banned(skill, &ban)));
    }
    let workspace = state.client().workspace(context.host())?;
    if let Ok(offer) = context.session.store.offer(skill, &workspace)
        && fits_a_dialog(&offer)
    {
        let (question, change) =
            Unapproved::with_siblings(context, state, offer)?.dialog(context)?;
        state.dialogs_mut().offer(OfferedApproval { name: skill.name.clone(), question, change });
    }
    let words = context.vocabulary();
    Ok(format!(
        "SkillJail: a plugin has put \"{}\" into {}'s instructions, and it is not approved, so nothing can run. Type /skilljail approve {}, or turn the plugin off with {}.",
        skill.name,
        words.model,
        shell_word(&skill.name),
        words.plugin_command
    ))
}

/// Tells the model what the jail allows, so that it wastes no turns finding out.
pub fn note_for_model(
    context: &HookContext,
    state: &SessionState,
    loaded: &LoadedSkill,
) -> Result<String> {
    let (skill, confinement) = (&loaded.skill, context.session.confinement(state, loaded)?);
    let note = match &confinement {
        Confinement::Sealed(seal) => messages::sealed(state, skill, seal),
        Confinement::Trusted if state.off_for(SystemTime::now()).is_some() => {
            format!(
                "The user has turned SkillJail off for a while. {} is jailed once it is on again.",
                skill.name
            )
        }
        Confinement::Trusted => format!("The user trusts {}, so it runs with no jail.", skill.name),
        Confinement::Jailed(permissions) => {
            let policy = context.session.resolve_policy(state, skill, &confinement)?;
            let no_shell = if policy.programs.shell {
                ""
            } else {
                "There is no shell: run one program at a time, with no pipe, redirection or variable.\n"
            };
            let opening = if skill.is_project_jail() {
                "This session runs in the project's jail".into()
            } else {
                format!("The skill {} runs in a jail", skill.name)
            };
            format!(
                "{opening}. From now on your commands and file tools can only:\n{}{no_shell}Credentials, .env files and agent or git settings are closed unless listed. /tmp is private to the jail. A refusal is explained in a line that starts `skilljail:`; do as it says, and do not look for a way round.",
                indented("- ", &abilities(permissions.manifest(), &policy.risk)),
            )
        }
    };
    Ok(format!("{SESSION_MARK}{}] {note}", context.session.id))
}
