//! Waiting for events, so that a slow machine delays a test and never fails it.

use std::thread::sleep;
use std::time::{Duration, Instant};

use super::process::DEADLINE;

/// Polls until `condition` holds. `what` completes the failure message "timed out waiting until".
#[track_caller]
pub fn until(what: &str, condition: impl FnMut() -> bool) {
    until_within(DEADLINE, what, condition);
}

/// As [`until`], for work that may take longer than the usual deadline.
#[track_caller]
pub fn until_within(timeout: Duration, what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + timeout;
    while !condition() {
        assert!(Instant::now() < deadline, "timed out waiting until {what}");
        sleep(Duration::from_millis(20));
    }
}

/// Asserts that a counter, which a running process raises every 10 ms, has stopped.
///
/// No event marks the absence of progress, so this watches for a fixed time. Load cannot make it
/// fail. Callers show that the counter moves both before and after.
#[track_caller]
pub fn assert_stopped(counter: impl Fn() -> u64) {
    let before = counter();
    sleep(Duration::from_millis(400));
    // A `write` that was under way when the process was frozen still completes.
    assert!(counter() <= before + 1, "the process is still running");
}
