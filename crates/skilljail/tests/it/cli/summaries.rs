//! What `release`, `audit`, `check`, `status`, `project` and `doctor` say in summary.

use serde_json::json as value;
use skilljail_core::client::managed::ManagedSettings;
use skilljail_core::host_env::{Env, HostEnv};

use super::json;
use crate::govern::set_ceiling;
use crate::harness::{Server, World, as_administrator};
use crate::session::rig::Rig;

fn take_turn(rig: &Rig, script: &str) {
    rig.hook("session-start", value!({"hook_event_name": "UserPromptSubmit"})).ok();
    rig.load("one").ok();
    rig.exec(script).ok();
    rig.hook("stop", value!({"hook_event_name": "Stop"})).ok();
}

#[test]
fn a_release_counts_only_the_writes_that_were_not_undone() {
    let rig = Rig::pending("");
    for file in ["a.txt", "Makefile", "rules.mk"] {
        rig.world.write(format!("project/{file}"), "mine");
    }
    let undo = |flags: &[&str]| {
        rig.world.skilljail(&[&["undo", "--yes", "--session", "one"], flags].concat()).ok();
    };
    take_turn(&rig, "echo one > Makefile; echo one > rules.mk");
    undo(&[]);
    rig.verb("release").ok().says("Released: s").never_says("wrote");

    // The turn that is undone is not the only one that changed the Makefile.
    take_turn(&rig, "echo two > a.txt; echo two > Makefile");
    take_turn(&rig, "echo three > Makefile; echo three > rules.mk");
    undo(&["--turn"]);
    assert_eq!(rig.world.read("project/Makefile"), "two\n");
    rig.verb("release").ok().says("s wrote 2 files").says("Makefile").never_says("rules.mk");
}

#[test]
fn audit_takes_neither_the_project_nor_a_filter_for_all_that_a_skill_did() {
    let (world, server) = (World::new(), Server::start());
    let host = format!("localhost:{}", server.port);
    world.approved("s", None);
    world.skilljail(&["grant", "*", "net", &host, "--yes"]).ok();
    world.jailed("s", &format!("curl -fsS http://{host}/")).ok();

    let audit = world.skilljail(&["audit"]);
    audit.ok().says("(project)  granted net").never_says("*").never_says("no jail");
    audit.says("In all: s; commands 1, network requests 1,");
    assert_eq!(json(&world, &["audit"])["summary"]["skills"], value!(["s"]));
    world.skilljail(&["audit", "--html"]).ok().says("(project)").never_says(">*<");
    let commands = world.skilljail(&["audit", "--event", "command"]);
    commands.ok().says("In the entries that match: s; commands 1").never_says("In all");
}

#[test]
fn audit_says_that_it_cannot_count_a_trusted_skills_requests() {
    let (world, server) = (World::new(), Server::start());
    world.skill("s", None);
    world.skilljail(&["approve", "s", "--trust", "--yes"]).ok();
    world.jailed("s", &format!("curl -fsS http://localhost:{}/", server.port)).ok();
    assert_eq!(server.requests().len(), 1);
    world.skilljail(&["audit"]).ok().says("network requests 0").says("may have used the network");
}

#[test]
fn audit_counts_a_page_that_the_client_fetched_under_a_skill() {
    let rig = Rig::pending("");
    let fetched = || {
        let input = value!({"url": "https://docs.test/private-path"});
        let event = value!({"hook_event_name": "PostToolUse", "tool_name": "WebFetch", "tool_input": input});
        rig.hook("post-tool", event).ok();
    };
    fetched();
    rig.load("one").ok();
    fetched();
    let audit = rig.verb("audit");
    audit.ok().says("GET docs.test:443").says("network requests 1,").never_says("private-path");
}

#[test]
fn check_names_each_limit_that_the_users_maximum_lowers() {
    let world = World::new();
    world.skill("s", Some("limits: {duration: 2h, processes: 50}"));
    world.skilljail(&["check", "s"]).ok().never_says("lowered");
    world.write("home/.skilljail/config.toml", "[limits]\nduration = '1h'\nprocesses = 50");
    let checked = world.skilljail(&["check", "s"]);
    checked.ok().says("`limits.duration: 2h` is lowered to your maximum, 1h").says("config.toml");
    assert_eq!(json(&world, &["check", "s"])["lowered_limits"].as_array().unwrap().len(), 1);
}

#[test]
fn status_names_each_rule_that_the_ceiling_drops() {
    as_administrator(|| {
        let world = World::new();
        world.approved("s", Some("net: {allow: [kept.test, written.test]}"));
        for rule in
            [&["net", "granted.test"][..], &["use", "pypi"], &["read", "~/.aws", "--why", "w"]]
        {
            world.skilljail(&[&["grant", "s", "--yes"], rule].concat()).ok();
        }
        world.skilljail(&["status"]).ok().never_says("policy.toml");

        set_ceiling("hosts = ['kept.test']\nclasses = []");
        let status = world.skilljail(&["status"]);
        status.ok().says("policy.toml) drops written.test, granted.test\n");
        status.says("`use pypi` is not allowed").says(".aws` is not allowed");
        let notes = &json(&world, &["status"])["skills"][0]["above_ceiling"];
        assert_eq!(notes.as_array().unwrap().len(), 3, "{notes}");
    });
}

#[test]
fn advice_about_the_project_has_a_slash_only_inside_the_client() {
    let rig = Rig::pending("");
    let typed = |arguments: &str| {
        let event = value!({
            "hook_event_name": "UserPromptExpansion",
            "command_source": "plugin",
            "command_name": "skilljail:skilljail",
            "command_args": arguments,
        });
        rig.hook("pre-skill", event)
    };
    rig.world.write("project/.env", "PORT=3000\n");
    rig.world.skilljail(&["project"]).ok().says("To approve it: skilljail project approve");
    typed("project").ok().says("To approve it: /skilljail project approve");
    typed("project init --write").ok().says("until you type: /skilljail project approve");
    typed("revoke '*' net a.test").ok().says("`/skilljail project` lists the rules");
}

#[test]
fn all_of_doctors_checks_rest_on_one_look_for_the_marketplace() {
    let world = World::new();
    let enabled = r#"{"enabledPlugins": {"skilljail@ours": true}}"#;
    world.write("home/.claude/remote-settings.json", enabled);
    let env = Env::from([("HOME".into(), world.home.display().to_string())]);
    let host = HostEnv::new(env, world.root.join("bin")).unwrap();
    let managed = ManagedSettings::read(&host);
    assert_eq!(managed.enforcing_file(), None);

    let known = r#"{"ours": {"source": {"source": "github"}}}"#;
    world.write("home/.claude/plugins/known_marketplaces.json", known);
    assert!(ManagedSettings::read(&host).enforcing_file().is_some());
    assert!(managed.problems().concat().contains("no marketplace has that name"));
}
