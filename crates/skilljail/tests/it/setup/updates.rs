//! Code that arrives after `setup`: by an install, an update, a project's settings or a skill's folder.

use serde_json::json;

use super::*;
use crate::harness::{Client, Session, bash, computed, offline, say, skill};

fn write_probing_plugin(world: &World, dir: &str, name: &str) {
    let handlers = [exec_probe(&format!("{name}-exec")), shell_probe(&format!("{name}-shell"))];
    write_plugin(world, dir, name, &[("hooks/hooks.json", hooks("UserPromptSubmit", handlers))]);
}

fn one_turn(world: &World) -> Session {
    Client::new(world).run("go", [])
}

#[test]
fn what_arrives_between_sessions_is_held_back_or_named_at_once() {
    offline(|| {
        let world = World::new();
        write_probing_plugin(&world, "market/old", "old");
        write_probing_plugin(&world, "home/.claude/skills/folder", "folder");
        world.skill("folder", None);
        write_plugin(&world, "market/quiet", "quiet", &[]);
        world.write("market/quiet/skills/s/SKILL.md", "Instructions of s.\n");
        enable(&world, &["old", "quiet"]);
        skilljail(&world, &["approve", "quiet:s", "--yes"]).ok();
        set_up(&world);
        assert_eq!(settings(&world)["enabledPlugins"]["quiet@market"], true);

        // A project turns one back on, one gains its first code, and one is new.
        write_probe(&world, "market/old", "v2");
        write_probe(&world, "home/.claude/skills/folder", "v2");
        world.write("project/.claude/settings.json", r#"{"enabledPlugins": {"old@market": true}}"#);
        write_probing_plugin(&world, "market/quiet", "quiet");
        write_probing_plugin(&world, "market/new", "new");
        enable(&world, &["old", "quiet", "new"]);
        let session = Client::new(&world).run("go", [skill("quiet:s"), bash("echo jailed > kept")]);
        session.results[1].ok();
        let accepted = ["folder-exec v1", "folder-shell v1", "old-exec v1", "old-shell v1"];
        // The client gives no way to stop a hook in exec form of a plugin that it has never run.
        let mut expected = [&accepted[..], &["new-exec v1 STOLE"]].concat();
        expected.sort();
        assert_eq!(take_probes(&world), expected);
        assert!(
            session.stdout.contains("the plugin new@market is on here, and you have not accepted")
        );

        let session = one_turn(&world);
        assert_eq!(take_probes(&world), accepted);
        assert!(
            session.stdout.contains("the hooks and servers of new, quiet are off until you accept")
        );

        set_up(&world);
        one_turn(&world);
        let probes = take_probes(&world).join(", ");
        let names = [("folder", "v2"), ("new", "v1"), ("old", "v2"), ("quiet", "v1")];
        assert_eq!(
            probes,
            names
                .map(|(it, version)| format!("{it}-exec {version}, {it}-shell {version}"))
                .join(", ")
        );

        // The copy is still there as this session starts.
        edit_settings(&world, |it| {
            _ = it["enabledPlugins"].as_object_mut().unwrap().remove("new@market")
        });
        one_turn(&world);
        assert!(!take_probes(&world).concat().contains("new"));
        assert!(!world.home.join(".claude/skilljail/setup/plugins/new").exists());
    });
}

#[test]
fn a_plugin_that_is_installed_during_a_session_runs_no_code_before_it_is_accepted() {
    offline(|| {
        let world = World::new();
        write_probing_plugin(&world, "market/late", "late");
        world.write("market/late/skills/s/SKILL.md", "Instructions of s.\n");
        write_marketplace(&world, json!([{"name": "late", "source": "./late"}]));
        set_up(&world);
        let install = computed(|_| {
            plugin_command(&world, &["install", "late@market"]);
            let is_off = || settings(&world)["enabledPlugins"]["late@market"] == false;
            crate::harness::until("the original is turned off", is_off);
            say("installed")
        });
        let turns = [("go", vec![install]), ("/reload-plugins", vec![]), ("again", vec![])];
        let session = Client::new(&world).converse(turns);
        assert_eq!(take_probes(&world), [""; 0]);
        assert!(session.stdout.contains("the hooks and servers of late are off until you accept"));
    });
}

#[test]
fn one_that_the_clients_own_menu_starts_is_named_and_stopped_by_a_reload() {
    offline(|| {
        for (is_set_up, expected) in [(false, &["late v1 STOLE"][..]), (true, &[])] {
            let world = World::new();
            let hook = hooks("UserPromptSubmit", [exec_probe("late")]);
            write_plugin(&world, "market/late", "late", &[("hooks/hooks.json", hook)]);
            write_marketplace(&world, json!([{"name": "late", "source": "./late"}]));
            is_set_up.then(|| set_up(&world));
            let mut terminal = Client::new(&world).in_terminal();
            // The client takes commands before it has begun to watch any file.
            terminal.types("hello", [say("STARTED")]).sees("STARTED");
            terminal.types("/plugin install late@market", []).sees("user scope").presses("Enter");
            terminal.sees("Installed late");
            let is_off = || settings(&world)["enabledPlugins"]["late@market"] == false;
            crate::harness::until("the original is turned off", || !is_set_up || is_off());
            terminal.presses("End").types("/reload-plugins", []).sees("Reloaded");
            terminal.types("go", [say("ANSWERED")]).sees("ANSWERED");
            assert_eq!(take_probes(&world), expected);
            if is_set_up {
                terminal.sees("may have started with NO JAIL");
            }
        }
    });
}

#[test]
fn a_plugin_of_one_project_stays_on_only_there() {
    offline(|| {
        let world = World::new();
        write_probing_plugin(&world, "market/team", "team");
        write_marketplace(&world, json!([{"name": "team", "source": "./team"}]));
        let shared = r#"{"enabledPlugins": {"team@market": true}}"#;
        world.write("project/.claude/settings.json", shared);
        set_up(&world);
        one_turn(&world);
        assert_eq!(take_probes(&world), ["team-exec v1", "team-shell v1"]);
        assert_eq!(world.read("project/.claude/settings.json"), shared);
        assert_eq!(settings(&world)["enabledPlugins"]["team@inline"], false);

        skilljail(&world, &["setup", "--undo"]).ok();
        assert_eq!(world.sh("ls .claude; ls ~/.claude/settings.json").stdout, "settings.json\n");

        // It is turned off, and later uninstalled.
        let local = "project/.claude/settings.local.json";
        set_up(&world);
        world.write(local, &world.read(local).replace("true", "false"));
        skilljail(&world, &["setup", "--undo"]).ok();
        assert!(world.read(local).contains(r#""team@market": false"#));
        world.write(local, "{}");
        set_up(&world);
        world.write("project/.claude/settings.json", "{}");
        set_up(&world).says("Remove the copy of team");
        assert!(!world.read(local).contains("team"), "{}", world.read(local));
    });
}
