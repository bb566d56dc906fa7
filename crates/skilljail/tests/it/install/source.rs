//! A plugin that is installed from main, and builds itself.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs, thread};

use super::{
    URL, assert_jails, assert_unready, client, host, install_plugin, launch, notice, raise_version,
    steal, upgrade_plugin,
};
use crate::harness::{CANARY, World, binary, computed, offline, repo, skill, until, until_within};

/// Stands in for the compiler, which takes minutes. It exits once `~/outcome` is written or `~` is gone.
const CARGO: &str = r#"#!/bin/sh
echo "$PWD" >> ~/builds
until [ -s ~/outcome ]; do [ -d ~ ] && [ $((n += 1)) -lt 3000 ] || exit; sleep 0.1; done
grep -q success ~/outcome || { echo 'error: linker `cc` not found'; exit 101; }
while [ "$1" != --root ]; do shift; done
mkdir -p "$2/bin" && { ln "$BUILT" "$2/bin" || cp "$BUILT" "$2/bin"; }
"#;

fn unbuilt() -> World {
    let world = World::new();
    fs::remove_dir_all(world.plugin().join("target")).unwrap();
    world.write("plugin/Cargo.toml", "");
    world.script("home/.cargo/bin/cargo", CARGO);
    world.set_env("BUILT", binary("skilljail"));
    // With only the programs that a build needs, so that no real cargo is found.
    let tools = "sh bash env cat cp ln mv rm ls mkdir touch grep sed tr sleep uname readlink nice setsid nohup git";
    world
        .sh(&format!("mkdir ../tools; for t in {tools}; do ln -s $(type -P $t) ../tools; done"))
        .ok();
    world
}

fn without_system_cargo(world: World) -> World {
    world.set_env("PATH", world.root.join("tools"));
    world
}

/// The directory in which each build was started.
fn builds(world: &World) -> Vec<PathBuf> {
    let listed = fs::read_to_string(world.home.join("builds")).unwrap_or_default();
    listed.lines().map(PathBuf::from).collect()
}

#[track_caller]
fn finish_build(world: &World, plugin: &Path) {
    world.write("home/outcome", "success");
    until("the build gets that far", || plugin.join("target/built").exists());
}

fn installed(world: &World, version: &str) -> PathBuf {
    world.home.join(".claude/plugins/cache/skilljail/skilljail").join(version)
}

#[test]
fn from_main_skills_wait_for_one_build_and_an_upgrade_builds_again() {
    offline(|| {
        let world = unbuilt();
        world.set_env("PATH", format!("{}/.cargo/bin:/usr/bin:/bin", world.home.display()));
        world.approved("any", None);
        host(&world, &world.plugin());
        install_plugin(&world, URL);

        let session = client(&world).run("go", [steal(), skill("any")]);
        session.results[0].ok().says(CANARY);
        session.results[1].fails().says("building itself in the background");
        assert!(!session.told_model("Instructions of any."));
        // The client has exited, and the build goes on.
        let first = installed(&world, env!("CARGO_PKG_VERSION"));
        finish_build(&world, &first);
        assert_jails(&world);
        assert_eq!(builds(&world), [&*first]);

        fs::remove_file(world.home.join("outcome")).unwrap();
        raise_version(&world, &world.plugin());
        world.sh("cd ../plugin && git commit -qam Second && git push -q origin main").ok();
        upgrade_plugin(&world);
        let second = installed(&world, "99.0.0");
        let finish = computed(|_| {
            finish_build(&world, &second);
            skill("any")
        });
        // The first command has the client cache the env file, as it was before the build.
        let session = client(&world)
            .mode("default")
            .answer(|_| true)
            .converse([("first", vec![steal(), finish]), ("second", vec![skill("any"), steal()])]);
        session.results[0].ok().says(CANARY);
        session.results[1].fails().says("starts with the user's next message");
        session.results[3].fails().says("any may not read");
        assert!(session.stdout.contains("SkillJail is built, and skills can run."));
        assert_eq!(builds(&world), [first, second.clone()]);
    });
}

#[test]
fn hooks_that_come_together_start_one_builder() {
    let world = without_system_cargo(unbuilt());
    thread::scope(|threads| {
        for _ in 0..8 {
            threads.spawn(|| assert!(notice(&world, "SessionStart").contains("build.log")));
        }
    });
    assert_unready(&world, "building itself in the background");
    finish_build(&world, &world.plugin());
    assert_eq!(builds(&world), [world.plugin()]);
}

#[test]
fn with_no_cargo_the_user_is_told_what_to_install() {
    let world = without_system_cargo(unbuilt());
    fs::remove_dir_all(world.home.join(".cargo")).unwrap();
    assert_unready(
        &world,
        "no cargo to build it. Install Rust (https://rustup.rs), or install the plugin from its dist branch",
    );
}

#[test]
fn a_failed_build_names_its_log_and_is_tried_again_only_by_a_new_session() {
    let world = without_system_cargo(unbuilt());
    world.write("home/outcome", "failure");
    until("the build gets that far", || {
        notice(&world, "UserPromptSubmit").contains("build failed")
    });
    assert_unready(&world, "plugin/target/build.log");
    assert!(world.read("plugin/target/build.log").contains("linker `cc` not found"));
    assert_eq!(builds(&world).len(), 1);

    world.write("home/outcome", "success");
    assert!(
        notice(&world, "SessionStart").contains("The last build failed. SkillJail is building")
    );
    finish_build(&world, &world.plugin());
    assert_eq!(notice(&world, "UserPromptSubmit"), "SkillJail is built, and skills can run.");
}

#[test]
fn a_build_that_a_restart_cut_short_is_begun_again() {
    let world = without_system_cargo(unbuilt());
    // The builder's PID has been reused by another program.
    let stale = format!(
        "mkdir -p ../plugin/target/build; ln -s {} ../plugin/target/build/1",
        std::process::id()
    );
    world.sh(&stale).ok();
    assert_unready(&world, "building itself");
    finish_build(&world, &world.plugin());
}

#[test]
fn a_new_version_in_the_same_directory_is_built_before_it_is_used() {
    let world = without_system_cargo(unbuilt());
    let stop =
        || launch(&world, "pre-skill", serde_json::json!({ "hook_event_name": "PostToolUse" }));
    world.sh("touch -d yesterday ../plugin/.claude-plugin/plugin.json").ok();
    stop().fails();
    finish_build(&world, &world.plugin());
    stop().ok();

    fs::remove_file(world.home.join("outcome")).unwrap();
    raise_version(&world, &world.plugin());
    assert_unready(&world, "building itself");
    world.write("home/outcome", "success");
    until("the build gets that far", || stop().code == 0);
    assert_eq!(builds(&world).len(), 2);
}

#[test]
fn a_build_leaves_the_hooks_process_group_where_there_is_no_setsid() {
    let world = without_system_cargo(unbuilt());
    // macOS has no `setsid` program.
    world.sh("rm ../tools/setsid; ln -sf bash ../tools/sh").ok();
    let groups = world.sh(r#"echo '{}' | $PWD/../plugin/hooks/launch stop
        until [ -L ../plugin/target/build/1 ]; do sleep 0.05; done
        for pid in $$ $(readlink ../plugin/target/build/1); do set -- $(cat /proc/$pid/stat); echo $5; done"#);
    let (ours, builders) = groups.ok().stdout.trim().split_once('\n').unwrap();
    assert_ne!(ours, builders);
    finish_build(&world, &world.plugin());
}

#[test]
#[ignore = "compiles the workspace; scripts/test-real-installs runs it"]
fn from_main_the_real_compiler_builds_a_plugin_that_jails() {
    offline(|| {
        let world = World::new();
        world.approved("any", None);
        let clone = world.root.join("clone");
        world.set_env("FROM", repo());
        let copy = r#"mkdir ../clone; git -C "$FROM" archive HEAD | tar -xC ../clone"#;
        world.sh(copy).ok();
        host(&world, &clone);
        install_plugin(&world, URL);

        // The toolchain and the crates are those of whoever runs the test.
        let home = env::home_dir().unwrap();
        for (name, usual) in [("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup")] {
            world.set_env(name, env::var_os(name).map_or(home.join(usual), PathBuf::from));
        }
        let is_tuning = |name: &str| {
            ["CARGO_PROFILE_", "CARGO_BUILD_"].iter().any(|start| name.starts_with(start))
        };
        env::vars()
            .filter(|(name, _)| is_tuning(name))
            .for_each(|(name, value)| world.set_env(&name, value));
        world.set_env("CARGO_NET_OFFLINE", "true");
        world.set_env("PATH", env::var_os("PATH").unwrap());

        client(&world).run("go", [skill("any")]).results[0].fails().says("building itself");
        let target = installed(&world, env!("CARGO_PKG_VERSION")).join("target");
        let has_failed = || target.join("build/1.failed").exists();
        until_within(Duration::from_secs(25 * 60), "the build ends", || {
            target.join("built").exists() || has_failed()
        });
        assert!(!has_failed(), "{}", world.read(target.join("build.log")));
        assert_jails(&world);
        // The binaries are put in place first.
        until("the build gets that far", || !target.join("build/cargo").exists());
    });
}
