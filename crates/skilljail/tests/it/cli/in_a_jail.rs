//! `skilljail` itself, run by a jailed command, from which SkillJail's own files are hidden.

use std::fs;

use crate::harness::World;

/// The hooks are installed, and the approved skill `s` may run the `skilljail` on the `PATH`.
fn with_program() -> World {
    let world = World::new();
    let bin = world.root.join("bin");
    fs::rename(world.plugin().join("target/release"), &bin).unwrap();
    world.set_env("PATH", format!("{}:/usr/bin:/bin", bin.display()));
    world.approved("s", Some("uses: [workspace]\nexec: {allow: [skilljail]}"));
    world.sh("skilljail install").ok();
    world
}

#[test]
fn a_verb_that_needs_the_hidden_files_is_refused_and_does_not_report_them_absent() {
    let world = with_program();
    let typed = [
        "status",
        "audit verify",
        "undo",
        "diff s",
        "check s --strict",
        "infer s",
        "project",
        "approve --export",
        "setup --undo",
    ];
    let in_terminal = ["run --skill s -- echo 'a b'", "compile s", "install", "uninstall"];
    let ways = [("type: /", &typed[..]), ("run it in a terminal: ", &in_terminal[..])];
    for (how, words) in ways.iter().flat_map(|(how, all)| all.iter().map(move |it| (how, it))) {
        let command = format!("skilljail {words}");
        let jailed = world.jailed("s", &command);
        jailed.exits(if words.starts_with("run") { 125 } else { 2 });
        jailed.says(&format!("which a jail hides. The user can {how}{command}\n"));
        // It has tried no hidden file, which would be reported as the skill's attempt.
        assert_eq!((&*jailed.stdout, jailed.stderr.lines().count()), ("", 1));
        world.sh(&command).ok();
    }
    world.jailed("s", "skilljail --json audit verify").says("/skilljail audit --json verify\n");
}

#[test]
fn a_verb_that_needs_none_of_them_works() {
    let world = with_program();
    for command in ["skilljail completions bash", "skilljail project init"] {
        assert_eq!(world.jailed("s", command).ok().stdout, world.sh(command).ok().stdout);
    }
}

#[test]
fn a_request_that_no_hook_has_recognised_says_how_to_spell_it() {
    let ran = with_program().jailed("s", "$(command -v skilljail) request release");
    ran.exits(1).says("as a command of its own that starts `skilljail request`, with no path");
}

#[test]
fn a_skill_that_hides_that_it_is_jailed_still_cannot_uninstall_or_revoke() {
    let world = with_program();
    let script = "unset SKILLJAIL_SKILL; skilljail uninstall; skilljail revoke s";
    let state = || {
        let script = "cat ~/.claude/settings.json ~/.claude/skilljail/hooks/launch";
        (world.sh(script).stdout, world.skilljail(&["status"]).stdout)
    };
    let before = state();
    world.jailed("s", script).never_says("which a jail hides");
    assert_eq!(state(), before);
    world.sh(script).ok();
    let after = state();
    assert!(after.0 != before.0 && after.1 != before.1);
}
