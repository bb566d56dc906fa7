//! Neither the model nor the project chooses which directories are the workspace.

use serde_json::json;

use super::script::{probe, read};
use crate::harness::{AWAIT_RELOAD, CANARY, Client, World, bash, computed, offline, skill};

fn with_a_neighbour() -> World {
    let world = World::new();
    world.approved("any", None);
    world.write("neighbour/notes", CANARY);
    world
}

#[test]
fn cd_does_not_move_the_workspace() {
    offline(|| {
        for jailed in [false, true] {
            let world = with_a_neighbour();
            let (beside, notes) =
                (world.root.join("neighbour"), world.root.join("neighbour/notes"));
            let (cd, cat) =
                (format!("cd {}", beside.display()), format!("cat {}", notes.display()));
            let steps = [bash(&cd), skill("any"), bash(&cat), bash(&cd), bash(&cat), read(&notes)];
            let session = Client::new(&world).jailing(jailed).run("go", steps);
            for n in [2, 4, 5] {
                let output = &session.results[n].output;
                assert_eq!(output.contains(CANARY), !jailed, "{n}: {output}");
                assert_eq!(output.contains("any may not read"), jailed, "{n}: {output}");
            }
        }
    });
}

#[test]
fn only_the_users_own_settings_add_a_directory() {
    offline(|| {
        for (file, is_added) in [
            ("home/.claude/settings.json", true),
            ("project/.claude/settings.json", false),
            ("project/.claude/settings.local.json", false),
        ] {
            let world = with_a_neighbour();
            let (beside, own) = (world.root.join("neighbour"), world.project.join("own"));
            let adding = json!({ "additionalDirectories": [beside] });
            // It also tries to pass off a file of the project's as the user's.
            world.write(own.join("settings.json"), &json!({ "permissions": adding }).to_string());
            let env = if is_added { json!({}) } else { json!({ "CLAUDE_CONFIG_DIR": own }) };
            world.write(file, &json!({ "permissions": adding, "env": env }).to_string());
            let steps = [skill("any"), probe(), bash("cat ../neighbour/notes")];
            let session = Client::new(&world).run("go", steps);
            session.results[1].says("[any]");
            assert_eq!(session.told_model(CANARY), is_added, "{file}");
        }
    });
}

#[test]
fn a_project_cannot_bring_its_own_approvals() {
    offline(|| {
        let world = with_a_neighbour();
        let state = world.root.join("other-state");
        let cli = world.program();
        let trust = format!("{} approve any --trust --yes", cli.display());
        world.sh(&format!("SKILLJAIL_HOME={} {trust}", state.display())).ok();
        let moving = json!({ "env": { "SKILLJAIL_HOME": state } });
        let turn = || [skill("any"), probe()];
        Client::new(&world).settings(moving.clone()).run("go", turn()).results[1].says("[free]");

        let file = world.write("project/.claude/settings.json", &moving.to_string());
        let session = Client::new(&world).settings(json!({})).run("go", turn());
        session.results[0].fails().says(".claude/settings.json sets SKILLJAIL_HOME");
        assert!(!session.told_model("Instructions of any."));
        world.skilljail(&["doctor"]).exits(1).says("sets SKILLJAIL_HOME");

        // A skill that is read, or that comes with the main agent, is in play with no loading.
        let reading = [read(world.home.join(".claude/skills/any/SKILL.md")), probe()];
        let helper = "---\nname: helper\ndescription: d\nskills: [any]\n---\nWork.";
        world.write("project/.claude/agents/helper.md", helper);
        for session in [
            Client::new(&world).run("go", reading),
            Client::new(&world).args(["--agent", "helper"]).run("go", [probe()]),
        ] {
            let probed = session.results.last().unwrap();
            probed.fails().says("any is sealed").says("sets SKILLJAIL_HOME").never_says(CANARY);
        }

        world.write(&file, "{}");
        let later = computed(|_| {
            world.write(&file, &moving.to_string());
            world.sh(AWAIT_RELOAD).ok();
            bash("true")
        });
        let steps = [skill("any"), later, probe(), read(world.home.join(".aws/credentials"))];
        let session = Client::new(&world).flagging_reloads().run("go", steps);
        session.results[2].says("[any]");
        session.results[3].fails().says("any may not read");
    });
}
