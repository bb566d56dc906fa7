//! Supplies entries for the processes that a `/proc` mounted with `hidepid` does not show.
//!
//! Such a mount hides even the user's own processes unless they are dumpable, which a jail's init is
//! not. The commands are visible, but without init nothing would lead to them from the monitor.
//! `getsid` still answers for any process, and init leads a session, which its descendants inherit.

use std::collections::{BTreeSet, HashSet};
use std::os::fd::OwnedFd;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, pidfd_open};
use skilljail_jail::session_of;

use super::Process;

pub struct HiddenInit {
    pid: i32,
    /// Readable once init has exited, after which its pid may be another process's.
    pidfd: OwnedFd,
}

fn is_hidden(pid: i32) -> bool {
    std::fs::File::open(format!("/proc/{pid}/stat")).is_err()
}

/// Whether a hidden process is still init, or still in init's session.
pub fn still_owns_pid(process: &Process) -> bool {
    session_of(process.pid).is_some_and(|leader| [process.pid, process.parent].contains(&leader))
}

impl HiddenInit {
    /// `None` if `/proc` shows this process.
    pub fn new(pid: i32) -> Option<Self> {
        let pidfd = pidfd_open(Pid::from_raw(pid).filter(|_| is_hidden(pid))?, PidfdFlags::empty());
        Some(Self { pid, pidfd: pidfd.ok()? })
    }

    /// Adds init as the child of `monitor`, and below it each hidden parent that is in its session.
    pub fn add_to(&self, found: &mut Vec<Process>, monitor: Process) {
        let exited =
            poll(&mut [PollFd::new(&self.pidfd, PollFlags::IN)], Some(&Timespec::default()));
        if exited.is_ok_and(|ready| ready > 0) {
            return;
        }
        let init = hidden_child(&monitor, self.pid);
        found.push(init);
        let known: HashSet<_> = found.iter().map(|process| process.pid).collect();
        let parents: BTreeSet<_> = found.iter().map(|process| process.parent).collect();
        let is_jails = |pid: &i32| !known.contains(pid) && session_of(*pid) == Some(self.pid);
        found.extend(parents.into_iter().filter(is_jails).map(|pid| hidden_child(&init, pid)));
    }
}

fn hidden_child(parent: &Process, pid: i32) -> Process {
    Process {
        pid,
        live_tid: pid,
        parent: parent.pid,
        start_time: parent.start_time,
        threads: 1,
        rss: 0,
        cpu_time: Duration::ZERO,
        is_stopped: false,
        has_exited: false,
        is_hidden: true,
    }
}
