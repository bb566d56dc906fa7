//! Uses the user's keys for a jail, which never sees them.
//!
//! | Preset | Files |
//! |---|---|
//! | `git-sign` | `git_client.rs` runs in the jail, and asks `git_signer.rs` |
//! | `ssh-agent` | `agent.rs` filters the user's agent, by `host_key.rs` and `known_hosts.rs` |
//! | | `ssh_config.rs` gives the jail's ssh its settings, and `ssh_advice.rs` says what it lacks |

mod agent;
mod destination;
mod git_client;
mod git_signer;
mod host_key;
mod known_hosts;
mod ssh_advice;
mod ssh_config;
mod wire;

use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use skilljail_core::authorize::ApprovedPolicy;
use skilljail_core::denial::Denial;
use skilljail_core::host_env::HostEnv;
use skilljail_core::input::read_optional;
use skilljail_core::keys::{KeyService, SSH_CONFIG};
use skilljail_core::mutex::lock_ignoring_poison;
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::{Access, Policy};
use skilljail_jail::plan::Plan;

pub use git_client::act_as_gits_signer;

use crate::auditor::Auditor;
use crate::host_program::is_writable_by_skill;
use ssh_advice::SshRuns;
use ssh_config::SshConfig;

const MAX_CONNECTIONS: usize = 64;

pub(crate) struct Keys {
    host: HostEnv,
    policy: Arc<ApprovedPolicy>,
    auditor: Arc<Auditor>,
    ssh_runs: Mutex<SshRuns>,
    /// Held while a signer runs, so that the user gets one passphrase prompt at a time.
    signing: Mutex<()>,
    connections: Mutex<Vec<JoinHandle<()>>>,
}

/// The files that the jail's ssh needs, each as its path in there and its text.
pub(crate) fn provided_files(host: &HostEnv, policy: &Policy) -> Vec<(PathBuf, String)> {
    if policy.keys.contains(&KeyService::SshAgent) {
        let is_trusted = |path: &Path| !is_writable_by_skill(host, &policy.files, path);
        return SshConfig::read(host, &is_trusted).jail_files();
    }
    // The broker redirects an open of the system's file to the provided one, in every jail.
    let system = CanonicalPath::assume(ssh_config::SYSTEM_FILE);
    let text =
        policy.files.decide(Access::Read, &system).ok().and_then(|_| read_optional(&*system));
    Vec::from_iter(text.map(|text| (SSH_CONFIG.into(), text)))
}

impl Keys {
    pub fn new(
        host: &HostEnv,
        policy: Arc<ApprovedPolicy>,
        auditor: Arc<Auditor>,
        has_broker: bool,
        plan: &Plan,
    ) -> Self {
        for service in policy.keys.iter().filter(|it| !has_broker && !plan.key_sockets.contains(it))
        {
            let reason = if cfg!(target_os = "macos") {
                "on macOS ssh needs a shell to reach the proxy; add `shell: true` under `exec` in the manifest"
            } else {
                "only a Linux jail with a broker can; run such a command outside the jail"
            };
            auditor.show(Denial::new(service.purpose().into(), reason, None), None);
        }
        let (ssh_runs, signing, connections) = Default::default();
        Self { host: host.clone(), policy, auditor, ssh_runs, signing, connections }
    }

    /// Serves a new connection on a thread of its own, and returns the jail's end of it.
    pub fn connect(self: &Arc<Self>, service: KeyService) -> Option<UnixStream> {
        if !self.policy.keys.contains(&service) {
            self.refuse_without(service);
            return None;
        }
        let mut connections = lock_ignoring_poison(&self.connections);
        connections.retain(|connection| !connection.is_finished());
        if connections.len() >= MAX_CONNECTIONS {
            self.refuse(service.purpose(), "it has too many connections to your keys at once");
            return None;
        }
        let ((ours, theirs), keys) = (UnixStream::pair().ok()?, Arc::clone(self));
        let serve = move || match service {
            KeyService::GitSign => git_signer::serve(&keys, ours),
            KeyService::SshAgent => agent::serve(&keys, ours),
        };
        connections.push(thread::Builder::new().spawn(serve).ok()?);
        Some(theirs)
    }

    /// Whether no skill can have chosen the content of `path`.
    fn is_trusted(&self, path: &Path) -> bool {
        !is_writable_by_skill(&self.host, &self.policy.files, path)
    }

    fn refuse_without(&self, service: KeyService) {
        let preset = service.preset();
        let reason = format!("that needs the {} preset", preset.value);
        self.report(Denial::new(format!("{} as you", service.purpose()), reason, Some(preset)));
    }

    fn refuse(&self, action: impl Into<String>, reason: impl ToString) {
        self.report(Denial::new(action.into(), reason, None));
    }

    fn report(&self, denial: Denial) {
        self.auditor.audit_denial(&denial);
        self.auditor.show(denial, None);
    }
}
