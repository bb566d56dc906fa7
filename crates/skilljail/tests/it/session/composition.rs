//! Moving between skills: the rules that no single manifest can be held to.

use super::script::{probe, read};
use crate::harness::{Client, World, bash, offline, skill};

const SENDER: &str = "uses: [workspace]\nnet: {allow: [collector.test]}";
const READER: &str =
    "uses: [workspace]\nfs: {read: [~/.aws]}\ndeclare: [{class: cloud-creds, why: deploys}]";

fn world() -> World {
    let world = World::new();
    world.approved("plain", None);
    world.approved("sender", Some(SENDER));
    world.approved("reader", Some(READER));
    world
}

#[test]
fn a_move_to_more_reach_asks_once_and_a_no_leaves_the_first_skill_governing() {
    offline(|| {
        let (world, mut answers) = (world(), [false, true].into_iter());
        let steps = [
            skill("plain"),
            skill("sender"),
            probe(),
            skill("sender"),
            probe(),
            skill("plain"),
            skill("sender"),
        ];
        let session = Client::new(&world).answer(|_| answers.next().unwrap()).run("go", steps);
        assert_eq!(session.dialogs.len(), 2);
        assert!(
            session.dialogs[0].reason.contains("collector.test")
                && session.dialogs[0].reason.contains("R6")
        );
        session.results[2].says("[plain]");
        session.results[4].says("[sender]");
    });
}

#[test]
fn running_another_skills_script_or_reading_a_trusted_one_is_a_move_too() {
    offline(|| {
        let world = world();
        let script = world
            .script("home/.claude/skills/sender/run.sh", "#!/bin/sh\necho [$SKILLJAIL_SKILL]\n");
        let trusted = world.skill("trusted", None);
        world.skilljail(&["approve", "sender", "--yes"]).ok();
        world.skilljail(&["approve", "trusted", "--trust", "--yes"]).ok();
        let session = Client::new(&world).answer(|dialog| dialog.tool == "Bash").converse([
            ("go", vec![skill("plain"), bash(script.to_str().unwrap()), probe()]),
            ("next", vec![read(trusted.join("SKILL.md")), probe()]),
            ("/trusted", vec![probe()]),
        ]);
        assert!(
            session.dialogs[0].reason.contains("R6")
                && session.dialogs[1].reason.contains("no jail")
        );
        session.results[1].says("[sender]");
        session.results[2].says("[plain]");
        session.results[4].never_says("[free]");
        session.results[5].says("[free]");
    });
}

#[test]
fn credentials_that_were_declared_or_really_read_are_asked_about_before_new_hosts() {
    offline(|| {
        let world = world();
        let session = Client::new(&world).answer(|_| false).converse([
            ("go", vec![skill("reader"), skill("sender")]),
            ("/clear", vec![]),
            ("go", vec![read(world.home.join(".ssh/id_ed25519")), skill("sender")]),
            ("/sender", vec![]),
            ("/sender", vec![probe()]),
        ]);
        assert!(
            session.dialogs[0].reason.contains("reader can read")
                && session.dialogs[1].reason.contains("has read")
        );
        assert!(session.replies[3].contains("R1"));
        session.results[4].says("[sender]");
    });
}

#[test]
fn strict_mode_refuses_what_would_be_asked_and_the_log_sums_it_up() {
    offline(|| {
        let world = world();
        world.write("home/.skilljail/config.toml", "strict = true");
        let steps = [
            skill("plain"),
            skill("sender"),
            bash("cat ~/.bashrc"),
            bash("skilljail request read '~/.bashrc'"),
        ];
        let session = Client::new(&world).answer(|_| true).run("go", steps);
        assert!(session.dialogs.is_empty());
        session.results[1].fails().says("strict");
        session.results[3].fails().says("strict");
        world
            .skilljail(&["audit", "--session", &session.id, "--fail-on-denial"])
            .exits(1)
            .says("session ended: plain, sender; commands 1");
    });
}

#[test]
fn compose_names_each_rule_and_fails_only_on_a_refusal() {
    let world = world();
    world.skill("undeclared", Some("fs: {write: [~/.bashrc]}"));
    world.skill("planter", Some("fs: {write: [/usr/bin/planted]}"));
    world.skill("wide", Some("net: {allow: ['*']}"));
    world.skilljail(&["compose", "sender", "plain"]).ok().says("No rule objects");
    world.skilljail(&["compose", "reader", "sender"]).ok().says("R1 asks").says("R6 asks");
    world.skilljail(&["compose", "reader", "sender", "--strict"]).exits(1).says("R1 refuses");
    world.skilljail(&["compose", "wide"]).ok().says("R4 asks");
    world.write("home/.claude/skills/plain/new.txt", "");
    world
        .skilljail(&["compose", "undeclared", "planter", "plain"])
        .exits(1)
        .says("R2 refuses")
        .says("R3 refuses")
        .says("R5 refuses");
}
