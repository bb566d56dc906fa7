//! A jail as the host sees it: one child of this process and that child's descendants, or under
//! Seatbelt the processes in the jail's sandbox. No other process is ever signalled.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use rustix::process::Signal;
use skilljail_core::backend::Backend;
use skilljail_jail::plan::Plan;
use skilljail_jail::{BackendConfig, seatbelt};

use super::process::{Process, ProcessScanner};

/// `RLIMIT_NPROC` and `pids.max` are set this far above the `processes` limit. SkillJail's own
/// threads count against them, up to 32 of the broker's among them, and a sample must see the limit
/// exceeded in order to name it.
pub const PROCESS_HEADROOM: u64 = 64;
/// A jail that still has new processes after this many rounds of SIGSTOP gets more at the next sample.
const MAX_FREEZE_ROUNDS: usize = 32;

/// A jail's processes at one moment, parents before their children.
#[derive(Default)]
pub struct JailProcesses {
    /// Those of SkillJail's own processes that are frozen with the commands. The last is init.
    pub own: Vec<Process>,
    /// The commands, and all that they started.
    pub jailed: Vec<Process>,
}

impl JailProcesses {
    pub fn all(&self) -> impl Iterator<Item = &Process> {
        self.own.iter().chain(&self.jailed)
    }

    /// Picks a Seatbelt jail from `all` of the machine's processes, by the pids in its sandbox.
    ///
    /// Descent would not do. macOS gives an orphan to launchd, and the `monitor` has children
    /// besides init, which read the log.
    fn in_sandbox(mut all: Vec<Process>, members: &HashSet<i32>, monitor: i32) -> Self {
        all.retain(|process| members.contains(&process.pid));
        all.sort_by_key(|process| (process.start_time, process.pid));
        let (own, jailed) = all.into_iter().partition(|process| process.parent == monitor);
        Self { own, jailed }
    }
}

pub struct ProcessTree {
    root_pid: i32,
    /// How many of SkillJail's own processes, each the parent of the next, are above the commands.
    own_depth: usize,
    /// How many of those are never frozen, because they must end the jail if this process is killed.
    never_frozen: usize,
    backend: Backend,
    /// Set under Seatbelt.
    sandbox_tag: Option<String>,
    scanner: ProcessScanner,
    /// Those that [`Self::freeze`] stopped. One that was stopped already stays so after a thaw.
    frozen: Vec<Process>,
    /// The pids that [`Self::stop_busy_stubs`] signalled.
    stopped_stubs: HashSet<i32>,
}

impl ProcessTree {
    pub fn new(root_pid: i32, backend: &BackendConfig, plan: &Plan, is_for_session: bool) -> Self {
        let own_depth = match backend.backend {
            // The process that starts the launcher, the launcher, the monitor and init.
            Backend::Bwrap | Backend::Oci => 4,
            // A subreaper that outlives the monitor, the monitor and init.
            Backend::Landlock => 3,
            // The monitor, PID 1 and init.
            Backend::Native if is_for_session => 3,
            // The monitor and init.
            Backend::Native | Backend::Seatbelt => 2,
            // The process that starts runsc, and runsc. gVisor's kernel hides the rest.
            Backend::Gvisor => 2,
        };
        Self {
            root_pid,
            own_depth,
            never_frozen: if backend.backend == Backend::Native { 0 } else { own_depth - 1 },
            backend: backend.backend,
            sandbox_tag: (backend.backend == Backend::Seatbelt).then(|| seatbelt::tag(plan)),
            scanner: ProcessScanner::default(),
            frozen: Vec::new(),
            stopped_stubs: HashSet::new(),
        }
    }

    /// `pid` is as the monitor sees it. Only two backends' monitors share this PID namespace, and
    /// the others' init is in a user namespace of this user's, which `hidepid` does not hide.
    pub fn set_init(&mut self, pid: i32) {
        if matches!(self.backend, Backend::Native | Backend::Landlock) {
            self.scanner.set_init(pid, self.backend == Backend::Landlock);
        }
    }

    /// False if `hidepid` hides one of SkillJail's own, which is found only while it has a child.
    pub fn has_found_all(&self, processes: &JailProcesses) -> bool {
        self.never_frozen + processes.own.len() == self.own_depth
            || processes.own.iter().all(|process| !process.is_hidden)
    }

    pub fn scan(&mut self) -> JailProcesses {
        let processes = self.scanner.scan(self.root_pid);
        let Some(tag) = &self.sandbox_tag else { return self.below_root(processes) };
        let members = seatbelt::members(tag).into_iter().map(|pid| pid.as_raw_nonzero().get());
        JailProcesses::in_sandbox(processes, &members.collect(), self.root_pid)
    }

    fn below_root(&self, processes: Vec<Process>) -> JailProcesses {
        let mut children: HashMap<i32, Vec<Process>> = HashMap::new();
        for process in processes {
            children.entry(process.parent).or_default().push(process);
        }
        let mut found = children.remove(&(std::process::id() as i32)).unwrap_or_default();
        found.retain(|process| process.pid == self.root_pid);
        let mut next = 0;
        while let Some(parent) = found.get(next) {
            found.extend(children.remove(&parent.pid).unwrap_or_default());
            next += 1;
        }
        // SkillJail's own processes are known by age. A command could imitate a name, but it is
        // never older than the process that started it.
        let mut own = Vec::from_iter(found.first().copied());
        while let Some(last) = own.last().filter(|_| own.len() < self.own_depth) {
            let below = found.iter().filter(|process| process.parent == last.pid);
            let Some(oldest) = below.min_by_key(|process| (process.start_time, process.pid)) else {
                break;
            };
            own.push(*oldest);
        }
        found.retain(|process| own.iter().all(|ours| ours.pid != process.pid));
        own.drain(..self.never_frozen.min(own.len()));
        JailProcesses { own, jailed: found }
    }

    /// Sends SIGSTOP to the jail. The native backend's broker is stopped too, so that a process that
    /// arranges its own SIGCONT can open and change nothing.
    pub fn freeze(&mut self) {
        self.stop_all_but_stubs();
        if self.backend == Backend::Gvisor {
            self.stop_busy_stubs();
        }
    }

    /// gVisor's stubs: the processes below its kernel, in which it runs the jail's code. gVisor keeps
    /// a new stub thread stopped while it sets it up, and crashes if anyone else continues it.
    fn gvisor_stubs(&self, processes: &JailProcesses) -> Vec<Process> {
        let kernel =
            processes.all().find(|it| self.backend == Backend::Gvisor && it.is_gvisor_kernel());
        let mut ancestors: HashSet<_> = kernel.iter().map(|kernel| kernel.pid).collect();
        let is_below = |it: &&Process| ancestors.contains(&it.parent) && ancestors.insert(it.pid);
        processes.all().filter(is_below).copied().collect()
    }

    /// With gVisor's kernel stopped, a stub blocks at its next syscall. This stops those that make
    /// none, and so are still using the CPU.
    fn stop_busy_stubs(&mut self) {
        const INTERVAL: Duration = Duration::from_millis(40);
        let before = self.scan().jailed;
        std::thread::sleep(INTERVAL);
        let processes = self.scan();
        for stub in self.gvisor_stubs(&processes) {
            let was_busy = |then: &Process| stub.cpu_time > then.cpu_time + INTERVAL / 4;
            if before.iter().any(|then| then.pid == stub.pid && was_busy(then)) {
                stub.signal(Signal::STOP);
                self.stopped_stubs.insert(stub.pid);
            }
        }
    }

    /// Repeats until a scan finds no new process, since one can fork just before it is stopped.
    fn stop_all_but_stubs(&mut self) {
        let identity = |process: &Process| (process.pid, process.start_time);
        let earlier: HashSet<_> = self.frozen.iter().map(identity).collect();
        let mut signalled = HashSet::new();
        for _ in 0..MAX_FREEZE_ROUNDS {
            let (processes, count_before) = (self.scan(), signalled.len());
            let stubs: HashSet<_> = self.gvisor_stubs(&processes).iter().map(identity).collect();
            for process in processes.all().filter(|it| !it.is_stopped && !it.has_exited) {
                if !stubs.contains(&identity(process)) && signalled.insert(identity(process)) {
                    process.signal(Signal::STOP);
                    self.frozen.extend((!earlier.contains(&identity(process))).then_some(process));
                }
            }
            if signalled.len() == count_before {
                return;
            }
        }
    }

    /// Sends SIGCONT, to children first, so that no shell finds its job stopped.
    pub fn thaw(&mut self) {
        // Where gVisor ptraces a stub, the SIGSTOP went to the tracer, which clears it itself.
        let stubs = std::mem::take(&mut self.stopped_stubs);
        if !stubs.is_empty() {
            let jailed = self.scan().jailed.into_iter();
            self.frozen.extend(jailed.filter(|it| it.is_stopped && stubs.contains(&it.pid)));
        }
        self.frozen.drain(..).rev().for_each(|process| process.signal(Signal::CONT));
    }

    /// Kills the commands and all that they started. Init lives on to report their exits.
    pub fn kill_jailed(&mut self) {
        // Each killed process makes room for another fork, unless all are stopped first.
        self.freeze();
        self.scan().jailed.iter().for_each(|process| process.signal(Signal::KILL));
        self.thaw();
    }

    /// When init exits, the jail's monitor process ends the jail and cleans up.
    pub fn kill_init(&mut self) {
        self.scan().own.last().inspect(|init| init.signal(Signal::KILL));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_seatbelt_jail_includes_its_orphans_and_not_the_monitors_log_reader() {
        let (monitor, log, init, command, orphan, unrelated) = (10, 11, 12, 13, 14, 15);
        let process = |(pid, parent)| Process {
            pid,
            live_tid: pid,
            parent,
            start_time: 0,
            threads: 1,
            rss: 0,
            cpu_time: Duration::ZERO,
            is_stopped: false,
            has_exited: false,
            is_hidden: false,
        };
        let all = [(log, monitor), (init, monitor), (command, init), (orphan, 1), (unrelated, 1)];
        let members = [init, command, orphan].into();
        let found = JailProcesses::in_sandbox(all.map(process).into(), &members, monitor);
        let pids = |processes: &[Process]| Vec::from_iter(processes.iter().map(|it| it.pid));
        assert_eq!((pids(&found.own), pids(&found.jailed)), (vec![init], vec![command, orphan]));
    }
}
