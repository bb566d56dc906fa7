//! Where limits come from.

use super::limited;
use crate::jail::works;

const CONFIG: &str = "home/.skilljail/config.toml";

#[test]
fn the_users_settings_cap_a_manifest_and_are_named_as_the_place_to_raise_it() {
    let world = limited("duration: 1h");
    works(&world, "sleep 0.3");
    world.write(CONFIG, "[limits]\nduration = \"100ms\"\ncpu = 1.5\nprocesses = 100");
    let ran = world.jailed("s", "sleep 30");
    ran.exits(124).says("set `duration` under [limits] in ~/.skilljail/config.toml");
    ran.never_says("manifest");
}

#[test]
fn only_the_user_can_go_above_a_default() {
    let world = limited("file_size: 1T");
    works(&world, "test $(ulimit -f) = $((32 << 20)); test $(ulimit -Hu) -le $((8192 + 64))");
    world.write(CONFIG, "limits.file_size = \"none\"");
    works(&world, "test $(ulimit -f) = $((1 << 30))");
}

#[test]
fn a_mistake_in_the_settings_runs_nothing_and_says_what_to_write() {
    let world = limited("");
    for (setting, advice) in [
        ("limits.memroy = \"1G\"", "did you mean `memory`?"),
        ("limits.memory = \"plenty\"", "a size such as 512M"),
        ("limits.processes = -1", "a count from 1"),
        ("grace = \"soon\"", "a time such as"),
    ] {
        world.write(CONFIG, setting);
        world
            .jailed("s", "echo ran")
            .exits(125)
            .says("config.toml")
            .says(advice)
            .never_says("ran\n");
    }
}

#[test]
fn a_changed_limit_is_shown_at_approval_and_survives_a_grant() {
    let world = limited("duration: 1h");
    world.skill("s", Some("uses: [workspace]\nlimits: {duration: 100ms}"));
    world.skilljail(&["approve", "s"]).says("+ limits.duration: 100ms");
    world.skilljail(&["approve", "s", "--yes"]).ok();
    world.skilljail(&["grant", "s", "env", "CI", "--yes"]).ok();
    world.jailed("s", "sleep 30").exits(124);
}
