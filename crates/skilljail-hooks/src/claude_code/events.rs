//! Translates one of Claude Code's hook payloads into a neutral [`Event`] and its [`Origin`].

use std::path::PathBuf;

use skilljail_core::client::{Catalog, Plugin, paths, vars, wrapper};
use skilljail_core::host_env::HostEnv;

use super::payload::{BatchPayload, HookEvent, Payload};
use super::{process, tools};
use crate::event::{
    ConfigChange, Event, InlineShell, Origin, Prompt, StartKind, TypedSkill, UserCommand,
};

/// How Claude Code begins the prompts that it writes itself, to report on background work.
const NOTIFICATION: &str = "<task-notification>";

pub fn origin(host: &HostEnv, payload: &Payload) -> Origin {
    Origin {
        cwd: payload.cwd.clone(),
        turn_id: payload.prompt_id.clone(),
        call_id: payload.tool_use_id.clone(),
        subagent: payload.agent_id.clone(),
        agent_name: payload.agent_type.clone(),
        client_pid: process::pid(host),
        can_ask: is_interactive(host),
    }
}

/// The files that `/plugin` writes. The client raises no `ConfigChange` for a write of its own, so
/// after `setup` it is asked to watch them.
pub fn plugin_files(host: &HostEnv) -> Vec<PathBuf> {
    if !wrapper::client_loads_copies(host) {
        return Vec::new();
    }
    vec![Plugin::registry_file(host), paths::user_settings(host)]
}

pub fn event(host: &HostEnv, payload: &Payload, batch: &BatchPayload) -> Event {
    match payload.event() {
        HookEvent::SessionStart => Event::SessionStart(match &*payload.source {
            "startup" => StartKind::Startup,
            "fork" | "resume" => StartKind::Continued,
            "compact" => StartKind::Compacted,
            _ => StartKind::Cleared,
        }),
        HookEvent::SessionEnd => Event::SessionEnd,
        HookEvent::UserPromptSubmit => Event::Prompt(Prompt {
            text: payload.prompt.clone(),
            is_notification: payload.prompt.trim_start().starts_with(NOTIFICATION),
        }),
        HookEvent::UserPromptExpansion => slash_command(host, payload),
        HookEvent::PreSkillShellCommand => Event::InlineShell(InlineShell {
            command: payload.field("command").unwrap_or_default().into(),
            skill: payload.command_name.clone(),
            is_builtin: is_builtin(payload),
            // The id is that of the Skill call, with a suffix such as `:preamble-0`.
            loading_call: payload.tool_use_id.split(':').next().unwrap_or_default().into(),
        }),
        HookEvent::PreToolUse => Event::ToolCall(tools::call(host, payload)),
        HookEvent::PostToolUse | HookEvent::PostToolUseFailure => {
            Event::ToolFinished(tools::result(host, payload))
        }
        HookEvent::PostToolBatch => Event::BatchFinished(
            batch.tool_calls.iter().map(|it| tools::batched(host, &payload.cwd, it)).collect(),
        ),
        HookEvent::Stop => {
            Event::TurnEnd { may_have_background_work: !payload.background_tasks.is_empty() }
        }
        // This payload does not list the background tasks.
        HookEvent::StopFailure => Event::TurnEnd { may_have_background_work: true },
        HookEvent::SubagentStart => Event::SubagentStart,
        HookEvent::SubagentStop => Event::SubagentEnd,
        // Only the user can type `/add-dir`.
        HookEvent::DirectoryAdded => Event::DirectoryAdded(
            payload.directory.clone().filter(|_| payload.source == "slash_command"),
        ),
        HookEvent::ConfigChange => Event::ConfigChange(ConfigChange {
            file: payload.file_path.clone(),
            is_users: matches!(&*payload.source, "user_settings" | "policy_settings"),
        }),
        // Other hooks' watches raise this event too.
        HookEvent::FileChanged => match &payload.file_path {
            Some(file) if plugin_files(host).contains(file) => Event::PluginsChanged,
            _ => Event::Other,
        },
        HookEvent::Unknown if payload.tool_name.is_empty() => Event::Other,
        // The tool may be about to run, so it is safer to judge the call than to ignore it.
        HookEvent::Unknown => Event::ToolCall(tools::call(host, payload)),
    }
}

/// False under `claude -p`, where nobody can answer a dialog.
fn is_interactive(host: &HostEnv) -> bool {
    host.var(vars::SESSION_ATTENDED) != Some("0")
}

fn is_builtin(payload: &Payload) -> bool {
    matches!(&*payload.command_source, "bundled" | "builtin")
}

fn slash_command(host: &HostEnv, payload: &Payload) -> Event {
    if is_skilljails_command(host, payload) {
        let arguments = payload.command_args.clone();
        Event::UserCommand(UserCommand { arguments, is_from_person: is_interactive(host) })
    } else if is_builtin(payload) {
        Event::BuiltinCommand
    } else {
        let (name, prompt) = (payload.command_name.clone(), payload.prompt.clone());
        Event::TypedSkill(TypedSkill { name, prompt })
    }
}

/// SkillJail's command is marked `disable-model-invocation`, so Claude Code does not expand it in
/// a scheduled prompt. A call of it by the Skill tool is a different event.
pub fn is_skilljails_command(host: &HostEnv, payload: &Payload) -> bool {
    match (&*payload.command_source, &*payload.command_name) {
        ("plugin", "skilljail:skilljail") => true,
        // `skilljail install` adds this one. A skill could take its name, and then be scheduled.
        ("userSettings", "skilljail") => Catalog::new(host, &host.home)
            .named("skilljail")
            .is_ok_and(|found| found.is_skilljails_own(host)),
        _ => false,
    }
}
