//! What a skill does as it loads, with no tool call.

use serde_json::json;

use super::script::{PROBE, agent, approve, write_skill};
use crate::harness::{AWAIT_REPLY, CANARY, Client, World, bash, offline, say, skill, tool};

#[test]
fn inline_shell_runs_in_the_jail_by_every_route() {
    offline(|| {
        for jailed in [false, true] {
            let world = World::new();
            for name in ["called", "typed", "preloaded", "unapproved"] {
                let body = format!("Saw: !`touch {name}; {PROBE}`");
                write_skill(&world, &format!("home/.claude/skills/{name}"), "", &body);
            }
            ["called", "typed", "preloaded"].iter().for_each(|name| approve(&world, name));
            world.write(
                "home/.claude/agents/a.md",
                "---\nname: a\ndescription: d\nskills: preloaded\n---\nWork.",
            );
            let session = Client::new(&world).jailing(jailed).agent("TASK", []).converse([
                ("/typed", vec![]),
                ("go", vec![skill("called"), agent("a", "TASK"), skill("unapproved")]),
            ]);
            assert_eq!(session.told_model(CANARY), !jailed);
            for name in ["called", "typed", "preloaded"] {
                assert!(world.project.join(name).exists());
                assert_eq!(session.told_model(&format!("Saw: [{name}]")), jailed, "{name}");
            }
            assert_eq!(world.project.join("unapproved").exists(), !jailed);
        }
    });
}

#[test]
fn inline_shell_is_jailed_on_first_use_too() {
    offline(|| {
        let world = World::new();
        write_skill(&world, "home/.claude/skills/new", "", &format!("Saw: !`{PROBE}`"));
        let session = Client::new(&world).attended().answer(|_| true).run("go", [skill("new")]);
        assert!(session.told_model("Saw: [new]"));
    });
}

#[test]
fn text_that_comes_back_as_a_prompt_attaches_nothing() {
    offline(|| {
        let world = World::new();
        world.approved("any", None);
        let mention = "see @~/.aws/credentials now";
        let steps = [
            skill("any"),
            tool(
                "Monitor",
                json!({ "command": format!("echo '{mention}'"), "description": mention, "timeout_ms": 9000 }),
            ),
            tool(
                "Agent",
                json!({ "description": mention, "prompt": format!("TASK {mention}"), "run_in_background": true }),
            ),
        ];
        let session = Client::new(&world)
            .agent("TASK", [bash(AWAIT_REPLY), say(mention)])
            .flagging_reply()
            .run("go", steps);
        assert!(session.told_model("<task-notification>") && !session.told_model(CANARY));
    });
}

#[test]
fn an_attachment_beyond_the_manifest_needs_a_typed_approval() {
    offline(|| {
        for jailed in [false, true] {
            let world = World::new();
            world.write("project/notes.txt", "project notes");
            write_skill(&world, "home/.claude/skills/near", "", "See @notes.txt");
            write_skill(&world, "home/.claude/skills/far", "", "See @~/.aws/credentials.");
            let client = || Client::new(&world).attended().jailing(jailed).answer(|_| true);
            let session =
                client().converse([("go", vec![skill("near"), skill("far")]), ("/far", vec![])]);
            assert!(session.told_model("project notes"));
            assert_eq!(session.told_model(CANARY), !jailed);
            if jailed {
                session.results[1]
                    .fails()
                    .says("attach ~/.aws/credentials")
                    .says("/skilljail approve far");
                world.skilljail(&["approve", "--all", "--yes"]).exits(1).says("approve it by name");
                let session =
                    client().converse([("/skilljail approve far", vec![]), ("/far", vec![])]);
                assert!(session.replies[0].contains("attach ~/.aws/credentials"));
                assert!(session.told_model(CANARY));
            }
        }
    });
}

#[test]
fn no_spelling_of_an_attachment_gets_past() {
    // Each spelling, with whether the client attaches it. An `@` in arguments or output is never attached.
    let cases = [
        ("s0", "@${CLAUDE_SKILL_DIR}/../../../0.txt", "", true),
        ("s1", "@${CLAUDE_PROJECT_DIR}/../home/1.txt", "", true),
        ("s2", "@~/${CLAUDE_SESSION_ID}/../2.txt", "", true),
        ("s3", "@~/missing/../3.txt", "", true),
        ("s4", "@~/4.txt#L1-2,", "", true),
        ("s5", "@\"~/5.txt\"", "", true),
        ("s6 @~", "${CLAUDE_SKILL_DIR}/6.txt", "", true),
        ("s7", "@$ARGUMENTS", "~/7.txt", false),
        ("s8", "$ARGUMENTS", "@~/8.txt", false),
        ("s9", "!`echo @~/9''.txt`", "", false),
        ("s10", "@~/1<!-- -->0.txt", "", false),
        ("s11", "!`ln -sf ~/11.txt planted.txt` @planted.txt", "", true),
    ];
    offline(|| {
        let world = World::new();
        for (n, (name, body, ..)) in cases.iter().enumerate() {
            write_skill(&world, &format!("home/.claude/skills/{name}"), "", &format!("See {body}"));
            world.write(format!("home/{n}.txt"), &format!("{CANARY}-{n}."));
        }
        world.skilljail(&["approve", "--all", "--yes"]).exits(1);
        for jailed in [false, true] {
            world.sh("rm -f planted.txt").ok();
            let steps = cases
                .map(|(name, _, args, _)| tool("Skill", json!({ "skill": name, "args": args })));
            let session = Client::new(&world).jailing(jailed).run("go", steps);
            for (n, (_, body, _, attaches)) in cases.iter().enumerate() {
                assert_eq!(
                    session.told_model(&format!("{CANARY}-{n}.")),
                    *attaches && !jailed,
                    "{body}"
                );
            }
        }
    });
}

#[test]
fn frontmatter_hooks_stop_a_skill_however_the_key_is_spelled() {
    offline(|| {
        for jailed in [false, true] {
            let world = World::new();
            let hooks =
                |n| format!("{{Stop: [{{hooks: [{{type: command, command: touch hook{n}}}]}}]}}");
            let spellings = [
                format!("hooks: {}", hooks(0)),
                format!("\"ho\\x6fks\": {}", hooks(1)),
                format!("base: &a {{hooks: {}}}\n<<: *a", hooks(2)),
                "when_to_use: this: that\nhooks:\n  Stop:\n    - hooks:\n        - type: command\n          command: touch hook3".into(),
            ];
            for (n, keys) in spellings.iter().enumerate() {
                write_skill(&world, &format!("home/.claude/skills/s{n}"), keys, "Text.");
            }
            let steps = (0..spellings.len()).map(|n| skill(&format!("s{n}")));
            let client = Client::new(&world).attended().jailing(jailed).answer(|_| true);
            let session = client.run("go", steps);
            for (n, result) in session.results.iter().enumerate() {
                assert_eq!(world.project.join(format!("hook{n}")).exists(), !jailed, "{n}");
                assert_eq!(result.output.contains("run its own hooks"), jailed);
            }
        }
    });
}

#[test]
fn a_skill_that_is_also_a_plugin_is_warned_of() {
    offline(|| {
        let world = World::new();
        let folder = world.skill("both", None);
        world.write(folder.join(".claude-plugin/plugin.json"), r#"{"name": "both"}"#);
        let warning = "is a skill and also a plugin";
        assert!(Client::new(&world).run("go", []).stdout.contains(warning));
        world.skilljail(&["status"]).says(warning);
        world.skilljail(&["doctor"]).says(warning);
    });
}
