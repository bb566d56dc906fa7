//! An approval holds for exactly the files that were approved.

use super::json;
use crate::harness::{Ran, World};

fn run(world: &World, skill: &str) -> Ran {
    world.skilljail(&["run", "--skill", skill, "--", "touch", "made"])
}

#[test]
fn a_skill_is_sealed_until_approved_and_again_once_revoked() {
    let world = World::new();
    world.skill("s", None);
    run(&world, "s").exits(125).says("sealed").says("skilljail approve s");
    world.skilljail(&["approve", "s"]).exits(1).says("--yes");
    world.jailed("s", "true").ok();
    run(&world, "s").exits(125);
    assert!(!world.project.join("made").exists());

    world.skilljail(&["approve", "s", "--yes"]).ok().says("read and change this project");
    run(&world, "s").ok();
    assert_eq!(json(&world, &["check", "s"])["manifest"]["uses"][0], "workspace");
    world.skilljail(&["revoke", "s"]).ok();
    run(&world, "s").exits(125);
    world.skilljail(&["revoke", "s"]).exits(1);
}

#[test]
fn any_change_to_its_files_stops_a_skill_and_is_named() {
    let changes = [
        ("echo >> SKILL.md", "SKILL.md (changed)"),
        ("touch lib/b", "lib/b (new)"),
        ("rm lib/a", "lib/a (removed)"),
        ("chmod +x lib/a", "lib/a (changed)"),
        ("ln -sf other link", "link (changed)"),
    ];
    for (change, named) in changes {
        let world = World::new();
        world.skill("s", None);
        world.sh("cd ~/.claude/skills/s; mkdir lib; touch lib/a; ln -s lib link2; ln -s missing link").ok();
        world.skilljail(&["approve", "s", "--yes"]).ok();
        world.sh(&format!("cd ~/.claude/skills/s; {change}")).ok();
        world.jailed("s", "true").exits(125).says("R5").says(named);
        world.skilljail(&["approve", "s", "--yes"]).ok().says(named);
        run(&world, "s").ok();
    }
}

#[test]
fn two_skills_of_one_name_have_separate_approvals() {
    let world = World::new();
    world.approved("same", None);
    world.write("project/vendor/same/SKILL.md", &world.read("home/.claude/skills/same/SKILL.md"));
    run(&world, "same").ok();
    run(&world, "vendor/same").exits(125).says("not approved");
}

#[test]
fn a_damaged_or_newer_lock_runs_nothing_and_names_the_fix() {
    let world = World::new();
    world.approved("s", None);
    world.sh("sed -i 's/\"format\":1/\"format\":2/' ~/.skilljail/locks/*.json").ok();
    run(&world, "s").exits(125).says("update SkillJail");
    world.sh("truncate -s 40 ~/.skilljail/locks/*.json").ok();
    run(&world, "s").exits(125).says("skilljail revoke");
    world.skilljail(&["revoke", "s"]).ok();
    world.skilljail(&["approve", "s", "--yes"]).ok();
    run(&world, "s").ok();
}

#[test]
fn trust_is_given_by_name_and_a_summary_denies_the_network_only_where_there_is_none() {
    let world = crate::harness::World::new();
    world.skill("plain", None);
    world.skill("online", Some("uses: workspace\nnet: {allow: api.test}"));
    world.skilljail(&["approve", "--all", "--trust", "--yes"]).exits(2);
    world.skilljail(&["check", "plain"]).says("is unapproved").says("with no network");
    world.skilljail(&["approve", "plain", "--yes"]).ok();
    world.skilljail(&["grant", "plain", "net", "api.test", "--yes"]).ok();
    world.skilljail(&["check", "plain"]).says("api.test").never_says("no network");
    world.skilljail(&["why", "plain", "net", "other.test"]).says("may not connect to other.test");
    world.skilljail(&["check", "online"]).says("api.test").never_says("no network");
}
