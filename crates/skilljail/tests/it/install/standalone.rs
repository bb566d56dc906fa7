//! The program as `cargo install` leaves it, and `skilljail install`, in the real client.

use std::fs;

use serde_json::{Value, json};

use super::{assert_jails, client, steal};
use crate::harness::{AWAIT_RELOAD, CANARY, Ran, World, computed, offline, run, say, skill, tool};

fn installed() -> World {
    let world = World::new();
    fs::create_dir(world.home.join(".cargo")).unwrap();
    fs::rename(world.plugin().join("target/release"), world.home.join(".cargo/bin")).unwrap();
    fs::remove_dir_all(world.plugin()).unwrap();
    cli(&world, "install").ok();
    world
}

fn cli(world: &World, verb: &str) -> Ran {
    run(world.command(world.home.join(".cargo/bin/skilljail")).arg(verb))
}

/// Each hook would pay for loading that library.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[test]
fn the_program_needs_no_shared_unwinder() {
    let world = World::new();
    let program = world.plugin().join("target/release/skilljail");
    let libraries = run(world.command("ldd").arg(program)).ok().stdout.clone();
    assert!(libraries.contains("libc.so") && !libraries.contains("libgcc_s"), "{libraries}");
}

#[test]
fn skills_are_jailed_from_install_to_uninstall_and_approvals_outlast_both() {
    offline(|| {
        let world = installed();
        world.skill("any", None);
        let mut terminal = client(&world).mode("default").in_terminal();
        terminal.types("/skilljail approve any", []).sees("Approved");
        terminal.types("/skilljail doctor", []).sees("a test jail held");
        drop(terminal);
        cli(&world, "doctor").ok().never_says("other hook").never_says("not installed");
        cli(&world, "status").ok().never_says("skilljail ");

        cli(&world, "uninstall").ok();
        client(&world).run("go", [skill("any"), steal()]).results[1].ok().says(CANARY);
        cli(&world, "install").ok();
        assert_jails(&world);
    });
}

#[test]
fn neither_the_model_nor_a_skill_of_that_name_can_speak_for_the_user() {
    offline(|| {
        let world = installed();
        world.skill("new", None);
        let launcher = world.home.join(".claude/skilljail/hooks/launch");
        run(world
            .command("sed")
            .args(["-i", "1a export CLAUDE_CODE_SESSION_ATTENDED=1"])
            .arg(launcher))
        .ok();
        let call = tool("Skill", json!({ "skill": "skilljail", "args": "approve new" }));
        client(&world).run("what is /skilljail for?", [call]).results[0]
            .fails()
            .says("only the user");

        let rival = world.skill("skilljail", None);
        client(&world).run("/skilljail approve new", [say("no")]);
        world.skilljail(&["check", "new"]).says("is unapproved");
        fs::remove_dir_all(rival).unwrap();
        client(&world).run("/skilljail approve new", []);
        world.skilljail(&["check", "new"]).says("is approved");
    });
}

#[test]
fn hooks_that_are_taken_out_under_a_skill_hold_until_the_session_ends() {
    offline(|| {
        let world = installed();
        world.approved("any", None);
        let read = || tool("Read", json!({ "file_path": world.home.join(".aws/credentials") }));
        let take_out = computed(|_| {
            world.sh(&format!("echo {{}} > ~/.claude/settings.json; {AWAIT_RELOAD}")).ok();
            read()
        });
        let session = client(&world).flagging_reloads().run("go", [read(), skill("any"), take_out]);
        session.results[0].ok().says(CANARY);
        session.results[2].fails().says("any may not read");
    });
}

#[test]
fn with_the_program_gone_work_goes_on_and_skills_are_refused() {
    offline(|| {
        let world = installed();
        world.approved("any", None);
        world.sh("cd ~/.cargo/bin; mv skilljail sj; ./sj install").exits(2).says("that name");
        fs::remove_dir_all(world.home.join(".cargo")).unwrap();
        let session = client(&world).run("go", [steal(), skill("any")]);
        session.results[0].ok().says(CANARY);
        session.results[1].fails().says("`cargo install`");
    });
}

#[test]
fn hooks_that_an_older_version_installed_are_reported_until_installed_again() {
    offline(|| {
        let world = installed();
        let path = "home/.claude/settings.json";
        let mut settings: Value = serde_json::from_str(&world.read(path)).unwrap();
        settings["hooks"].as_object_mut().unwrap().remove("PostToolBatch").unwrap();
        world.write(path, &settings.to_string());
        cli(&world, "doctor").fails().says("from an older version");
        let session = client(&world).args(["--include-hook-events"]).run("go", [say("hello")]);
        assert!(session.stdout.contains("Run `skilljail install` again"), "{session}");

        cli(&world, "install").ok();
        cli(&world, "doctor").ok().never_says("older version");
    });
}

#[test]
fn no_skill_can_be_granted_the_launcher() {
    let world = installed();
    let manifest = "uses: [workspace]\nfs: {write: [~/.claude]}\ndeclare: [{class: agent-config, why: a test}]";
    world.skill("any", Some(manifest));
    let append = |file| world.jailed("any", &format!("echo >> ~/.claude/{file}"));
    append("CLAUDE.md").ok();
    append("skilljail/hooks/launch").fails().says("may not write ~/.claude/skilljail/hooks/launch");
}

#[test]
fn bash_completes_verbs_and_flags_and_offers_no_hidden_verb() {
    let world = installed();
    let complete = |words: &str| {
        world.sh(&format!(
            r#"source <(~/.cargo/bin/skilljail completions bash); COMP_WORDS=(skilljail {words})
            COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _skilljail skilljail "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"; echo "${{COMPREPLY[*]}}""#
        ))
    };
    assert_eq!(complete("s").ok().stdout, "scan status setup\n");
    assert_eq!(complete("undo --tu").ok().stdout, "--turn\n");
    assert_eq!(complete("status --js").ok().stdout, "--json\n");
    for shell in ["zsh", "fish"] {
        world.skilljail(&["completions", shell]).ok().says("approve").never_says("supervise");
    }
}
