//! A released audit log reads the same, verifies, and can be appended to.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::json;

use super::{SESSION, Version, assert_extends, versions};
use crate::harness::{Server, World};

/// Every kind of event in the released format.
const EVENTS: [&str; 17] = [
    "activation",
    "approval",
    "command",
    "denial",
    "expiry",
    "grant",
    "read",
    "release",
    "request",
    "revocation",
    "start",
    "state",
    "summary",
    "torn",
    "undo",
    "unjailed",
    "write",
];

/// Reads a new file in the project through `skilljail mcp`, the one source of `read` events.
fn read_over_mcp(version: &Version, file: &str) {
    version.world.write(format!("project/{file}"), "");
    let mut server = version.command("skilljail");
    server.args(["mcp", "--skill", "s"]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut server = server.spawn().unwrap();
    let client = json!({"name": "test", "version": "1"});
    let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
    let read = json!({"name": "read_file", "arguments": {"path": file}});
    for mut message in [
        json!({"id": 1, "method": "initialize", "params": hello}),
        json!({"method": "notifications/initialized"}),
        json!({"id": 2, "method": "tools/call", "params": read}),
    ] {
        message["jsonrpc"] = "2.0".into();
        writeln!(server.stdin.as_ref().unwrap(), "{message}").unwrap();
    }
    let mut answers = BufReader::new(server.stdout.take().unwrap()).lines();
    answers.nth(1).expect("the server ended early").unwrap();
    server.wait().unwrap();
}

/// Has the released version log each of [`EVENTS`], over a day's log and a session's.
fn log_every_event(released: &Version) {
    let (world, server, other) = (released.world, Server::start(), Server::start());
    let address = format!("127.0.0.1:{}", server.port);
    world.skill("s", None);
    world.skill("revoked", None);
    released.skilljail(&["approve", "s", "--yes"]).ok();
    world.write("home/.skilljail/config.toml", "audit_retention = \"1ms\"");
    released.skilljail(&["audit", "prune"]).ok();
    world.write("home/.skilljail/config.toml", "");

    released.skilljail(&["approve", "revoked", "--trust", "--yes"]).ok();
    released.jailed("revoked", "true").ok();
    released.skilljail(&["revoke", "revoked"]).ok();
    released.skilljail(&["grant", "s", "net", &address, "--yes"]).ok();
    let script = format!(
        "echo made > made; curl -s --noproxy '' {address} localhost:{}; cat ~/.aws/credentials; touch .mcp.json",
        other.port
    );
    released.jailed("s", &script).says("s may not read ~/.aws/credentials");
    released.skilljail(&["undo", "--yes"]).ok();
    read_over_mcp(released, "notes");

    released.start_session("startup");
    released.load("s").ok();
    world.sh(&format!("printf '{{\"format' >> ~/.skilljail/audit/{SESSION}.jsonl")).ok();
    // A Bash call that returns with its ticket unused is logged as unjailed.
    let mut call =
        json!({"tool_name": "Bash", "tool_use_id": "call", "tool_input": {"command": "true"}});
    released.hook("pre-bash", call.clone()).ok();
    call["hook_event_name"] = "PostToolUse".into();
    released.hook("post-tool", call);
    for verb in ["pause", "resume", "release"] {
        released.skilljail(&[verb, "--session", SESSION]).ok();
    }
    released.end_session();
}

#[test]
fn a_released_log_with_every_kind_of_event_reads_the_same_and_its_chain_goes_on() {
    let world = World::new();
    let (released, current) = versions(&world);
    log_every_event(&released);
    let log = released.json(&["audit", "--all"]);
    let entries = log["entries"].as_array().unwrap();
    let kinds: BTreeSet<_> = entries.iter().map(|entry| entry["event"].as_str().unwrap()).collect();
    assert_eq!(kinds, EVENTS.into());

    for view in [&["--all"][..], &["--all", "--denied"], &["verify", "--all"]] {
        let args = [&["audit"], view].concat();
        assert_extends(&current.json(&args), &released.json(&args));
    }
    let timeline = current.skilljail(&["audit", "--all"]);
    for reason in entries.iter().filter_map(|entry| entry["reason"].as_str()) {
        timeline.ok().says(reason);
    }

    current.start_session("resume");
    current.load("s").ok();
    let longer = current.json(&["audit", "--all"]);
    assert!(longer["entries"].as_array().unwrap().len() > entries.len());
    current.skilljail(&["audit", "verify", "--all"]).ok();

    world.sh("sed -i 's/echo made/echo fake/' ~/.skilljail/audit/cli-*.jsonl").ok();
    current.skilljail(&["audit", "verify", "--all"]).exits(1).says("was edited");
}
