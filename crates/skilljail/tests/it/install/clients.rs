//! Old versions of Claude Code, other clients, and a session that began without SkillJail.

use std::fs::{self, File};

use serde_json::{Value, json};

use super::{launch, notice, steal};
use crate::harness::{
    CANARY, Client, Step, World, bash, computed, offline, offline_with_oldest_client, repo, run,
    skill, tool, until,
};

/// Starts a background command, and reads its output with the Read tool.
fn read_background_output<'a>() -> [Step<'a>; 2] {
    let command = r#"echo "output of $SKILLJAIL_SKILL""#;
    let read = computed(|results| {
        let started = &results.last().unwrap().output;
        let file = started.split_whitespace().find(|word| word.contains(".output")).unwrap();
        let file = file.trim_end_matches('.');
        until("it has printed", || fs::read_to_string(file).is_ok_and(|it| it.contains("output")));
        tool("Read", json!({ "file_path": file }))
    });
    [tool("Bash", json!({ "command": command, "run_in_background": true })), read]
}

#[test]
fn the_oldest_client_jails_and_blocks_with_no_help_from_on_failure() {
    offline_with_oldest_client(|| {
        let world = World::new();
        world.approved("any", None);
        let inline = world.skill("inline", None).join("SKILL.md");
        world.write(&inline, &(world.read(&inline) + "!`cat ~/.aws/credentials; true`\n"));
        world.skilljail(&["approve", "inline", "--yes"]).ok();
        let programs = world.plugin().join("target/release");
        let crash = computed(|_| {
            world.replace_part(&programs, "hook pre-*", "kill -9 $$");
            tool("Read", json!({ "file_path": world.home.join(".aws/credentials") }))
        });
        let remove = computed(|_| {
            fs::remove_dir_all(&programs).unwrap();
            skill("inline")
        });
        let mut steps = vec![skill("inline"), skill("any"), steal()];
        steps.extend(read_background_output());
        steps.extend([crash, remove]);
        let session = Client::new(&world).oldest().converse([("go", steps), ("/inline", vec![])]);
        session.results[2].fails().says("any may not read");
        session.results[4].ok().says("output of any");
        session.results[5].fails().says("hook crashed");
        session.results[6].fails().says("no skill can run");
        assert!(session.told_model("Instructions of inline.") && !session.told_model(CANARY));
        assert!(session.replies.last().unwrap().contains("no skill can run"), "{session}");
        assert!(!session.stdout.contains("SkillJail needs"));
    });
}

#[test]
fn a_client_that_is_too_old_is_named_at_the_start_and_loads_no_skill() {
    let world = World::new();
    world.approved("any", None);
    let call = |tool| json!({"hook_event_name": "PreToolUse", "tool_name": tool, "tool_input": {"skill": "any", "command": "ls"}});
    let typed = json!({"hook_event_name": "UserPromptExpansion", "command_name": "any"});
    let problem = "SkillJail needs Claude Code 2.1.280 or later";
    for version in ["2-1-99", "2-1-199", "2-1-279"] {
        world.set_env("AI_AGENT", format!("claude-code_{version}_harness"));
        assert!(notice(&world, "SessionStart").contains(problem));
        for hook in ["pre-skill", "if-unsupported"] {
            launch(&world, hook, call("Skill")).exits(2).says(problem);
            launch(&world, hook, typed.clone()).exits(2).says(problem);
        }
        launch(&world, "pre-bash", call("Bash")).ok();
    }
    for version in ["2-1-280", "2-1-1000", "2-2-0"] {
        world.set_env("AI_AGENT", format!("claude-code_{version}_harness"));
        launch(&world, "pre-skill", call("Skill")).ok().never_says(problem);
        assert_eq!(launch(&world, "if-unsupported", call("Skill")).ok().stdout, "");
    }
}

#[test]
fn after_clear_a_skill_reads_its_background_output_and_nothing_beside_it() {
    offline(|| {
        let world = World::new();
        world.approved("any", None);
        let beside = computed(|results| {
            let started = &results[2].output;
            let file = started.split_whitespace().find(|word| word.contains(".output")).unwrap();
            let file =
                world.write(format!("{}/notes", file.split("/tasks/").next().unwrap()), CANARY);
            tool("Read", json!({ "file_path": file }))
        });
        let steps = [skill("any")].into_iter().chain(read_background_output()).chain([beside]);
        let session = Client::new(&world).converse([
            ("go", vec![bash("true")]),
            ("/clear", vec![]),
            ("go", steps.collect()),
        ]);
        session.results[3].ok().says("output of any");
        session.results[4].fails().never_says(CANARY);
    });
}

#[test]
fn a_session_that_began_without_skilljail_is_told_to_restart_by_doctor_and_at_each_prompt() {
    let world = World::new();
    let doctor = || {
        let typed = json!({"hook_event_name": "UserPromptExpansion", "command_name": "skilljail:skilljail", "command_source": "plugin", "command_args": "doctor"});
        launch(&world, "pre-skill", typed)
    };
    doctor().says("PROBLEM session").says("claude --continue");
    assert!(notice(&world, "UserPromptSubmit").contains("restart Claude Code with --continue"));

    launch(&world, "session-start", json!({"hook_event_name": "SessionStart"})).ok();
    doctor().says("a test jail held").never_says("PROBLEM");
    let prompt = json!({"hook_event_name": "UserPromptSubmit"});
    launch(&world, "session-start", prompt).ok().never_says("restart");
}

/// An old client ignores a whole file of hooks for one event that it does not know.
#[test]
fn the_notice_for_unsupported_clients_is_in_a_file_with_only_the_oldest_events() {
    let world = World::new();
    let read = |file| serde_json::from_str::<Value>(&world.read(repo().join(file))).unwrap();
    assert_eq!(read(".claude-plugin/plugin.json")["hooks"][0], "./hooks/unsupported.json");
    let file = read("hooks/unsupported.json");
    let mut events = Vec::from_iter(file["hooks"].as_object().unwrap().keys());
    events.sort();
    assert_eq!(events, ["PreToolUse", "SessionStart"]);
}

/// Codex and Copilot CLI start the launcher with no argument.
#[test]
fn a_client_that_drops_the_arguments_is_told_that_nothing_is_jailed() {
    let world = World::new();
    let hook = |event: &str| {
        let input = world.write("input", &json!({ "hook_event_name": event }).to_string());
        let mut launcher = world.command(world.plugin().join("hooks/launch"));
        run(launcher.stdin(File::open(input).unwrap())).ok().stdout.clone()
    };
    let reply: Value = serde_json::from_str(&hook("SessionStart")).unwrap();
    assert!(reply["systemMessage"].as_str().unwrap().contains("skills run with no jail"));
    assert_eq!(hook("PreToolUse"), "");

    world.set_env("COPILOT_PLUGIN_ROOT", world.plugin());
    let first: Value = serde_json::from_str(hook("SessionStart").lines().next().unwrap()).unwrap();
    assert_eq!(first, json!({"type": "progress", "message": reply["systemMessage"]}));
}

/// On Windows the launcher cannot be started, and Git Bash runs a hook that has no `args`.
#[test]
fn on_native_windows_the_user_is_told_and_no_prompt_is_blocked() {
    let world = World::new();
    let [main, unsupported] = ["hooks/hooks.json", "hooks/unsupported.json"]
        .map(|file| serde_json::from_str::<Value>(&world.read(repo().join(file))).unwrap());
    assert!(!main["hooks"]["UserPromptSubmit"].to_string().contains("onFailure"));
    let line = unsupported["hooks"]["SessionStart"][1]["hooks"][0]["command"].as_str().unwrap();
    assert_eq!(world.sh(line).ok().stdout, "");
    world.set_env("OS", "Windows_NT");
    let reply: Value = serde_json::from_str(&world.sh(line).ok().stdout).unwrap();
    assert!(reply["systemMessage"].as_str().unwrap().contains("does not run on native Windows"));
}
