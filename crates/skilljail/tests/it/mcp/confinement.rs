//! What the file tools cannot reach, and what their process cannot do.

use serde_json::json;

use super::{Peer, project, refused};
use crate::audit::entries;
use crate::harness::{CANARY, World};

#[test]
fn traversal_and_symlinks_out_of_the_project_are_refused_and_logged() {
    // The skill itself may use `~/notes`. The file tools serve the project alone.
    let world = project(Some("{uses: [workspace], fs: {write: [~/notes]}}"));
    world.write("home/notes/a", CANARY);
    world.sh("ln -s ~/notes/a file; ln -s ../home/notes folder; ln -s ~/notes/new dangling; ln -s top.txt inner").ok();
    let absolute = format!("{}/notes/a", world.home.display());
    let escapes = ["../home/notes/a", "src/./../../home/notes/a", &absolute, "file", "folder/a"];
    let mut peer = Peer::start(&world, &["--write"]);
    for path in escapes {
        world.sh(&format!("cat {path}")).says(CANARY);
        refused(peer.at("read_file", path), "outside the project");
        refused(peer.write(path, "x"), "outside the project");
    }
    refused(peer.write("dangling", "x"), "outside the project");
    refused(peer.at("read_file", "/etc/passwd"), "outside the project");
    for tool in ["list_directory", "directory_tree", "get_file_info"] {
        refused(peer.at(tool, "folder"), "outside the project");
    }
    assert_eq!(peer.call("search_files", json!({"pattern": "canary"})).unwrap(), "(no match)");
    assert_eq!(peer.at("read_file", "inner").unwrap(), "needle on top\n");
    assert_eq!(world.sh("ls ~/notes; cat ~/notes/a").stdout, format!("a\n{CANARY}"));
    assert_eq!(entries(&world, &["--denied"]).len(), 15);
}

#[test]
fn protected_names_stay_protected() {
    let world = project(None);
    world.sh("git init -q; ln -s .env alias; ln .env twin; ln ~/.bashrc hard").ok();
    let mut peer = Peer::start(&world, &["--write"]);
    for path in [".env", "alias"] {
        refused(peer.at("read_file", path), "protected as");
    }
    for path in [".git/hooks/pre-commit", ".git/config", ".mcp.json", ".claude/settings.json"] {
        refused(peer.write(path, "x"), "may not write");
    }
    // These paths look harmless to the lexical check, so only the jail can refuse them.
    refused(peer.at("read_file", "twin"), "Permission denied");
    refused(peer.write("hard", "x"), "Permission denied");
    assert!(!world.project.join(".claude").exists());
}

/// The mounts of the one `file-tools` below `peer`.
fn mounts_of(world: &World, peer: &Peer) -> String {
    let script = format!(
        r#"below() {{ echo $1; for child in $(cat /proc/$1/task/*/children); do below $child; done; }}
        for pid in $(below {}); do grep -qzx file-tools /proc/$pid/cmdline && cat /proc/$pid/mounts; done"#,
        peer.child.id()
    );
    world.sh(&script).ok().stdout.clone()
}

#[test]
fn without_write_the_project_is_mounted_read_only() {
    let world = project(None);
    for (flags, mode) in [(&["--write"][..], "rw"), (&["--readonly"], "ro"), (&[], "ro")] {
        let mut peer = Peer::start(&world, flags);
        let mounts = mounts_of(&world, &peer);
        let project = mounts.lines().find(|line| line.contains("/project ")).unwrap();
        assert!(project.contains(&format!(" {mode},")) && project.contains("noexec"), "{project}");
        match peer.write("top.txt", mode) {
            result if mode == "ro" => refused(result, "--write"),
            result => _ = result.unwrap(),
        }
        assert_eq!(world.read("project/top.txt"), "rw");
    }
}

#[test]
fn a_scope_narrows_every_tool_and_the_jail() {
    let world = project(None);
    world.sh("ln -s ../top.txt src/up.rs").ok();
    let mut peer = Peer::start(&world, &["--write", "--scope", "src/**/*.rs"]);
    let mounts = mounts_of(&world, &peer);
    assert!(mounts.contains("/project/src ") && !mounts.contains("/project "), "{mounts}");
    peer.at("read_file", "src/main.rs").unwrap();
    peer.write("src/new/lib.rs", "").unwrap();
    for path in ["top.txt", "src/deep/notes.md", "src/up.rs"] {
        refused(peer.at("read_file", path), "outside --scope");
        refused(peer.write(path, "x"), "outside --scope");
    }
    assert_eq!(
        peer.at("directory_tree", "").unwrap(),
        "src/\n  deep/\n  main.rs\n  new/\n    lib.rs\n  up.rs@\n"
    );
    assert_eq!(
        peer.call("search_files", json!({"pattern": "needle"})).unwrap(),
        "src/main.rs:2: needle();\n"
    );

    let mut peer = Peer::start(&world, &["--write", "--scope", "out/**", "--scope", "top.txt"]);
    peer.write("out/a", "").unwrap();
    assert_eq!(peer.at("directory_tree", "").unwrap(), "out/\n  a\ntop.txt\n");
}

#[test]
fn no_flag_gives_more_than_the_manifest() {
    let world = project(Some("fs: {read: [$WORKSPACE/src], deny: [$WORKSPACE/src/deep]}"));
    let mut peer = Peer::start(&world, &["--write", "--scope", "**"]);
    assert_eq!(peer.at("directory_tree", "").unwrap(), "src/\n  main.rs\n");
    refused(peer.at("read_file", "top.txt"), "skilljail grant s read");
    refused(peer.at("read_file", "src/deep/notes.md"), "denied by");
    refused(peer.write("src/main.rs", "x"), "not granted");
}

#[test]
fn the_serving_process_is_refused_exec_sockets_and_symlinks() {
    let world = project(None);
    let calls =
        "python3 -c 'import socket as s; s.socket(s.AF_INET); s.socket(s.AF_UNIX)' && ln -s a b";
    world.jailed("s", calls).ok();

    let mut strace = world.command("strace");
    strace
        .args(["-f", "-o", "../trace", "-e", "trace=seccomp,execve,socket,/^symlink,openat"])
        .arg(world.program());
    let mut peer = Peer::through(strace, &[]);
    peer.at("read_file", "top.txt").unwrap();
    assert_eq!(peer.end(), Some(0));

    let trace = world.read("trace");
    let server = trace.lines().find(|line| line.contains("\"top.txt\"")).unwrap().split(' ').next();
    let own = trace.lines().filter(|line| line.split(' ').next() == server);
    let filtered: Vec<_> =
        own.skip_while(|line| !line.contains("SECCOMP_FILTER_FLAG_TSYNC")).collect();
    for call in ["execve(", "socket(AF_INET", "socket(AF_UNIX", " symlink"] {
        let mut tries = filtered.iter().filter(|line| line.contains(call));
        assert!(tries.next().is_some_and(|line| line.contains("EPERM")), "{call} in {filtered:#?}");
    }
}
