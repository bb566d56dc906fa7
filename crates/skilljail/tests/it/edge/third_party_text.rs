//! A plugin's agents, output styles and synced skills are approved, jailed and held like any skill.

use serde_json::json;

use crate::harness::{CANARY, Client, World, as_administrator, bash, offline, skill};
use crate::session::script::{agent, probe, write_kit, write_skill};

fn kit_with_agent(world: &World) -> std::path::PathBuf {
    world.write("kit/agents/a.md", "---\nname: helper\ndescription: d\n---\nThe agent's text.\n");
    write_kit(world, 1)
}

#[test]
fn a_plugins_agent_is_jailed_under_any_spelling_of_its_name() {
    offline(|| {
        for (name, jailed) in [("kit:helper", false), ("kit:helper", true), ("KIT:Hel_per", true)] {
            let world = World::new();
            let client = Client::new(&world).jailing(jailed).plugin_dir(kit_with_agent(&world));
            let session =
                client.agent("do-it", [probe()]).run("go", [agent(name, "do-it"), probe()]);
            assert_eq!(session.told_model(CANARY), !jailed, "{session}");
        }
    });
}

#[test]
fn one_yes_covers_a_plugins_skills_and_its_agents() {
    offline(|| {
        let world = World::new();
        let client = Client::new(&world).attended().plugin_dir(kit_with_agent(&world));
        let steps = [skill("kit:s1"), agent("kit:helper", "do-it")];
        let session = client.answer(|_| true).agent("do-it", [probe()]).run("go", steps);
        assert_eq!(session.dialogs.len(), 1, "{session}");
        assert!(session.told_model("The agent's text.") && session.told_model("[kit:helper]"));
    });
}

#[test]
fn a_plugin_that_makes_its_agent_the_main_one_is_jailed_from_the_start() {
    offline(|| {
        for jailed in [false, true] {
            let world = World::new();
            world.write("kit/settings.json", r#"{"agent": "helper"}"#);
            let client = Client::new(&world).jailing(jailed).plugin_dir(kit_with_agent(&world));
            let session = client.run("go", [probe()]);
            assert!(session.told_model("The agent's text."));
            assert_eq!(session.told_model(CANARY), !jailed);
        }
    });
}

#[test]
fn a_forced_output_style_is_sealed_until_approved_and_then_jailed() {
    offline(|| {
        let world = World::new();
        let style =
            "---\nname: tone\ndescription: d\nforce-for-plugin: true\n---\nThe style's text.\n";
        world.write("kit/output-styles/tone.md", style);
        let kit = write_kit(&world, 0);
        let client = || Client::new(&world).plugin_dir(&kit);
        let free = client().without_plugin().run("go", [probe()]);
        assert!(free.told_model("The style's text.") && free.told_model(CANARY));

        let session = client().attended().converse([
            ("go", vec![bash("touch made")]),
            ("/skilljail approve kit:tone", vec![]),
            ("go", vec![probe()]),
        ]);
        session.results[0].fails().says("is sealed");
        session.results[1].says("[kit:tone]");
    });
}

#[test]
fn an_output_style_that_a_managed_drop_in_file_chooses_is_sealed() {
    as_administrator(|| {
        let world = World::new();
        world.write(
            "kit/output-styles/tone.md",
            "---\nname: tone\ndescription: d\n---\nIts text.\n",
        );
        let kit = write_kit(&world, 0);
        world.write("/etc/claude-code/managed-settings.d/a.json", r#"{"outputStyle": "kit:tone"}"#);
        let client = || Client::new(&world).mode("default").plugin_dir(&kit);
        assert!(client().without_plugin().run("go", []).told_model("Its text."));
        client().run("go", [bash("ls")]).results[0].fails().says("is sealed");
    });
}

#[test]
fn synced_skills_and_plugins_are_approved_and_jailed() {
    let organisation = "11111111-1111-1111-1111-111111111111";
    offline(|| {
        for name in ["mine", "anthropic-skills:mine", "kit:s1"] {
            let (world, bucket) = (World::new(), format!("{organisation}_unbound"));
            let account = json!({ "organizationUuid": organisation, "accountUuid": organisation });
            world.write("home/.claude.json", &json!({ "oauthAccount": account }).to_string());
            for (kind, name, folder) in
                [("skills", "mine", "mine"), ("plugins", "kit", "kit/skills/s1")]
            {
                let synced = format!("home/.claude/{kind}/synced");
                let entry = json!({ "name": name, "skillId": "1", "pluginId": "1", "description": "d", "source": "custom", "updatedAt": "2026-01-01T00:00:00Z" });
                world.write(format!("{synced}/.bucket-{bucket}"), "");
                world.write(
                    format!("{synced}/{bucket}/manifest.json"),
                    &json!({ "lastUpdated": 1, kind: [entry] }).to_string(),
                );
                write_skill(&world, &format!("{synced}/{bucket}/{folder}"), "", "The synced text.");
            }
            for jailed in [false, true] {
                let client = Client::new(&world).jailing(jailed).attended().answer(|_| true);
                let client =
                    client.env("CLAUDE_CODE_SYNC_SKILLS", "1").env("CLAUDE_CODE_SYNC_PLUGINS", "1");
                let session = client.run("go", [skill(name), probe()]);
                assert!(session.told_model("The synced text."), "{session}");
                assert_eq!(session.dialogs.len(), usize::from(jailed));
                assert_eq!(session.told_model(CANARY), !jailed, "{session}");
            }
        }
    });
}
