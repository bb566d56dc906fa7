//! Which binaries the launcher starts, and what it says when there are none that it can.

use serde_json::json;

use super::{assert_unready, launch};
use crate::harness::{World, run};

fn target() -> String {
    format!("{}-unknown-linux-gnu", std::env::consts::ARCH)
}

/// A packaged plugin whose program for `target` is `script`.
fn packaged(target: &str, script: &str) -> World {
    let world = World::new();
    std::fs::remove_dir_all(world.plugin().join("target")).unwrap();
    world.script(format!("plugin/hooks/{target}/skilljail"), script);
    world
}

#[test]
fn the_packaged_hook_comes_first_and_is_the_only_program_started() {
    let world = packaged(&target(), "#!/bin/sh\necho packaged\n");
    world.script("plugin/target/release/skilljail", "#!/bin/sh\necho compiled\n");
    let traced = world.sh("strace -fqq -e trace=execve $PWD/../plugin/hooks/launch stop");
    assert_eq!(traced.ok().stdout, "packaged\n");
    assert_eq!(traced.stderr.matches("execve(").count(), 2, "{traced}");

    world.sh("rm ../plugin/hooks/*/skilljail").ok();
    launch(&world, "stop", json!({})).ok().says("compiled");
}

#[test]
fn an_unsupported_platform_is_named_and_no_build_is_tried() {
    let world = packaged("aarch64-apple-darwin", "#!/bin/sh\n");
    world.write("plugin/Cargo.toml", "");
    world.script("bin/uname", "#!/bin/sh\necho FreeBSD amd64\n");
    world.set_env("PATH", format!("{}/bin:/usr/bin:/bin", world.root.display()));
    assert_unready(&world, "does not run on FreeBSD amd64, only on Linux and macOS");
    assert!(!world.plugin().join("target").exists());
}

#[test]
fn a_package_for_other_platforms_says_which_one_it_lacks() {
    let world = packaged("aarch64-apple-darwin", "#!/bin/sh\n");
    assert_unready(&world, &format!("program for {}", target()));
}

#[test]
fn binaries_whose_loader_is_missing_stop_skills_and_nothing_else() {
    assert_unready(&packaged(&target(), "#!/no/such/loader\n"), "it needs glibc");
}

#[test]
fn a_directory_with_quotes_in_its_name_stays_text_in_the_message() {
    let world = World::new();
    let plugin = world.root.join("a \"b\" \\n $(c)\n");
    std::fs::remove_dir_all(world.plugin().join("target")).unwrap();
    std::fs::rename(world.plugin(), &plugin).unwrap();
    let input = world.write("input", r#"{"hook_event_name":"SessionStart"}"#);
    let mut launcher = world.command(plugin.join("hooks/launch"));
    let ran = run(launcher.arg("session-start").stdin(std::fs::File::open(input).unwrap()));
    let reply: serde_json::Value = serde_json::from_str(&ran.ok().stdout).unwrap();
    assert!(reply["systemMessage"].as_str().unwrap().contains("a \"b\" \\n $(c)"), "{ran}");
}

#[test]
fn a_skill_that_may_write_the_plugins_directory_cannot_plant_a_hook_there() {
    for (used, other) in [("built", "release"), ("release", "built")] {
        let world = World::new();
        world.skill("any", None);
        world.plugin();
        let target = "../plugin/target";
        world.sh(&format!("mv {target}/release ../kept; mv ../kept {target}/{used}")).ok();
        let mut cli = world.command(world.plugin().join("target").join(used).join("skilljail"));
        let plant = format!(
            "mkdir target/new && touch target/new/skilljail && echo made
            mkdir target/{other} || mv target/new target/{other} || ln -s new target/{other}"
        );
        cli.args(["run", "--skill", "any", "--yes", "--", "bash", "-c", &plant]);
        run(cli.current_dir(world.plugin())).fails().says("made");
        assert!(!world.plugin().join("target").join(other).exists());
        world.sh(&format!("mv {target}/new {target}/{other}")).ok();
    }
}

#[test]
fn every_failure_blocks_by_exit_2_except_at_the_end_of_a_turn() {
    for failure in ["exit 1", "exit 101", "kill -9 $$"] {
        let world = packaged(&target(), &format!("#!/bin/sh\n{failure}\n"));
        for hook in ["session-start", "pre-skill", "pre-bash", "pre-fs", "post-tool"] {
            launch(&world, hook, json!({})).exits(2).never_says("quarantine");
        }
        launch(&world, "stop", json!({})).exits(1);
    }
}

#[test]
fn a_program_that_macos_kills_is_said_to_be_quarantined() {
    let world = packaged(&target(), "#!/bin/sh\nkill -9 $$\n");
    world.script("bin/uname", "#!/bin/sh\necho Darwin\n");
    world.set_env("PATH", format!("{}/bin:/usr/bin:/bin", world.root.display()));
    let advice = format!("xattr -dr com.apple.quarantine '{}/hooks/", world.plugin().display());
    launch(&world, "pre-skill", json!({})).exits(2).says(&advice);
}
