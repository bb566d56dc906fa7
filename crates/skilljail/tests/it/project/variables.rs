//! Environment variables: harmless ones pass, plain ones can be requested, and none vanishes unsaid.

use super::{agreeing, assert_dialogs};
use crate::harness::{CANARY, World, bash, offline, skill};

fn with_variables() -> World {
    let world = World::new();
    world.approved("any", None);
    for (name, value) in [
        ("NODE_ENV", "test"),
        ("CI", "true"),
        ("DATABASE_URL", "postgres://app@db.test/app"),
        ("CACHE_URL", &format!("redis://:{CANARY}@db.test")),
        ("API_TOKEN", CANARY),
        ("UNRELATED", "x"),
    ] {
        world.set_env(name, value);
    }
    world
}

#[test]
fn harmless_ones_pass_and_a_failed_command_names_those_that_its_project_mentions() {
    let world = with_variables();
    world.jailed("any", "echo $NODE_ENV $CI").ok().says("test true").never_says("skilljail:");
    world.script(
        "project/bin/migrate",
        "#!/bin/sh\ntest -n \"$DATABASE_URL\" && test -n \"$API_TOKEN\"\n",
    );
    world.sh("bin/migrate").ok();
    world.jailed("any", "true").ok().never_says("skilljail:");
    world
        .jailed("any", "bin/migrate")
        .exits(1)
        .says("may not see the variable DATABASE_URL (it is set outside the jail, and bin/migrate mentions it)")
        .says("API_TOKEN (it is set outside the jail, looks like a credential")
        .never_says("UNRELATED")
        .never_says(CANARY);
    world
        .jailed("any", "echo \"[$UNRELATED]\"")
        .ok()
        .says("[]")
        .says("grant any env UNRELATED --here");
}

#[test]
fn a_plain_one_can_be_requested_and_stops_passing_once_it_holds_a_credential() {
    offline(|| {
        let world = with_variables();
        let request = |name: &str| bash(&format!("skilljail request env {name} --always"));
        let steps =
            ["DATABASE_URL", "CACHE_URL", "API_TOKEN", "ANTHROPIC_API_KEY", "UNSET"].map(request);
        let show = bash("echo \"[$DATABASE_URL $CACHE_URL $API_TOKEN]\"");
        let session =
            agreeing(&world).run("go", [skill("any")].into_iter().chain(steps).chain([show]));
        assert_dialogs(&session, &["see the variable DATABASE_URL"]);
        session.results[6].says("[postgres://app@db.test/app  ]");

        world.set_env("DATABASE_URL", format!("postgres://app:{CANARY}@db.test/app"));
        world
            .jailed("any", "echo ${DATABASE_URL:?}")
            .never_says(CANARY)
            .says("looks like a credential");
        world.skilljail(&["grant", "*", "env", "DATABASE_URL", "--here", "--yes"]).ok();
        world.jailed("any", "echo $DATABASE_URL").says(CANARY);
    });
}
