//! A released undo journal restores the project.

use serde_json::json;

use super::{Version, assert_extends, versions};
use crate::harness::World;
use crate::undo::{HAVOC, VARIED, assert_is_as, picture, prepared};

const UNDO: [&str; 4] = ["undo", "--skill", "s", "--yes"];

fn approved(world: &World) -> (Version<'_>, Version<'_>) {
    let (released, current) = versions(world);
    released.skilljail(&["approve", "s", "--yes"]).ok();
    (released, current)
}

#[test]
fn a_released_journal_restores_every_kind_of_change() {
    let world = prepared(None, VARIED);
    let (released, current) = approved(&world);
    let before = picture(&world.project);
    released.jailed("s", &format!("set -e; {HAVOC}")).ok();
    assert!(picture(&world.project) != before);

    let preview = ["undo", "--skill", "s"];
    assert_extends(&current.json(&preview), &released.json(&preview));
    current.skilljail(&UNDO).ok().never_says("Left alone");
    assert_is_as(&world, &before);
}

#[test]
fn activations_of_both_versions_are_undone_in_turn() {
    let world = prepared(None, "echo 0 | tee a b");
    let (released, current) = approved(&world);
    let mut pictures = Vec::new();
    for (version, script) in [
        (&released, "echo 1 >> a; mv b c"),
        (&released, "echo 2 > new; mv new a"),
        (&current, "rm a; echo 3 >> c"),
    ] {
        pictures.push(picture(&world.project));
        version.jailed("s", script).ok();
        // The released undo leaves `undone` and `restored` records in the journals.
        if pictures.len() == 2 {
            released.jailed("s", "rm a c").ok();
            released.skilljail(&UNDO).ok();
        }
    }
    let report = current.json(&["undo"]);
    let mut activations = vec![&report];
    activations.extend(report["others"].as_array().unwrap());
    assert_eq!(activations.len(), 4);
    activations.remove(1);
    for (activation, before) in activations.iter().zip(pictures.iter().rev()) {
        let id = activation["activation"].as_str().unwrap();
        current.skilljail(&["undo", "--activation", id, "--yes"]).ok().never_says("Left alone");
        assert_is_as(&world, before);
    }
}

#[test]
fn a_released_sessions_journal_restores_a_file_tools_write_and_spares_a_later_edit() {
    let world = prepared(None, "echo old | tee written edited");
    let (released, current) = approved(&world);
    released.start_session("startup");
    released.load("s").ok();
    released.exec("echo skill > edited").ok();
    let input = json!({ "file_path": world.project.join("written"), "content": "skill" });
    let mut call = json!({"tool_name": "Write", "tool_use_id": "call", "tool_input": input});
    released.hook("pre-fs", call.clone()).ok();
    world.write("project/written", "skill");
    call["hook_event_name"] = "PostToolUse".into();
    released.hook("post-tool", call).ok();
    released.end_session();
    world.sh("echo mine > new; mv new edited").ok();

    current.skilljail(&UNDO).ok().says("Left alone").says("earlier version");
    assert_eq!(world.sh("cat written edited").stdout, "old\nmine\n");
}

#[test]
fn a_released_sessions_journal_is_one_turn() {
    let world = prepared(None, "echo 0 > a");
    let (released, current) = approved(&world);
    released.start_session("startup");
    released.load("s").ok();
    released.exec("echo 1 >> a; touch b").ok();
    released.end_session();

    current.skilljail(&["undo", "--turn", "--yes"]).ok().never_says("Left alone");
    assert_eq!(world.sh("ls; cat a").stdout, "a\n0\n");
    current.skilljail(&["undo", "--turn", "--yes"]).ok().says("no turn left");
}

#[test]
fn a_released_session_goes_on_in_turns_of_this_version() {
    let world = prepared(None, "echo 0 > a");
    let (released, current) = approved(&world);
    released.start_session("startup");
    released.load("s").ok();
    released.exec("echo 1 >> a").ok();
    released.end_session();
    current.start_session("resume");
    for script in ["echo 2 >> a", "echo 3 >> a"] {
        current.hook("session-start", json!({"hook_event_name": "UserPromptSubmit"})).ok();
        current.exec(script).ok();
    }
    current.end_session();

    current.skilljail(&["undo", "--turn", "--yes"]).ok();
    assert_eq!(world.read("project/a"), "0\n1\n2\n");
    current.skilljail(&UNDO).ok().never_says("Left alone");
    assert_eq!(world.read("project/a"), "0\n");
}
