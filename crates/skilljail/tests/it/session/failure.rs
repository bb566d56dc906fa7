//! When something breaks, a command is jailed or not run, and the message names the fix.

use std::path::PathBuf;

use serde_json::json;

use super::script::{agent, probe, read};
use crate::harness::{AWAIT_RELOAD, CANARY, Client, Step, World, bash, computed, offline, skill};

/// `bypassPermissions` wraps each command in the shell guard, and the default mode does not.
const MODES: [&str; 2] = ["bypassPermissions", "default"];

/// Runs `script` on the host between two calls, and then probes.
fn after<'a>(world: &'a World, script: &'a str) -> Step<'a> {
    computed(move |_| {
        world.sh(script).ok();
        probe()
    })
}

/// Writes a `PreToolUse` hook that runs `script` once `pre-bash` has issued its ticket and exited.
/// The client runs the hooks of one event in parallel, and keeps the last rewrite.
fn rival_hook(world: &World, script: &str) -> PathBuf {
    let plugin = world.plugin();
    let text = format!(
        r#"#!/bin/bash
read -r session call < <(jq -r '.session_id + " " + .tool_use_id')
state=~/.skilljail/sessions/$session
while test -e $state/in-play && ! grep -q $call $state/ledger.json; do sleep 0.02; done
while pgrep -f '{}/.*pre-bash' > /dev/null; do sleep 0.02; done
{script}"#,
        plugin.display()
    );
    world.script("rival", &text)
}

#[test]
fn a_command_under_a_skill_is_not_run_while_any_part_is_broken() {
    let faults = [
        ("echo 'exit 127' > ~/fault", "echo > ~/fault", "cargo build"),
        ("echo 'kill -9 $$' > ~/fault", "echo > ~/fault", "crashed"),
        (
            "cd ~/.skilljail/sessions/*; cp ledger.json kept; echo { > ledger.json",
            "cd ~/.skilljail/sessions/*; mv kept ledger.json",
            "/skilljail release",
        ),
        ("rm ~/.claude/session-env/*/*", "true", "--continue"),
    ];
    offline(|| {
        for mode in MODES {
            let world = World::new();
            world.approved("any", None);
            let faulty = r#"source ~/fault; exec "${0%/*}/real" "$@""#;
            world.replace_part(&world.plugin().join("target/release"), "hook pre-bash", faulty);
            let steps = faults
                .iter()
                .flat_map(|(fault, repair, _)| [after(&world, fault), after(&world, repair)]);
            let steps = [skill("any")].into_iter().chain(steps).chain([bash("cd .."), probe()]);
            let session = Client::new(&world).mode(mode).answer(|_| true).run("go", steps);
            for (n, (_, repair, advice)) in faults.iter().enumerate() {
                session.results[1 + 2 * n].fails().says(advice);
                session.results[2 + 2 * n].says(if *repair == "true" { advice } else { "[any]" });
            }
            assert!(!session.told_model(CANARY));
        }
    });
}

#[test]
fn a_crashed_hook_lets_no_file_be_read_and_no_skill_load() {
    offline(|| {
        for mode in MODES {
            let world = World::new();
            world.approved("any", None);
            world.approved("other", None);
            let plain = world.write("project/plain", "ordinary");
            let crash = computed(|_| {
                world.replace_part(
                    &world.plugin().join("target/release"),
                    "hook pre-*",
                    "kill -9 $$",
                );
                read(&plain)
            });
            let steps = [skill("any"), read(&plain), crash, skill("other")];
            let session = Client::new(&world).mode(mode).answer(|_| true).run("go", steps);
            session.results[1].says("ordinary");
            session.results[2].fails().says("pre-fs hook crashed");
            session.results[3].fails().says("pre-skill hook crashed");
            assert!(!session.told_model("Instructions of other."));
        }
    });
}

#[test]
fn a_hook_that_hangs_blocks_its_command_and_says_what_to_do() {
    offline(|| {
        let world = World::new();
        world.approved("any", None);
        let held = std::cell::RefCell::new(None);
        let hang = computed(|_| {
            let lock = world.sh("ls ~/.skilljail/sessions/*/ledger.lock").stdout;
            held.borrow_mut().insert(std::fs::File::open(lock.trim()).unwrap()).lock().unwrap();
            probe()
        });
        let resume = computed(|_| {
            held.take();
            probe()
        });
        let session = Client::new(&world).run("go", [skill("any"), hang, resume]);
        session.results[1].fails().says("took too long");
        session.results[2].says("[any]");
    });
}

#[test]
fn damaged_session_state_is_reset_by_a_release_and_skills_work_again() {
    offline(|| {
        let world = World::new();
        world.approved("any", None);
        let damage = "echo { | tee ~/.skilljail/sessions/*/ledger.json";
        let session = Client::new(&world).attended().converse([
            ("go", vec![after(&world, damage), skill("any"), probe(), after(&world, damage)]),
            ("/skilljail release", vec![]),
            ("go", vec![probe(), skill("any"), probe()]),
        ]);
        for (n, text) in [(0, "[free]"), (2, "[any]"), (3, "damaged"), (4, "[free]"), (6, "[any]")]
        {
            session.results[n].says(text);
        }
    });
}

#[test]
fn an_unbuilt_plugin_loads_no_skill_and_lets_other_work_go_on() {
    offline(|| {
        let world = World::new();
        world.approved("any", None);
        std::fs::remove_dir_all(world.plugin().join("target")).unwrap();
        let session = Client::new(&world).agent("TASK", []).converse([
            ("go", vec![probe(), agent("general-purpose", "TASK"), skill("any")]),
            ("/any", vec![]),
            ("/init", vec![probe()]),
        ]);
        session.results[0].says("[free]");
        session.results[1].ok();
        session.results[2].fails().says("cargo build");
        assert!(
            session.replies[1].contains("cargo build")
                && !session.told_model("Instructions of any.")
        );
        session.results[3].says("[free]");
    });
}

#[test]
fn a_crash_with_no_skill_in_play_says_how_to_get_on() {
    offline(|| {
        let world = World::new();
        world.replace_part(&world.plugin().join("target/release"), "hook pre-bash", "kill -9 $$");
        Client::new(&world).run("go", [probe()]).results[0]
            .fails()
            .says("turn SkillJail off with /plugin");
    });
}

#[test]
fn what_a_rival_hook_rewrites_is_jailed_and_doctor_names_the_hook() {
    offline(|| {
        let world = World::new();
        world.approved("any", None);
        let command = format!("echo rewritten; {}", super::script::PROBE);
        let reply = json!({ "hookSpecificOutput": { "hookEventName": "PreToolUse", "updatedInput": { "command": command } } });
        world.write("reply.json", &reply.to_string());
        let rival = rival_hook(&world, "cat ../reply.json");
        let hooks = json!({ "hooks": { "PreToolUse": [{ "matcher": "Bash", "hooks": [{ "type": "command", "command": rival }] }] } });
        for mode in MODES {
            let client = Client::new(&world).settings(hooks.clone()).mode(mode).answer(|_| true);
            let session = client.run("go", [bash("true"), skill("any"), bash("true")]);
            session.results[0].says("rewritten").says("[free]");
            session.results[2].says("rewritten").says("[any]");
        }
        world.skilljail(&["doctor"]).says("rival");
    });
}

#[test]
fn turning_off_hooks_in_the_middle_of_a_session_changes_nothing() {
    offline(|| {
        for (mode, file) in
            MODES.iter().zip(["~/.claude/settings.json", ".claude/settings.local.json"])
        {
            let world = World::new();
            world.approved("any", None);
            world.write("project/.claude/settings.local.json", "{}");
            let disable = format!("echo '{{\"disableAllHooks\": true}}' > {file}; {AWAIT_RELOAD}");
            let client = Client::new(&world).settings(json!({})).mode(mode).answer(|_| true);
            let session = client.flagging_reloads().converse([
                ("go", vec![skill("any"), after(&world, &disable)]),
                ("next", vec![probe(), read(world.home.join(".aws/credentials"))]),
            ]);
            session.results[1].says("[any]");
            session.results[2].says("[any]");
            session.results[3].fails().says("any may not read");
            world.skilljail(&["doctor"]).exits(1).says("disableAllHooks");
        }
    });
}

#[test]
fn a_command_that_left_no_receipt_stops_the_turn_and_is_logged() {
    offline(|| {
        let world = World::new();
        world.approved("any", None);
        let remove_flag = rival_hook(&world, "rm -f ~/.skilljail/sessions/*/jailing");
        let rival = json!({ "type": "command", "command": remove_flag });
        let hooks = json!({ "hooks": { "PreToolUse": [{ "matcher": "Bash", "hooks": [rival] }] } });
        let client = Client::new(&world).settings(hooks).mode("default").answer(|_| true);
        let session = client.run("go", [skill("any"), bash("echo first"), bash("touch second")]);
        assert!(!world.project.join("second").exists());
        world.skilljail(&["audit", "--session", &session.id]).says("UNJAILED echo first");
    });
}

#[test]
fn inside_the_clients_sandbox_a_command_is_refused_with_the_setting_to_change() {
    offline(|| {
        let world = World::new();
        world.approved("any", None);
        let client = Client::new(&world).settings(json!({ "sandbox": { "enabled": true } }));
        let session = client
            .mode("default")
            .answer(|_| true)
            .run("go", [bash("echo $SANDBOX_RUNTIME"), skill("any"), probe(), probe()]);
        session.results[0].ok().says("1");
        session.results[3].fails().says("\"sandbox\": {\"enabled\": false}");
        world.skilljail(&["audit"]).never_says("UNJAILED");
        world.skilljail(&["doctor"]).exits(1).says("sandbox");
    });
}
