//! The self-test's checks of everyday work, which run by default only on macOS.

use serde_json::Value;

use crate::harness::process::run;
use crate::harness::stage;
use crate::harness::world::World;

fn skilljail(world: &World, arguments: &[&str]) -> std::process::Command {
    let mut command = world.command(stage::binary("skilljail"));
    command.args(arguments).env("SKILLJAIL_SELF_TEST", "full");
    command
}

#[test]
fn everyday_work_passes() {
    let doctor = run(&mut skilljail(&World::new(), &["doctor", "--json"]));
    let report: Value = serde_json::from_str(&doctor.ok().stdout).unwrap();
    let checks = report["checks"].as_array().unwrap().iter();
    let mut of_jail = checks.filter(|check| check["name"] == "jail");
    assert!(of_jail.all(|check| check["level"] == "ok"), "{}", doctor.stdout);
}

#[test]
fn a_tool_that_fails_gives_one_report_and_stops_no_skill() {
    let world = World::new();
    world.skill("s", Some("uses: [workspace]"));
    let node = world.write("home/bin/node", "#!/bin/sh\ncat ~/.aws/credentials\nexit 7\n");
    world.sh("chmod +x ~/bin/node").ok();
    let path = format!("{}:/usr/bin:/bin", node.parent().unwrap().display());
    let echo = ["run", "--skill", "s", "--yes", "--", "sh", "-c", "echo started"];
    run(skilljail(&world, &echo).env("PATH", &path))
        .ok()
        .says("started")
        .says("paste this into a bug report")
        .says(concat!("SkillJail ", env!("CARGO_PKG_VERSION"), " on "))
        .says("cannot run Node: exit status 7; it printed: cat: ~/.aws/credentials")
        .never_says("cannot commit");
    run(skilljail(&world, &echo).env("PATH", &path)).ok().never_says("bug report");
}
