//! A session that the released version began goes on under this one, as confined as it was.

use serde_json::{Value, json};

use super::{SESSION, Version, assert_extends, decision, versions};
use crate::harness::{CANARY, Ran, World};

fn read(version: &Version, file: &str) -> Ran {
    let input = json!({ "file_path": version.world.home.join(file) });
    version.hook("pre-fs", json!({"tool_name": "Read", "tool_input": input}))
}

/// The model calls the Bash tool, in a tool call whose id is the command.
fn bash(version: &Version, command: &str) -> Ran {
    let input = json!({ "command": command });
    version
        .hook("pre-bash", json!({"tool_name": "Bash", "tool_use_id": command, "tool_input": input}))
}

/// The command as `pre-bash` rewrote it, with the token of its ticket.
#[track_caller]
fn ticketed(hook: &Ran) -> String {
    let reply: Value = serde_json::from_str(&hook.ok().stdout).unwrap();
    reply["hookSpecificOutput"]["updatedInput"]["command"].as_str().unwrap().into()
}

/// The agent asks for a file that it was refused. Returns the command that a yes runs.
#[track_caller]
fn request_read(version: &Version, file: &str) -> String {
    let dialog = bash(version, &format!("skilljail request read '~/{file}'"));
    assert_eq!(decision(&dialog), "ask", "{dialog}");
    ticketed(&dialog)
}

/// Has the released version begin a session in which the skill `s` is active.
fn begin(released: &Version, manifest: Option<&str>) {
    released.world.skill("s", manifest);
    released.skilljail(&["approve", "s", "--yes"]).ok();
    released.start_session("startup");
    assert_eq!(decision(&released.load("s")), "none");
}

fn status(version: &Version) -> Value {
    version.json(&["status", "--session", SESSION])
}

#[test]
fn a_released_session_keeps_its_skill_tickets_grants_and_dialogs() {
    let world = World::new();
    let (released, current) = versions(&world);
    begin(&released, None);
    for file in ["granted", "on-screen", "declined", "refused"] {
        world.write(format!("home/{file}"), &format!("text of {file}\n"));
        assert_eq!(decision(&read(&released, file)), "deny");
    }
    released.exec(&request_read(&released, "granted")).ok();
    request_read(&released, "declined");
    let on_screen = request_read(&released, "on-screen");
    let ticket = ticketed(&bash(&released, "printenv SKILLJAIL_SKILL"));
    let before = status(&released);
    assert_eq!(before["in_play"].as_array().unwrap().len(), 1);

    assert_extends(&status(&current), &before);
    assert_eq!(current.exec(&ticket).ok().stdout, "s\n");
    current.exec(&ticket).exits(125).says("authentication failed");
    current.exec("cat ~/granted").ok().says("text of granted");
    for file in ["on-screen", "declined", "refused", ".aws/credentials"] {
        assert_eq!(decision(&read(&current, file)), "deny", "{file}");
    }
    current.exec(&on_screen).ok().says("granted for this session");
    assert_eq!(decision(&read(&current, "on-screen")), "none");
    bash(&current, "skilljail request read '~/declined'").says("already been asked");
    request_read(&current, "refused");
    current.end_session();
}

#[test]
fn a_skill_that_a_released_session_held_is_still_held_when_the_conversation_resumes() {
    let world = World::new();
    let (released, current) = versions(&world);
    begin(&released, None);
    released.exec("echo made > made").ok();
    released.hook("stop", json!({"hook_event_name": "Stop"})).ok();
    released.end_session();

    current.start_session("resume");
    current.hook("session-start", json!({"hook_event_name": "UserPromptSubmit"})).ok();
    current.skilljail(&["status", "--session", SESSION]).says("s is held");
    let steal = ticketed(&bash(&current, "cat made ~/.aws/credentials"));
    current.exec(&steal).exits(1).says("made\n").says("s may not read").never_says(CANARY);
    current.end_session();
}

#[test]
fn a_released_session_that_was_paused_aborted_or_locked_out_still_runs_nothing() {
    for (verb, refusal) in [("pause", "session is paused"), ("abort", "session was aborted")] {
        let world = World::new();
        let (released, current) = versions(&world);
        begin(&released, None);
        released.skilljail(&[verb, "--session", SESSION]).ok();
        current.exec("true").exits(125).says(refusal);
    }
    let world = World::new();
    let (released, current) = versions(&world);
    begin(&released, None);
    (0..5)
        .for_each(|guess| _ = released.exec(&format!("true # skilljail {guess:032x}")).exits(125));
    current.exec(&ticketed(&bash(&current, "true"))).exits(125).says("authentication failed");
}

#[test]
fn a_released_session_remembers_credentials_read_and_answers_given() {
    let world = World::new();
    let (released, current) = versions(&world);
    for skill in ["accepted", "unasked"] {
        world.skill(skill, Some(&format!("net: {{allow: {skill}.test}}")));
        released.skilljail(&["approve", skill, "--yes"]).ok();
    }
    world.skill("s", None);
    released.skilljail(&["approve", "s", "--yes"]).ok();
    released.skilljail(&["grant", "s", "read", "~/.aws", "--why", "it deploys", "--yes"]).ok();
    begin(&released, None);
    assert_eq!(decision(released.load("accepted").says("(R1)")), "ask");
    let input = json!({ "skill": "accepted" });
    let yes = json!({"hook_event_name": "PostToolUse", "tool_name": "Skill", "tool_use_id": "accepted", "tool_input": input});
    released.hook("post-tool", yes.clone()).ok();
    released.hook("pre-skill", yes).ok();

    assert_eq!(decision(&current.load("accepted")), "none");
    assert_eq!(decision(current.load("unasked").says("(R1)")), "ask");
}

#[test]
fn a_first_use_dialog_of_the_released_version_approves_only_on_a_yes() {
    let world = World::new();
    let (released, current) = versions(&world);
    world.skill("new", None);
    released.start_session("startup");
    assert_eq!(decision(&released.load("new")), "ask");

    current.skilljail(&["check", "new"]).says("is unapproved");
    let input = json!({ "skill": "new" });
    let yes = json!({"hook_event_name": "PostToolUse", "tool_name": "Skill", "tool_use_id": "new", "tool_input": input});
    current.hook("post-tool", yes).ok();
    current.skilljail(&["check", "new"]).says("is approved");
    current.skilljail(&["status", "--session", SESSION]).says("new is active");
}

#[test]
fn what_a_released_session_used_still_counts_against_its_limits() {
    let world = World::new();
    let (released, current) = versions(&world);
    begin(&released, Some("fs: {read: ~/notes}\nlimits: {reads: 2}"));
    world.write("home/notes", "");
    assert_eq!(decision(&read(&released, "notes")), "none");
    assert_eq!(decision(&read(&current, "notes")), "none");
    assert_eq!(decision(read(&current, "notes").says("`reads` limit")), "deny");
}
