//! What a program outside the jail writes to a file that the skill has open too is never lost.

use std::fs::File;
use std::io::Write;

use super::interrupted::is_killed_at;
use super::*;
use crate::harness::{Client, bash, computed, offline, skill};

fn open_log(world: &World) -> File {
    File::options().append(true).open(world.project.join("log")).unwrap()
}

/// Runs `script` in the jail, and then `user` outside while the jail waits.
fn meanwhile<T>(world: &World, script: &str, user: impl FnOnce() -> T) -> T {
    let script = format!("{script}; touch ready; until [ -e done ]; do sleep 0.02; done");
    std::thread::scope(|threads| {
        threads.spawn(|| works(world, &script));
        world.sh("until [ -e ready ]; do sleep 0.02; done").ok();
        let outcome = user();
        world.write("project/done", "");
        outcome
    })
}

#[track_caller]
fn assert_log_is_spared(world: &World, content: &str) -> Ran {
    let ran = undo(world);
    ran.ok().says("log (a program outside the jail");
    assert_eq!(world.read("project/log"), content);
    ran
}

#[test]
fn a_file_that_was_open_for_writing_before_the_skill_came_is_left_alone() {
    for script in ["exec 3<> log", "chmod 600 log; mv log moved; exec 3<> moved; mv moved log"] {
        let world = prepared(None, "echo old | tee log other");
        let mut log = open_log(&world);
        meanwhile(&world, &format!("{script}; echo skill > other"), move || {
            log.write_all(b"mine\n").unwrap();
        });
        let ran = assert_log_is_spared(&world, "old\nmine\n");
        assert_eq!(named(&world, &ran, "earlier version"), "old\n");
        assert_eq!(world.read("project/other"), "old\n");
    }
}

#[test]
fn a_file_whose_writer_outlives_the_jail_is_left_alone() {
    let world = prepared(None, "echo old > log");
    let log = meanwhile(&world, "exec 3<> log", || {
        let mut log = open_log(&world);
        log.write_all(b"mine\n").unwrap();
        log
    });
    // The journal's writer holds this `flock` until it exits.
    world.sh("flock ~/.skilljail/undo/*/journal.jsonl true").ok();
    drop(log);
    assert_log_is_spared(&world, "old\nmine\n");
}

#[test]
fn a_file_is_not_replaced_under_a_program_that_has_opened_it_since() {
    let (world, _) = damaged("echo old > log", "echo skill > log");
    world.sh("flock ~/.skilljail/undo/*/journal.jsonl true").ok();
    let log = open_log(&world);
    world.skilljail(&["undo", "--skill", "s"]).ok().says("log (a program outside the jail");
    assert_log_is_spared(&world, "skill\n");
    drop(log);
    // Another test's child may hold the descriptor between its fork and its exec.
    assert!((0..20).any(|_| !undo(&world).ok().stdout.contains("Left alone")));
    assert_eq!(world.read("project/log"), "old\n");
}

#[test]
fn a_file_that_the_skill_held_open_is_kept_when_it_is_put_back() {
    let write_and_be_seen = "for n in 1 2; do echo mine >> log
        until [ $(cat ~/.skilljail/undo/*/journal.jsonl | grep -c 'again.*/log') -ge $n ]
        do sleep 0.02; done; done";
    // Undo is not killed, killed after moving the file aside, and killed after restoring it.
    for kill in [None, Some(("linkat", 2, "")), Some(("write", 3, "old\n"))] {
        let world = prepared(None, "echo old > log");
        meanwhile(&world, "exec 3<> log", || world.sh(write_and_be_seen)).ok();
        if let Some((call, nth, content)) = kill {
            assert!(is_killed_at(&world, call, nth));
            assert_eq!(world.sh("cat log").stdout, content);
        }
        let ran = undo(&world);
        assert_eq!(world.read("project/log"), "old\n");
        undo(&world).ok();
        assert_eq!(named(&world, ran.ok(), "replaced version"), "old\nmine\nmine\n");
    }
}

#[test]
fn a_skill_cannot_lose_the_first_version_behind_an_outside_writer() {
    let world = prepared(None, "echo old > log");
    let script = "echo ruined > log; touch ready; until [ -e done ]; do sleep 0.02; done
        echo worse > log";
    let _log = std::thread::scope(|threads| {
        threads.spawn(|| works(&world, script));
        let noted = "grep -qs 'left.*/log' ~/.skilljail/undo/*/journal.jsonl";
        world.sh(&format!("until {noted}; do sleep 0.02; done")).ok();
        let mut log = open_log(&world);
        log.write_all(b"mine\n").unwrap();
        world.write("project/done", "");
        log
    });
    let ran = assert_log_is_spared(&world, "worse\n");
    assert_eq!(named(&world, &ran, "earlier version"), "ruined\nmine\n");
    assert_eq!(named(&world, &ran, "first version"), "old\n");
}

#[test]
fn the_next_activation_tells_an_outside_writer_from_the_skills_own_server() {
    offline(|| {
        let world = prepared(None, "echo old | tee log own");
        world.approved("s", None);
        let mut log = open_log(&world);
        let server = "exec 3<> log 4>> own
            (until [ -e go ]; do sleep 0.02; done; echo skill >&4; touch done; sleep 60) &> /dev/null &";
        let write = computed(move |_| {
            log.write_all(b"mine\n").unwrap();
            bash("until [ -e done ]; do sleep 0.02; done; cat own")
        });
        let session = Client::new(&world).converse([
            ("one", vec![skill("s"), bash(server)]),
            ("two", vec![skill("s"), bash("touch go"), write]),
        ]);
        session.results.last().unwrap().ok().says("skill");
        assert_log_is_spared(&world, "old\nmine\n");
        assert_eq!(world.read("project/own"), "old\n");
    });
}
