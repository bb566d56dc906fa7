//! Ties the jail's processes to their parents, for where no PID namespace ends them together.

use std::fs;

use rustix::io::retry_on_intr;
use rustix::process::{self, Pid, Signal, WaitOptions};
use skilljail_broker::procfs::{parent_and_group, pids};
use skilljail_core::input::list_dir;

use crate::error::{During, JailError, Step};

pub fn die_with_parent() -> Result<(), JailError> {
    process::set_parent_process_death_signal(Some(Signal::KILL)).during(Step::StartMonitor)
}

/// Has orphaned descendants reparented to this process, as they are to a PID 1.
pub fn adopt_orphans() -> Result<(), JailError> {
    if process::getpid() == Pid::INIT {
        return Ok(());
    }
    // `PR_SET_CHILD_SUBREAPER` takes a flag, which rustix spells as any PID.
    process::set_child_subreaper(Some(Pid::INIT)).during(Step::StartMonitor)
}

/// Kills every descendant of this process, which must be the one that adopts their orphans.
///
/// Only children are signalled, since their PIDs cannot be reused until they are reaped here.
pub fn kill_descendants() {
    loop {
        let children = children();
        for child in &children {
            let _ = process::kill_process(*child, Signal::KILL);
        }
        let options = if children.is_empty() { WaitOptions::NOHANG } else { WaitOptions::empty() };
        if retry_on_intr(|| process::wait(options)).is_err() {
            return;
        }
        while let Ok(Some(_)) = process::wait(WaitOptions::NOHANG) {}
    }
}

fn children() -> Vec<Pid> {
    let tasks = list_dir("/proc/self/task").into_iter();
    let lists: Vec<_> =
        tasks.filter_map(|task| fs::read_to_string(task.join("children")).ok()).collect();
    // A kernel without `CONFIG_PROC_CHILDREN` has no such lists.
    if lists.is_empty() {
        let own = process::getpid().as_raw_pid();
        let is_child = |pid: &i32| parent_and_group(*pid).is_some_and(|(parent, _)| parent == own);
        return pids().filter(is_child).filter_map(Pid::from_raw).collect();
    }
    let listed = lists.iter().flat_map(|list| list.split_whitespace());
    listed.filter_map(|pid| Pid::from_raw(pid.parse().ok()?)).collect()
}
