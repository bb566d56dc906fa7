//! The decisions: from a neutral [`Event`] and the session's state to a [`Decision`].
//!
//! Nothing here knows which client is calling. [`decide`] lists the events and their handlers.
//! A skill comes into play through `loading`, `subagents`, `styles` or `implicit_load`. Each of them
//! asks `admission` whether it may, and has `activate` carry that out.

mod activate;
mod admission;
mod batch;
mod commands;
mod config;
mod context;
mod files;
mod implicit_load;
mod inherit;
mod loading;
mod notices;
mod paused;
mod plugins;
mod profile;
mod project_jail;
mod receipts;
mod requests;
mod risk_flags;
mod session;
mod styles;
mod subagents;
#[cfg(test)]
mod tests;
mod tickets;
mod tools;
mod turns;
mod unanswered;
mod unapproved;
mod user_command;
mod worktrees;

use anyhow::Result;
use skilljail_core::text::printable;

use crate::decision::Decision;
use crate::event::{Action, Event, ToolCall};

pub use context::{CannotJail, HookContext};

/// Updates the session for the context's event, and says what the client is to do about it.
pub fn decide(context: &HookContext) -> Result<Decision> {
    decide_with(context, dispatch)
}

pub type Handler = fn(&HookContext) -> Result<Decision>;

/// Logs the event and its decision. `handler` makes that decision, unless the session is halted.
pub fn decide_with(context: &HookContext, handler: Handler) -> Result<Decision> {
    let label = match context.event {
        Event::ToolCall(call) => format!("{} ({})", context.event.label(), printable(&call.name)),
        event => event.label().into(),
    };
    let caller = if context.subagent().is_some() { "a subagent of session" } else { "session" };
    log::debug!("{label} in {caller} {}", context.session.id);
    let _deciding =
        matches!(context.event, Event::ToolCall(_)).then(|| context.session.begin_decision());
    let decision = match paused::refusal(context)? {
        Some(refusal) => refusal,
        None => {
            let note = project_jail::hold(context)?;
            handler(context)?.tell_model(note)
        }
    };
    log::debug!("{label}: {}", decision.label());
    Ok(notices::add_to(context, decision))
}

fn dispatch(context: &HookContext) -> Result<Decision> {
    match context.event {
        Event::SessionStart(kind) => session::start(context, *kind),
        Event::SessionEnd => session::end(context),
        Event::Prompt(prompt) => turns::begin(context, prompt),
        Event::TurnEnd { may_have_background_work } => {
            turns::end(context, *may_have_background_work)
        }
        Event::UserCommand(command) => user_command::run(context, command),
        Event::TypedSkill(typed) => loading::typed(context, typed),
        Event::InlineShell(inline) => commands::inline::decide(context, inline),
        Event::ToolCall(call) => tool_call(context, call),
        Event::ToolFinished(result) => {
            // A failure to record a write or a fetch must not skip the receipt check.
            let recorded = result.written.iter().try_for_each(|it| files::after_write(context, it));
            let logged = result.fetched.iter().try_for_each(|url| tools::after_fetch(context, url));
            let decision = receipts::after_tool(context, result)?;
            recorded.and(logged).map(|()| decision)
        }
        Event::BatchFinished(calls) => batch::finished(context, calls),
        Event::SubagentStart => subagents::started(context),
        Event::SubagentEnd => subagents::ended(context),
        Event::DirectoryAdded(directory) => config::directory_added(context, directory.as_deref()),
        Event::ConfigChange(change) => config::changed(context, change),
        Event::PluginsChanged => Ok(Decision::default().tell_user(plugins::after_change(context)?)),
        Event::BuiltinCommand | Event::Other => Ok(Decision::default()),
    }
}

fn tool_call(context: &HookContext, call: &ToolCall) -> Result<Decision> {
    match &call.action {
        Action::LoadSkill { name } => loading::by_tool(context, name),
        Action::StartSubagent { agent_name, isolation } => {
            subagents::decide(context, call, agent_name, *isolation)
        }
        Action::Shell { opens_websocket: true, .. } if context.session.is_in_play() => {
            Ok(commands::refuse_websocket(call))
        }
        Action::Shell { command, .. } => commands::decide(context, command),
        Action::File(access) => files::decide(context, access),
        Action::QueryCode(access) if plugins::are_language_servers_jailed(context)? => {
            files::decide(context, access)
        }
        Action::ConversationOnly => Ok(Decision::default()),
        Action::Fetch { .. }
        | Action::Schedule(_)
        | Action::EnterWorktree { .. }
        | Action::Message { .. }
        | Action::QueryCode(_)
        | Action::Unknown => tools::decide(context, call),
    }
}
