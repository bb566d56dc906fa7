//! An approval of many skills, or from a file, reaches no further than the user could have meant.

use serde_json::json;

use crate::harness::{CANARY, Client, World, client_executable, offline, skill};
use crate::session::script::{probe, write_skill};

#[test]
fn an_export_brings_no_trust_and_no_sensitive_reach() {
    let theirs = World::new();
    let keys = "fs: {read: ['~/.ssh']}\ndeclare: [{class: ssh, why: test}]";
    let skills = [("plain", None), ("trusted", None), ("granted", None), ("keys", Some(keys))];
    for (name, manifest) in skills {
        theirs.approved(name, manifest);
    }
    theirs.skilljail(&["approve", "trusted", "--trust", "--yes"]).ok();
    theirs.skilljail(&["grant", "granted", "read", "~/.aws", "--why", "test", "--yes"]).ok();
    let export = theirs.skilljail(&["approve", "--export"]);

    let world = World::new();
    for (name, manifest) in skills {
        world.skill(name, manifest);
    }
    world.write("project/team.json", &export.ok().stdout);
    let imported = world.skilljail(&["approve", "--all", "--from", "team.json", "--yes"]);
    imported.says("approve trusted --trust").says("skilljail grant granted").says("approve keys");
    world.skilljail(&["check", "keys"]).says("is unapproved");
    world.skilljail(&["check", "plain"]).never_says("unapproved");
    let cat = "cat ~/.aws/credentials";
    theirs.jailed("granted", cat).says(CANARY);
    world.jailed("granted", cat).never_says(CANARY);
    imported.says("--why REASON");
    offline(|| {
        let steps = [skill("trusted"), probe()];
        Client::new(&world).run("go", steps).results[1].says("[trusted]");
    });
}

#[test]
fn all_skips_an_over_broad_skill() {
    let world = World::new();
    world.skill("plain", None);
    world.skill("wide", Some("fs: {read: ['~']}"));
    world.skilljail(&["approve", "--all", "--yes"]).says("wide: it is over-broad");
    world.skilljail(&["check", "wide"]).says("is unapproved");
    world.skilljail(&["check", "plain"]).never_says("unapproved");
}

#[test]
fn a_yes_covers_one_plugin_of_a_shared_directory_and_says_which_prompts_go() {
    offline(|| {
        let world = World::new();
        let plugin = |name: &str, skills: &[&str]| json!({ "name": name, "source": "./", "strict": false, "skills": skills });
        let plugins =
            [plugin("one", &["./skills/a", "./skills/b"]), plugin("two", &["./skills/c"])];
        let catalogue = json!({ "name": "shop", "owner": { "name": "test" }, "plugins": plugins });
        world.write("shop/.claude-plugin/marketplace.json", &catalogue.to_string());
        for (name, keys) in [("a", ""), ("b", "allowed-tools: Bash(git:*)"), ("c", "")] {
            write_skill(&world, &format!("shop/skills/{name}"), keys, "Text.");
        }
        let client = client_executable().display().to_string();
        world
            .sh(&format!("{client} plugin marketplace add ../shop && {client} plugin install one@shop && {client} plugin install two@shop"))
            .ok();
        let session = Client::new(&world).attended().answer(|_| true).run("go", [skill("one:a")]);
        assert!(session.dialogs[0].reason.contains("own prompts"), "{session}");
        world.skilljail(&["check", "one:b"]).never_says("unapproved");
        world.skilljail(&["check", "two:c"]).says("is unapproved");
    });
}

#[test]
fn an_export_reads_the_same_however_a_shell_saved_it() {
    let theirs = World::new();
    theirs.approved("plain", None);
    let export = format!("\u{feff}{}", theirs.skilljail(&["approve", "--export"]).ok().stdout);
    let utf16 = export.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [export.replace('\n', "\r\n").into_bytes(), utf16] {
        let world = World::new();
        world.skill("plain", None);
        std::fs::write(world.project.join("team.json"), saved).unwrap();
        world.skilljail(&["approve", "--all", "--from", "team.json", "--yes"]).ok();
        world.skilljail(&["check", "plain"]).never_says("unapproved");
    }
}

#[test]
fn an_export_brings_no_secret_that_the_user_has_not_named() {
    let skills = [
        ("granted", None),
        ("asks", Some("env: {secret: [{name: KEY, hosts: [a.test]}]}\nnet: {allow: [a.test]}")),
    ];
    let (theirs, world) = (World::new(), World::new());
    for (name, manifest) in skills {
        theirs.approved(name, manifest);
        world.skill(name, manifest);
    }
    theirs.skilljail(&["grant", "granted", "net", "a.test", "--yes"]).ok();
    theirs.skilljail(&["grant", "granted", "secret", "KEY@a.test", "--yes"]).ok();
    world.write("project/team.json", &theirs.skilljail(&["approve", "--export"]).ok().stdout);
    let import = |which| world.skilljail(&["approve", which, "--from", "team.json", "--yes"]);
    import("--all").says("grant granted secret").says("approve asks");
    let has_key = |world: &World, name| world.skilljail(&["why", name, "secret", "KEY@a.test"]);
    has_key(&theirs, "granted").ok();
    has_key(&world, "granted").exits(1);
    world.skilljail(&["check", "asks"]).says("is unapproved");
    import("asks").ok();
    world.skilljail(&["check", "asks"]).never_says("unapproved");
}
