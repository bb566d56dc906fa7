//! Where a launch's steps run. Left to itself, the scheduler of an idle virtual machine has a new
//! process wait for its parent's core, and yet wakes another core for a few microseconds' work.

use rustix::process::Pid;
use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};

/// The cores that the user's processes may run on.
#[derive(Clone, Copy)]
pub struct Cores(Option<CpuSet>);

impl Cores {
    pub fn allowed() -> Self {
        Self(sched_getaffinity(None).ok())
    }

    /// Moves a process, or else this thread, off this core, and leaves it free to come back.
    pub fn send_away(self, process: Option<Pid>) {
        let Some((all, core)) = self.0.zip(this_core()) else { return };
        let mut others = all;
        others.unset(core);
        if sched_setaffinity(process, &others).is_ok() {
            let _ = sched_setaffinity(process, &all);
        }
    }

    /// For a process that was forked while its parent was being sent away.
    pub fn reclaim(self) {
        let _ = self.0.map(|all| sched_setaffinity(None, &all));
    }
}

/// `None` if no set can hold it.
fn this_core() -> Option<usize> {
    Some(sched_getcpu()).filter(|core| *core < CpuSet::MAX_CPU)
}

/// Does `act`, in which this thread and a `waiting` one take turns, with both on this core.
pub fn side_by_side<T>(waiting: Pid, act: impl FnOnce() -> T) -> T {
    let Some(core) = this_core() else { return act() };
    let mut here = CpuSet::new();
    here.set(core);
    let narrowed = [Some(waiting), None].map(|thread| {
        let before = sched_getaffinity(thread).ok()?;
        sched_setaffinity(thread, &here).ok().map(|()| (thread, before))
    });
    let outcome = act();
    for (thread, before) in narrowed.into_iter().flatten() {
        let _ = sched_setaffinity(thread, &before);
    }
    outcome
}
