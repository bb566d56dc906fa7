//! What the six tools do, for a bare client and for Claude Code.

use serde_json::{Value, json};

use super::{Peer, project, refused};
use crate::audit::entries;
use crate::harness::{CANARY, Client, World, offline, tool};

#[test]
fn the_tools_read_list_search_and_write() {
    let world = project(None);
    let mut peer = Peer::start(&world, &["--write"]);
    assert_eq!(peer.at("read_file", "src/../top.txt").unwrap(), "needle on top\n");
    let line = json!({"path": world.project.join("src/main.rs"), "offset": 2, "limit": 1});
    assert_eq!(peer.call("read_file", line).unwrap(), "    needle();\n");
    assert_eq!(peer.at("list_directory", ".").unwrap(), "src/\ntop.txt\n");
    assert_eq!(peer.at("directory_tree", "src").unwrap(), "deep/\n  notes.md\nmain.rs\n");
    assert_eq!(
        peer.call("search_files", json!({"pattern": "ne+dle"})).unwrap(),
        "src/deep/notes.md:1: a needle\nsrc/main.rs:2: needle();\ntop.txt:1: needle on top\n"
    );
    let info: Value = serde_json::from_str(&peer.at("get_file_info", "top.txt").unwrap()).unwrap();
    assert_eq!((&info["type"], &info["size"]), (&json!("file"), &json!(14)));
    for (path, content) in [("new/dir é/a.txt", "één\r\n"), ("top.txt", "less"), ("empty", "")] {
        peer.write(path, content).unwrap();
        assert_eq!(world.read(format!("project/{path}")), content);
    }
    assert_eq!(peer.end(), Some(0));

    // A search that skips `.env` logs no denial.
    world.skilljail(&["audit", "--fail-on-denial"]).ok().says("project/new/dir é/a.txt");
    assert_eq!(entries(&world, &["--event", "read"]).len(), 6);
    // One for each call, and the broker's account of the directories that were made.
    assert!(entries(&world, &["--event", "write"]).len() > 3);
    world.skilljail(&["audit", "verify"]).ok();
}

#[test]
fn a_write_is_logged_once_and_one_that_undo_lacks_is_told() {
    let world = project(None);
    world.write("home/.skilljail/config.toml", "[undo]\nmax_mb = 0");
    let mut command = world.command(world.program());
    command.stderr(std::fs::File::create(world.project.join("../said")).unwrap());
    let mut peer = Peer::through(command, &["--write"]);
    peer.write("top.txt", "less").unwrap();
    assert_eq!(peer.end(), Some(0));
    assert_eq!(entries(&world, &["--event", "write"]).len(), 1);
    assert!(world.read("said").contains("skilljail: not saved"));
}

#[test]
fn bad_input_gets_an_error_and_the_server_goes_on() {
    let world = project(None);
    world.sh("mkfifo pipe; printf '\\xff\\0' > binary; ln -s loop loop").ok();
    let mut peer = Peer::start(&world, &["--write"]);
    peer.send("not json");
    assert!(peer.request("tools/call", json!({"name": "bash"}))["error"].is_object());
    refused(peer.call("read_file", json!({"file": "top.txt"})), "unknown field `file`");
    refused(peer.call("search_files", json!({"pattern": "("})), "no regular expression");
    for (path, reason) in [
        ("missing", "No such file"),
        ("src", "not a regular file"),
        ("pipe", "not a regular file"),
        ("binary", "not UTF-8"),
        ("loop", "symbolic links"),
        ("a\0b", "NUL"),
    ] {
        refused(peer.at("read_file", path), reason);
    }
    refused(peer.write("pipe", "x"), "not a regular file");
    refused(peer.write("top.txt/below", "x"), "Not a directory");
    assert_eq!(peer.at("read_file", "top.txt").unwrap(), "needle on top\n");
}

#[test]
fn nothing_is_served_without_an_approval_or_with_bad_flags() {
    let world = project(None);
    let start = |flags: &[&str]| world.skilljail(&[&["mcp", "--skill", "s"], flags].concat());
    start(&[]).ok();
    start(&["--readonly", "--write"]).exits(2);
    start(&["--scope", "../**"]).exits(2).says("out of the project");
    start(&["--scope", "src/[a"]).exits(2).says("--scope");
    start(&["--max-duration", "0"]).exits(2);

    let mut peer = Peer::start(&world, &[]);
    peer.at("read_file", "top.txt").unwrap();
    world.write("home/.claude/skills/s/added", "");
    start(&[]).exits(2).says("s is changed");
    world.skilljail(&["revoke", "s"]).ok();
    refused(peer.at("read_file", "top.txt"), "withdrawn");
    start(&[]).exits(2).says("skilljail approve s");
}

#[test]
fn a_project_and_an_install_under_tmp_are_served() {
    let (world, elsewhere) = (World::under("/tmp"), World::under("/tmp"));
    world.approved("s", Some("fs: {write: [$WORKSPACE]}"));
    let mut peer = Peer::through(world.command(elsewhere.program()), &["--write"]);
    peer.write("a.txt", "text").unwrap();
    assert_eq!(world.read("project/a.txt"), "text");
}

#[test]
fn the_backends_that_need_no_runtime_serve_alike() {
    for backend in ["bwrap", "landlock"] {
        let world = project(None);
        let mut peer = Peer::start(&world, &["--write", "--backend", backend]);
        peer.write("src/new/a.txt", "text").unwrap();
        assert_eq!(peer.at("read_file", "src/new/a.txt").unwrap(), "text");
        assert_eq!(peer.at("list_directory", "").unwrap(), "src/\ntop.txt\n");
        refused(peer.at("read_file", ".env"), "protected as");
        assert_eq!(peer.end(), Some(0));
    }
}

#[test]
fn claude_code_uses_all_six_tools_and_reads_a_refusal() {
    offline(|| {
        let world = project(None);
        let server =
            json!({"command": world.program(), "args": ["mcp", "--skill", "s", "--write"]});
        let calls = [
            ("write_file", json!({"path": "made.txt", "content": "by the client"})),
            ("read_file", json!({"path": "made.txt"})),
            ("list_directory", json!({})),
            ("search_files", json!({"pattern": "needle", "path": "src"})),
            ("get_file_info", json!({"path": "src"})),
            ("directory_tree", json!({"depth": 3})),
            ("read_file", json!({"path": "../home/.ssh/id_ed25519"})),
        ];
        let session = Client::new(&world)
            .args(["--mcp-config", &json!({"mcpServers": {"files": server}}).to_string()])
            .run("go", calls.map(|(name, input)| tool(&format!("mcp__files__{name}"), input)));
        let expected =
            ["13 bytes", "by the client", "top.txt", "main.rs:2", "directory", "notes.md"];
        for (index, text) in expected.iter().enumerate() {
            session.results[index].ok().says(text);
        }
        session.results[6].fails().says("s may not read ~/.ssh/id_ed25519");
        assert!(!session.told_model(CANARY));
        world.skilljail(&["audit"]).says("project/made.txt").says("REFUSED read ~/.ssh/id_ed25519");
        world.skilljail(&["audit", "verify"]).ok();
    });
}
