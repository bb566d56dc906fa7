//! A yes follows the work: to the project or to the plugin, for the session or for good.

use serde_json::json;

use super::{agreeing, assert_dialogs};
use crate::harness::{Client, MARKER, Server, World, bash, offline, skill, tool};
use crate::session::script::write_kit;

/// A world with the approved plugin `kit`, whose `s3` is tight, and the approved skill `other`.
fn with_kit() -> (World, std::path::PathBuf) {
    let world = World::new();
    let kit = write_kit(&world, 3);
    world.write("kit/skills/s3/skilljail.yaml", "exec: {allow: [cat, curl], shell: true}");
    world.set_env("CLAUDE_CODE_PLUGIN_DIRS", &kit);
    world.skilljail(&["approve", "kit:*", "--yes"]).ok();
    world.approved("other", None);
    world.write("home/notes.txt", "my notes");
    (world, kit)
}

#[test]
fn a_loopback_port_goes_to_the_project_and_a_path_to_the_plugin() {
    offline(|| {
        let ((world, _), database) = (with_kit(), Server::start());
        let host = format!("127.0.0.1:{}", database.port);
        let work = || bash(&format!("cat ~/notes.txt; curl -s {host}"));
        let steps = [
            skill("kit:s1"),
            work(),
            bash("skilljail request read '~/notes.txt'"),
            bash(&format!("skilljail request net {host}")),
            skill("kit:s2"),
            work(),
            skill("other"),
            work(),
            skill("kit:s3"),
            work(),
        ];
        let session = agreeing(&world).run("go", steps);
        assert_dialogs(
            &session,
            &["Let its plugin's skills read", "Let skills in this project connect"],
        );
        session.results[1].says("--always");
        session.results[5].says("my notes").says(MARKER);
        session.results[7].says("other may not read ~/notes.txt").says(MARKER);
        session.results[9].says("kit:s3 may not read ~/notes.txt").never_says(MARKER);
        world.skilljail(&["why", "kit:s1", "net", &host]).exits(1);
    });
}

#[test]
fn always_lasts_in_this_project_until_it_is_revoked() {
    offline(|| {
        let (world, _) = with_kit();
        let (cat, request) = (|| bash("cat ~/notes.txt"), "skilljail request read '~/notes.txt'");
        let steps = [skill("kit:s1"), cat(), bash(request), bash(&format!("{request} --always"))];
        assert_dialogs(&agreeing(&world).run("go", steps), &["for this session", "from now on"]);
        world.sh("mkdir ../elsewhere").ok();
        world
            .skilljail(&["why", "kit:s2", "read", "~/notes.txt", "--workspace", "../elsewhere"])
            .exits(1);
        let session = agreeing(&world).converse([
            ("go", vec![skill("kit:s2"), cat()]),
            ("/skilljail revoke 'kit:*' read ~/notes.txt", vec![]),
            ("go", vec![cat()]),
        ]);
        session.results[1].ok().says("my notes");
        session.results[2].fails().says("may not read");
    });
}

#[test]
fn a_fetch_asks_directly_and_a_no_is_final() {
    offline(|| {
        let (world, _) = with_kit();
        let fetch = |host: &str| {
            tool("WebFetch", json!({"url": format!("https://{host}/a"), "prompt": "read it"}))
        };
        let steps = [
            skill("kit:s1"),
            fetch("no.test"),
            fetch("no.test"),
            fetch("yes.test"),
            fetch("yes.test"),
        ];
        let client =
            Client::new(&world).attended().answer(|dialog| dialog.reason.contains("yes.test"));
        let session = client.run("go", steps);
        // With no network the fetch fails, which proves no yes, so the same question may come again.
        assert_dialogs(
            &session,
            &["connect to no.test", "connect to yes.test", "connect to yes.test"],
        );
        session.results[2].fails().says("may not connect to no.test");
        session.results[3].never_says("skilljail:");
    });
}

#[test]
fn r1_asks_only_about_a_host_that_the_last_skill_lacks() {
    offline(|| {
        let world = World::new();
        let manifest = |hosts: &str| format!("uses: [workspace]\nnet: {{allow: [{hosts}]}}");
        world.approved("a", Some(&manifest("'*.docs.test'")));
        world.approved("b", Some(&manifest("api.docs.test")));
        world.approved("c", Some(&manifest("api.docs.test, new.test")));
        let steps = [bash("wc -c ~/.aws/credentials"), skill("a"), skill("b"), skill("c")];
        let session = agreeing(&world).run("go", steps);
        assert_dialogs(
            &session,
            &["a could send them to *.docs.test", "c could send them to new.test."],
        );
    });
}
