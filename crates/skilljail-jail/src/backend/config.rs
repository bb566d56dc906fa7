//! A backend, with the kernel features that it can use on this machine.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use skilljail_core::backend::Backend;
use skilljail_core::programs::is_program;

/// Launchers are looked for only here. `PATH` may hold a directory that a skill can write.
const LAUNCHER_DIRS: [&str; 5] =
    ["/usr/bin", "/usr/sbin", "/usr/local/bin", "/usr/local/sbin", "/run/current-system/sw/bin"];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BackendConfig {
    pub backend: Backend,
    /// Whether a broker makes the jail's opens and changes for it. That takes a seccomp listener.
    pub broker: bool,
    /// The Landlock ABI version that is used, or 0.
    pub landlock: u32,
    /// The program that makes the namespaces, such as bwrap, where SkillJail does not.
    pub launcher: Option<PathBuf>,
}

impl BackendConfig {
    /// What is tried when the user names no backend.
    pub const DEFAULT: &[Backend] = if cfg!(target_os = "macos") {
        &[Backend::Seatbelt]
    } else {
        &[Backend::Native, Backend::Bwrap, Backend::Landlock]
    };
    /// What is tried for a skill that `jail.outer_wall` names.
    pub const CONTAINERS: &[Backend] = &[Backend::Gvisor, Backend::Oci];

    /// The backend with every feature, whether or not this machine can build it.
    pub fn full_featured(backend: Backend) -> Self {
        let broker = !matches!(backend, Backend::Gvisor | Backend::Seatbelt);
        let landlock = if broker { landlock_abi() } else { 0 };
        Self { backend, broker, landlock, launcher: None }
    }

    /// Every way to build one of `backends`, the strongest first.
    pub fn candidates(backends: &[Backend], max_landlock_abi: u32) -> Vec<Self> {
        let mut all = Vec::new();
        for full_featured in backends.iter().copied().map(Self::full_featured) {
            let full_featured =
                Self { landlock: full_featured.landlock.min(max_landlock_abi), ..full_featured };
            let names = Self::launchers_of(full_featured.backend);
            let launchers = names.iter().filter_map(|name| {
                let paths = LAUNCHER_DIRS.map(|dir| Path::new(dir).join(name));
                paths.into_iter().find(|path| is_program(path))
            });
            all.extend(
                launchers.map(|path| Self { launcher: Some(path), ..full_featured.clone() }),
            );
            all.extend(names.is_empty().then_some(full_featured));
        }
        let brokered = all.iter().filter(|config| config.broker);
        let weaker: Vec<_> =
            brokered.map(|config| Self { broker: false, ..config.clone() }).collect();
        [all, weaker].concat()
    }

    /// The programs of which a backend needs one.
    pub fn launchers_of(backend: Backend) -> &'static [&'static str] {
        match backend {
            Backend::Bwrap => &["bwrap"],
            Backend::Gvisor => &["runsc"],
            Backend::Oci => &["runc", "crun"],
            Backend::Native | Backend::Landlock | Backend::Seatbelt => &[],
        }
    }

    /// Whether the jail has mount, network and PID namespaces of its own.
    pub fn has_namespaces(&self) -> bool {
        !matches!(self.backend, Backend::Landlock | Backend::Seatbelt)
    }

    pub fn is_native(&self) -> bool {
        self.backend == Backend::Native
    }

    /// Landlock alone can neither protect a name inside a writable directory nor tell hosts apart.
    pub fn is_landlock_alone(&self) -> bool {
        self.backend == Backend::Landlock && !self.broker
    }
}

#[cfg(target_os = "linux")]
fn landlock_abi() -> u32 {
    skilljail_sys::landlock_abi().unwrap_or(0)
}

#[cfg(not(target_os = "linux"))]
fn landlock_abi() -> u32 {
    0
}

impl fmt::Display for BackendConfig {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let lost_broker = !self.broker && Self::full_featured(self.backend).broker;
        write!(f, "{}{}", self.backend, if lost_broker { " with no broker" } else { "" })
    }
}
