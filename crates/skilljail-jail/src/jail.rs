//! A running jail, as its supervisor sees it on any backend.

use std::io;
use std::os::fd::BorrowedFd;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use rustix::process::Pid;
use skilljail_broker::protocol::Staging;
use skilljail_core::authorize::ApprovedPolicy;
use skilljail_core::host_env::HostEnv;
use skilljail_core::mutex::lock_ignoring_poison as lock;
use skilljail_sys::Channel;

use crate::backend::config::BackendConfig;
use crate::command::Command;
use crate::early_monitor::EarlyMonitor;
use crate::error::{During, JailError, Step};
use crate::events::Events;
use crate::forked::Forked;
use crate::launch::{LaunchSpec, reap};
use crate::message::InitRequest;
use crate::plan::{Layer, Plan, Storage};
use crate::responder::Responder;
use crate::streams::GivenStreams;
use crate::{apparmor, backend};

/// All that a jail is started with besides its policy. None of it grants anything.
pub struct LaunchOptions {
    pub backend: BackendConfig,
    pub storage: Storage,
    /// More read-only files for the jail, each as its path in there and its text.
    pub provided: Vec<(PathBuf, String)>,
    /// For the policy's caches. A backend that [cannot mount them](BackendConfig::has_layers) takes none.
    pub layers: Vec<Layer>,
    /// Files for such a backend to put where tools look for their settings, by path and text.
    pub settings: Vec<(PathBuf, String)>,
    pub staging: Staging,
    /// The session's file of [pins](skilljail_core::pins).
    pub pins: Option<PathBuf>,
    /// The broker announces each change and waits, so [`Events::observe_changes`] must be called.
    pub observe_changes: bool,
    /// Programs will outlive the commands that start them, so init must not be PID 1.
    pub is_for_session: bool,
    /// Leave reads to the kernel, if the backend [can](BackendConfig::can_read_directly) and mounts
    /// can cover all that is closed.
    pub prefers_direct_reads: bool,
    pub early_monitor: Option<EarlyMonitor>,
}

impl LaunchOptions {
    pub fn new(backend: BackendConfig) -> Self {
        let (storage, provided, staging) = Default::default();
        Self {
            backend,
            storage,
            provided,
            layers: Vec::new(),
            settings: Vec::new(),
            staging,
            pins: None,
            observe_changes: false,
            is_for_session: false,
            prefers_direct_reads: false,
            early_monitor: None,
        }
    }
}

/// A running jail. No process in it outlives this value, or this process.
pub struct Jail {
    spec: LaunchSpec,
    requests: Mutex<Channel>,
    monitor: Pid,
    streams: Arc<GivenStreams>,
}

impl Jail {
    /// Returns at once, so that a command can be queued while the jail is built. See [`Events::ready`].
    ///
    /// It forks, so it must be called on the main thread before the process has a second one.
    pub fn launch(
        policy: &ApprovedPolicy,
        host: &HostEnv,
        options: LaunchOptions,
    ) -> Result<(Self, Events), JailError> {
        let LaunchOptions {
            backend,
            storage,
            provided,
            layers,
            settings,
            staging,
            pins,
            observe_changes,
            is_for_session,
            prefers_direct_reads,
            early_monitor,
        } = options;
        let mut plan = backend.plan(policy, host, storage)?;
        plan.provided.extend(provided);
        let is_granted = |layer: &Layer| {
            policy.setup.caches.iter().any(|it| it.dir == layer.lower && it.at == layer.at)
        };
        let layers = layers.into_iter().filter(|layer| backend.has_layers() && is_granted(layer));
        layers.for_each(|layer| plan.add_layer(layer));
        let settings = settings.into_iter().filter(|_| backend.has_layers());
        settings.for_each(|(path, text)| plan.add_settings_file(path, text));
        if prefers_direct_reads
            && backend.can_read_directly()
            && let Err(obstacle) = plan.use_direct_reads(host)
        {
            log::debug!("reads stay brokered, because {obstacle}");
        }
        let responder = Responder::new(&plan, host, pins);
        let spec = LaunchSpec {
            apparmor_profile: apparmor::loaded_profile(&policy.files),
            proxy_password: backend.new_proxy_password()?,
            wants_debug_log: log::log_enabled!(target: "skilljail_broker", log::Level::Debug),
            backend,
            plan,
            staging,
            is_for_session,
        };
        let (changes, brokers_changes) = changes_channel(&spec, observe_changes)?;
        let forked = match early_monitor.and_then(|it| it.assign(&spec, brokers_changes.as_ref())) {
            Some(forked) => forked,
            None => {
                let events = Channel::pair().during(Step::StartMonitor)?;
                Forked::for_spec(&spec, events, brokers_changes)?
            }
        };
        Ok(Self::of_monitor(spec, responder, forked, changes))
    }

    /// The last steps of [`Self::launch`], for the deprecated `Jail::start`.
    pub(crate) fn fork_monitor(
        spec: LaunchSpec,
        responder: Responder,
        events: (Channel, Channel),
        observe_changes: bool,
    ) -> Result<(Self, Events), JailError> {
        let (changes, brokers_changes) = changes_channel(&spec, observe_changes)?;
        let forked = Forked::for_spec(&spec, events, brokers_changes)?;
        Ok(Self::of_monitor(spec, responder, forked, changes))
    }

    fn of_monitor(
        spec: LaunchSpec,
        responder: Responder,
        Forked { pid, requests, events }: Forked,
        changes: Option<Channel>,
    ) -> (Self, Events) {
        let streams = responder.streams();
        let events = Events::new(events, changes, &spec.plan, responder);
        (Self { spec, requests: Mutex::new(requests), monitor: pid, streams }, events)
    }

    /// Starts a command. Its exit arrives as an [`Event`](crate::Event) with the same `id`.
    pub fn spawn(&self, id: u64, mut command: Command, streams: [BorrowedFd; 3]) -> io::Result<()> {
        backend::prepare_command(&self.spec, &mut command, &streams);
        self.streams.remember(&streams);
        lock(&self.requests).send(&InitRequest::Start { id, command }, &streams)
    }

    pub fn signal(&self, id: u64, signal: i32) -> io::Result<()> {
        lock(&self.requests).send(&InitRequest::Signal { id, signal }, &[])
    }

    /// The PID of the one process on the host whose descendants are the whole jail.
    pub fn monitor_pid(&self) -> i32 {
        self.monitor.as_raw_pid()
    }

    pub fn backend(&self) -> &BackendConfig {
        &self.spec.backend
    }

    pub fn plan(&self) -> &Plan {
        &self.spec.plan
    }

    /// The password that the proxy must ask for, where other programs can reach its port.
    pub fn proxy_password(&self) -> Option<&str> {
        self.spec.proxy_password.as_deref()
    }

    /// As [`Self::stop`], and returns at once.
    pub fn begin_to_stop(&self) {
        lock(&self.requests).close();
    }

    /// Kills every process in the jail, and returns once all are gone.
    pub fn stop(&self) {
        self.begin_to_stop();
        reap(self.monitor);
    }
}

impl Drop for Jail {
    fn drop(&mut self) {
        self.stop();
    }
}

/// The supervisor's end and the broker's, if there are changes to observe.
fn changes_channel(
    spec: &LaunchSpec,
    observe_changes: bool,
) -> Result<(Option<Channel>, Option<Channel>), JailError> {
    let ends = (observe_changes && spec.backend.broker).then(Channel::pair);
    Ok(ends.transpose().during(Step::StartMonitor)?.unzip())
}
