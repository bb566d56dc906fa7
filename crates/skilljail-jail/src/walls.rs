//! What a jail is built with: a backend, and as much of the kernel as that can use here.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use skilljail_core::backend::Backend;
use skilljail_core::programs::is_program;

/// Only these are searched. `PATH` may hold a folder that a skill or a project can write.
const LAUNCHER_FOLDERS: [&str; 5] =
    ["/usr/bin", "/usr/sbin", "/usr/local/bin", "/usr/local/sbin", "/run/current-system/sw/bin"];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Walls {
    pub backend: Backend,
    /// A seccomp listener makes the jail's opens and changes for it.
    pub broker: bool,
    /// The version of Landlock that is used, or 0.
    pub landlock: u32,
    /// The program that makes the namespaces, where SkillJail does not.
    pub launcher: Option<PathBuf>,
}

impl Walls {
    /// What is tried when the user names no backend.
    pub const DEFAULT: &[Backend] = if cfg!(target_os = "macos") {
        &[Backend::Seatbelt]
    } else {
        &[Backend::Native, Backend::Bwrap, Backend::Landlock]
    };
    pub const OUTER: &[Backend] = &[Backend::Gvisor, Backend::Oci];

    /// The backend at its best, whether or not this machine can build it.
    pub fn ideal(backend: Backend) -> Self {
        let broker = !matches!(backend, Backend::Gvisor | Backend::Seatbelt);
        let landlock = if broker { landlock_version() } else { 0 };
        Self { backend, broker, landlock, launcher: None }
    }

    /// Every way to build one of `backends`, the strongest first.
    pub fn candidates(backends: &[Backend], landlock_cap: u32) -> Vec<Self> {
        let mut all = Vec::new();
        for ideal in backends.iter().copied().map(Self::ideal) {
            let ideal = Self { landlock: ideal.landlock.min(landlock_cap), ..ideal };
            let names = Self::launchers_of(ideal.backend);
            let launchers = names.iter().filter_map(|name| {
                let paths = LAUNCHER_FOLDERS.map(|folder| Path::new(folder).join(name));
                paths.into_iter().find(|path| is_program(path))
            });
            all.extend(launchers.map(|path| Self { launcher: Some(path), ..ideal.clone() }));
            all.extend(names.is_empty().then_some(ideal));
        }
        let brokered = all.iter().filter(|walls| walls.broker);
        let weaker: Vec<_> =
            brokered.map(|walls| Self { broker: false, ..walls.clone() }).collect();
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

    /// Whether the jail has a root, a network and a process table of its own.
    pub fn has_namespaces(&self) -> bool {
        !matches!(self.backend, Backend::Landlock | Backend::Seatbelt)
    }

    pub fn is_native(&self) -> bool {
        self.backend == Backend::Native
    }

    /// Landlock alone can neither protect a name inside a writable folder nor tell hosts apart.
    pub fn is_landlock_alone(&self) -> bool {
        self.backend == Backend::Landlock && !self.broker
    }
}

#[cfg(target_os = "linux")]
fn landlock_version() -> u32 {
    crate::sys::landlock_version().unwrap_or(0)
}

#[cfg(not(target_os = "linux"))]
fn landlock_version() -> u32 {
    0
}

impl fmt::Display for Walls {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let lost_broker = !self.broker && Self::ideal(self.backend).broker;
        write!(f, "{}{}", self.backend, if lost_broker { " with no broker" } else { "" })
    }
}
