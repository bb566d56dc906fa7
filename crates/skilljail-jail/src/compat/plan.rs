//! The first release's plan, which held its backend, and from which a jail could be started.

use std::ops::RangeInclusive;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use skilljail_core::backend::Backend;
use skilljail_core::host_env::HostEnv;
use skilljail_core::net::NetPolicy;
use skilljail_core::path::{CanonicalPath, Symlink};
use skilljail_core::policy::system::Service;
use skilljail_core::policy::{Access, FsPolicy, Policy, PrivateDirs};
use skilljail_core::programs::Programs;

use super::changes::JournalWriter;
use crate::error::{During, Step};
use crate::launch::LaunchSpec;
use crate::responder::Responder;
use crate::scratch::Scratch;
use crate::{BackendConfig, Channel, Events, Jail, JailError, Mount, Port, Storage};

#[deprecated(note = "use `Jail::launch`, or `BackendConfig::plan` for a `plan::Plan` to show")]
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    pub walls: BackendConfig,
    scratch: Scratch,
    pub places: Option<PrivateDirs>,
    pub mounts: Vec<Mount>,
    pub folders: Vec<CanonicalPath>,
    pub links: Vec<Symlink>,
    pub ports: Vec<Port>,
    #[serde(deserialize_with = "crate::plan::net_policy_from_text")]
    pub net: NetPolicy,
    pub listen: Vec<RangeInclusive<u16>>,
    pub installs: Option<(CanonicalPath, Vec<String>)>,
    pub provided: Vec<(PathBuf, String)>,
    pub files: FsPolicy,
    pub programs: Programs,
    /// An installed git that the jail may run.
    pub git: Option<PathBuf>,
    /// The jail sends [`Changed`](super::Changed) events, and its supervisor must answer them.
    pub reports_changes: bool,
    pub services: Vec<Service>,
    #[serde(skip)]
    pub proxy_token: Option<String>,
    pub apparmor: Option<String>,
    #[serde(skip)]
    host: Option<HostEnv>,
}

impl Plan {
    pub fn new(
        policy: &Policy,
        host: &HostEnv,
        storage: Storage,
        walls: BackendConfig,
    ) -> Result<Self, JailError> {
        let (plan, Policy { files, programs, .. }) = (walls.plan(policy, host, storage)?, policy);
        let git =
            programs.find("git").and_then(|git| CanonicalPath::resolve(&git).ok()).filter(|git| {
                programs.may_run(git)
                    && !files.in_workspace(git)
                    && files.decide(Access::Write, git).is_err()
            });
        let enters_apparmor = matches!(walls.backend, Backend::Native | Backend::Landlock);
        Ok(Self {
            proxy_token: walls.new_proxy_password()?,
            apparmor: crate::apparmor::loaded_profile(files).filter(|_| enters_apparmor),
            git: git.map(|git| git.to_path_buf()),
            reports_changes: false,
            host: Some(host.clone()),
            walls,
            scratch: plan.scratch,
            places: plan.private_dirs,
            mounts: plan.mounts,
            folders: plan.empty_dirs,
            links: plan.symlinks,
            ports: plan.ports,
            net: plan.net,
            listen: plan.listen,
            installs: plan.installs,
            provided: plan.provided,
            files: plan.files,
            programs: plan.programs,
            services: plan.services,
        })
    }

    pub(super) fn current(&self) -> crate::plan::Plan {
        let Self {
            scratch,
            places,
            mounts,
            folders,
            links,
            ports,
            net,
            listen,
            installs,
            provided,
            files,
            programs,
            services,
            ..
        } = self.clone();
        crate::plan::Plan {
            has_direct_reads: false,
            has_open_loopback: false,
            key_sockets: Vec::new(),
            short_links: Vec::new(),
            layers: Vec::new(),
            private_dirs: places,
            empty_dirs: folders,
            symlinks: links,
            scratch,
            mounts,
            ports,
            net,
            listen,
            installs,
            provided,
            files,
            programs,
            services,
        }
    }
}

impl Jail {
    #[deprecated(note = "use `Jail::launch`, which takes an `ApprovedPolicy`")]
    pub fn start(plan: &Plan) -> Result<(Self, Events), JailError> {
        let host =
            plan.host.clone().map_or_else(HostEnv::current, Ok).during(Step::StartMonitor)?;
        let spec = LaunchSpec {
            backend: plan.walls.clone(),
            plan: plan.current(),
            staging: Default::default(),
            apparmor_profile: plan.apparmor.clone(),
            proxy_password: plan.proxy_token.clone(),
            wants_debug_log: false,
            is_for_session: false,
        };
        let responder = Responder::new(&spec.plan, &host, None);
        let (ours, monitors) = Channel::pair().during(Step::StartMonitor)?;
        let as_monitor = monitors.as_fd().try_clone_to_owned().during(Step::StartMonitor)?;
        let (jail, mut events) =
            Self::fork_monitor(spec, responder, (ours, monitors), plan.reports_changes)?;
        let writer = JournalWriter::new(UnixStream::from(as_monitor).into());
        events.observe_changes(Box::new(writer)).during(Step::StartMonitor)?;
        Ok((jail, events))
    }
}

#[deprecated(note = "use `Jail::launch`")]
pub struct Groundwork(());

impl Groundwork {
    pub fn lay(_: &BackendConfig) -> Result<Self, JailError> {
        Ok(Self(()))
    }

    pub fn build(self, plan: &Plan) -> Result<(Jail, Events), JailError> {
        Jail::start(plan)
    }
}
