//! An install of the released version's nine programs, of which `cargo install` replaces only one.

use std::fs::{self, File};

use serde_json::json;

use super::versions;
use crate::harness::{World, binary, link, run};

#[test]
fn the_released_launcher_goes_on_working_and_soon_starts_the_new_hooks() {
    let world = World::new();
    world.skill("any", None);
    let (released, _) = versions(&world);
    released.skilljail(&["approve", "any", "--yes"]).ok();
    released.skilljail(&["install"]).ok();
    let install = world.root.join("install");
    fs::remove_file(install.join("skilljail")).unwrap();
    link(&binary("skilljail"), &install.join("skilljail"));

    let read = || {
        let input = json!({"file_path": world.home.join(".aws/credentials")});
        let event = json!({"hook_event_name": "PreToolUse", "session_id": super::SESSION, "cwd": world.project, "tool_name": "Read", "tool_input": input});
        let mut launcher = world.command(world.home.join(".claude/skilljail/hooks/launch"));
        let event = File::open(world.write("read.json", &event.to_string())).unwrap();
        run(launcher.arg("pre-fs").arg(&install).stdin(event))
    };
    released.start_session("startup");
    released.load("any").ok();
    read().ok().says("any may not read");
    assert!(!install.join("pre-fs").is_symlink());

    released.skilljail(&["status"]).ok();
    assert_eq!(install.join("pre-fs").read_link().unwrap().as_os_str(), "skilljail");
    read().ok().says("any may not read");
    released.end_session();
}

#[test]
fn someone_elses_program_with_a_hooks_name_is_left_alone() {
    let world = World::new();
    link(&binary("skilljail"), &world.root.join("bin/skilljail"));
    for name in ["session-start", "stop", "drafter"] {
        world.script(format!("bin/{name}"), "#!/bin/sh\necho theirs\n");
    }
    world.skill("any", None);
    world.sh("../bin/skilljail infer any").ok().never_says("theirs");
    assert_eq!(world.sh("../bin/session-start; ../bin/stop").ok().stdout, "theirs\ntheirs\n");
}

#[test]
fn a_build_still_has_each_released_program_by_its_name() {
    let built = std::path::Path::new(env!("CARGO_BIN_EXE_skilljail"));
    for name in skilljail_core::host_env::BINARIES {
        assert!(built.with_file_name(name).is_file(), "{name}");
    }
    let world = World::new();
    let event = json!({"hook_event_name": "PreToolUse", "session_id": "s", "cwd": world.project,
        "tool_name": "Skill", "tool_input": {"skill": "any"}});
    world.skill("any", None);
    let input = File::open(world.write("event.json", &event.to_string())).unwrap();
    run(world.command(built.with_file_name("pre-skill")).stdin(input)).says("permissionDecision");
}
