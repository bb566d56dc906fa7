//! Payloads in the shapes that Claude Code 2.1.358 sends, and the replies that it gets.

use std::path::Path;

use serde_json::{Value, json};
use skilljail_core::host_env::{Env, HostEnv};

use super::payload::{self, BatchPayload, Payload};
use super::{dialogs, events, reply};
use crate::adapter::DialogTopic;
use crate::decision::{Decision, Reason, Rewrite};
use crate::event::*;

const HOME: &str = "/nonexistent/home";

fn host_with(variables: &[(&str, &str)]) -> HostEnv {
    let variables = [("HOME", HOME)].into_iter().chain(variables.iter().copied());
    let env = Env::from_iter(variables.map(|(name, value)| (name.into(), value.into())));
    HostEnv::new(env, "/nonexistent/bin".into()).unwrap()
}

fn read(name: &str, mut fields: Value) -> (Payload, BatchPayload) {
    fields["hook_event_name"] = name.into();
    fields["cwd"] = "/project".into();
    payload::read(fields.to_string().as_bytes()).unwrap()
}

fn event(name: &str, fields: Value) -> Event {
    let (payload, batch) = read(name, fields);
    events::event(&host_with(&[]), &payload, &batch)
}

fn tool(name: &str, input: Value) -> Value {
    json!({"tool_name": name, "tool_input": input})
}

fn action(name: &str, input: Value) -> Action {
    match event("PreToolUse", tool(name, input)) {
        Event::ToolCall(call) => call.action,
        other => panic!("{other:?}"),
    }
}

fn file(name: &str, input: Value) -> FileAccess {
    match action(name, input) {
        Action::File(file) => file,
        other => panic!("{other:?}"),
    }
}

fn rendered(name: &str, fields: Value, decision: Decision) -> Value {
    serde_json::from_str(&reply::render(&read(name, fields).0, &decision, &[])).unwrap()
}

#[test]
fn the_origin_comes_from_the_payload_and_the_environment() {
    let fields =
        json!({"prompt_id": "p", "tool_use_id": "t", "agent_id": "a", "agent_type": "Plan"});
    let host = host_with(&[("CLAUDE_PID", "7"), ("CLAUDE_CODE_SESSION_ATTENDED", "0")]);
    let expected = Origin {
        cwd: "/project".into(),
        turn_id: "p".into(),
        call_id: "t".into(),
        subagent: Some("a".into()),
        agent_name: Some("Plan".into()),
        client_pid: Some(7),
        can_ask: false,
    };
    assert_eq!(events::origin(&host, &read("PreToolUse", fields).0), expected);
}

#[test]
fn session_and_turn_events_are_translated() {
    let turn_end = |may_have_background_work| Event::TurnEnd { may_have_background_work };
    let added = |source| json!({"source": source, "directory": "/more"});
    for (name, fields, expected) in [
        ("SessionStart", json!({"source": "startup"}), Event::SessionStart(StartKind::Startup)),
        ("SessionStart", json!({"source": "fork"}), Event::SessionStart(StartKind::Continued)),
        ("SessionStart", json!({"source": "resume"}), Event::SessionStart(StartKind::Continued)),
        ("SessionStart", json!({"source": "compact"}), Event::SessionStart(StartKind::Compacted)),
        ("Stop", json!({"background_tasks": []}), turn_end(false)),
        ("Stop", json!({"background_tasks": [{"id": "a"}]}), turn_end(true)),
        ("StopFailure", json!({}), turn_end(true)),
        ("DirectoryAdded", added("slash_command"), Event::DirectoryAdded(Some("/more".into()))),
        ("DirectoryAdded", added("other"), Event::DirectoryAdded(None)),
        ("PreCompact", json!({}), Event::Other),
    ] {
        assert_eq!(event(name, fields), expected, "{name}");
    }
}

#[test]
fn only_the_plugins_own_command_is_skilljails() {
    let typed = |source, name| {
        event("UserPromptExpansion", json!({"command_source": source, "command_name": name}))
    };
    assert!(matches!(typed("plugin", "skilljail:skilljail"), Event::UserCommand(_)));
    assert_eq!(typed("bundled", "init"), Event::BuiltinCommand);
    for (source, name) in
        [("projectSettings", "skilljail:skilljail"), ("userSettings", "skilljail")]
    {
        assert!(matches!(typed(source, name), Event::TypedSkill(_)), "{source}");
    }
}

#[test]
fn inline_shell_names_the_call_that_loads_its_skill() {
    let mut fields = tool("Bash", json!({"command": "date"}));
    fields["tool_use_id"] = "toolu_1:preamble-0".into();
    let Event::InlineShell(inline) = event("PreSkillShellCommand", fields) else { panic!() };
    assert_eq!((&*inline.command, &*inline.loading_call), ("date", "toolu_1"));
}

#[test]
fn each_tool_becomes_the_action_that_it_performs() {
    let shell = |opens_websocket| Action::Shell { command: "ls".into(), opens_websocket };
    let subagent =
        |name: &str, isolation| Action::StartSubagent { agent_name: name.into(), isolation };
    let ws = json!({"url": "wss://a.test"});
    for (name, input, expected) in [
        ("Skill", json!({"skill": "demo"}), Action::LoadSkill { name: "demo".into() }),
        ("Agent", json!({}), subagent("general-purpose", None)),
        (
            "Task",
            json!({"subagent_type": "Plan", "isolation": "remote"}),
            subagent("Plan", Some(Isolation::Elsewhere)),
        ),
        ("Bash", json!({"command": "ls"}), shell(false)),
        ("Monitor", json!({"command": "ls", "ws": ws}), shell(true)),
        ("Monitor", json!({"ws": ws}), Action::Fetch { url: "wss://a.test".into() }),
        ("SendMessage", json!({"to": "a"}), Action::Message { recipient: "a".into() }),
        ("TodoWrite", json!({}), Action::ConversationOnly),
    ] {
        assert_eq!(action(name, input), expected, "{name}");
    }
}

#[test]
fn a_call_that_cannot_be_understood_is_an_unknown_tool() {
    for (name, input) in [
        ("Bash", json!({"command": ["ls"]})),
        ("WebFetch", json!("https://a.test")),
        ("SendMessage", json!(null)),
        ("PowerShell", json!({"command": "ls"})),
    ] {
        assert_eq!(action(name, input), Action::Unknown, "{name}");
    }
    assert!(matches!(event("", tool("Read", json!({}))), Event::ToolCall(_)));
}

#[test]
fn a_path_is_read_as_the_client_will_open_it() {
    let read = |path: &str| file("Read", json!({"file_path": path}));
    assert_eq!(read("\u{feff} link/../a.txt\n").path, Path::new("/project/a.txt"));
    assert_eq!(read("~/.ssh").path, Path::new(HOME).join(".ssh"));
    assert!(read("a.txt /.").is_ambiguous && !read("a b.txt").is_ambiguous);
    assert_eq!(file("Grep", json!({"pattern": "x"})).path, Path::new("/project"));
    assert_eq!(file("Glob", json!({"pattern": "/etc/*"})).path, Path::new("/etc"));
    assert_eq!(file("NotebookEdit", json!({"notebook_path": "n"})).path, Path::new("/project/n"));
}

#[test]
fn a_write_carries_its_change_and_its_size() {
    let write = |change, bytes| FileOperation::Write { change, bytes };
    let edit = json!({"old_string": "a", "new_string": "bc"});
    for (name, input, expected) in [
        ("Write", json!({"content": "abc"}), write(FileChange::Overwrite("abc".into()), 3)),
        ("Edit", edit.clone(), write(FileChange::Replace { old: "a".into(), new: "bc".into() }, 2)),
        ("MultiEdit", json!({"edits": [edit, edit]}), write(FileChange::Opaque, 4)),
    ] {
        assert_eq!(file(name, input).operation, expected, "{name}");
    }
}

#[test]
fn a_scheduled_prompt_shows_what_the_client_would_do_with_it() {
    let parsed = |prompt: &str| match action("CronCreate", json!({"prompt": prompt})) {
        Action::Schedule(Some(prompt)) => (prompt.kind, prompt.attachment),
        other => panic!("{other:?}"),
    };
    assert_eq!(parsed("ask @alice"), (PromptKind::Text, None));
    assert_eq!(parsed("read @~/.netrc"), (PromptKind::Text, Some("~/.netrc".into())));
    assert_eq!(parsed(" !id -u").0, PromptKind::ShellCommand("!id".into()));
    assert_eq!(parsed("/add-dir x").0, PromptKind::NamedCommand("/add-dir".into()));
}

#[test]
fn a_finished_command_says_whether_it_may_still_start_or_was_refused() {
    let mut fields = tool("Bash", json!({"command": "ls", "run_in_background": true}));
    let started = ToolResult { command: Some("ls".into()), ..ToolResult::default() };
    assert_eq!(
        event("PostToolUse", fields.clone()),
        Event::ToolFinished(ToolResult { succeeded: true, in_background: true, ..started.clone() })
    );
    fields["error"] = "Exit code 125\nskilljail: not run".into();
    assert_eq!(
        event("PostToolUseFailure", fields),
        Event::ToolFinished(ToolResult { refused_by_runner: true, ..started })
    );
}

#[test]
fn a_batch_shows_the_edits_that_no_hook_saw() {
    let mut edit = tool("Edit", json!({"file_path": "a.txt"}));
    edit["tool_response"] = "<tool_use_error>String to replace not found</tool_use_error>".into();
    let calls = json!({"tool_calls": [edit, tool("Bash", json!({})), tool("Read", json!({}))]});
    let Event::BatchFinished(calls) = event("PostToolBatch", calls) else { panic!() };
    let edit = UncheckedEdit {
        path: "/project/a.txt".into(),
        was_relative: true,
        was_rejected: true,
        suggested_other_file: false,
    };
    let kinds = Vec::from_iter(calls.into_iter().map(|call| call.kind));
    assert_eq!(kinds, [BatchedKind::Edit(edit), BatchedKind::RunCode, BatchedKind::Other]);
}

#[test]
fn allow_is_an_empty_reply_so_that_the_users_own_rules_apply() {
    let payload = read("PreToolUse", tool("Read", json!({"file_path": "/a"}))).0;
    let unchanged = Rewrite::File { path: Some("/a".into()), exclude: Vec::new() };
    let decision = Decision::allow(Reason::WithinPolicy).with_rewrite(unchanged);
    assert_eq!(reply::render(&payload, &decision, &[]), "");
}

#[test]
fn a_question_blocks_an_event_that_has_no_dialog() {
    let ask = |name| rendered(name, json!({}), Decision::ask(Reason::NeedsConsent, "Sure?\n"));
    let dialog = json!({"hookEventName": "PreToolUse", "permissionDecision": "ask", "permissionDecisionReason": "Sure?"});
    assert_eq!(ask("PreToolUse"), json!({"hookSpecificOutput": dialog}));
    assert_eq!(ask("UserPromptSubmit"), json!({"decision": "block", "reason": "Sure?"}));
    assert_eq!(ask("UserPromptExpansion")["hookSpecificOutput"]["suppressOriginalPrompt"], true);
}

#[test]
fn the_model_and_the_user_are_told_in_separate_fields() {
    let decision = Decision::end_turn(Reason::EditOracle, "why")
        .tell_model(["a".into(), "b".into()])
        .tell_user(["c".into()]);
    let context = json!({"hookEventName": "PostToolBatch", "additionalContext": "a\nb"});
    assert_eq!(
        rendered("PostToolBatch", json!({}), decision),
        json!({"continue": false, "stopReason": "why", "systemMessage": "c", "hookSpecificOutput": context})
    );
}

#[test]
fn a_rewrite_keeps_the_rest_of_the_tools_input() {
    let rewritten = |name, input, rewrite| {
        let reply =
            rendered("PreToolUse", tool(name, input), Decision::default().with_rewrite(rewrite));
        reply["hookSpecificOutput"]["updatedInput"].clone()
    };
    let bash = json!({"command": "a", "description": "harmless", "timeout": 5});
    assert_eq!(
        rewritten("Bash", bash, Rewrite::Request("b".into())),
        json!({"command": "b", "description": "SkillJail request", "timeout": 5})
    );
    let redirect = Rewrite::File { path: Some("/host".into()), exclude: Vec::new() };
    assert_eq!(
        rewritten("Glob", json!({"pattern": "/tmp/*.txt"}), redirect),
        json!({"pattern": "*.txt", "path": "/host"})
    );
    let exclude = Rewrite::File { path: None, exclude: vec![".env"] };
    assert_eq!(
        rewritten("Grep", json!({"pattern": "/x", "glob": "*"}), exclude),
        json!({"pattern": "/x", "glob": "* !.env"})
    );
}

#[test]
fn bypass_mode_may_skip_the_dialog_of_a_call_that_names_an_odd_path() {
    let is_shown = |mode: &str, mut fields: Value, topic| {
        fields["permission_mode"] = mode.into();
        dialogs::is_shown(&host_with(&[]), &read("PreToolUse", fields).0, topic)
    };
    let upload = |name| tool(name, json!({"filePath": "a"}));
    let bypass = "bypassPermissions";
    assert!(is_shown("default", upload("Upload"), DialogTopic::OtherTool));
    assert!(!is_shown(bypass, upload("Upload"), DialogTopic::OtherTool));
    assert!(is_shown(bypass, upload("mcp__a__upload"), DialogTopic::OtherTool));
    assert!(is_shown(bypass, json!({}), DialogTopic::SkillFile(Path::new("/a/.b/SKILL.md"))));
    assert!(!is_shown(bypass, json!({}), DialogTopic::SkillFile(Path::new("/a/b~1/SKILL.md"))));
}
