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
    let typed = |verb: &str| format!("the user can type /skilljail {verb}");
    let in_terminal = || "the user can run it in a terminal".to_owned();
    for (words, advice) in [
        ("status", typed("status")),
        ("audit verify", typed("audit")),
        ("undo", typed("undo")),
        ("diff s", typed("diff")),
        ("project", typed("project")),
        ("approve --export", typed("approve")),
        ("setup --undo", typed("setup")),
        ("install", in_terminal()),
        ("uninstall", in_terminal()),
    ] {
        let command = format!("skilljail {words}");
        let jailed = world.jailed("s", &command);
        jailed.exits(2).says("which a jail hides").says(&advice).never_says("grant");
        assert_eq!(jailed.stdout, "");
        world.sh(&command).ok();
    }
}

#[test]
fn a_verb_that_needs_only_the_files_it_is_given_works() {
    let world = with_program();
    world.write(world.project.join("mine/SKILL.md"), "---\nname: mine\ndescription: x\n---\n");
    for command in ["skilljail completions bash", "skilljail project init"] {
        assert_eq!(world.jailed("s", command).ok().stdout, world.sh(command).ok().stdout);
    }
    world.jailed("s", "skilljail check ./mine").ok().says("will run in a jail");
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
