//! Subagents. A plugin's agent counts as a skill, and any agent's definition can preload skills.

use anyhow::{Context, Result};
use skilljail_core::client::Catalog;
use skilljail_core::manifest::Manifest;
use skilljail_core::skill::{Skill, SkillError};
use skilljail_core::text::printable;
use skilljail_store::effective::Confinement;
use skilljail_store::session_state::{LoadedSkill, PendingChange, SessionState};

use super::admission::{self, Admission, Chooser};
use super::context::{CannotJail, HookContext};
use super::{activate, loading, profile, tools, worktrees};
use crate::decision::Decision;
use crate::event::{Isolation, ToolCall};

/// Decides a tool call that would start a subagent from the definition called `agent`.
pub fn decide(
    context: &HookContext,
    call: &ToolCall,
    agent: &str,
    isolation: Option<Isolation>,
) -> Result<Decision> {
    let state = context.state()?;
    let skills = skills_of(context, &state, agent).context(CannotJail)?;
    let definition = context.catalog(&state).agent(agent);
    let is_defined = definition.is_some() || state.client().preloads_of(agent).is_some();
    if !is_defined && Catalog::is_name_of_plugin_agent(agent) {
        return loading::ask_about_missing(context, &state, &printable(agent));
    }
    let admitted = if skills.is_empty() {
        Decision::default()
    } else {
        context.update(|state| admit(context, state, agent, &skills)).context(CannotJail)?
    };
    let isolation = isolation.or_else(|| context.adapter.agent_definition(&definition?).isolation);
    if admitted.is_deny() || !context.session.is_in_play() {
        return Ok(admitted);
    }
    match isolation {
        None => Ok(admitted),
        Some(Isolation::Worktree) => Ok(worktree_objection(context)?.unwrap_or(admitted)),
        Some(Isolation::Elsewhere) => tools::decide(context, call),
    }
}

/// All the third-party text that the agent starts with: its own if it is a plugin's, and then the
/// skills that it preloads. No event names these, so they are read from its definition.
fn skills_of(
    context: &HookContext,
    state: &SessionState,
    agent: &str,
) -> Result<Vec<Skill>, SkillError> {
    let catalog = context.catalog(state);
    let preloads = match state.client().preloads_of(agent) {
        Some(names) => names.to_vec(),
        None => {
            context.adapter.agent_definition(&catalog.agent(agent).unwrap_or_default()).preloads
        }
    };
    let plugin = agent.split_once(':').map_or("", |(plugin, _)| plugin);
    let mut skills = catalog.plugin_agents(agent);
    for name in preloads {
        let find = |name: &str| loading::find(context, state, name);
        match find(&name).or_else(|_| find(&format!("{plugin}:{name}"))) {
            // The client skips a name that it does not know.
            Err(SkillError::Unknown(_)) => {}
            found => skills.extend(found?),
        }
    }
    Ok(skills)
}

fn admit(
    context: &HookContext,
    state: &mut SessionState,
    agent: &str,
    skills: &[Skill],
) -> Result<Decision> {
    let own = context.catalog(state).plugin_agents(agent);
    let (mut admission, mut preview) = (Admission::empty(), state.clone());
    for skill in skills {
        // The dialog that approves a plugin's agent covers the plugin's skills too.
        if admission.approves(skill) {
            continue;
        }
        let next = admission::of_load(context, &preview, skill, Chooser::Model)?;
        // A preloaded skill lends the agent its reach, so rule R6 sees a switch from the agent to it.
        if let Some(change) = next.change().filter(|_| own.contains(skill)) {
            preview.assume_loaded(&change.load);
        }
        admission = admission.and(next);
    }
    let admission = profile::add_to(context, state, admission)?;
    activate::with_request(context, state, own.first().map_or(agent, |own| &own.name), admission)
}

/// A question or a refusal about the subagent's new worktree, if there is any.
fn worktree_objection(context: &HookContext) -> Result<Option<Decision>> {
    let state = context.state()?;
    let Some(loaded) = context.governing(&state) else { return Ok(None) };
    if context.session.confinement(&state, loaded)?.is_trusted() {
        return Ok(None);
    }
    // Even if this skill cannot write the repository, an earlier one may have.
    let writer = Confinement::preview(Manifest::workspace_only());
    let policy = context.session.resolve_policy(&state, &loaded.skill, &writer)?;
    Ok(Some(worktrees::decide(context, &loaded.skill, &policy)?).filter(|it| !it.is_allow()))
}

pub fn started(context: &HookContext) -> Result<Decision> {
    if let Some(id) = context.subagent() {
        context.record(|state| state.agent_started(id))?;
    }
    Ok(Decision::default().tell_model(preload(context)?))
}

/// A subagent's end releases no skill, because what it read comes back in its report.
pub fn ended(context: &HookContext) -> Result<Decision> {
    if let Some(id) = context.subagent() {
        context.record(|state| state.agent_stopped(id))?;
    }
    Ok(Decision::default())
}

/// Loads the skills of an agent that has already started, and returns the note for its model.
///
/// It is too late to refuse or to ask, so a skill that needed a question does not come to govern.
pub fn preload(context: &HookContext) -> Result<Option<String>> {
    let Some(agent) = &context.origin.agent_name else { return Ok(None) };
    let session = &context.session;
    context.update(|state| {
        for skill in skills_of(context, state, agent)? {
            let subagent = context.origin.subagent.clone();
            let loaded = LoadedSkill { active: true, agent: subagent, ..LoadedSkill::held(skill)? };
            let confinement = session.confinement(state, &loaded)?;
            let switch =
                admission::of_switch(context, state, &loaded.skill, &confinement, Chooser::Model)?;
            // The exception is an agent that would otherwise have no jail at all.
            let current = context.governing(state).map(|it| session.confinement(state, it));
            let is_unjailed = current.transpose()?.is_none_or(|it| it.is_trusted());
            if is_unjailed || matches!(switch, Admission::Free(_)) {
                session.apply_change(state, PendingChange::loading(vec![loaded]))?;
            }
        }
        context.governing(state).map(|it| activate::note_for_model(context, state, it)).transpose()
    })
}
