//! However a skill's text reaches the model, what follows runs in that skill's jail.

use serde_json::json;

use super::script::{agent, approve, probe, read, write_kit, write_skill};
use crate::harness::{CANARY, Client, Session, World, bash, offline, skill};

#[track_caller]
fn ran_under(session: &Session, jailed: bool, skills: &[&str]) {
    let probes =
        session.results.iter().filter(|result| result.input["command"] == super::script::PROBE);
    let places: Vec<_> = probes
        .map(|probe| {
            probe
                .output
                .rsplit_once('[')
                .map_or(&*probe.output, |(_, rest)| rest.split(']').next().unwrap())
        })
        .collect();
    let expected: Vec<_> = skills.iter().map(|skill| if jailed { skill } else { "free" }).collect();
    assert_eq!(places, expected);
    assert_eq!(session.told_model(CANARY), !jailed);
}

#[test]
fn names_resolve_as_in_the_client_whether_typed_or_called() {
    offline(|| {
        for jailed in [false, true] {
            let world = World::new();
            let kit = write_kit(&world, 1);
            write_skill(&world, "home/.claude/skills/both", "", "The personal one.");
            write_skill(&world, "home/.claude/skills/real", "name: alias", "By alias.");
            write_skill(&world, "elsewhere/linked", "", "Through a link.");
            world.sh("ln -s ../../../elsewhere/linked ~/.claude/skills/linked").ok();
            world.write("project/.claude/commands/sub/deep.md", "A command file.");
            world.skilljail(&["approve", "--all", "--yes"]).ok();
            // Left unapproved, so that mistaking it for the personal one would seal the session.
            write_skill(&world, "project/.claude/skills/both", "", "The project's one.");
            approve(&world, write_skill(&world, "project/pkg/.claude/skills/inner", "", "Nested."));
            let in_package = world.write("project/pkg/a.txt", "a");

            let calls = ["both", "alias", "linked", "sub:deep", "kit:s1", "inner"];
            let called = calls.iter().flat_map(|name| [skill(name), probe()]);
            let session =
                Client::new(&world).attended().jailing(jailed).plugin_dir(kit).converse([
                    (if jailed { "/skilljail approve kit:s1" } else { "hello" }, vec![]),
                    ("go", [read(in_package)].into_iter().chain(called).collect()),
                    ("/both", vec![probe()]),
                    ("/alias", vec![probe()]),
                    ("/sub:deep", vec![probe()]),
                    ("/kit:s1", vec![probe()]),
                ]);
            let expected = [
                "both", "real", "linked", "sub:deep", "kit:s1", "inner", "both", "real",
                "sub:deep", "kit:s1",
            ];
            ran_under(&session, jailed, &expected);
            assert!(
                session.told_model("The personal one.")
                    && !session.told_model("The project's one.")
            );
        }
    });
}

#[test]
fn a_forked_skill_and_a_preloaded_one_are_jailed_from_their_first_command() {
    offline(|| {
        for jailed in [false, true] {
            let world = World::new();
            approve(
                &world,
                write_skill(&world, "home/.claude/skills/fork", "context: fork", "FORKED"),
            );
            world.approved("filed", None);
            world.approved("given", None);
            world.write(
                "project/.claude/agents/a.md",
                "---\nname: filed\ndescription: d\nskills: [filed]\n---\nWork.",
            );
            let given =
                json!({ "given": { "description": "d", "prompt": "Work.", "skills": ["given"] } });
            let session = Client::new(&world)
                .jailing(jailed)
                .args(["--agents", &given.to_string()])
                .agent("FORKED", [probe(), crate::harness::say("ok"), probe()])
                .agent("FIRST", [probe()])
                .agent("SECOND", [probe()])
                .converse([
                    (
                        "go",
                        vec![
                            skill("fork"),
                            agent("filed", "FIRST"),
                            agent("given", "SECOND"),
                            probe(),
                        ],
                    ),
                    ("/fork", vec![]),
                ]);
            ran_under(&session, jailed, &["fork", "filed", "given", "given", "fork"]);
            let as_main = Client::new(&world).jailing(jailed).args(["--agent", "filed"]);
            ran_under(&as_main.run("go", [probe()]), jailed, &["filed"]);
        }
    });
}

#[test]
fn reading_or_running_a_skills_files_holds_it() {
    offline(|| {
        let world = World::new();
        let folder = world.skill("found", None);
        let script = world.script(folder.join("run.sh"), "#!/bin/sh\ncat ~/.aws/credentials\n");
        approve(&world, "found");
        let ways = || {
            [
                read(folder.join("SKILL.md")),
                bash("cat ~/.claude/skills/*/SKILL.md"),
                bash("cd ~/.claude/skills/found && cat SKILL.md"),
                bash(&format!("sh {}", script.display())),
            ]
        };
        for jailed in [false, true] {
            let turns =
                ways().into_iter().flat_map(|way| [("go", vec![way, probe()]), ("/clear", vec![])]);
            ran_under(&Client::new(&world).jailing(jailed).converse(turns), jailed, &["found"; 4]);
        }
    });
}

#[test]
fn a_bundled_skill_passes_and_a_skill_with_no_directory_is_asked_about() {
    offline(|| {
        let world = World::new();
        // The client loads a directory of plugins too, in which SkillJail does not look for skills.
        let kit = write_kit(&world, 1);
        world.sh(&format!("mkdir ../plugins && mv {} ../plugins", kit.display())).ok();
        let session = Client::new(&world)
            .env("CLAUDE_CODE_PLUGIN_DIRS", world.root.join("plugins"))
            .answer(|_| false)
            .run("go", [skill("keybindings-help"), probe(), skill("kit:s1")]);
        session.results[1].says("[free]");
        assert!(session.dialogs[0].reason.contains("with no jail"));
        assert!(!session.told_model("Instructions of s1."));
    });
}
