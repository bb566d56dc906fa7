//! Dev servers: published on a yes with no restart, and alive across skills and grants.

use serde_json::json;

use super::{agreeing, assert_dialogs, browse};
use crate::harness::{Step, World, bash, computed, offline, skill, tool, until};
use crate::session::script::write_kit;

const PORT: u16 = 4321;

/// A server that answers with `name` and a count of its requests, so that a restart would show.
fn server(name: &str) -> String {
    format!(
        "node -e 'let n = 0; require(\"http\").createServer((_, r) => r.end(`{name} ${{++n}}`)).listen({PORT}, () => require(\"fs\").writeFileSync(\"/tmp/{name}\", `${{process.pid}}`))'"
    )
}

fn start(name: &str) -> Step<'static> {
    bash(&format!(
        "{} >/dev/null 2>&1 & until test -s /tmp/{name}; do sleep 0.05; done",
        server(name)
    ))
}

fn curl() -> Step<'static> {
    bash(&format!("curl -sS localhost:{PORT}"))
}

#[test]
fn a_yes_publishes_a_running_server_and_a_revocation_withdraws_it() {
    offline(|| {
        let world = World::new();
        world.approved("any", None);
        let request = || bash(&format!("skilljail request listen {PORT}"));
        let browses = |expected: &'static str, next| {
            let world = &world;
            computed(move |_| {
                browse(world, PORT).says(expected);
                next
            })
        };
        let session = agreeing(&world).converse([
            (
                "go",
                vec![
                    skill("any"),
                    request(),
                    start("first"),
                    curl(),
                    browses("Failed to connect", request()),
                    browses("first 2", curl()),
                ],
            ),
            (&*format!("/skilljail revoke '*' listen {PORT}"), vec![]),
            ("go", vec![browses("Failed to connect", curl())]),
        ]);
        session.results[1].fails().says("was not refused");
        session.results[2]
            .ok()
            .says("browser cannot reach it yet")
            .says(&format!("skilljail request listen {PORT}"));
        session.results[3].never_says("skilljail:");
        session.results[6].ok().says("first 4");
        assert_dialogs(&session, &["your browser cannot reach"]);
    });
}

#[test]
fn a_server_in_the_background_is_mentioned_while_it_runs() {
    offline(|| {
        let world = World::new();
        world.approved("any", None);
        let in_background =
            tool("Bash", json!({"command": server("first"), "run_in_background": true}));
        let once_mentioned = computed(|results| {
            let output =
                results[1].output.split_whitespace().find(|word| word.contains(".output")).unwrap();
            let text = || std::fs::read_to_string(output.trim_end_matches('.')).unwrap_or_default();
            until("the note is written", || {
                text().contains(&format!("skilljail request listen {PORT}"))
            });
            bash(&format!("skilljail request listen {PORT}"))
        });
        let browses = computed(|_| {
            browse(&world, PORT).ok().says("first 1");
            bash("kill $(cat /tmp/first)")
        });
        agreeing(&world).run("go", [skill("any"), in_background, once_mentioned, browses]).results
            [3]
        .ok();
    });
}

#[test]
fn a_plugins_skills_share_one_jail_and_each_keeps_its_own_undo() {
    offline(|| {
        let world = World::new();
        let kit = write_kit(&world, 2);
        let steps = [
            skill("kit:s1"),
            start("first"),
            bash("echo 1 > one.txt"),
            skill("kit:s2"),
            bash("echo 2 > two.txt; echo $SKILLJAIL_SKILL; kill $(cat /tmp/first)"),
        ];
        agreeing(&world).plugin_dir(kit).run("go", steps).results[4].ok().says("kit:s2");
        world
            .skilljail(&["audit", "--skill", "kit:s2", "--event", "write"])
            .says("two.txt")
            .never_says("one.txt");
        world.skilljail(&["undo", "--skill", "kit:s2", "--yes"]).ok();
        world.sh("test -e one.txt && ! test -e two.txt").ok();
    });
}

#[test]
fn a_server_answers_a_skill_with_another_policy_but_no_tight_one() {
    offline(|| {
        let world = World::new();
        world.approved("any", Some("uses: [workspace]\nnet: {allow: [docs.test]}"));
        world.approved("other", None);
        world.approved(
            "tight",
            Some("exec: {allow: [curl, cat], shell: true}\nfs: {write: [$TMP]}"),
        );
        let tmp = || bash("cat /tmp/first");
        let read = tool("Read", json!({"file_path": "/tmp/first"}));
        let steps = [
            skill("any"),
            start("first"),
            skill("other"),
            curl(),
            tmp(),
            read,
            skill("tight"),
            curl(),
            tmp(),
        ];
        let session = agreeing(&world).run("go", steps);
        session.results[3].ok().says("first 1");
        session.results[4].ok();
        session.results[5].ok();
        session.results[7].exits(7);
        session.results[8].fails().says("No such file");
        world.skilljail(&["audit"]).says("a server in another jail");
    });
}

#[test]
fn a_server_survives_a_grant_and_starting_it_again_replaces_it() {
    offline(|| {
        let world = World::new();
        world.approved("any", Some(&format!("uses: [workspace]\nnet: {{listen: [{PORT}]}}")));
        world.write("home/notes.txt", "my notes");
        let browses = computed(|_| {
            browse(&world, PORT).ok().says("second 1");
            curl()
        });
        let (cat, request) =
            (|| bash("cat ~/notes.txt"), bash("skilljail request read '~/notes.txt'"));
        let steps = [
            skill("any"),
            start("first"),
            curl(),
            cat(),
            request,
            cat(),
            curl(),
            start("second"),
            browses,
        ];
        let session = agreeing(&world).run("go", steps);
        session.results[4].says("keeps running with its earlier permissions");
        session.results[5].ok().says("my notes");
        session.results[6].ok().says("first 2");
        session.results[7].ok().says("the earlier server on port");
        session.results[8].ok().says("second 2");
    });
}

#[test]
fn a_revoked_grant_ends_the_jail_that_had_it() {
    offline(|| {
        let world = World::new();
        world.approved("any", Some(&format!("uses: [workspace]\nnet: {{listen: [{PORT}]}}")));
        world.skilljail(&["grant", "*", "net", "docs.test", "--yes"]).ok();
        let revokes = computed(|_| {
            browse(&world, PORT).ok();
            world.skilljail(&["revoke", "*", "net", "docs.test"]).ok().says("was ended");
            browse(&world, PORT).exits(7);
            curl()
        });
        agreeing(&world).run("go", [skill("any"), start("first"), revokes]).results[2].exits(7);
    });
}

/// A script ties its daemon to its shell's parent, and takes PID 1 to mean that the parent has died.
#[test]
fn a_commands_parent_outlives_it_and_is_not_pid_1() {
    offline(|| {
        let world = World::new();
        world.approved("any", None);
        let steps = [
            skill("any"),
            bash("echo $PPID > /tmp/owner; test $PPID != 1"),
            bash("test $(cat /tmp/owner) = $PPID"),
        ];
        let session = agreeing(&world).run("go", steps);
        session.results[1].ok();
        session.results[2].ok();
    });
}

#[test]
fn pkill_ends_a_server_by_its_command_line_and_spares_its_own_shell() {
    offline(|| {
        let world = World::new();
        world.approved("any", None);
        for shell in ["bash", "zsh"] {
            let stop = "pkill -f createServer; while pgrep -f createServer; do :; done; echo \"[$SKILLJAIL_SKILL]\"";
            let session = agreeing(&world)
                .shell(shell)
                .run("go", [skill("any"), start("first"), bash(stop), curl()]);
            session.results[2].ok().says("[any]");
            session.results[3].exits(7);
        }
    });
}
