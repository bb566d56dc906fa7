//! Launches a supervisor's jail, and starts the threads that serve it.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, Once};

use anyhow::{Context, Result};
use skilljail_core::authorize::ApprovedPolicy;
use skilljail_core::skill::Skill;
use skilljail_jail::{Events, Jail, LaunchOptions, Listeners};
use skilljail_store::Store;
use skilljail_store::audit::Audit;
use skilljail_store::config::{Config, Reads};
use skilljail_store::effective::Permissions;
use skilljail_store::session::Session;

use super::event_loop::EventLoop;
use super::thread_end::{Alive, ThreadEnd};
use super::{Mode, Supervisor};
use crate::alerts::Alerts;
use crate::auditor::Auditor;
use crate::backend::{self, BackendOptions, Choice, EarlyMonitor};
use crate::ceiling_watch::CeilingWatch;
use crate::changes::Changes;
use crate::egress::Egress;
use crate::explain::Explainer;
use crate::keys::{self, Keys};
use crate::limits::ResourceMonitor;
use crate::protected::ProtectedFiles;
use crate::servers::Servers;
use crate::sweep::Sweeper;
use crate::toolchains::Toolchains;
use crate::withheld::Named;

/// What a supervisor is started with, beside its policy.
pub struct SupervisorOptions<'a> {
    pub store: Store<'a>,
    pub config: &'a Config,
    pub skill: &'a Skill,
    /// What the policy was authorized from. It decides which storage the jail shares.
    pub permissions: &'a Permissions,
    pub audit: Audit,
    pub backend: BackendOptions,
    /// From [`backend::fork_early_monitor`].
    pub early_monitor: Option<EarlyMonitor>,
    pub mode: Mode<'a>,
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
        // The file tools promise a reason with each refusal, and `--strict` that no protection is lost.
        let prefers_direct_reads =
            config.reads() == Reads::Direct && !backend.strict && !matches!(mode, Mode::FileTools);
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
            prefers_direct_reads,
            early_monitor,
        };
        let (jail, mut events) = Jail::launch(&policy, host, launch).map_err(not_started)?;
        let (backend, plan, pid) = (jail.backend(), jail.plan(), jail.monitor_pid());
        toolchains.follow_plan(&policy, plan);

        let secrets = policy.secrets.iter().map(|secret| secret.name.clone());
        let audit = audit.redacting(&Vec::from_iter(secrets.chain(policy.env.clone())), &host.env);
        let auditor = Arc::new(Auditor::new(audit.clone(), skill, policy.unneeded.clone()));
        let explainer =
            Explainer::new(host, Arc::clone(&policy), Arc::clone(&auditor), backend.broker);
        let keys = Keys::new(host, Arc::clone(&policy), Arc::clone(&auditor), backend.broker, plan);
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
            ProtectedFiles::new(host, project, session_id, sweeper, Arc::clone(&auditor));
        let limits = store.limits_under(config, policy.limits);
        let monitor = ResourceMonitor::new(
            pid,
            backend,
            plan,
            limits,
            Arc::clone(&auditor),
            session_id.is_some(),
        );
        let servers = Servers::new(
            &policy,
            events.inbound(),
            backend.has_namespaces(),
            Arc::clone(&monitor),
            Arc::clone(&auditor),
        );
        let ceiling_watch = CeilingWatch::new(host, skill, &policy, &monitor, &auditor);
        let alerts = Alerts::new(host, session_id, &policy, &auditor, backend.broker);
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
            auditor,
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
        supervisor.serve(events, listeners, alerts, mode, alive)?;
        Ok((supervisor, outcome))
    }

    fn serve(
        &self,
        events: Events,
        listeners: Listeners,
        alerts: Alerts,
        mode: Mode,
        alive: Alive,
    ) -> Result<()> {
        let (jail, auditor) = (&self.jail, Arc::clone(&self.auditor));
        log::debug!(
            "{}'s jail is ready: {}, pid {}",
            self.auditor.skill().name,
            jail.backend(),
            jail.monitor_pid()
        );
        self.monitor.begin_sampling(events.init_pid());
        let event_loop = EventLoop {
            events,
            alerts,
            proxy: self.egress.proxy(listeners, jail.proxy_password(), Arc::clone(&auditor)),
            explainer: self.explainer.clone(),
            keys: Arc::clone(&self.keys),
            auditor,
            monitor: Arc::clone(&self.monitor),
            protected: Arc::clone(&self.protected),
            commands: Arc::clone(&self.commands),
            servers: Arc::clone(&self.servers),
            peers: if let Mode::Session(_, peers) = mode { Some(Arc::clone(peers)) } else { None },
            is_for_hook: matches!(mode, Mode::Automation { is_hook: true, .. }),
        };
        event_loop.start(alive).context("cannot start the supervisor's thread")
    }
}
