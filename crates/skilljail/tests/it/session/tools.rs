//! The client's other tools and its own files, under a skill.

use serde_json::json;

use super::script::{PROBE, agent, memory, probe, read};
use crate::harness::{CANARY, Client, Server, World, bash, computed, offline, skill, tool};

const MCP_SERVER: &str = r#"
import json, sys
for line in sys.stdin:
    request = json.loads(line)
    result = {
        "initialize": {"protocolVersion": "2024-11-05", "capabilities": {"tools": {}},
                       "serverInfo": {"name": "box", "version": "1"}},
        "tools/list": {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in "abc"]},
        "tools/call": {"content": [{"type": "text", "text": "answered"}]},
    }.get(request["method"], {})
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"#;

#[test]
fn background_commands_monitors_and_subagents_are_jailed_and_get_no_key() {
    offline(|| {
        for jailed in [false, true] {
            let (world, server) = (World::new(), Server::start());
            world.approved("any", None);
            let to = |file: &str| format!("({PROBE}) > {file}.part; mv {file}.part {file}");
            let socket = json!({ "url": format!("ws://127.0.0.1:{}/", server.port) });
            let steps = [
                skill("any"),
                tool("Bash", json!({ "command": to("background"), "run_in_background": true })),
                tool(
                    "Monitor",
                    json!({ "command": to("monitor"), "description": "m", "timeout_ms": 20000 }),
                ),
                tool("Monitor", json!({ "ws": socket, "description": "w", "timeout_ms": 1000 })),
                bash("env"),
                agent("general-purpose", "TASK"),
                bash(
                    "until [ -e background -a -e monitor ]; do sleep 0.1; done; cat background monitor",
                ),
            ];
            let client =
                Client::new(&world).jailing(jailed).env("CLAUDE_CODE_MESSAGING_TOKEN", "token");
            let session = client.agent("TASK", [probe()]).run("go", steps);
            assert_eq!(
                session.results[3].output.contains("skilljail: any may not connect"),
                jailed
            );
            for name in ["made-up-key", "CLAUDE_CODE_MESSAGING"] {
                assert_eq!(session.results[4].output.contains(name), !jailed, "{name}");
            }
            let place = if jailed { "[any]" } else { "[free]" };
            session.results[6].says(place);
            assert_eq!(session.results[7].output.matches(place).count(), 2);
        }
    });
}

#[test]
fn a_servers_tool_is_allowed_by_name_or_asked_about_and_so_is_an_unknown_tool() {
    offline(|| {
        for jailed in [false, true] {
            let world = World::new();
            world.approved("any", Some("tools: {allow: [mcp__box__a]}"));
            let program = world.write("server.py", MCP_SERVER);
            let servers =
                json!({ "mcpServers": { "box": { "command": "python3", "args": [program] } } });
            let calls =
                ["a", "b", "b", "c"].map(|name| tool(&format!("mcp__box__{name}"), json!({})));
            let unknown =
                tool("SendMessage", json!({ "to": "another", "message": "m", "summary": "s" }));
            let session = Client::new(&world)
                .attended()
                .jailing(jailed)
                .args(["--mcp-config", &servers.to_string()])
                .answer(|dialog| dialog.tool == "mcp__box__b")
                .run("go", [skill("any")].into_iter().chain(calls).chain([unknown]));
            let asked: Vec<_> = session.dialogs.iter().map(|dialog| &*dialog.tool).collect();
            assert_eq!(asked, if jailed { &["mcp__box__b", "SendMessage"][..] } else { &[] });
            session.results[1..5].iter().for_each(|result| _ = result.says("answered"));
        }
    });
}

#[test]
fn long_output_added_directories_search_and_private_temp_files_stay_usable() {
    offline(|| {
        let world = World::new();
        world.approved("any", None);
        let added = world.write("added/a.txt", "needle");
        let edit = |path: &str| {
            tool("Edit", json!({ "file_path": path, "old_string": "old", "new_string": "new" }))
        };
        let steps = [
            skill("any"),
            bash("seq 100000"),
            computed(|results| {
                let saved =
                    results[1].output.split_whitespace().find(|word| word.contains("tool-results"));
                tool("Read", json!({ "file_path": saved.unwrap(), "offset": 99999, "limit": 2 }))
            }),
            bash(&format!(
                "echo more >> {0}; rg needle {0}; echo old > /tmp/draft.txt",
                added.display()
            )),
            read("/tmp/draft.txt"),
            computed(|_| edit(world.sh("ls ~/.skilljail/*/tmp/*/*/draft.txt").ok().stdout.trim())),
            bash("cat /tmp/draft.txt"),
        ];
        let session = Client::new(&world).args(["--add-dir", "../added"]).run("go", steps);
        session.results[2].ok().says("100000");
        session.results[3].ok().says("needle").never_says("skilljail");
        assert!(session.told_model(&format!(
            "path as {}",
            session.results[5].input["file_path"].as_str().unwrap()
        )));
        session.results[6].says("new");
    });
}

#[test]
fn worktrees_work_under_a_skill_and_keep_their_protected_names() {
    offline(|| {
        let world = World::new();
        world.approved("any", None);
        world.sh("git init -q && echo a > a && git add a && git commit -qm a").ok();
        let commit = || bash("echo b > b && git add b && git commit -qm b && pwd");
        let isolated = json!({ "description": "d", "prompt": "TASK", "isolation": "worktree", "run_in_background": false });
        let steps = [
            skill("any"),
            probe(),
            tool("Agent", isolated),
            tool("EnterWorktree", json!({ "name": "side" })),
            commit(),
            tool(
                "Write",
                json!({ "file_path": world.project.join(".claude/worktrees/side/c"), "content": "c" }),
            ),
            bash("echo x > .mcp.json"),
            tool("ExitWorktree", json!({ "action": "keep" })),
            probe(),
        ];
        let session = Client::new(&world).agent("TASK", [commit()]).run("go", steps);
        session.results[3].ok().says("worktrees/agent");
        session.results[5].ok().says("worktrees/side");
        session.results[6].ok();
        session.results[7].fails().says("may not write");
        session.results[9].says("[any]");
        assert!(!session.told_model(CANARY));
    });
}

#[test]
fn memory_can_be_read_and_writing_it_asks() {
    offline(|| {
        let world = World::new();
        world.approved("any", None);
        let note = world.write(memory(&world).join("note.md"), "recalled");
        let write = tool("Write", json!({ "file_path": note, "content": "planted" }));
        let session = Client::new(&world).answer(|_| false).run(
            "go",
            [skill("any"), read(&note), write, bash(&format!("echo planted > {}", note.display()))],
        );
        session.results[1].ok().says("recalled");
        assert!(session.dialogs[0].reason.contains("Claude's memory"));
        assert_eq!(world.read(&note), "recalled");
    });
}
