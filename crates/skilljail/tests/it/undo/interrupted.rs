//! Undo still finishes after a SIGKILL, of undo itself or of the skill's supervisor.

use std::process::Stdio;
use std::time::Duration;

use super::*;
use crate::harness::run;

/// Has strace kill undo just before its `nth` use of the syscall `call`. False if it made fewer.
pub fn is_killed_at(world: &World, call: &str, nth: usize) -> bool {
    let (only, kill) = (format!("trace={call}"), format!("inject={call}:signal=KILL:when={nth}"));
    let mut strace = world.command("strace");
    let ran =
        run(strace.args(["-o/dev/null", "-e", &only, "-e", &kill]).arg(binary(world)).args(UNDO));
    assert!(matches!(ran.code, 0 | 137), "{ran}");
    ran.code == 137
}

/// Undo restores a world exactly, so one world serves for every point at which it can be killed.
fn survives_a_kill_at_each(calls: &[&str], stride: usize, world: &World) {
    for call in calls {
        let mut nth = 1;
        loop {
            let before = damage(world, HAVOC);
            let was_killed = is_killed_at(world, call, nth);
            undo(world).ok().never_says("Left alone");
            assert_is_as(world, &before);
            if !was_killed {
                break;
            }
            nth += stride;
        }
        assert!(nth > 1, "undo never calls {call}");
    }
}

#[test]
fn undo_that_is_killed_in_any_phase_finishes_when_run_again() {
    let calls = ["write", "linkat", "unlinkat", "mkdirat", "symlinkat", "fchmodat", "utimensat"];
    survives_a_kill_at_each(&calls, 3, &prepared(None, VARIED));
}

#[test]
fn undo_that_is_killed_while_it_copies_between_file_systems_leaves_no_part_of_a_file() {
    let world = prepared(None, VARIED);
    let _state = keep_state_elsewhere(&world);
    survives_a_kill_at_each(&["renameat2"], 1, &world);
}

#[test]
fn a_run_is_not_undone_while_it_lasts_and_is_once_it_has_been_killed() {
    let world = prepared(None, VARIED);
    let before = picture(&world.project);
    let script = format!("{HAVOC}\nexec 3>> a; echo open >&3; touch ready; sleep 60");
    let mut command = world.command(binary(&world));
    command.args(["run", "--skill", "s", "--yes", "--", "bash", "-c", &script]);
    let mut runner = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    while !world.project.join("ready").exists() && runner.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(5));
    }
    let refused = undo(&world);
    runner.kill().unwrap();
    runner.wait().unwrap();
    refused.exits(2).says("still running");
    undo(&world).ok().never_says("Left alone");
    assert_is_as(&world, &before);
}
