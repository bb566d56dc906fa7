//! Limits across the commands and tool calls of one session.

use std::time::{Duration, Instant};

use serde_json::json;

use super::limited;
use crate::harness::{Client, bash, offline, skill, tool, until};
use crate::session::rig::{Rig, Ticker};

#[test]
fn the_agent_is_told_of_a_limit_and_its_next_command_runs_in_a_new_jail() {
    offline(|| {
        let world = limited("processes: 24");
        let crowd = bash("echo kept > /tmp/note; for _ in $(seq 30); do sleep 30 & done; wait");
        let steps = [skill("s"), crowd, bash("cat /tmp/note; printenv SKILLJAIL_SKILL")];
        let results = Client::new(&world).run("go", steps).results;
        results[1].exits(137).says("s may not have more than 24 processes");
        results[2].ok().says("kept\ns").never_says("skilljail:");
    });
}

#[test]
fn file_tools_are_counted_only_where_a_limit_is_set_and_a_reload_resets_nothing() {
    offline(|| {
        for limits in ["", "reads: 2, writes: 2, file_size: 1K, written: 1500"] {
            let world = limited(limits);
            let read = |name| tool("Read", json!({"file_path": world.write(name, "text")}));
            let write = |name, bytes| {
                tool(
                    "Write",
                    json!({"file_path": world.project.join(name), "content": "x".repeat(bytes)}),
                )
            };
            let steps = [
                (skill("s"), None),
                (read("project/a"), None),
                (read("project/b"), None),
                (skill("s"), None),
                (read("project/c"), Some("reads")),
                (write("d", 2000), Some("file_size")),
                (write("e", 1000), None),
                (write("f", 1000), Some("written")),
                (write("g", 1), None),
                (write("h", 1), Some("writes")),
            ];
            let (steps, refusals): (Vec<_>, Vec<_>) = steps.into_iter().unzip();
            let results = Client::new(&world).run("go", steps).results;
            assert_eq!(results.len(), refusals.len());
            for (result, refusal) in results.iter().zip(refusals) {
                match refusal.filter(|_| !limits.is_empty()) {
                    Some(key) => result.fails().says(&format!("the `{key}` limit")),
                    None => result.ok(),
                };
            }
            let refused = if limits.is_empty() { "refused 0" } else { "refused 4" };
            world.skilljail(&["audit"]).says(refused);
        }
    });
}

#[test]
fn what_is_written_adds_up_over_commands_and_jails_until_the_limit_is_raised() {
    let rig = Rig::new("");
    rig.configure("limits.written = \"3M\"");
    rig.exec("head -c 2M /dev/zero > a").ok();
    rig.world.skilljail(&["grant", "s", "env", "CI", "--yes"]).ok();
    rig.exec("head -c 2M /dev/zero > b").exits(137).says("the `written` limit");
    rig.exec("touch c").exits(125).says("the `written` limit");
    rig.configure("limits.written = \"1G\"");
    rig.exec("touch c").ok();
}

/// Calls `attempt` with a session under ever longer `duration` limits, until it returns true.
///
/// A limit must be short for the test to be quick, so a loaded machine may use it up by merely
/// starting a command. An attempt that has measured that returns false, having shown nothing.
#[track_caller]
fn with_a_long_enough_duration(attempt: impl Fn(Rig, Duration) -> bool) {
    let is_conclusive =
        |seconds| attempt(Rig::new(&format!("duration: {seconds}s")), Duration::from_secs(seconds));
    assert!([2, 8, 32].into_iter().any(is_conclusive), "starting a command takes over 32 s");
}

#[test]
fn what_a_command_leaves_running_is_stopped_too_and_the_next_command_says_so() {
    with_a_long_enough_duration(|rig, limit| {
        let in_time = |script| {
            let start = Instant::now();
            Some(rig.exec(script)).filter(|_| start.elapsed() < limit)
        };
        let Some(started) = in_time(Ticker::START) else { return false };
        started.ok();
        assert_ne!(rig.world.read("project/ticks"), "");
        until("it is killed", || !Ticker::of(&rig.world).is_alive());
        let Some(next) = in_time("true") else { return false };
        next.ok().says(&format!("may not run for longer than {limit:?}"));
        true
    });
}

#[test]
fn time_spent_paused_is_not_counted() {
    with_a_long_enough_duration(|rig, limit| {
        let (start, pause) = (Instant::now(), limit + Duration::from_millis(200));
        let ran = std::thread::scope(|threads| {
            let waiting =
                threads.spawn(|| rig.exec(": > began; until test -e go; do sleep 0.02; done"));
            until("it begins", || {
                rig.world.project.join("began").exists() || waiting.is_finished()
            });
            rig.verb("pause").ok();
            std::thread::sleep(pause);
            rig.world.write("project/go", "");
            rig.verb("resume").ok();
            waiting.join().unwrap()
        });
        let is_conclusive = ran.code == 0 || start.elapsed() - pause < limit;
        if is_conclusive {
            ran.ok();
        }
        is_conclusive
    });
}
