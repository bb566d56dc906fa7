//! The warden: holds a jail to its limits, and freezes it while its session stands still.
//!
//! It looks at the jail's processes from a thread of its own, and only as often as a limit could
//! have been reached. So a short command ends before the first look.

mod cgroup;
mod meter;
#[cfg(target_os = "linux")]
mod proc;
#[cfg(any(test, not(target_os = "linux")))]
mod ps;
mod tree;
mod watch;

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use skilljail_core::denial::{Denial, Reader};
use skilljail_core::manifest::{Limit, UNLIMITED};
use skilljail_core::mutex::held;
use skilljail_jail::{Plan, Rlimits};
use skilljail_store::allowance::Allowance;
use skilljail_store::audit::Audit;

use meter::Meter;
#[cfg(target_os = "linux")]
use proc::Census;
#[cfg(not(target_os = "linux"))]
use ps::Census;
use tree::Tree;
use watch::Watch;

/// As `timeout` gives it.
const TIMED_OUT: i32 = 124;
const KILLED: i32 = 128 + signal_hook::consts::SIGKILL;
const FILE_TOO_LARGE: i32 = 128 + signal_hook::consts::SIGXFSZ;
/// The kernel's cap is this far above the limit: SkillJail's own threads count against it, and the
/// warden must see the limit passed to name it.
const SPARE_PROCESSES: u64 = 32;
const BRIEF: Duration = Duration::from_millis(20);
/// How long init has to report the commands that were killed, before it is killed too.
const LAST_WORDS: Duration = Duration::from_secs(2);

pub struct ResourceMonitor {
    skill: String,
    audit: Audit,
    /// Otherwise the kernel would count all of the user's processes against the jail's rlimit.
    has_own_users: bool,
    watch: Mutex<Watch>,
    changed: Condvar,
}

pub struct Delay {
    pub until: Instant,
    /// What [`hurry`] returned.
    niceness: Option<i32>,
}

/// No rlimit binds root's forks, so there this thread must not wait its turn behind them. Returns
/// the niceness that it had. Only on Linux is that a thread's own.
fn hurry() -> Option<i32> {
    use rustix::process::{geteuid, getpriority_process, setpriority_process};
    let before = getpriority_process(None).ok()?;
    let is_needed = cfg!(target_os = "linux") && geteuid().is_root();
    (is_needed && setpriority_process(None, -20).is_ok()).then_some(before)
}

impl ResourceMonitor {
    /// `keeper` is a child of this process.
    pub fn new(
        keeper: i32,
        allowance: Allowance,
        plan: &Plan,
        skill: &str,
        audit: Audit,
    ) -> Arc<Self> {
        let watch =
            Mutex::new(Watch::new(Tree::new(keeper, &plan.walls), Meter::new(allowance, plan)));
        let has_own_users = plan.walls.has_namespaces();
        Arc::new(Self { skill: skill.into(), audit, has_own_users, watch, changed: Condvar::new() })
    }

    /// Says when this thread must call [`Self::start`], so that a brief command pays for no other.
    pub fn put_off(&self) -> Delay {
        let now = Instant::now();
        let can_wait = self.watch().next_look.is_some_and(|due| due > now + 5 * BRIEF);
        Delay { until: if can_wait { now + BRIEF } else { now }, niceness: hurry() }
    }

    /// The new thread keeps this one's priority, and this one goes back to its own.
    pub fn start(self: &Arc<Self>, delay: Delay) -> std::io::Result<()> {
        let watching = Arc::clone(self);
        let started = std::thread::Builder::new().spawn(move || watching.keep_watch());
        delay.niceness.map(|before| rustix::process::setpriority_process(None, before));
        started.map(drop)
    }

    fn watch(&self) -> MutexGuard<'_, Watch> {
        held(&self.watch)
    }

    fn keep_watch(&self) {
        let mut watch = self.watch();
        while watch.reached.is_none() && !watch.is_over {
            let due = watch.next_look.filter(|_| watch.is_built);
            let wait = due.map(|at| at.saturating_duration_since(Instant::now()));
            if wait != Some(Duration::ZERO) {
                let woken = self.changed.wait_timeout(watch, wait.unwrap_or(Duration::MAX));
                watch = woken.unwrap_or_else(PoisonError::into_inner).0;
            } else if let Some(limit) = watch.look() {
                self.stop_for(&mut watch, limit);
            }
        }
        // A process that keeps changing its id could slip every sweep, but not the jail's end.
        let reported =
            self.changed.wait_timeout_while(watch, LAST_WORDS, |it| !it.running.is_empty());
        let mut watch = reported.unwrap_or_else(PoisonError::into_inner).0;
        if !watch.is_over {
            watch.tree.kill_init();
        }
    }

    fn stop_for(&self, watch: &mut Watch, limit: Limit) {
        watch.reached = Some(limit);
        watch.kill_jailed();
        self.deny(watch, limit);
    }

    fn deny(&self, watch: &mut Watch, limit: Limit) {
        let denial = watch.meter.allowance.denial(limit);
        let _ = self.audit.record(&self.skill, (&denial).into());
        watch.denials.push(denial);
    }

    /// Starts a command's clock, and returns what the kernel is to hold it to.
    pub fn admit(&self, id: u64) -> Result<Rlimits> {
        let mut watch = self.watch();
        if watch.is_paused() {
            bail!("not run, because this session is paused");
        }
        if let Some(limit) =
            watch.reached.or(watch.meter.has_written_too_much().then_some(Limit::Written))
        {
            let denial = watch.meter.allowance.denial(limit);
            let _ = self.audit.record(&self.skill, (&denial).into());
            let line = denial.line(&self.skill, Reader::Agent { may_request: false });
            bail!("not run, because {}", line.trim_start_matches("skilljail: "));
        }
        if watch.begin(id) && watch.is_built {
            self.changed.notify_one();
        }
        let most = |limit| Some(watch.meter.allowance.of(limit)).filter(|most| *most != UNLIMITED);
        let processes = most(Limit::Processes)
            .filter(|_| self.has_own_users)
            .map(|most| most + SPARE_PROCESSES);
        Ok(Rlimits { file_size: most(Limit::FileSize), processes })
    }

    /// Takes a command's own status, if it has one, and returns the one that a limit gives it.
    pub fn conclude(&self, id: u64, status: Option<i32>) -> Option<i32> {
        let mut watch = self.watch();
        let command = watch.running.extract_if(.., |command| command.id == id).last()?;
        if let Some(limit) = watch.reached_unseen() {
            self.stop_for(&mut watch, limit);
        }
        let limit = watch.reached;
        let most = watch.meter.allowance.of(Limit::FileSize);
        let could_fill = watch.meter.written() - command.written_before >= most;
        if status == Some(FILE_TOO_LARGE)
            || (could_fill && watch.meter.has_filled_file_since(command.date))
        {
            self.deny(&mut watch, Limit::FileSize);
        }
        if let Some(limit) = limit {
            // Every command that it ended is told, and not only the first.
            let denial = watch.meter.allowance.denial(limit);
            watch.denials.retain(|other| *other != denial);
            watch.denials.push(denial);
            self.changed.notify_one();
        }
        limit.map(|limit| if limit == Limit::Duration { TIMED_OUT } else { KILLED })
    }

    /// Until now the tree held a launcher's helpers, and no command's time was running.
    pub fn note_built(&self) {
        self.watch().note_built();
        self.changed.notify_one();
    }

    pub fn note_reaped(&self, written: u64) {
        self.watch().meter.note_reaped(written);
    }

    /// `written` is for a whole session, which may have had other jails.
    pub fn note_session_total(&self, written: u64) {
        self.watch().meter.note_session_total(written);
    }

    /// Bytes to add to the session's total.
    pub fn book_written(&self) -> u64 {
        self.watch().meter.book()
    }

    pub fn take_denials(&self) -> Vec<Denial> {
        std::mem::take(&mut self.watch().denials)
    }

    /// A limit has stopped this jail, and the next command needs a new one.
    /// Whether any process that a command started is still there.
    pub fn sees_processes(&self) -> bool {
        self.watch().tree.members().jailed.iter().any(|process| !process.has_ended)
    }

    pub fn has_intervened(&self) -> bool {
        self.watch().reached.is_some()
    }

    pub fn set_paused(&self, paused: bool) {
        self.watch().set_paused(paused);
        self.changed.notify_one();
    }

    /// A frozen jail cannot stop itself, so its stopping goes through here.
    pub fn retire(&self, stop_jail: impl FnOnce()) {
        self.watch().end();
        stop_jail();
        self.watch().remove_cgroup();
    }
}
