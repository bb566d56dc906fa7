//! Claude Code's tools: what a call of each one does, and how to rewrite its input.

use std::path::{Path, PathBuf};

use serde_json::Value;
use skilljail_core::client::mentions;
use skilljail_core::host_env::HostEnv;
use skilljail_core::path::split_glob;

use super::paths;
use super::payload::{BatchEntry, HookEvent, Payload};
use crate::decision::Rewrite;
use crate::event::{
    Action, BatchedCall, BatchedKind, FileAccess, FileChange, FileOperation, Isolation, PromptKind,
    ScheduledPrompt, ToolCall, ToolResult, UncheckedEdit,
};

/// These tools reach nothing but the conversation. WebSearch goes only to the model's own provider.
#[rustfmt::skip]
const CONVERSATION_ONLY: [&str; 19] = [
    "AskUserQuestion", "CronDelete", "CronList", "EnterPlanMode", "ExitPlanMode", "ExitWorktree", "ListAgents",
    "McpTaskCheck", "ReportFindings", "StructuredOutput", "TaskCreate", "TaskGet", "TaskList", "TaskOutput",
    "TaskStop", "TaskUpdate", "TodoWrite", "ToolSearch", "WebSearch",
];
const WRITING: [&str; 4] = ["Write", "Edit", "MultiEdit", "NotebookEdit"];
/// The fields in which the writing tools carry new text.
const TEXT_FIELDS: [&str; 3] = ["content", "new_string", "new_source"];
/// How Claude Code marks an error that it found in a tool's input, before it called any hook.
const VALIDATION_ERROR: &str = "<tool_use_error>";
/// How a failed Bash call begins when `skilljail exec` has refused the command.
const RUNNER_REFUSAL: &str = "Exit code 125\nskilljail: ";

pub fn may_load_skill(tool: &str) -> bool {
    matches!(tool, "Skill" | "Agent" | "Task")
}

pub fn is_mcp(tool: &str) -> bool {
    tool.starts_with("mcp__")
}

pub fn call(host: &HostEnv, payload: &Payload) -> ToolCall {
    let name = payload.tool_name.clone();
    // A server's name can hold `__` too. The last one gives the pattern that matches the least.
    let server = name.strip_prefix("mcp__").and_then(|rest| rest.rsplit_once("__"));
    let server_tools = server.map(|(server, _)| format!("mcp__{server}__*"));
    ToolCall { server_tools, name, action: action(host, payload) }
}

fn action(host: &HostEnv, payload: &Payload) -> Action {
    let text = |name| payload.field(name).map(String::from);
    let websocket = &payload.tool_input["ws"];
    let file = |operation| Action::File(file_access(host, payload, operation));
    match &*payload.tool_name {
        "Skill" => Action::LoadSkill { name: text("skill").unwrap_or_default() },
        "Agent" | "Task" => Action::StartSubagent {
            agent_name: text("subagent_type").unwrap_or_else(|| "general-purpose".into()),
            isolation: payload.field("isolation").map(isolation),
        },
        "Bash" | "Monitor" if payload.field("command").is_some() => Action::Shell {
            command: text("command").unwrap_or_default(),
            opens_websocket: websocket.is_object(),
        },
        "WebFetch" | "Monitor" => match payload.field("url").or(websocket["url"].as_str()) {
            Some(url) => Action::Fetch { url: url.into() },
            None => Action::Unknown,
        },
        "Read" => file(FileOperation::Read),
        "LSP" => Action::QueryCode(file_access(host, payload, FileOperation::Read)),
        "Glob" => file(FileOperation::List),
        "Grep" => file(FileOperation::Search),
        tool if WRITING.contains(&tool) => file(write(payload)),
        "CronCreate" | "ScheduleWakeup" => {
            Action::Schedule(payload.field("prompt").map(|text| scheduled(&payload.cwd, text)))
        }
        "EnterWorktree" => {
            Action::EnterWorktree { path: payload.field("path").map(|path| payload.cwd.join(path)) }
        }
        "SendMessage" => {
            text("to").map_or(Action::Unknown, |recipient| Action::Message { recipient })
        }
        tool if CONVERSATION_ONLY.contains(&tool) => Action::ConversationOnly,
        _ => Action::Unknown,
    }
}

/// Reads the `isolation` field of an Agent call or of an agent's definition.
pub fn isolation(value: &str) -> Isolation {
    if value == "worktree" { Isolation::Worktree } else { Isolation::Elsewhere }
}

fn path_field(tool: &str) -> &'static str {
    match tool {
        "Glob" | "Grep" => "path",
        "NotebookEdit" => "notebook_path",
        "LSP" => "filePath",
        _ => "file_path",
    }
}

fn named_path(host: &HostEnv, payload: &Payload) -> PathBuf {
    let text = payload.field(path_field(&payload.tool_name)).unwrap_or(".");
    paths::as_opened(host, &payload.cwd, text)
}

fn file_access(host: &HostEnv, payload: &Payload, operation: FileOperation) -> FileAccess {
    let mut path = named_path(host, payload);
    if operation == FileOperation::List {
        path = paths::glob_root(&path, payload.field("pattern").unwrap_or_default());
    }
    FileAccess {
        is_ambiguous: paths::is_ambiguous(&path),
        fallback: paths::screenshot_fallback(&path).filter(|_| operation == FileOperation::Read),
        operation,
        path,
    }
}

fn write(payload: &Payload) -> FileOperation {
    let text = |name| payload.field(name).map(String::from);
    let change = if payload.tool_name == "Write" {
        text("content").map(FileChange::Overwrite)
    } else {
        // Without `replace_all`, Claude Code has already rejected an edit with several matches.
        text("old_string")
            .zip(text("new_string"))
            .map(|(old, new)| FileChange::Replace { old, new })
    };
    let input = &payload.tool_input;
    let edits = input["edits"].as_array().into_iter().flatten().chain([input]);
    let texts = edits.flat_map(|edit| TEXT_FIELDS.iter().filter_map(|field| edit[field].as_str()));
    FileOperation::Write {
        change: change.unwrap_or(FileChange::Opaque),
        bytes: texts.map(|text| text.len() as u64).sum(),
    }
}

/// Claude Code treats a scheduled prompt as typed, so `@file`, `!command` and `/command` work in it.
fn scheduled(cwd: &Path, text: &str) -> ScheduledPrompt {
    // A word that looks like a path counts even if it is missing, since it may exist by then.
    let is_file = |word: &&str| word.contains(['/', '.', '~']) || cwd.join(word).exists();
    let kind = match text.split_whitespace().next().unwrap_or_default() {
        word if word.starts_with('!') => PromptKind::ShellCommand(word.into()),
        word if word.starts_with('/') => PromptKind::NamedCommand(word.into()),
        _ => PromptKind::Text,
    };
    ScheduledPrompt {
        text: text.into(),
        attachment: mentions(text).find(is_file).map(Into::into),
        kind,
    }
}

pub fn result(host: &HostEnv, payload: &Payload) -> ToolResult {
    let succeeded = payload.event() == HookEvent::PostToolUse;
    let returns_early =
        payload.tool_name == "Monitor" || payload.tool_input["run_in_background"] == true;
    ToolResult {
        succeeded,
        written: WRITING.contains(&&*payload.tool_name).then(|| named_path(host, payload)),
        fetched: match action(host, payload) {
            Action::Fetch { url } => Some(url),
            _ => None,
        },
        command: payload.field("command").map(String::from),
        in_background: succeeded && returns_early,
        refused_by_runner: payload.error.as_str().is_some_and(|it| it.starts_with(RUNNER_REFUSAL)),
    }
}

pub fn batched(host: &HostEnv, cwd: &Path, entry: &BatchEntry) -> BatchedCall {
    let kind = match (&*entry.tool_name, entry.tool_input["file_path"].as_str()) {
        ("Edit" | "MultiEdit", Some(path)) => {
            let response = entry.tool_response.to_string();
            BatchedKind::Edit(UncheckedEdit {
                path: paths::as_opened(host, cwd, path),
                was_relative: !path.trim().starts_with(['/', '~']),
                was_rejected: response.contains(VALIDATION_ERROR),
                suggested_other_file: response.contains("Did you mean"),
            })
        }
        ("Skill", _) => BatchedKind::LoadSkill,
        ("Bash" | "Monitor" | "Agent" | "Task", _) => BatchedKind::RunCode,
        _ => BatchedKind::Other,
    };
    BatchedCall { id: entry.tool_use_id.clone(), kind }
}

/// The tool's input with `rewrite` applied. Claude Code replaces the whole input with a hook's, so
/// every other field is copied.
pub fn rewritten_input(payload: &Payload, rewrite: &Rewrite) -> Value {
    let mut input = payload.tool_input.as_object().cloned().unwrap_or_default();
    let mut set = |field: &str, value: &str| input.insert(field.into(), value.into());
    match rewrite {
        Rewrite::Command(command) => {
            set("command", command);
        }
        Rewrite::Request(command) => {
            set("command", command);
            // The dialog shows the description, which the model wrote.
            set("description", "SkillJail request");
        }
        Rewrite::File { path, exclude } => {
            if let Some(path) = path {
                set(path_field(&payload.tool_name), path);
                // An absolute pattern would override the new path.
                let pattern = payload.field("pattern").filter(|_| payload.tool_name == "Glob");
                if let Some(pattern) = pattern.filter(|pattern| pattern.starts_with('/')) {
                    set("pattern", split_glob(pattern).1.unwrap_or("*"));
                }
            }
            if !exclude.is_empty() {
                let own = payload.field("glob").map(String::from);
                let negated = exclude.iter().map(|name| format!("!{name}"));
                set("glob", &Vec::from_iter(own.into_iter().chain(negated)).join(" "));
            }
        }
    }
    input.into()
}
