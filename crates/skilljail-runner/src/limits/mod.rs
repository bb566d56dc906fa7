//! The resource monitor: enforces a jail's limits, and freezes the jail while its session is paused.
//!
//! A thread samples the jail's processes, no more often than a limit could be reached. rlimits, and
//! a cgroup where the user has one, cap what can happen between two samples.

mod cgroup;
mod meter;
mod process;
mod process_tree;
mod state;

use std::io;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use skilljail_core::denial::Denial;
use skilljail_core::manifest::{Limit, UNLIMITED};
use skilljail_core::mutex::lock_ignoring_poison;
use skilljail_core::text::shell_word;
use skilljail_jail::plan::Plan;
use skilljail_jail::{BackendConfig, Rlimits};
use skilljail_store::limits::EffectiveLimits;

use crate::auditor::Auditor;
use meter::Meter;
pub use process::Process;
use process_tree::{PROCESS_HEADROOM, ProcessTree};
use state::MonitorState;

/// The exit code of `timeout(1)`.
pub const TIMED_OUT: u8 = 124;
/// A shell's form of the status of a program that was killed.
pub const KILLED: i32 = 128 + signal_hook::consts::SIGKILL;
const FILE_TOO_LARGE: i32 = 128 + signal_hook::consts::SIGXFSZ;
/// How long init has to report the commands that a limit killed, before init is killed too.
const EXIT_REPORT_TIMEOUT: Duration = Duration::from_secs(2);

pub struct ResourceMonitor {
    auditor: Arc<Auditor>,
    /// Outside a user namespace, `RLIMIT_NPROC` would count all of the user's processes.
    has_user_namespace: bool,
    state: Mutex<MonitorState>,
    /// Wakes the sampling thread.
    state_changed: Condvar,
}

impl ResourceMonitor {
    /// `root_pid` is the child of this process that the jail descends from.
    pub fn new(
        root_pid: i32,
        backend: &BackendConfig,
        plan: &Plan,
        limits: EffectiveLimits,
        auditor: Arc<Auditor>,
        is_for_session: bool,
    ) -> Arc<Self> {
        let (tree, meter) = (
            ProcessTree::new(root_pid, backend, plan, is_for_session),
            Meter::new(limits, backend, plan),
        );
        Arc::new(Self {
            auditor,
            has_user_namespace: backend.has_namespaces(),
            state: Mutex::new(MonitorState::new(tree, meter)),
            state_changed: Condvar::new(),
        })
    }

    /// Starts the sampling thread, which waits for [`Self::begin_sampling`].
    pub fn start(self: &Arc<Self>) -> io::Result<()> {
        let sampler = Arc::clone(self);
        with_raised_priority(|| std::thread::Builder::new().spawn(move || sampler.sample_loop()))
            .map(drop)
    }

    /// To be called once the jail is built. A queued command's clock starts now too.
    pub fn begin_sampling(&self, init_pid: Option<i32>) {
        let mut state = self.state();
        init_pid.inspect(|&pid| state.tree.set_init(pid));
        state.restart_clocks();
        state.is_built = true;
        self.state_changed.notify_one();
    }

    fn state(&self) -> MutexGuard<'_, MonitorState> {
        lock_ignoring_poison(&self.state)
    }

    fn sample_loop(&self) {
        let mut state = self.state();
        while state.exceeded.is_none() && !state.is_shut_down {
            let next_sample = state.next_sample.filter(|_| state.is_built);
            let wait = next_sample.map(|at| at.saturating_duration_since(Instant::now()));
            if wait != Some(Duration::ZERO) {
                let woken = self.state_changed.wait_timeout(state, wait.unwrap_or(Duration::MAX));
                state = woken.unwrap_or_else(PoisonError::into_inner).0;
            } else if let Some(limit) = state.sample() {
                self.kill_for(&mut state, limit);
            }
        }
        // A process that keeps forking and exiting can dodge every scan. Killing init ends the
        // whole jail, and that process with it.
        let has_commands = |state: &mut MonitorState| !state.running.is_empty();
        let woken = self.state_changed.wait_timeout_while(state, EXIT_REPORT_TIMEOUT, has_commands);
        let mut state = woken.unwrap_or_else(PoisonError::into_inner).0;
        if !state.is_shut_down {
            state.tree.kill_init();
        }
    }

    fn kill_for(&self, state: &mut MonitorState, limit: Limit) {
        log::debug!("the `{}` limit is exceeded; killing the jail's commands", limit.key());
        state.exceeded = Some(limit);
        state.kill_jailed();
        self.deny(state, limit);
    }

    fn deny(&self, state: &mut MonitorState, limit: Limit) {
        let denial = state.meter.limits.denial(limit);
        self.auditor.audit_denial(&denial);
        state.denials.push(denial);
    }

    /// Starts a command's clock and returns its rlimits. An error means that it must not start.
    pub fn begin_command(&self, id: u64) -> Result<Rlimits> {
        let mut state = self.state();
        if state.is_paused() {
            bail!("not run, because this session is paused");
        }
        let over_written = state.meter.has_written_too_much().then_some(Limit::Written);
        if let Some(limit) = state.exceeded.or(over_written) {
            let denial = state.meter.limits.denial(limit);
            self.auditor.audit_denial(&denial);
            let skill = shell_word(self.auditor.skill().name);
            bail!("not run, because {skill} may not {} ({}).", denial.action, denial.reason);
        }
        state.begin_command(id);
        self.state_changed.notify_one();
        let max = |limit| Some(state.meter.limits.of(limit)).filter(|max| *max != UNLIMITED);
        let processes = max(Limit::Processes).filter(|_| self.has_user_namespace);
        Ok(Rlimits {
            file_size: max(Limit::FileSize),
            processes: processes.map(|max| max + PROCESS_HEADROOM),
        })
    }

    /// Stops a command's clock. If a limit ended the command, returns the exit code that replaces
    /// its own `status`.
    pub fn end_command(&self, id: u64, status: Option<i32>) -> Option<i32> {
        let mut state = self.state();
        let command = state.running.extract_if(.., |command| command.id == id).last()?;
        if let Some(limit) = state.exceeded_since_sample() {
            self.kill_for(&mut state, limit);
        }
        let max_file_size = state.meter.limits.of(Limit::FileSize);
        let wrote_enough = state.meter.written() - command.written_before >= max_file_size;
        if status == Some(FILE_TOO_LARGE)
            || (wrote_enough && state.meter.has_full_file_since(command.start_time))
        {
            self.deny(&mut state, Limit::FileSize);
        }
        let limit = state.exceeded?;
        // Every command that the limit ended gets the denial, and not only the first to take it.
        let denial = state.meter.limits.denial(limit);
        state.denials.retain(|other| *other != denial);
        state.denials.push(denial);
        self.state_changed.notify_one();
        Some(if limit == Limit::Duration { TIMED_OUT.into() } else { KILLED })
    }

    /// `bytes` is the total written by the processes that init has reaped so far.
    pub fn set_reaped_written(&self, bytes: u64) {
        self.state().meter.set_reaped_written(bytes);
    }

    /// `bytes` is what the skill has written in the whole session, which may have had other jails.
    pub fn set_session_written(&self, bytes: u64) {
        self.state().meter.set_session_written(bytes);
    }

    /// Returns the bytes that the caller must add to the session's total.
    pub fn take_unreported_written(&self) -> u64 {
        self.state().meter.take_unreported_written()
    }

    pub fn take_denials(&self) -> Vec<Denial> {
        std::mem::take(&mut self.state().denials)
    }

    /// Whether any process that a command started is still alive.
    pub fn has_live_processes(&self) -> bool {
        !self.live_processes().is_empty()
    }

    pub fn live_processes(&self) -> Vec<Process> {
        self.state().tree.scan().jailed.into_iter().filter(|process| !process.has_exited).collect()
    }

    /// Whether a limit has killed this jail, so that the next command needs a new one.
    pub fn has_killed_jail(&self) -> bool {
        self.state().exceeded.is_some()
    }

    /// Kills every process of the jail, for a cause that is no limit.
    pub fn kill_jail(&self) {
        let mut state = self.state();
        if !state.is_shut_down {
            state.kill_jailed();
            state.tree.kill_init();
        }
    }

    pub fn set_paused(&self, paused: bool) {
        self.state().set_paused(paused);
        self.state_changed.notify_one();
    }

    /// Wraps `stop_jail`. A frozen jail cannot exit, so it is killed first; and the cgroup can only
    /// be removed afterwards.
    pub fn shut_down(&self, stop_jail: impl FnOnce()) {
        self.state().shut_down();
        self.state_changed.notify_one();
        stop_jail();
        self.state().remove_cgroup();
    }
}

/// Runs `spawn` at the highest priority if this process is root's, so that the new thread inherits it.
///
/// `RLIMIT_NPROC` does not apply to root, so a fork bomb could otherwise starve the thread that is to
/// stop it. Only Linux has a nice value for each thread.
fn with_raised_priority<T>(spawn: impl FnOnce() -> T) -> T {
    use rustix::process::{geteuid, getpriority_process, setpriority_process};
    let is_needed = cfg!(target_os = "linux") && geteuid().is_root();
    let before = getpriority_process(None).ok().filter(|_| is_needed);
    let before = before.filter(|_| setpriority_process(None, -20).is_ok());
    let spawned = spawn();
    if let Some(nice) = before {
        let _ = setpriority_process(None, nice);
    }
    spawned
}
