//! The limits of `skilljail mcp` on call counts, file size, call rate and duration.

use std::time::Instant;

use serde_json::json;

use super::{Peer, project, refused};
use crate::audit::entries;

#[test]
fn reads_and_writes_are_counted_apart() {
    let world = project(None);
    let mut peer = Peer::start(&world, &["--write", "--max-reads", "2", "--max-writes", "1"]);
    peer.at("read_file", "top.txt").unwrap();
    peer.at("list_directory", "src").unwrap();
    refused(peer.at("get_file_info", "top.txt"), "read limit reached, 2/2");
    peer.write("a", "").unwrap();
    refused(peer.write("b", ""), "--max-writes");
    assert!(!world.project.join("b").exists());
    assert_eq!(entries(&world, &["--denied"]).len(), 2);
    world
        .skilljail(&["mcp", "--help"])
        .says("[default: 500]")
        .says("[default: 100]")
        .says("[default: 4h]");
}

#[test]
fn a_file_is_at_most_ten_mebibytes() {
    let world = project(None);
    let mut peer = Peer::start(&world, &["--write"]);
    let most = "x".repeat(10 << 20);
    peer.write("big", &most).unwrap();
    refused(peer.write("top.txt", &format!("{most}x")), "10 MiB");
    assert_eq!(world.read("project/top.txt"), "needle on top\n");
    assert_eq!(world.read("project/big").len(), most.len());
    world.sh("echo >> big").ok();
    refused(peer.at("read_file", "big"), "10 MiB");
}

#[test]
fn calls_past_ten_a_second_are_refused() {
    let world = project(None);
    let (mut peer, start) = (Peer::start(&world, &[]), Instant::now());
    let results: Vec<_> =
        (0..60).map(|_| peer.call_at_once("read_file", json!({"path": "top.txt"}))).collect();
    let passed = results.iter().flatten().count() as u64;
    assert!((10..=10 * (start.elapsed().as_secs() + 1)).contains(&passed), "{passed} passed");
    results
        .into_iter()
        .filter(Result::is_err)
        .for_each(|result| refused(result, "10 calls a second"));
}

#[test]
fn the_server_ends_when_its_time_is_up() {
    let world = project(None);
    let script = format!("{} mcp --skill s --max-duration 1 <> ../idle", world.program().display());
    world.sh(&format!("mkfifo ../idle; {script}")).exits(124).says("--max-duration");
    world.skilljail(&["audit", "--denied"]).says("time limit reached, 1s");
}

#[test]
fn a_write_that_cannot_be_logged_is_not_made() {
    let world = project(None);
    let mut peer = Peer::start(&world, &["--write", "--session", "one"]);
    world.sh("cd ~/.skilljail/audit; rm one.jsonl; mkdir one.jsonl").ok();
    let call = json!({"name": "write_file", "arguments": {"path": "top.txt", "content": "x"}});
    peer.send(json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}));
    assert_eq!(peer.end(), Some(2));
    assert_eq!(world.read("project/top.txt"), "needle on top\n");
}

#[test]
fn a_manifests_counts_hold_whatever_the_flags_say() {
    let world = project(Some("uses: workspace\nlimits: {reads: 1}"));
    let mut peer = Peer::start(&world, &["--max-reads", "9"]);
    peer.at("read_file", "top.txt").unwrap();
    refused(peer.at("read_file", "top.txt"), "the `reads` limit");
}

#[test]
fn a_write_past_the_manifests_file_size_is_refused_whole() {
    let world = project(Some("uses: workspace\nlimits: {file_size: 1K}"));
    let mut peer = Peer::start(&world, &["--write"]);
    refused(peer.write("top.txt", &"x".repeat(5000)), "the `file_size` limit");
    assert_eq!(world.read("project/top.txt"), "needle on top\n");
}
