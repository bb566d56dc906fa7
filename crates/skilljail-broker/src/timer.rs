//! The broker's work that waits for a time: closing an open change, and retrying the syscalls that
//! are deferred while the supervisor copies a large file for undo.
//!
//! Nothing of a deferred syscall is kept but its notification. Each retry decodes it, resolves its
//! paths and asks the policy afresh, so the jail gains nothing by changing them meanwhile.

use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use rustix::io::Errno;
use skilljail_core::mutex::lock_ignoring_poison as lock;
use skilljail_sys::Notification;

const INTERVAL: Duration = Duration::from_millis(10);

#[derive(Default)]
pub struct Timer {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    is_armed: bool,
    /// Each is a blocked thread, so the `processes` limit bounds them.
    deferred: Vec<Notification>,
    /// How the broker has ended.
    outcome: Option<Result<(), Errno>>,
}

pub enum Tick {
    /// With the syscalls to retry.
    Due(Vec<Notification>),
    Stopped(Result<(), Errno>),
}

impl Timer {
    /// Schedules one tick after [`INTERVAL`], unless one is scheduled already.
    pub fn arm(&self) {
        if !std::mem::replace(&mut lock(&self.state).is_armed, true) {
            self.changed.notify_one();
        }
    }

    pub fn defer(&self, call: Notification) {
        lock(&self.state).deferred.push(call);
        self.arm();
    }

    pub fn stop(&self, outcome: Result<(), Errno>) {
        lock(&self.state).outcome.get_or_insert(outcome);
        self.changed.notify_one();
    }

    pub fn next_tick(&self) -> Tick {
        let is_idle = |state: &mut State| !state.is_armed && state.outcome.is_none();
        let woken = self.changed.wait_while(lock(&self.state), is_idle);
        if let Some(outcome) = woken.unwrap_or_else(PoisonError::into_inner).outcome {
            return Tick::Stopped(outcome);
        }
        std::thread::sleep(INTERVAL);
        let mut state = lock(&self.state);
        state.is_armed = false;
        Tick::Due(std::mem::take(&mut state.deferred))
    }
}
