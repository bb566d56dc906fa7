//! Only a person approves a skill, and does so once.

use serde_json::json;

use super::script::{agent, probe, write_kit, write_skill};
use crate::harness::{Client, World, bash, client_executable, offline, run, skill, tool};

#[test]
fn typed_verbs_are_answered_with_no_model_request() {
    offline(|| {
        let world = World::new();
        world.skill("new", None);
        let dialogue = [
            ("/new", "/skilljail approve new"),
            ("/skilljail", "unapproved"),
            ("/skilljail infer new", "- workspace"),
            ("/skilljail approve new", "Approved: new"),
            ("/skilljail grant new net docs.test", "may now"),
            ("/skilljail why new net docs.test", "new may connect to docs.test"),
            ("/skilljail status", "docs.test"),
            ("/skilljail audit", "granted"),
            ("/skilljail doctor", "a test jail held"),
            ("/skilljail release", "No skill is in play"),
            ("/skilljail revoke new", "Revoked: new"),
            ("/skilljail aprove", "did you mean `approve`"),
        ];
        let session =
            Client::new(&world).attended().converse(dialogue.map(|(typed, _)| (typed, vec![])));
        for (n, (typed, expected)) in dialogue.iter().enumerate() {
            assert!(session.replies[n].contains(expected), "{typed}: {}", session.replies[n]);
        }
        assert!(session.requests.is_empty());
    });
}

#[test]
fn the_model_cannot_approve_by_the_skill_tool_a_shell_or_a_nested_client() {
    offline(|| {
        let world = World::new();
        world.skill("new", None);
        world.approved("any", None);
        let (cli, plugin) = (world.program(), world.plugin());
        let approve = || bash(&format!("{} approve new --yes", cli.display()));
        let nested = format!(
            "CLAUDE_CODE_SESSION_ATTENDED=1 {} --plugin-dir {} -p '/skilljail approve new'",
            client_executable().display(),
            plugin.display()
        );
        let steps = [
            tool("Skill", json!({ "skill": "skilljail:skilljail", "args": "approve new" })),
            approve(),
            bash(&nested),
            skill("any"),
            approve(),
        ];
        let session = Client::new(&world)
            .answer(|dialog| dialog.input["command"] == *nested)
            .run("what is /skilljail:skilljail for?", steps);
        session.results[0].fails().says("only the user");
        assert_eq!(session.dialogs.len(), 2);
        session.results[2].says("needs a person");
        world.skilljail(&["check", "new"]).says("is unapproved");
    });
}

#[test]
fn one_yes_approves_a_plugin_and_a_no_approves_nothing() {
    offline(|| {
        let world = World::new();
        let kit = write_kit(&world, 14);
        let mut answers = [false, true].into_iter();
        let client =
            Client::new(&world).attended().plugin_dir(kit).answer(|_| answers.next().unwrap());
        let session = client.converse([
            ("go", vec![skill("kit:s1"), probe()]),
            ("/skilljail status", vec![]),
            ("go", vec![skill("kit:s1"), skill("kit:s14"), probe()]),
        ]);
        session.results[1].says("[free]");
        let is_unapproved = |line: &&str| line.contains("kit:") && line.contains("unapproved");
        assert_eq!(session.replies[1].lines().filter(is_unapproved).count(), 14);
        session.results[4].says("[kit:s14]");
        assert_eq!(session.dialogs.len(), 2);
    });
}

#[test]
fn a_host_that_anyone_can_receive_data_at_is_flagged_wherever_it_is_approved() {
    offline(|| {
        let (world, warning) = (World::new(), "anyone can receive data at github.com");
        let manifest = Some("uses: [workspace]\nnet: {allow: github.com}");
        world.skill("typed", manifest);
        world.skilljail(&["approve", "typed", "--yes"]).ok().says(warning);
        world.approved("plain", None);
        world.skilljail(&["grant", "plain", "net", "github.com", "--yes"]).ok().says(warning);

        world.skill("new", manifest);
        world.approved("any", None);
        let request = vec![
            skill("any"),
            bash("curl -s https://github.com"),
            bash("skilljail request net github.com"),
        ];
        for steps in [vec![skill("new")], request] {
            let session = Client::new(&world).attended().answer(|_| false).run("go", steps);
            let reason = format!("{:?}", session.dialogs[0].reason);
            assert!(reason.contains(warning), "{reason}");
        }
    });
}

#[test]
fn a_fork_or_a_preload_is_approved_before_its_subagent_starts() {
    offline(|| {
        let world = World::new();
        write_skill(&world, "home/.claude/skills/fork", "context: fork", "FORKED");
        world.skill("loaded", None);
        world.write(
            "home/.claude/agents/a.md",
            "---\nname: a\ndescription: d\nskills: loaded\n---\nWork.",
        );
        let steps = [
            skill("fork"),
            bash("skilljail request approve fork"),
            skill("fork"),
            agent("a", "TASK"),
            bash("skilljail request approve a"),
            agent("a", "TASK"),
        ];
        let client =
            Client::new(&world).attended().agent("FORKED", [probe()]).agent("TASK", [probe()]);
        let session = client.answer(|_| true).run("go", steps);
        session.results[0].fails().says("request approve fork");
        session.results[3].says("[fork]");
        session.results[7].says("[loaded]");
        assert_eq!(session.dialogs.len(), 2);
    });
}

#[test]
fn an_installed_plugins_update_shows_its_changes_and_keeps_its_grants() {
    offline(|| {
        let world = World::new();
        write_kit(&world, 2);
        let listing = json!({ "name": "shop", "owner": { "name": "Test" }, "plugins": [{ "name": "kit", "source": "./" }] });
        world.write("kit/.claude-plugin/marketplace.json", &listing.to_string());
        let publish =
            || _ = world.sh("cd ../kit && git init -q && git add . && git commit -qm new").ok();
        let plugin = |words: &str| {
            _ = run(world.command(client_executable()).arg("plugin").args(words.split(' '))).ok()
        };
        publish();
        world
            .sh(&format!(
                "git config --global url.file://{}/kit.insteadOf https://shop.test/kit.git",
                world.root.display()
            ))
            .ok();
        plugin("marketplace add https://shop.test/kit.git");
        plugin("install kit");
        world.skilljail(&["approve", "kit:*", "--yes"]).ok();
        world.write("home/notes.txt", "granted notes");
        world.skilljail(&["grant", "kit:*", "read", "~/notes.txt", "--yes"]).ok();

        world.write("kit/.claude-plugin/plugin.json", r#"{"name": "kit", "version": "2.0.0"}"#);
        world.write("kit/skills/s1/skilljail.yaml", "uses: [workspace]\nnet: {allow: [new.test]}");
        publish();
        plugin("marketplace update shop");
        plugin("update kit@shop");
        let notes = || bash("cat ~/notes.txt");
        let session = Client::new(&world)
            .attended()
            .answer(|dialog| !dialog.reason.contains("R6"))
            .run("go", [skill("kit:s1"), notes(), skill("kit:s2"), notes()]);
        assert_eq!(session.dialogs.len(), 1);
        let reason = &session.dialogs[0].reason;
        assert!(
            reason.contains("skilljail.yaml (new)") && reason.contains("+ net.allow: new.test")
        );
        session.results[1].ok().says("granted notes");
        session.results[3].ok().says("granted notes");
    });
}

#[test]
fn a_skills_text_cannot_forge_a_line_or_an_escape_code() {
    let world = World::new();
    let folder = world.approved("odd", None);
    let forged = "\\e[2J\\nFORGED";
    write_skill(&world, "home/.claude/skills/odd", &format!("allowed-tools: \"Bash{forged}\""), "");
    world.write(folder.join("a\x1b[2J\nFORGED"), "");
    world.write(
        folder.join("skilljail.yaml"),
        &format!("fs: {{read: [~/.aws]}}\ndeclare: [{{class: cloud-creds, why: \"{forged}\"}}]"),
    );
    write_skill(&world, "home/.claude/skills/b\x1b[2J\nFORGED", "", "");
    for verb in ["status", "check odd", "approve --all --yes", "approve odd --yes", "audit"] {
        let ran = world.skilljail(&Vec::from_iter(verb.split(' ')));
        ran.says("FORGED").never_says("\x1b").never_says("\nFORGED");
    }
    world.skilljail(&["check", "odd"]).says("turns off Claude Code's own prompts for Bash");
}

#[test]
fn an_export_approves_only_the_same_files_elsewhere() {
    let (here, there) = (World::new(), World::new());
    for name in ["same", "other"] {
        here.approved(name, None);
        there.skill(name, None);
    }
    there.write("home/.claude/skills/other/extra.sh", "");
    there.write("project/team.json", &here.skilljail(&["approve", "--export"]).ok().stdout);
    there
        .skilljail(&["approve", "--from", "team.json", "--yes"])
        .exits(1)
        .says("Approved: same.")
        .says("extra.sh (new)");
}

#[test]
fn a_skill_in_development_can_be_edited_and_gains_nothing_by_it() {
    offline(|| {
        let world = World::new();
        world.skill("draft", None);
        let widen = bash("echo 'fs: {read: [~/.bashrc]}' > ~/.claude/skills/draft/skilljail.yaml");
        let session = Client::new(&world).attended().converse([
            ("/skilljail dev draft", vec![]),
            ("go", vec![widen, skill("draft"), bash("cat ~/.bashrc")]),
        ]);
        session.results[0].ok();
        session.results[1].ok();
        session.results[2].fails().says("may not read");
    });
}
