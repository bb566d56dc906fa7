//! The supervisor of one jail: it starts the jail from an [`ApprovedPolicy`], runs commands in it,
//! and collects what the user must be told about them.
//!
//! It has five threads of its own: the resource monitor, the ceiling's watch, the proxy, undo's
//! recorder and the [`event_loop`].

mod commands;
mod event_loop;
mod thread_end;

use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::RecvTimeoutError;
use std::sync::{Arc, Mutex, Once};
use std::time::Duration;

use anyhow::{Context, Result};
use skilljail_core::authorize::ApprovedPolicy;
use skilljail_core::backend::Backend;
use skilljail_core::ceiling::Ceiling;
use skilljail_core::client::{paths, plugin_state};
use skilljail_core::denial::Denial;
use skilljail_core::host_env::Env;
use skilljail_core::mutex::lock_ignoring_poison;
use skilljail_core::skill::Skill;
use skilljail_jail::{Command, Events, Jail, LaunchOptions, Listeners, Staging, Storage};
use skilljail_store::audit::{Audit, Event};
use skilljail_store::config::{Config, Reads};
use skilljail_store::effective::Permissions;
use skilljail_store::session::Session;
use skilljail_store::{Store, create_private_dir};

use crate::alerts::Alerts;
use crate::backend::{self, BackendOptions, Choice, EarlyMonitor};
use crate::ceiling_watch::CeilingWatch;
use crate::changes::{Changes, Snapshot};
use crate::egress::Egress;
use crate::explain::Explainer;
use crate::host_checks;
use crate::job::{self, Job};
use crate::keys::{self, Keys};
use crate::limits::ResourceMonitor;
use crate::peers::Peers;
use crate::protected::ProtectedFiles;
use crate::recorder::{PendingDenial, Recorder};
use crate::servers::Servers;
use crate::skill_copy;
use crate::sweep::Sweeper;
use crate::toolchains::Toolchains;
use crate::withheld::{Named, Withheld};
use commands::{CommandTable, ExitReceiver};
use event_loop::EventLoop;
use thread_end::{Alive, ThreadEnd};

/// How long a stopped jail's last events are waited for. The wait cannot be unbounded: an event may
/// need the session's flock, and whoever asked for the stop may hold that until this process exits.
const EVENTS_TIMEOUT: Duration = Duration::from_secs(1);
/// How long undo may take over a stopped jail's final checkpoint.
const UNDO_TIMEOUT: Duration = Duration::from_secs(60);

const TICK: Duration = Duration::from_millis(250);

/// What a jail is for.
#[derive(Clone, Copy)]
pub enum Mode<'a> {
    /// Any number of a session's commands, which share its `/tmp`.
    Session(&'a Session<'a>, &'a Arc<Peers>),
    /// The one command of `skilljail run`.
    Run,
    /// The one command of `skilljail mcp`, its file server.
    FileTools,
    /// One hook or server that the client has started. With `keeps_tmp`, its `/tmp` is still there
    /// for its owner's next one in the session.
    Automation { session: Option<&'a Session<'a>>, keeps_tmp: bool },
}

/// What a supervisor is started with, beside its policy.
pub struct SupervisorOptions<'a> {
    pub store: Store<'a>,
    pub config: &'a Config,
    pub skill: &'a Skill,
    /// Those that the policy was authorized from. They decide which storage the jail shares.
    pub permissions: &'a Permissions,
    pub audit: Audit,
    pub backend: BackendOptions,
    /// From [`backend::head_start`].
    pub early_monitor: Option<EarlyMonitor>,
    pub mode: Mode<'a>,
}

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
    recorder: Arc<Recorder>,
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

/// Pass it to [`Supervisor::wait`].
pub struct RunningCommand {
    pub id: u64,
    label: String,
    snapshot: Option<Snapshot>,
    withheld: Withheld,
    exit: ExitReceiver,
}

impl<'a> Mode<'a> {
    fn session(self) -> Option<&'a Session<'a>> {
        if let Self::Session(session, _) = self { Some(session) } else { None }
    }

    /// The session that the jail works beside, whether or not it serves that session's commands.
    fn client_session(self) -> Option<&'a Session<'a>> {
        if let Self::Automation { session, .. } = self { session } else { self.session() }
    }

    /// Which refused writes the broker stages in memory. A staged write seems to succeed, and fails
    /// its whole command later. The file server is one long command, so its writes must fail at once.
    fn staging(self) -> Staging {
        match self {
            Self::Session(..) => Staging::Everything,
            Self::Run | Self::Automation { keeps_tmp: true, .. } => Staging::Rewrites,
            Self::FileTools | Self::Automation { .. } => Staging::Git,
        }
    }

    /// Creates the host's directories behind the jail's `/tmp`, `$DATA` and copy of the skill.
    fn create_storage(
        self,
        store: Store,
        skill: &Skill,
        permissions: &Permissions,
        policy: &ApprovedPolicy,
    ) -> Result<Storage> {
        if matches!(self, Self::FileTools) {
            return Ok(Storage::default());
        }
        let (tmp, data) = match self {
            // A plugin's skills must not be able to change what its code loads, such as npx's cache.
            Self::Automation { session, keeps_tmp } => {
                let tmp = session.filter(|_| keeps_tmp).map(|it| it.temp_dir_of_hooks(skill));
                (tmp, store.data_dir(skill))
            }
            _ => {
                let tmp = self.session().map(|session| session.temp_dir_with(skill, permissions));
                (tmp, store.data_dir_with(skill, permissions))
            }
        };
        tmp.iter().chain([&data]).try_for_each(|directory| create_private_dir(directory))?;
        let copy = skill_copy::ensure(skill, policy, &store.data_dir(skill))?;
        Ok(Storage { tmp, data: Some(data), skill_copy: copy.map(|it| (skill.root.clone(), it)) })
    }
}

impl Supervisor {
    /// Returns once the jail is ready for a command. It forks, so it must be called on the main
    /// thread, before this process has started another.
    pub fn start(policy: ApprovedPolicy, options: SupervisorOptions) -> Result<Self> {
        Self::start_while(policy, options, |_| ()).map(|(supervisor, ())| supervisor)
    }

    /// As [`Self::start`], and runs `meanwhile` while the monitor builds the jail on another core.
    /// A command that it spawns waits in init's queue until init is confined.
    pub fn start_while<T>(
        policy: ApprovedPolicy,
        options: SupervisorOptions,
        meanwhile: impl FnOnce(&Self) -> T,
    ) -> Result<(Self, T)> {
        let SupervisorOptions {
            store,
            config,
            skill,
            permissions,
            audit,
            backend,
            early_monitor,
            mode,
        } = options;
        let (host, policy) = (store.machine, Arc::new(policy));
        let session_id = mode.session().map(|session| session.id.as_str());
        let Choice { backend, warning: backend_warning, was_cached } =
            backend::choose(store, config, skill, backend)?;
        let not_started = |error| backend::not_started(store, was_cached, error);
        let storage = mode.create_storage(store, skill, permissions, &policy)?;
        let egress = Egress::prepare(host, config, &policy, backend.has_namespaces())?;
        // A tight skill shares nothing with other skills, so it has layers of its own.
        let own = (permissions.is_tight() || skill.is_code()).then(|| skill.key());
        let owner = (backend.has_layers() && !matches!(mode, Mode::FileTools))
            .then(|| format!("{:?} {own:?}", policy.files.project()));
        let mut toolchains = Toolchains::prepare(host, &policy, owner, &egress.variables())?;

        let launch = LaunchOptions {
            backend,
            storage,
            provided: [
                egress.root_files(),
                &toolchains.files,
                &keys::provided_files(host, &policy),
            ]
            .concat(),
            layers: toolchains.layers.clone(),
            settings: toolchains.settings.clone(),
            staging: mode.staging(),
            pins: mode.client_session().map(Session::prepare_pins_file).transpose()?,
            observe_changes: true,
            is_for_session: session_id.is_some(),
            // The file tools promise a reason with each refusal.
            prefers_direct_reads: config.reads() == Reads::Direct
                && !matches!(mode, Mode::FileTools),
            early_monitor,
        };
        let (jail, mut events) = Jail::launch(&policy, host, launch).map_err(not_started)?;
        let (backend, plan, pid) = (jail.backend(), jail.plan(), jail.monitor_pid());
        toolchains.follow_plan(&policy, plan);

        let secrets = policy.secrets.iter().map(|secret| secret.name.clone());
        let audit = audit.redacting(&Vec::from_iter(secrets.chain(policy.env.clone())), &host.env);
        let recorder = Arc::new(Recorder::new(audit.clone(), skill, policy.unneeded.clone()));
        let explainer =
            Explainer::new(host, Arc::clone(&policy), Arc::clone(&recorder), backend.broker);
        let keys =
            Keys::new(host, Arc::clone(&policy), Arc::clone(&recorder), backend.broker, plan);
        let journal_session = mode.client_session().map(|session| session.id.as_str());
        let changes = Changes::new(host, skill, backend, plan, audit, journal_session);
        if !backend.broker {
            changes.expect_unseen_changes()?;
        }
        let (alive, undo_thread) = ThreadEnd::new();
        events
            .observe_changes(Box::new(changes.observer(alive)))
            .context("cannot start undo's thread")?;
        let sweeper = Sweeper::new(host, &policy, backend, plan, session_id);
        let project = policy.files.project();
        let protected =
            ProtectedFiles::new(host, project, session_id, sweeper, Arc::clone(&recorder));
        let limits = store.limits_under(config, policy.limits);
        let monitor = ResourceMonitor::new(
            pid,
            backend,
            plan,
            limits,
            Arc::clone(&recorder),
            session_id.is_some(),
        );
        let servers = Servers::new(
            &policy,
            events.inbound(),
            backend.has_namespaces(),
            Arc::clone(&monitor),
            Arc::clone(&recorder),
        );
        let ceiling_watch = CeilingWatch::new(host, skill, &policy, &monitor, &recorder);
        let alerts = Alerts::new(host, session_id, &policy, &recorder, backend.broker);
        let (alive, event_thread) = ThreadEnd::new();
        let supervisor = Self {
            protected: Arc::new(protected),
            commands: Arc::default(),
            event_thread,
            undo_thread,
            jail,
            latest_policy: Mutex::new(Arc::clone(&policy)),
            policy,
            servers: Arc::new(servers),
            named_variables: Named::default(),
            is_single_use: session_id.is_none(),
            explainer,
            recorder,
            monitor,
            ceiling_watch,
            egress,
            keys: Arc::new(keys),
            toolchains,
            changes,
            backend_warning: Mutex::new(backend_warning),
            has_hinted_at_reads: AtomicBool::new(false),
            stopped: Once::new(),
        };
        let outcome = meanwhile(&supervisor);
        let peers = if let Mode::Session(_, peers) = mode { Some(Arc::clone(peers)) } else { None };
        // A thread that is started once the jail is ready takes a core from its first command.
        supervisor
            .monitor
            .start()
            .context("cannot start the thread that enforces the jail's limits")?;
        supervisor
            .ceiling_watch
            .start()
            .context("cannot start the thread that follows the ceiling")?;
        let listeners = events.ready().map_err(not_started)?;
        supervisor.serve(events, listeners, alerts, peers, alive)?;
        Ok((supervisor, outcome))
    }

    fn serve(
        &self,
        events: Events,
        listeners: Listeners,
        alerts: Alerts,
        peers: Option<Arc<Peers>>,
        alive: Alive,
    ) -> Result<()> {
        let (jail, recorder) = (&self.jail, Arc::clone(&self.recorder));
        log::debug!(
            "{}'s jail is ready: {}, pid {}",
            self.recorder.skill().name,
            jail.backend(),
            jail.monitor_pid()
        );
        self.monitor.begin_sampling(events.init_pid());
        let event_loop = EventLoop {
            events,
            alerts,
            proxy: self.egress.proxy(listeners, jail.proxy_password(), Arc::clone(&recorder)),
            explainer: self.explainer.clone(),
            keys: Arc::clone(&self.keys),
            recorder,
            monitor: Arc::clone(&self.monitor),
            protected: Arc::clone(&self.protected),
            commands: Arc::clone(&self.commands),
            servers: Arc::clone(&self.servers),
            peers,
        };
        event_loop.start(alive).context("cannot start the supervisor's thread")
    }

    /// Starts a command on the given stdin, stdout and stderr. One that cannot be audited is not started.
    pub fn spawn(&self, job: Job, streams: [BorrowedFd; 3]) -> Result<RunningCommand> {
        let env = self.environment(&job.env);
        self.spawn_with(job, env, streams)
    }

    /// The environment that a command gets in place of `outside`.
    pub fn environment(&self, outside: &Env) -> Env {
        let mut env =
            lock_ignoring_poison(&self.latest_policy).environment(&self.recorder.skill(), outside);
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
            self.recorder.audit(start).inspect_err(|_| _ = self.monitor.end_command(id, None))?;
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
            let missing = self.egress.take_missing_secrets().into_iter();
            let missing =
                missing.chain(withheld.repository(self.changes.host(), &self.policy.files));
            let missing = missing.chain(self.toolchains.take_denials(self.jail.monitor_pid()));
            let missing = missing.chain(self.noexec_denial(status));
            missing.for_each(|denial| self.recorder.show(denial, None));
        }
        // Nothing more is read from the jail's mounts, so they can go while the rest is recorded.
        if self.is_single_use && own_status.is_some() {
            self.jail.begin_to_stop();
        }
        let state = self.explainer.take_tool_state(withheld.command(), status != 0);
        let dropped = self.toolchains.take_dropped(withheld.command());
        state.into_iter().chain(dropped).for_each(|denial| self.recorder.show(denial, None));
        let withheld = withheld.denials(status != 0, &self.policy.files, &self.named_variables);
        withheld.into_iter().for_each(|denial| self.recorder.show(denial, None));
        let unsupported = self.explainer.unsupported.take_denials(status != 0);
        unsupported.into_iter().for_each(|denial| self.recorder.show(denial, None));
        log::debug!("command {id} has ended with status {status}");
        self.recorder.audit(Event::Command { command: label, status })?;
        Ok(status as u8)
    }

    /// Explains a shell's exit code for a program that it found and could not execute.
    fn noexec_denial(&self, status: i32) -> Option<Denial> {
        const CANNOT_EXECUTE: i32 = 126;
        let host = self.changes.host();
        let cause = (status == CANNOT_EXECUTE).then(|| host_checks::noexec_state(host))??;
        Some(Denial::new("run a program from /tmp or $DATA".into(), cause, None))
    }

    /// What was refused since the last call.
    pub fn take_denials(&self) -> Vec<Denial> {
        let mut denials = Vec::new();
        for PendingDenial { mut denial, written } in self.recorder.take_pending() {
            // In a session, a yes to a proposal's diff is a narrower way out than a lasting grant.
            // A skill's files and a plugin's state change often, and each has a request of its own.
            let has_own_request = |path: &PathBuf| {
                paths::skill_directory(self.changes.host(), path).is_some()
                    || plugin_state::contains(&self.recorder.skill(), path)
            };
            let written = written.filter(|path| !has_own_request(path));
            if !self.is_single_use && written.is_some_and(|it| self.protected.is_proposed(&it)) {
                denial.grant = None;
            }
            denials.push(denial);
        }
        [denials, self.monitor.take_denials()].concat()
    }

    /// The lines about protected files and undo since the last call. With `may_request`, they say
    /// how to apply a proposal.
    pub fn take_notes(&self, may_request: bool) -> Vec<String> {
        let offers_outside = self.explainer.take_needs_outside()
            && may_request
            && !self.is_single_use
            && Ceiling::in_force().allows_unjailed();
        let outside = offers_outside.then(|| "skilljail: no jail can allow that. To ask the user to run that one command with no jail, run: skilljail request outside -- COMMAND".into());
        [self.protected.take_notes(may_request), self.changes.take_notes(), Vec::from_iter(outside)]
            .concat()
    }

    /// The lines about a backend that is weaker than the best. `is_unexplained` says that a command
    /// failed with no denial or note, which such a backend may have caused unseen.
    pub fn take_backend_notes(&self, is_unexplained: bool) -> Vec<String> {
        let backend = self.jail.backend();
        let refuses = backend.enforcement().refuses;
        let hint = (is_unexplained && !refuses.is_empty()).then(|| {
            format!(
                "skilljail: this jail ({backend}) cannot tell what it refused. Beyond the manifest, it refuses {}.",
                refuses.join("; and ")
            )
        });
        let unseen_reads = (is_unexplained && self.jail.plan().has_direct_reads && !self.has_hinted_at_reads.swap(true, Ordering::Relaxed)).then(|| {
            "skilljail: with `reads = \"direct\"` in config.toml, a file that this jail may not read fails with no note of why.".into()
        });
        lock_ignoring_poison(&self.backend_warning)
            .take()
            .into_iter()
            .chain(hint.or(unseen_reads))
            .collect()
    }

    /// Kills the jail. Returns once nothing in it is alive, and its last events are in the audit log.
    pub fn stop(&self) {
        self.stopped.call_once(|| {
            self.monitor.shut_down(|| self.jail.stop());
            self.undo_thread.wait(UNDO_TIMEOUT);
            self.event_thread.wait(EVENTS_TIMEOUT);
            self.protected.sweep(|| true);
            log::debug!("{}'s jail has stopped", self.recorder.skill().name);
        });
    }

    /// Whether the next command needs a new jail.
    pub(crate) fn is_spent(&self) -> bool {
        self.commands.is_closed() || self.monitor.has_killed_jail() || self.egress.is_expiring()
    }

    /// What happens in the jail from now on is put down to `skill`, which has the same policy.
    pub(crate) fn switch_skill(&self, skill: &Skill) {
        self.recorder.switch_skill(skill);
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
