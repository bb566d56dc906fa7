//! `check`, `compile`, `audit`, `doctor` and `infer`.

use serde_json::json as value;

use super::json;
use crate::harness::{World, binary};

#[test]
fn check_sums_up_the_risk_and_strict_refuses_what_is_over_broad() {
    let world = World::new();
    let manifest = "fs: {read: [~, ~/.aws]}\nnet: {allow: [\"*\", github.com]}\nexec: {allow: no-such-tool}\ndeclare: {class: cloud-creds, why: deploys}";
    world.skill("wide", Some(manifest));
    let risk = &json(&world, &["check", "wide"])["risk"];
    assert_eq!(risk["classes"], value!([["cloud-creds", "read"]]));
    assert_eq!(risk["over_broad"], value!(["read ~", "net to any host"]));
    world
        .skilljail(&["check", "wide", "--strict"])
        .exits(1)
        .says("anyone can receive data at github.com")
        .says("`no-such-tool` is not installed");
    world.skill("plain", None);
    world.skilljail(&["check", "plain", "--strict"]).ok();
    world
        .skilljail(&["check", "plain", "--strict", "--workspace", world.home.to_str().unwrap()])
        .exits(1)
        .says("R4");
    world.skilljail(&["check", "missing"]).exits(2).says("no skill is called `missing`");
}

#[test]
fn compile_shows_the_mounts_that_the_jail_really_has() {
    let world = World::new();
    world.skill("s", Some("uses: [coreutils]\nfs: {read: $WORKSPACE, write: $TMP}"));
    let plan = json(&world, &["compile", "s"]);
    let real =
        world.skilljail(&["run", "--skill", "s", "--yes", "--", "cat", "/proc/self/mounts"]).stdout;
    let mounts = plan["plan"]["mounts"].as_array().unwrap();
    assert!(
        mounts
            .iter()
            .any(|mount| mount["at"] == value!(world.project) && mount["writable"] == false)
    );
    for mount in mounts {
        let line =
            real.lines().rfind(|line| line.split(' ').nth(1) == mount["at"].as_str()).unwrap();
        assert_eq!(
            [line.contains(" rw,"), !line.contains("noexec")],
            [mount["writable"] == true, mount["executable"] == true],
            "{line}"
        );
    }
    world.skilljail(&["compile", "s"]).ok().says("rw- /tmp (private)");
}

#[test]
fn audit_lists_commands_and_denials() {
    let world = World::new();
    world.approved("s", None);
    world.jailed("s", "true").ok();
    world
        .skilljail(&["audit", "--fail-on-denial"])
        .ok()
        .says("approved")
        .says("ran (exit 0) bash -c true");
    world.jailed("s", "cat ~/.aws/credentials").fails().says("may not read");
    world
        .skilljail(&["audit", "--fail-on-denial"])
        .exits(1)
        .says("REFUSED read ~/.aws/credentials");
    assert_eq!(
        json(&world, &["audit"])["summary"],
        value!({ "skills": ["s"], "commands": 2, "requests": 0, "denials": 1 })
    );
}

#[test]
fn doctor_tries_a_jail_and_finds_settings_that_turn_skilljail_off() {
    let world = World::new();
    world.skilljail(&["doctor"]).ok().says("a test jail held").says("warning not installed");
    let set_plugin = |is_on: bool| {
        let settings = value!({"enabledPlugins": {"skilljail@market": is_on}});
        world.write("home/.claude/settings.json", &settings.to_string());
    };
    set_plugin(false);
    world.skilljail(&["doctor"]).exits(1).says("set its entry there to true");
    set_plugin(true);
    world.skilljail(&["doctor"]).ok().never_says("not installed");
    world.write("project/.claude/settings.json", r#"{"disableAllHooks": true}"#);
    world.skilljail(&["doctor"]).exits(1).says("`disableAllHooks` in");
}

#[test]
fn an_inferred_manifest_grants_no_reach_and_never_replaces_a_written_one() {
    let world = World::new();
    let folder = world.skill("s", None);
    world.script(folder.join("fetch.sh"), "#!/bin/sh\ncurl https://api.weather.gov/points\n");
    world.skilljail(&["infer", "s"]).ok().says("api.weather.gov").says("fetch.sh:2");
    world.skilljail(&["infer", "s", "--write"]).ok();
    let checked = json(&world, &["check", "s"]);
    assert_eq!(
        [&checked["source"], &checked["risk"]["reach"]],
        [&value!(folder.join("skilljail.yaml")), &value!([])]
    );
    world.skilljail(&["infer", "s", "--write"]).exits(2).says("already has a manifest");
}

#[test]
fn learning_drafts_from_what_jailed_runs_were_refused() {
    let world = World::new();
    world.skill("s", None);
    world.write("home/notes.txt", "");
    world.jailed("s", "cat ~/notes.txt; curl -s http://learned.test/");
    world.skilljail(&["infer", "s"]).ok().never_says("learned.test");
    world.skilljail(&["infer", "s", "--learn", "--write"]).ok();
    let draft = world.read("home/.claude/skills/s/skilljail.yaml");
    assert!(draft.contains("learned.test") && draft.contains("~/notes.txt"), "{draft}");
    assert_eq!(json(&world, &["check", "s"])["risk"]["reach"], value!([]));
}

#[test]
fn learning_never_widens_a_narrowed_rule() {
    let world = World::new();
    world.skill(
        "s",
        Some("uses: [workspace]\nexec: {allow: [curl]}\nnet: {allow: [GET narrow.test]}"),
    );
    world.jailed("s", "curl -s -d x http://narrow.test/ http://other.test/").says("POST");
    world.skilljail(&["infer", "s", "--learn"]).ok().says("other.test").never_says("narrow.test");
}

#[test]
fn a_directory_whose_name_is_not_utf_8_is_inferred() {
    let world = World::new();
    let skill =
        r"s=$(printf 'a\377'); mkdir $s; echo '!`curl https://api.vercel.com`' >$s/SKILL.md";
    let infer = format!("{skill}; cd $s; {} infer .", binary("skilljail").display());
    world.sh(&infer).ok().says("api.vercel.com");
}

#[test]
fn inference_says_why_its_program_gave_no_draft() {
    let world = World::new();
    let skill = world.skill("s", None);
    world.replace_part(&world.project, "drafter", "kill -KILL $$");
    world.sh("./skilljail infer s --write").exits(2).says("SIGKILL").says("by hand");
    assert!(!skill.join("skilljail.yaml").exists());
}

#[test]
fn why_knows_each_variable_of_a_manifest() {
    let world = World::new();
    world.approved("s", Some("fs: {read: [$WORKSPACE, ~/notes], write: [$TMP]}"));
    for (kind, path, code) in [
        ("write", "$TMP/a", 0),
        ("read", "$DATA/a", 1),
        ("read", "$HOME/notes/a", 0),
        ("read", "$HOME/other", 1),
        ("read", "$SKILL", 0),
        ("write", "$WORKSPACE/a", 1),
        ("read", "$PLUGIN/a", 2),
    ] {
        world.skilljail(&["why", "s", kind, path]).exits(code);
    }
}
