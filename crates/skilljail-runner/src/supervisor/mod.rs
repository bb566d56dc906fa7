//! The supervisor of one jail: it starts the jail from an [`ApprovedPolicy`], runs commands in it,
//! and collects what the user must be told about them.
//!
//! It has five threads of its own: the resource monitor, the ceiling's watch, the proxy, undo's
//! auditor and the [`event_loop`].

mod commands;
mod event_loop;
mod mode;
mod reports;
mod start;
mod thread_end;

use std::os::fd::BorrowedFd;
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::mpsc::RecvTimeoutError;
use std::sync::{Arc, Mutex, Once};
use std::time::Duration;

use anyhow::{Context, Result};
use skilljail_core::authorize::ApprovedPolicy;
use skilljail_core::backend::Backend;
use skilljail_core::host_env::Env;
use skilljail_core::mutex::lock_ignoring_poison;
use skilljail_core::skill::Skill;
use skilljail_jail::{Command, Jail};
use skilljail_store::Store;
use skilljail_store::audit::Event;

use crate::auditor::Auditor;
use crate::ceiling_watch::CeilingWatch;
use crate::changes::{Changes, Snapshot};
use crate::egress::Egress;
use crate::explain::Explainer;
use crate::job::{self, Job};
use crate::keys::Keys;
use crate::limits::ResourceMonitor;
use crate::protected::ProtectedFiles;
use crate::servers::Servers;
use crate::toolchains::Toolchains;
use crate::withheld::{Named, Withheld};
use commands::{CommandTable, ExitReceiver};
pub use event_loop::OUTLIVE_HOOK;
pub use mode::Mode;
pub use start::SupervisorOptions;
use thread_end::ThreadEnd;

/// How long a stopped jail's last events are waited for. The wait cannot be unbounded: an event may
/// need the session's flock, and whoever asked for the stop may hold that until this process exits.
const EVENTS_TIMEOUT: Duration = Duration::from_secs(1);
/// How long undo may take over a stopped jail's final checkpoint.
const UNDO_TIMEOUT: Duration = Duration::from_secs(60);

/// How often [`Supervisor::wait_with`] calls its `tick`.
const TICK: Duration = Duration::from_millis(250);

/// Dropping it stops the jail.
pub struct Supervisor {
    jail: Jail,
    policy: Arc<ApprovedPolicy>,
    /// The same policy, but for what a grant has changed without a new jail: ports and plain variables.
    latest_policy: Mutex<Arc<ApprovedPolicy>>,
    servers: Arc<Servers>,
    named_variables: Named,
    /// The jail ends with its first command.
    is_single_use: bool,
    explainer: Explainer,
    auditor: Arc<Auditor>,
    monitor: Arc<ResourceMonitor>,
    ceiling_watch: Arc<CeilingWatch>,
    egress: Egress,
    keys: Arc<Keys>,
    toolchains: Toolchains,
    changes: Changes,
    protected: Arc<ProtectedFiles>,
    commands: Arc<CommandTable>,
    event_thread: ThreadEnd,
    undo_thread: ThreadEnd,
    /// Shown once, if the backend is weaker than the best.
    backend_warning: Mutex<Option<String>>,
    has_hinted_at_reads: AtomicBool,
    stopped: Once,
}

/// A started command, for [`Supervisor::wait`].
pub struct RunningCommand {
    pub id: u64,
    label: String,
    snapshot: Option<Snapshot>,
    withheld: Withheld,
    exit: ExitReceiver,
}

impl Supervisor {
    /// Starts a command on the given stdin, stdout and stderr. One that cannot be audited is not started.
    pub fn spawn(&self, job: Job, streams: [BorrowedFd; 3]) -> Result<RunningCommand> {
        let env = self.environment(&job.env);
        self.spawn_with(job, env, streams)
    }

    /// The environment that a command gets in place of `outside`.
    pub fn environment(&self, outside: &Env) -> Env {
        let mut env =
            lock_ignoring_poison(&self.latest_policy).environment(&self.auditor.skill(), outside);
        env.extend(self.toolchains.variables.clone());
        env.extend(self.egress.variables());
        env
    }

    /// As [`Self::spawn`], with what the caller has made of [`Self::environment`].
    pub fn spawn_with(
        &self,
        job: Job,
        mut env: Env,
        streams: [BorrowedFd; 3],
    ) -> Result<RunningCommand> {
        job::check_streams(&streams)?;
        let program = job.find_program(&self.policy, &self.explainer)?;
        let cwd = job.visible_cwd(&self.policy);
        env.insert("PWD".into(), cwd.to_string_lossy().into());
        let Job { arguments, label, env: outside, .. } = job;
        let words =
            Vec::from_iter(arguments.iter().map(|word| word.to_string_lossy().into_owned()));
        // The broker reports each later `execve` of ssh, but not a command's own.
        if Path::new(&program).ends_with("ssh") {
            self.keys.note_ssh(&words[1..]);
        }
        let withheld = Withheld::between(outside, &env, &label, words.join(" "));

        self.protected.around_spawn(|| {
            let snapshot = self.changes.before_command();
            let id = self.commands.next_id();
            let rlimits = self.monitor.begin_command(id)?;
            let start = Event::Start { command: label.clone(), trusted: false };
            self.auditor.audit(start).inspect_err(|_| _ = self.monitor.end_command(id, None))?;
            let exit = self.commands.register(id).context("the jail has stopped")?;
            let (program, is_last) = (program.into(), self.is_single_use);
            let command = Command { program, arguments, env, cwd, is_last, rlimits };
            self.jail.spawn(id, command, streams).context("the jail has stopped")?;
            log::debug!("command {id} is sent to the jail");
            Ok(RunningCommand { id, label, snapshot, withheld, exit })
        })
    }

    /// Signals a command's process group. It does nothing once the command has exited.
    pub fn signal(&self, id: u64, signal: i32) {
        let _ = self.jail.signal(id, signal);
    }

    /// Waits for a command, and returns its exit code, or 128 plus the signal that killed it.
    pub fn wait(&self, command: RunningCommand) -> Result<u8> {
        self.wait_with(command, || ())
    }

    /// As [`Self::wait`], and calls `tick` at intervals while the command runs.
    pub fn wait_with(&self, command: RunningCommand, mut tick: impl FnMut()) -> Result<u8> {
        let RunningCommand { id, label, snapshot, withheld, exit } = command;
        let exit = loop {
            match exit.recv_timeout(TICK) {
                Err(RecvTimeoutError::Timeout) => tick(),
                ended => break ended.ok(),
            }
        };
        Store { machine: self.changes.host() }.use_reserve_if_full();
        self.sweep();
        self.changes.after_command(snapshot);
        let own_status = exit.as_ref().and_then(|exit| exit.as_ref().ok().copied());
        let exit = self.monitor.end_command(id, own_status).map(Ok).or(exit);
        let mut status = exit
            .context("the jail was stopped while the command ran")?
            .with_context(|| format!("cannot start `{label}`"))?;
        if status == 0 && self.protected.has_late_refusal() {
            status = 1;
        }
        if status != 0 {
            self.explain_failure(&withheld, status);
        }
        // Nothing more is read from the jail's mounts, so they can go while the rest is recorded.
        if self.is_single_use && own_status.is_some() {
            self.jail.begin_to_stop();
        }
        self.explain_command(withheld, status != 0);
        log::debug!("command {id} has ended with status {status}");
        self.auditor.audit(Event::Command { command: label, status })?;
        Ok(status as u8)
    }

    /// Kills the jail. Returns once nothing in it is alive, and its last events are in the audit log.
    pub fn stop(&self) {
        self.stopped.call_once(|| {
            self.monitor.shut_down(|| self.jail.stop());
            self.undo_thread.wait(UNDO_TIMEOUT);
            self.event_thread.wait(EVENTS_TIMEOUT);
            self.protected.sweep(|| true);
            log::debug!("{}'s jail has stopped", self.auditor.skill().name);
        });
    }

    /// Whether the next command needs a new jail.
    pub(crate) fn is_spent(&self) -> bool {
        self.commands.is_closed() || self.monitor.has_killed_jail() || self.egress.is_expiring()
    }

    /// What happens in the jail from now on is put down to `skill`, which has the same policy.
    pub(crate) fn switch_skill(&self, skill: &Skill) {
        self.auditor.switch_skill(skill);
        self.ceiling_watch.add(skill);
        self.changes.switch_skill(skill);
    }

    /// Takes from `policy` what can change while the jail runs: its ports and its plain variables.
    pub(crate) fn follow(&self, policy: ApprovedPolicy, is_same_jail: bool) {
        self.servers.allow(&policy.listen);
        if is_same_jail {
            *lock_ignoring_poison(&self.latest_policy) = Arc::new(policy);
        }
    }

    pub(crate) fn servers(&self) -> &Servers {
        &self.servers
    }

    /// Whether nothing would be lost if the jail ended.
    pub(crate) fn is_idle(&self) -> bool {
        // gVisor's own processes cannot be told from the jail's.
        let has_processes =
            || self.jail.backend().backend != Backend::Gvisor && self.monitor.has_live_processes();
        self.commands.is_empty() && !has_processes()
    }

    pub(crate) fn monitor(&self) -> &ResourceMonitor {
        &self.monitor
    }

    /// For a path whose every write the caller audits itself.
    pub(crate) fn skip_write_audit(&self, path: &Path) {
        self.changes.leave_out(path);
    }

    pub(crate) fn has_sweeper(&self) -> bool {
        self.protected.has_sweeper()
    }

    /// Quarantines the protected names that a jail with no broker has created.
    pub(crate) fn sweep(&self) {
        // Other backends' init reports when the jail is empty. Seatbelt's has no way to tell.
        self.protected.sweep(|| {
            self.jail.backend().backend == Backend::Seatbelt
                && self.commands.is_empty()
                && !self.monitor.has_live_processes()
        });
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        self.stop();
    }
}
