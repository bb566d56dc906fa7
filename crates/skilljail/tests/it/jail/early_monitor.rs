//! Once a backend is remembered, `run` creates the namespaces before it knows whether it needs them.

use super::*;

/// A world in which a jail has run, so that the next one has its monitor forked early.
fn with_remembered_backend(setup: &str) -> World {
    let world = prepared(None, setup);
    works(&world, "true");
    world
}

#[test]
fn a_trusted_command_inherits_no_child_from_the_jail_that_it_did_not_get() {
    let world = with_remembered_backend("true");
    world.skilljail(&["approve", "s", "--trust", "--yes"]).ok();
    let script = "read -r children < /proc/$$/task/$$/children; echo \"[$children]\" $(hostname)";
    let ran = world.skilljail(&["run", "--skill", "s", "--", "bash", "-c", script]);
    ran.ok().says("[] ").never_says("skilljail");
}

#[test]
fn a_jail_starts_although_a_path_in_its_plan_is_not_utf_8() {
    let world = with_remembered_backend(r"mkdir $'caf\xe9'; echo $CANARY > $'caf\xe9/.env'");
    world.write("home/.skilljail/config.toml", "jail.reads = \"direct\"\n");
    world.sh("cat caf*/.env").ok().says(CANARY);
    world.jailed("s", "echo started; cat caf*/.env").fails().says("started").never_says(CANARY);
}

#[test]
fn a_jail_with_an_early_monitor_has_the_same_mounts_as_one_without() {
    let world = prepared(None, "true");
    let mounts = || works(&world, "cut -d' ' -f5-7 /proc/self/mountinfo").stdout;
    assert_eq!(mounts(), mounts());
}
