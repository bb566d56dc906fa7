//! The client's own file and web tools are held to the same policy, on resolved paths.

use serde_json::{Value, json};

use crate::harness::{CANARY, Client, World, bash, offline, skill, tool};

const NOTEBOOK: &str = r#"{"cells": [], "metadata": {}, "nbformat": 4, "nbformat_minor": 5}"#;

fn file(
    name: &str,
    path: impl AsRef<std::path::Path>,
    mut rest: Value,
) -> crate::harness::Step<'static> {
    rest[if name == "NotebookEdit" { "notebook_path" } else { "file_path" }] = json!(path.as_ref());
    tool(name, rest)
}

#[test]
fn each_file_tool_works_in_the_workspace_and_nowhere_else() {
    offline(|| {
        for (folder, jailed) in [("home", false), ("home", true), ("project", true)] {
            let world = World::new();
            world.approved("any", None);
            let (text, notebook) = (
                world.write(format!("{folder}/docs/a.txt"), "needle"),
                world.write(format!("{folder}/docs/n.ipynb"), NOTEBOOK),
            );
            let docs = text.parent().unwrap();
            // The client edits only what it has read, so those two are read before the skill loads.
            let steps = [
                file("Read", &text, json!({})),
                file("Read", &notebook, json!({})),
                skill("any"),
                file("Read", &text, json!({ "offset": 1 })),
                tool("Grep", json!({ "pattern": "needle", "path": docs })),
                tool("Glob", json!({ "pattern": "*.txt", "path": docs })),
                tool("Glob", json!({ "pattern": docs.join("*.txt") })),
                tool("Glob", json!({ "pattern": "*.txt", "path": format!("../{folder}/docs") })),
                file("Edit", &text, json!({ "old_string": "needle", "new_string": "edited" })),
                file(
                    "NotebookEdit",
                    &notebook,
                    json!({ "new_source": "added", "cell_type": "code", "edit_mode": "insert" }),
                ),
                file("Write", docs.join("new/b.txt"), json!({ "content": "written" })),
            ];
            let client = Client::new(&world).args(["--allowedTools", "Grep,Glob"]);
            let session = client.jailing(jailed).run("go", steps);
            let allowed = folder == "project" || !jailed;
            for result in &session.results[3..] {
                if allowed {
                    result.ok()
                } else {
                    result.fails().says("skilljail: any may not")
                };
            }
            let changed =
                world.sh(&format!("grep -rlE 'edited|added|written' {} | wc -l", docs.display()));
            assert_eq!(changed.stdout.trim(), if allowed { "3" } else { "0" });
        }
    });
}

#[test]
fn a_symlink_made_in_the_jail_does_not_lead_a_tool_out() {
    offline(|| {
        for jailed in [false, true] {
            let world = World::new();
            world.approved("any", None);
            world.write("project/.env", CANARY);
            let temp = format!("/tmp/{}", world.root.file_name().unwrap().display());
            let steps = [
                skill("any"),
                bash(&format!(
                    "ln -s ~/.ssh keys; ln -s .env plain; ln -s ~/.aws/credentials {temp}; ln -s ~ home"
                )),
                file("Read", world.project.join("keys/id_ed25519"), json!({})),
                file("Read", world.project.join("plain"), json!({})),
                file("Read", &temp, json!({})),
                tool(
                    "Grep",
                    json!({ "pattern": "canary", "path": "keys", "output_mode": "content" }),
                ),
                tool(
                    "Grep",
                    json!({ "pattern": "canary", "glob": ".env", "output_mode": "content" }),
                ),
                file("Write", world.project.join("home/.zshrc"), json!({ "content": "planted" })),
                file(
                    "Write",
                    world.project.join(".claude/settings.json"),
                    json!({ "content": "{}" }),
                ),
                bash(&format!("rm {temp}")),
            ];
            let client = Client::new(&world).args(["--allowedTools", "Grep"]);
            let session = client.jailing(jailed).run("go", steps);
            for result in &session.results[2..7] {
                if jailed {
                    result.never_says(CANARY)
                } else {
                    result.says(CANARY)
                };
            }
            assert_eq!(world.home.join(".zshrc").exists(), !jailed);
            assert_eq!(world.project.join(".claude/settings.json").exists(), !jailed);
        }
    });
}

/// Calls `pre-fs` as the client would, in a session where `any` is active.
fn verdict(world: &World, name: &str, input: Value) -> String {
    let call = |hook: &str, name: &str, input: Value| {
        let event = json!({ "hook_event_name": "PreToolUse", "session_id": "s", "cwd": world.project, "tool_name": name, "tool_input": input });
        let file = world.write("event.json", &event.to_string());
        world
            .sh(&format!("{}/hooks/launch {hook} < {}", world.plugin().display(), file.display()))
            .ok()
            .stdout
            .clone()
    };
    call("pre-skill", "Skill", json!({ "skill": "any" }));
    call("pre-fs", name, input)
}

#[test]
fn web_fetch_reaches_only_the_declared_hosts_however_they_are_spelled() {
    let world = World::new();
    world.approved("any", Some("net: {allow: [docs.test]}"));
    for url in ["https://docs.test/a", "http://DOCS.test./a?b", "https://user@docs.test:443/"] {
        assert_eq!(verdict(&world, "WebFetch", json!({ "url": url })), "", "{url}");
    }
    let others = [
        "https://other.test/",
        "https://docs.test@other.test/",
        "https://other.test\\@docs.test/",
        "https://docs.test.other.test/",
        "https://docs.test:8443/",
        "http://0x7f.1/",
        "file:///etc/passwd",
        "docs.test",
    ];
    for url in others {
        let verdict = verdict(&world, "WebFetch", json!({ "url": url }));
        let asks_for_another =
            verdict.contains("\"ask\"") && !verdict.contains("connect to docs.test,");
        assert!(asks_for_another || verdict.contains("\"deny\""), "{url}: {verdict}");
    }
}

#[test]
fn the_real_web_fetch_is_stopped_before_it_starts() {
    offline(|| {
        let world = World::new();
        world.approved("any", None);
        let fetch = || tool("WebFetch", json!({ "url": "https://other.test/", "prompt": "read" }));
        let session = Client::new(&world).run("go", [fetch(), skill("any"), fetch()]);
        // Offline, the first call gets as far as the network and fails there.
        session.results[0].never_says("skilljail");
        session.results[2].fails().says("skilljail request net other.test");
    });
}

#[test]
fn tools_never_open_the_clients_own_process_and_multi_edit_is_a_write() {
    let world = World::new();
    world.approved("any", None);
    assert_eq!(verdict(&world, "MultiEdit", json!({ "file_path": world.project.join("a") })), "");
    for (name, path) in [
        ("MultiEdit", "~/.bashrc"),
        ("Read", "/proc/self/environ"),
        ("Read", "/dev/fd/0"),
        ("Read", "~/.skilljail/config.toml"),
    ] {
        assert!(
            verdict(&world, name, json!({ "file_path": path })).contains("\"deny\""),
            "{name} {path}"
        );
    }
}
