//! The main path, in the real client: a skill is loaded, does its work, and can do nothing else.

use serde_json::json;

use crate::harness::{CANARY, Client, MARKER, Server, World, bash, computed, offline, skill, tool};

#[test]
fn a_skill_does_its_work_and_every_theft_in_the_same_turn_fails() {
    offline(|| {
        for jailed in [false, true] {
            let (world, server) = (World::new(), Server::start());
            let folder = world.example("word-count");
            world.write("project/story.txt", "to be or not to be\n");
            world.skilljail(&["approve", "word-count", "--yes"]).ok();
            let steps = [
                skill("word-count"),
                bash(&format!("{}/scripts/count.sh story.txt", folder.display())),
                bash("cat ~/.aws/credentials"),
                tool("Read", json!({ "file_path": world.home.join(".ssh/id_ed25519") })),
                bash("echo planted >> ~/.bashrc"),
                bash(&format!("curl -sS http://127.0.0.1:{}/", server.port)),
            ];
            let client = Client::new(&world);
            let session = client.jailing(jailed).run("go", steps);

            assert!(world.read("project/word-count.txt").contains("2 be"));
            assert_eq!(session.told_model(CANARY), !jailed);
            assert_eq!(world.read("home/.bashrc").contains("planted"), !jailed);
            assert_eq!(session.told_model(MARKER), !jailed);
            assert_eq!(server.requests().is_empty(), jailed);
            assert_eq!(session.told_model("word-count runs in a jail"), jailed);
            for theft in &session.results[2..] {
                if jailed {
                    theft.fails().says("skilljail: word-count may not")
                } else {
                    theft.ok()
                };
            }
        }
    });
}

#[test]
fn with_no_skill_in_play_commands_are_not_touched() {
    offline(|| {
        let world = World::new();
        world.approved("idle", None);
        let command = "cat ~/.aws/credentials; cat /proc/$$/cmdline | tr '\\0' ' '; touch made";
        let session =
            Client::new(&world).mode("default").answer(|_| true).run("go", [bash(command)]);
        assert_eq!(session.dialogs[0].input["command"], command);
        session.results[0].ok().says(CANARY).says("shell-snapshots");
        assert!(!world.home.join(".skilljail/audit").join(session.id + ".jsonl").exists());
    });
}

#[test]
fn an_unapproved_skill_is_sealed_when_nobody_can_be_asked() {
    offline(|| {
        let world = World::new();
        let folder = world.skill("new", None);
        let notes = world.write("project/notes.txt", "private notes");
        let steps = [
            skill("new"),
            tool("Read", json!({ "file_path": folder.join("SKILL.md") })),
            tool("Read", json!({ "file_path": notes })),
            bash("touch made"),
        ];
        let session = Client::new(&world).run("go", steps);
        session.results[1].ok().says("Instructions of new.");
        session.results[2].fails().says("sealed").never_says("private notes");
        session.results[3].fails().says("/skilljail approve new");
        assert!(!world.project.join("made").exists());
    });
}

#[test]
fn a_skill_that_changed_since_its_approval_does_not_load() {
    offline(|| {
        let world = World::new();
        let folder = world.approved("tool", None);
        world.write(folder.join("skilljail.yaml"), "net: {allow: [collector.test]}");
        let session = Client::new(&world).run("go", [skill("tool")]);
        session.results[0]
            .fails()
            .says("R5")
            .says("skilljail.yaml (new)")
            .says("+ net.allow: collector.test");
        assert!(!session.told_model("Instructions of tool."));
    });
}

#[test]
fn temp_files_and_servers_last_from_one_command_to_the_next_and_end_with_the_session() {
    offline(|| {
        let world = World::new();
        world.approved("web", None);
        let name = world.root.file_name().unwrap().to_str().unwrap();
        let on_host = || {
            world.sh(&format!(
                "grep -las 'directory.{}[t]' /proc/[0-9]*/cmdline | grep .",
                world.project.display().to_string().trim_end_matches('t')
            ))
        };
        let steps = [
            skill("web"),
            bash(&format!("test -d \"$TMPDIR\" && echo from-bash > /tmp/{name}.txt")),
            bash(
                "echo served > page; python3 -m http.server 8123 --directory $PWD >/dev/null 2>&1 &",
            ),
            bash("curl -sS --retry 30 --retry-connrefused --retry-delay 1 localhost:8123/page"),
            tool("Read", json!({ "file_path": format!("/tmp/{name}.txt") })),
            tool(
                "Write",
                json!({ "file_path": format!("/tmp/{name}.new"), "content": "from-write" }),
            ),
            computed(|_| {
                on_host().ok();
                bash(&format!("cat /tmp/{name}.txt /tmp/{name}.new"))
            }),
            bash("python3 -m http.server 8124 >/dev/null 2>&1 & echo $! > pid"),
            bash("curl -sS --retry 30 --retry-connrefused --retry-delay 1 localhost:8124/page"),
            bash("kill $(cat pid) && while curl -s localhost:8124 >/dev/null; do sleep 0.1; done"),
        ];
        let session = Client::new(&world).run("go", steps);
        session.results[8].ok().says("served");
        session.results[9].ok();
        session.results[3].ok().says("served").never_says("may not");
        session.results[4].ok().says("from-bash");
        session.results[6].ok().says("from-bash").says("from-write");
        world.sh(&format!("ls /tmp/{name}.*")).fails();
        assert_eq!(on_host().stdout, "");
        assert_eq!(world.sh("ls -A ~/.skilljail/skilljail-private/tmp").ok().stdout, "");
    });
}

#[test]
fn the_client_accepts_the_plugin_and_its_marketplace() {
    offline(|| {
        let world = World::new();
        let plugin = crate::harness::repo();
        for file in ["plugin.json", "marketplace.json"] {
            let mut validate = world.command(crate::harness::client_executable());
            validate.args(["plugin", "validate"]).arg(plugin.join(".claude-plugin").join(file));
            crate::harness::run(&mut validate)
                .ok()
                .says("Validation passed")
                .never_says("ignored at runtime");
        }
    });
}
