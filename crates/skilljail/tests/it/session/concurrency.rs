//! Session state stays consistent when hooks run concurrently, or are killed.

use std::fs::File;
use std::process::{Child, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use crate::harness::World;

fn start_loading(world: &World, skill: &str) -> Child {
    let event = json!({ "hook_event_name": "PreToolUse", "session_id": "s", "cwd": world.project, "tool_name": "Skill", "tool_input": { "skill": skill } });
    let input = File::open(world.write(format!("{skill}.json"), &event.to_string())).unwrap();
    let mut hook = world.command(world.program());
    hook.arg("hook").stdin(input).stdout(Stdio::null()).spawn().unwrap()
}

fn in_play(world: &World) -> usize {
    let status = world.skilljail(&["status", "--session", "s", "--json"]);
    let status: Value = serde_json::from_str(&status.ok().stdout).unwrap();
    status["in_play"].as_array().unwrap().len()
}

fn world_of(skills: usize) -> (World, Vec<String>) {
    let (world, names) = (World::new(), Vec::from_iter((0..skills).map(|n| format!("s{n}"))));
    names.iter().for_each(|name| _ = world.skill(name, Some("fs: {read: [$SKILL]}")));
    world.skilljail(&["approve", "--all", "--yes"]).ok();
    (world, names)
}

#[test]
fn fifty_hooks_at_once_lose_no_change() {
    let (world, names) = world_of(50);
    let hooks: Vec<_> = names.iter().map(|name| start_loading(&world, name)).collect();
    assert!(hooks.into_iter().all(|mut hook| hook.wait().unwrap().success()));
    assert_eq!(in_play(&world), 50);
}

#[test]
fn a_killed_hook_leaves_the_session_state_valid_and_its_flag_file_in_place() {
    let (world, names) = world_of(60);
    let (mut before, flag) = (0, world.home.join(".skilljail/sessions/s/in-play"));
    for (delay, name) in (0..).zip(&names[1..]) {
        let mut hook = start_loading(&world, name);
        std::thread::sleep(Duration::from_micros(delay * 400));
        hook.kill().and_then(|()| hook.wait()).unwrap();
        let now = in_play(&world);
        assert!((before..=before + 1).contains(&now) && (now == 0 || flag.exists()));
        before = now;
    }
    assert!(start_loading(&world, &names[0]).wait().unwrap().success());
    assert_eq!(in_play(&world), before + 1);
}
