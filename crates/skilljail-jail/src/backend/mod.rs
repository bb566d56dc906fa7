//! The backends. Each has a plan (`plans.rs`), made in the supervisor, and a `launch`, which runs in
//! the process that the supervisor forks. This file is the only place that chooses between them.

#[cfg(target_os = "linux")]
mod bwrap;
pub mod config;
#[cfg(target_os = "linux")]
pub mod container;
pub mod enforcement;
#[cfg(target_os = "linux")]
mod gvisor;
#[cfg(target_os = "linux")]
mod landlock;
#[cfg(target_os = "linux")]
pub mod native;
#[cfg(target_os = "linux")]
mod oci;
mod plans;

use std::os::fd::BorrowedFd;

use skilljail_core::backend::Backend;
use skilljail_core::host_env::HostEnv;
use skilljail_core::policy::Policy;

use self::config::BackendConfig;
use crate::command::Command;
use crate::error::{During, JailError, Step};
use crate::launch::{Channels, LaunchSpec};
use crate::plan::{Plan, Storage};

impl BackendConfig {
    /// What a jail for `policy` would be made of. To start one, use [`Jail::launch`](crate::Jail::launch).
    pub fn plan(
        &self,
        policy: &Policy,
        host: &HostEnv,
        storage: Storage,
    ) -> Result<Plan, JailError> {
        let plan = match self.backend {
            Backend::Native => plans::native,
            Backend::Bwrap | Backend::Oci => plans::container,
            Backend::Gvisor => plans::gvisor,
            Backend::Landlock => plans::landlock,
            Backend::Seatbelt => plans::seatbelt,
        };
        plan(policy, host, storage, self.broker)
    }

    /// Whether it can mount a private layer over one of the user's caches.
    pub fn has_layers(&self) -> bool {
        self.backend == Backend::Native && self.broker
    }

    /// Whether it can leave reads to the kernel, and still have a broker for everything else.
    pub fn can_read_directly(&self) -> bool {
        self.is_native() && self.broker
    }

    /// 128 random bits, on the one backend whose proxy listens on the host's own loopback.
    pub(crate) fn new_proxy_password(&self) -> Result<Option<String>, JailError> {
        if self.backend != Backend::Seatbelt {
            return Ok(None);
        }
        let mut password = [0; 16];
        getrandom::fill(&mut password).during(Step::StartSeatbelt)?;
        Ok(Some(hex::encode(password)))
    }
}

/// Builds the jail, and returns once it has ended.
pub fn launch(spec: &LaunchSpec, channels: &Channels) -> Result<(), JailError> {
    match spec.backend.backend {
        #[cfg(target_os = "linux")]
        Backend::Native => native::launch(spec, channels),
        #[cfg(target_os = "linux")]
        Backend::Landlock => landlock::launch(spec, channels),
        #[cfg(target_os = "linux")]
        Backend::Bwrap => bwrap::launch(spec, channels),
        #[cfg(target_os = "linux")]
        Backend::Oci => oci::launch(spec, channels),
        #[cfg(target_os = "linux")]
        Backend::Gvisor => gvisor::launch(spec, channels),
        Backend::Seatbelt if cfg!(target_os = "macos") => {
            crate::seatbelt::launch::launch(spec, channels)
        }
        backend => Err(Step::UseBackend(backend).failed("it is for another system")),
    }
}

/// The `main` of a program that a launcher has started as [`container::MONITOR_PATH`].
///
/// Its one argument is the number of the first of its two inherited descriptors.
#[cfg(target_os = "linux")]
pub fn monitor_main(first_fd: &str) -> std::io::Result<i32> {
    let (spec, channels) = container::receive_spec(first_fd)?;
    let result = match spec.backend.backend {
        Backend::Gvisor => gvisor::launch_inside(&spec, &channels),
        _ => container::launch_inside(&spec, &channels),
    };
    Ok(crate::readiness::exit_code(result, &channels.events))
}

/// The `config.json` with which an OCI runtime would run `plan`.
#[cfg(target_os = "linux")]
pub fn bundle_config(plan: &Plan, backend: Backend) -> std::io::Result<serde_json::Value> {
    if backend == Backend::Gvisor { gvisor::RUNSC } else { oci::RUNC }.config(plan)
}

/// Adapts a command to its jail, in the supervisor.
pub fn prepare_command(spec: &LaunchSpec, command: &mut Command, streams: &[BorrowedFd; 3]) {
    #[cfg(target_os = "linux")]
    if spec.backend.backend == Backend::Gvisor {
        streams[1..].iter().for_each(gvisor::set_append_mode);
    }
    #[cfg(not(target_os = "linux"))]
    let _ = streams;
    let Some(dirs) = &spec.plan.private_dirs else { return };
    for (name, value) in &mut command.env {
        // A broker redirects `/tmp` itself, and a socket's path may need that short name.
        let is_tmp = !spec.backend.broker && ["TMPDIR", "TMPPREFIX"].contains(&name.as_str());
        *value = match dirs.real_path(value.as_ref()).filter(|_| is_tmp) {
            Some(real) => real.to_string_lossy().into(),
            None => dirs.rewrite_paths(value),
        };
    }
}
