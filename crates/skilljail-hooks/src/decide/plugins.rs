//! Keeps the pinned copies of plugins current while sessions come and go, and tells the user what
//! waits for them. Only `skilljail setup` accepts new code.

use anyhow::Result;
use skilljail_core::client::Plugin;
use skilljail_core::client::pinned::CopyRecord;
use skilljail_core::text::listed;
use skilljail_store::effective::Confinement;
use skilljail_store::session_state::{LoadedSkill, SessionState};
use skilljail_store::setup::CodeStatus;

use super::context::HookContext;

/// The lines for the user. `is_new_process` is false after the conversation was only emptied.
pub fn at_start(context: &HookContext, state: &SessionState, is_new_process: bool) -> Vec<String> {
    let (store, client) = (context.session.store, state.client());
    let check = || {
        // The warnings come first, since following the plugins replaces those that started unpinned.
        let mut lines = store.unpinned_warnings(client)?;
        store.follow_plugins(client)?;
        if is_new_process {
            lines.extend(store.setup_notices(client)?);
            lines.extend(store.offer_setup(context.origin.can_ask));
        }
        anyhow::Ok(lines)
    };
    check().unwrap_or_else(|error| vec![format!("cannot check the plugins: {error:#}")])
}

/// A plugin that is installed in this session is pinned, without its code, before the client loads it.
/// The client's own menu loads one at once, though, so a warning is returned for the user. Each line
/// is also kept for the next prompt, since the client shows a message at this event briefly or never.
pub fn after_change(context: &HookContext) -> Result<Option<String>> {
    let store = context.session.store;
    if store.setup()?.is_none() {
        return Ok(None);
    }
    let client = context.state()?.client().clone();
    let before = store.pinned_for(&client.project);
    store.follow_plugins(&client)?;
    let mut added = store.pinned_for(&client.project);
    added.retain(|name| !before.contains(name) && context.adapter.loads_pinned_copies());
    let client = context.update(|state| {
        let pinned = [state.client().pinned(context.host()), added.clone()].concat();
        *state.client_mut() = state.client().with_pinned(context.host(), &pinned);
        Ok(state.client().clone())
    })?;
    let mut lines = if added.is_empty() { Vec::new() } else { store.setup_notices(&client)? };
    // Only a person's `setup` pins a plugin that is on in one project.
    if context.adapter.loads_pinned_copies() {
        let mut warnings = store.unpinned_warnings(&client)?;
        context
            .session
            .update_client_state(|it| warnings.retain(|line| it.is_first_mention(line)))?;
        lines.extend(warnings);
    }
    let plugins = store.setup()?.unwrap_or_default().plugins;
    added.retain(|name| plugins.get(name).is_some_and(|it| it.code != CodeStatus::None));
    let warning = (!added.is_empty()).then(|| {
        format!(
            "type {} now. If you installed {} from inside this session, some of its code may have started with NO JAIL.",
            context.vocabulary().reload_command,
            listed(&added, 4)
        )
    });
    for line in warning.iter().chain(&lines) {
        context.session.alert(format!("SkillJail: {line}"))?;
    }
    Ok(warning.map(|line| format!("SkillJail: {line}")))
}

/// Whether `tool` is served from a jail that gives `loaded` nothing new.
pub fn is_jailed_tool(
    context: &HookContext,
    state: &SessionState,
    loaded: &LoadedSkill,
    tool: &str,
) -> Result<bool> {
    let catalog = context.catalog(state);
    let serves = |it: &&Plugin| {
        it.is_pinned()
            && CopyRecord::in_dir(&it.root).is_some_and(|pin| pin.serves_tool(&it.name, tool))
    };
    catalog
        .plugins()
        .iter()
        .find(serves)
        .map_or(Ok(false), |it| gives_nothing_new(context, state, loaded, it))
}

/// Whether there are language servers, and each is in a jail that gives the governing skill nothing new.
pub fn are_language_servers_jailed(context: &HookContext) -> Result<bool> {
    let state = context.state()?;
    let Some(loaded) =
        context.governing(&state).filter(|_| !state.client().pinned(context.host()).is_empty())
    else {
        return Ok(false);
    };
    let catalog = context.catalog(&state);
    let (host, project) = (context.host(), &state.client().project);
    let serving = Vec::from_iter(
        catalog
            .plugins()
            .iter()
            .filter(|it| it.has_language_server() && it.may_be_on(host, project)),
    );
    for plugin in &serving {
        if !plugin.is_pinned() || !gives_nothing_new(context, &state, loaded, plugin)? {
            return Ok(false);
        }
    }
    Ok(!serving.is_empty())
}

/// Whether `plugin`'s servers are jailed, with no rule that `loaded` lacks. In the project's jail,
/// any jailed server that the user has accepted will do.
fn gives_nothing_new(
    context: &HookContext,
    state: &SessionState,
    loaded: &LoadedSkill,
    plugin: &Plugin,
) -> Result<bool> {
    let store = context.session.store;
    let Some(lock) = store.lock(&plugin.code())?.filter(|lock| !lock.trusted) else {
        return Ok(false);
    };
    if loaded.skill.is_project_jail() {
        return Ok(true);
    }
    let (session, workspace) = (&context.session, state.client().workspace(context.host())?);
    let manifest = lock.manifest_in(workspace.project());
    let server =
        store.preview(&plugin.code(), manifest, &workspace, &store.project_of(&workspace)?);
    Ok(match session.confinement(state, loaded)? {
        Confinement::Jailed(own) if !own.is_tight() => {
            let held = own.grants();
            server.grants().iter().all(|grant| held.contains(grant))
        }
        _ => false,
    })
}
