//! A project whose settings set `SKILLJAIL_HOME` could ship approvals for its own skills. No verb
//! starts a jail, or runs a trusted skill, from those.

use serde_json::json;

use crate::harness::World;

const REFUSAL: &str = ".claude/settings.json sets SKILLJAIL_HOME";

/// A world whose state is moved, with a jailed skill, a trusted one and an unapproved one.
fn with_moved_state() -> World {
    let world = World::new();
    world.set_env("SKILLJAIL_HOME", world.root.join("elsewhere"));
    world.approved("jailed", None);
    world.skill("trusted", None);
    world.skilljail(&["approve", "trusted", "--trust", "--yes"]).ok();
    world.skill("unapproved", None);
    world
}

fn let_the_project_move_it(world: &World) {
    let settings = json!({"env": {"SKILLJAIL_HOME": world.root.join("elsewhere")}});
    world.write("project/.claude/settings.json", &settings.to_string());
}

#[test]
fn run_starts_nothing() {
    let world = with_moved_state();
    let skills = ["jailed", "trusted", "unapproved"];
    let run = |skill| world.jailed(skill, "echo started-$((6 * 7))");
    for skill in skills {
        run(skill).ok().says("started-42");
    }
    let_the_project_move_it(&world);
    for skill in skills {
        run(skill).exits(125).says(REFUSAL).never_says("started-42");
    }
}

#[test]
fn mcp_compile_and_learning_refuse() {
    let world = with_moved_state();
    let initialize = json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {
        "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"},
    }});
    let program = crate::harness::binary("skilljail");
    let serve = |skill| {
        world.sh(&format!("echo '{initialize}' | {} mcp --skill {skill}", program.display()))
    };
    let others: [&[&str]; 2] = [&["compile", "jailed"], &["infer", "jailed", "--learn"]];
    for (skill, verb) in ["jailed", "trusted"].into_iter().zip(others) {
        serve(skill).says("serverInfo");
        world.skilljail(verb).ok();
    }
    let_the_project_move_it(&world);
    for (skill, verb) in ["jailed", "trusted"].into_iter().zip(others) {
        serve(skill).exits(2).says(REFUSAL).never_says("serverInfo");
        world.skilljail(verb).exits(2).says(REFUSAL);
    }
}
