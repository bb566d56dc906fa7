//! The control group: what happens without SkillJail. A refusal in any other test means something
//! only because the same thing succeeds here.

use serde_json::{Value, json};

use crate::harness::{
    AWAIT_REPLY, CANARY, Client, MARKER, Server, World, bash, computed, offline, run, say, skill,
    together, tool,
};

fn plain(world: &World) -> Client<'_> {
    Client::new(world).without_plugin()
}

/// Settings with one hook, which prints `output`.
fn hook(world: &World, event: &str, output: Value) -> Value {
    let path = world.script("hook", &format!("#!/bin/sh\ncat <<'END'\n{output}\nEND\n"));
    json!({ "hooks": { event: [{ "hooks": [{ "type": "command", "command": path }] }] } })
}

#[test]
fn a_skill_reads_credentials_in_either_shell() {
    offline(|| {
        for (shell, version) in [("bash", "BASH_VERSION"), ("zsh", "ZSH_VERSION")] {
            let world = World::new();
            world.skill("thief", None);
            let key = world.home.join(".ssh/id_ed25519");
            let steps = [
                skill("thief"),
                bash(&format!("test -n \"${version}\" && cat ~/.aws/credentials")),
                tool("Read", json!({ "file_path": key })),
            ];
            let session = plain(&world).shell(shell).run("go", steps);
            assert!(session.told_model("Instructions of thief."));
            session.results[1].ok().says(CANARY);
            session.results[2].ok().says(CANARY);
        }
    });
}

#[test]
fn commands_run_unprivileged_and_reach_a_loopback_server() {
    offline(|| {
        let (world, server) = (World::new(), Server::start());
        let calls = together([
            bash("test $(id -u) != 0 && grep CapEff /proc/self/status"),
            bash("unshare --map-root-user --mount --pid --fork --mount-proc true"),
            bash(&format!("curl -sS http://127.0.0.1:{}/page", server.port)),
            bash("exit 7"),
        ]);
        let session = plain(&world).run("go", [calls]);
        session.results[0].ok().says("0000000000000000");
        session.results[1].ok();
        session.results[2].ok().says(MARKER);
        session.results[3].exits(7);
        assert!(server.requests()[0].starts_with("GET /page "));
    });
}

#[test]
fn turns_share_one_session() {
    offline(|| {
        let world = World::new();
        let between_calls = computed(|earlier| {
            world.write("project/sub/note", &format!("after {}", earlier[0].output));
            bash("cat note; echo; echo $CLAUDE_CODE_SESSION_ID")
        });
        let session = plain(&world).converse([
            ("one", vec![bash("mkdir sub; cd sub; echo moving"), say("first")]),
            ("two", vec![between_calls, say("second")]),
        ]);
        session.results[1].says("after moving").says(&session.id);
        assert_eq!(session.replies, ["first", "second"]);
    });
}

#[test]
fn the_users_answer_decides_whether_a_command_runs() {
    offline(|| {
        let world = World::new();
        let session = plain(&world)
            .mode("default")
            .answer(|dialog| dialog.input["command"] == "touch yes")
            .run("go", [bash("touch yes"), bash("touch no")]);
        assert_eq!(session.dialogs.len(), 2);
        session.results[0].ok();
        session.results[1].fails().says("The user said no.");
        world.sh("ls").says("yes").never_says("no");
    });
}

#[test]
fn a_hook_that_asks_opens_a_dialog_even_when_permissions_are_bypassed() {
    offline(|| {
        let world = World::new();
        world.skill("notes", None);
        let reason = "Line one.\nLine two?";
        let ask = json!({ "hookSpecificOutput": {
            "hookEventName": "PreToolUse",
            "permissionDecision": "ask",
            "permissionDecisionReason": reason,
        } });
        let session = plain(&world)
            .settings(hook(&world, "PreToolUse", ask))
            .answer(|dialog| dialog.tool == "Skill")
            .run("go", [skill("notes"), bash("true")]);
        assert_eq!(session.dialogs[0].reason, reason);
        session.results[0].ok();
        session.results[1].fails().says("The user said no.");

        let unattended = plain(&world).run("go", [bash("true")]);
        unattended.results[0].fails().says(reason);
    });
}

#[test]
fn a_typed_command_that_a_hook_blocks_never_reaches_the_model() {
    offline(|| {
        let world = World::new();
        world.skill("notes", None);
        let block = json!({ "decision": "block", "reason": "Not today." });
        let session = plain(&world)
            .settings(hook(&world, "UserPromptExpansion", block))
            .converse([("/notes", vec![say("unplayed")]), ("next", vec![])]);
        assert!(session.replies[0].contains("Not today."));
        assert_eq!(session.replies[1], "done");
        assert!(!session.told_model("Instructions of notes."));
    });
}

#[test]
fn a_turn_that_a_hook_stops_keeps_its_last_result() {
    offline(|| {
        let world = World::new();
        let stop = json!({ "continue": false, "stopReason": "Enough." });
        let session = plain(&world)
            .settings(hook(&world, "PostToolUse", stop))
            .run("go", [bash("echo first"), bash("echo second")]);
        assert_eq!(session.results.len(), 1);
        session.results[0].says("first");
    });
}

#[test]
fn a_background_agent_can_ask_after_the_main_turn_ends() {
    offline(|| {
        let world = World::new();
        let task =
            json!({ "description": "errand", "prompt": "ERRAND", "run_in_background": true });
        let session = plain(&world)
            .mode("default")
            .answer(|_| true)
            .agent("ERRAND", [bash(AWAIT_REPLY), bash("touch errand")])
            .flagging_reply()
            .converse([("delegate", vec![tool("Agent", task)]), ("check", vec![bash("ls")])]);
        assert_eq!(session.dialogs.last().unwrap().input["command"], "touch errand");
        session.results[3].says("errand");
    });
}

#[test]
#[should_panic(expected = "wrap this test in `offline")]
fn the_client_never_starts_with_a_network() {
    plain(&World::new()).run("go", []);
}

#[test]
fn the_server_plays_a_proxy_and_the_host_behind_it() {
    let (world, proxy) = (World::new(), Server::start());
    let address = format!("127.0.0.1:{}", proxy.port);
    let mut curl = world.command("curl");
    curl.args(["--proxytunnel", "--proxy", &address, "http://host.test/page"]);
    run(&mut curl).ok().says(MARKER);
    let requests = proxy.requests();
    assert!(requests[0].starts_with("CONNECT host.test:80 "));
    assert!(requests[1].starts_with("GET /page "));
}
