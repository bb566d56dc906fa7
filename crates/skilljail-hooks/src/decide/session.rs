//! The start and the end of a session.

use anyhow::Result;
use skilljail_core::ceiling::Ceiling;
use skilljail_store::audit::{self, Summary};
use skilljail_store::messages;
use skilljail_store::session_state::{ClientInfo, SessionState};

use super::context::HookContext;
use super::{activate, plugins, styles, subagents};
use crate::decision::Decision;
use crate::event::StartKind;

pub fn start(context: &HookContext, kind: StartKind) -> Result<Decision> {
    let (session, adapter) = (&context.session, context.adapter);
    let client = adapter.describe();
    adapter.install_shim(&client)?;
    session.update_client_state(|it| it.invocation = adapter.invocation(&client))?;
    let state = session.update_state(|state| {
        attach_client(context, state, client, kind)?;
        anyhow::Ok(state.clone())
    })?;
    if kind == StartKind::Startup {
        session.store.forget_old_sessions();
        session.store.prune_journals();
        let _ = session.store.expire_logs();
    }
    // The client can be started as a named agent, which preloads that agent's skills.
    let preloaded = subagents::preload(context)?;
    let sealed_agents = context.update(|state| offer_sealed_agent(context, state))?;
    let held = state.skills().iter().map(|it| activate::note_for_model(context, &state, it));
    let decision = Decision::default()
        .tell_model(held.collect::<Result<Vec<_>>>()?)
        .tell_model(preloaded)
        .tell_user(warnings(context, &state, kind))
        .tell_user(sealed_agents);
    styles::hold(context, decision)
}

fn attach_client(
    context: &HookContext,
    state: &mut SessionState,
    client: ClientInfo,
    kind: StartKind,
) -> Result<()> {
    let is_new = !state.client().is_known();
    if is_new && matches!(kind, StartKind::Continued | StartKind::Compacted) {
        state.await_inheritance();
    }
    if kind == StartKind::Compacted && !is_new {
        // The process is the same, and its turn may still be going on.
        let env_file = &mut state.client_mut().env_file;
        *env_file = client.env_file.or(env_file.take());
        return Ok(());
    }
    context.session.refresh_lifecycle(state)?;
    context.session.set_off(state, None)?;
    *state.client_mut() = client;
    state.end_turn();
    Ok(context.session.client_returned(state)?)
}

/// If the client runs as a plugin's agent that is not approved, offers its approval, and returns
/// what to tell the user.
fn offer_sealed_agent(context: &HookContext, state: &mut SessionState) -> Result<Vec<String>> {
    let Some(name) = &context.origin.agent_name else { return Ok(Vec::new()) };
    let mut notices = Vec::new();
    for agent in context.catalog(state).plugin_agents(name) {
        let confinement =
            state.skills().get(&agent).map(|it| context.session.confinement(state, it));
        if confinement.is_some_and(|it| it.is_ok_and(|it| it.is_sealed())) {
            notices.push(activate::offer_approval(context, state, &agent)?);
        }
    }
    Ok(notices)
}

fn warnings(context: &HookContext, state: &SessionState, kind: StartKind) -> Vec<String> {
    let mut warnings =
        if kind == StartKind::Compacted { Vec::new() } else { context.catalog(state).warnings() };
    warnings
        .extend(messages::halted(state.lifecycle()).filter(|_| state.is_in_play()).map(Into::into));
    warnings.extend(context.adapter.install_warning());
    if kind != StartKind::Compacted {
        warnings.extend(plugins::at_start(context, state, kind != StartKind::Cleared));
    }
    warnings.extend(Ceiling::load().err().map(|error| error.to_string()));
    warnings.iter().map(|warning| format!("SkillJail: {warning}")).collect()
}

/// The session's state is kept, so that a resumed session still holds its skills.
pub fn end(context: &HookContext) -> Result<Decision> {
    let session = &context.session;
    session.stop_jails();
    // This comes first, since nothing else can be written while it fills the disk.
    session.clear_temp();
    if session.is_in_play() {
        context.update(|state| Ok(session.client_exited(state)?))?;
    }
    let audit = session.audit();
    let log = audit.read()?;
    if !log.entries.is_empty() {
        audit.record("", audit::Event::Summary(Summary::of(&log.entries)))?;
    }
    // The client may have updated a plugin meanwhile, and would start its new code next time.
    if session.store.setup()?.is_some() {
        session.store.follow_plugins(context.state()?.client())?;
    }
    Ok(Decision::default())
}
