//! What the broker is told about the jail that it serves.

use rustix::process::Pid;
use skilljail_core::net::NetPolicy;
use skilljail_core::path::{CanonicalPath, name_matches};
use skilljail_core::policy::FsPolicy;
use skilljail_core::programs::Programs;

use crate::host::view::HostView;
use crate::protocol::{Port, Staging};

pub struct Config {
    pub files: FsPolicy,
    pub programs: Programs,
    pub net: NetPolicy,
    /// The loopback ports whose connections go to the proxy.
    pub ports: Vec<Port>,
    /// What the jail sees where. Parents come before what lies inside them.
    pub regions: Vec<Region>,
    /// The private copy of the skill's directory, and the names that may be written in it.
    pub installs: Option<(CanonicalPath, Vec<String>)>,
    pub staging: Staging,
    /// Every jailed process is a descendant of this one.
    pub init: Pid,
    pub isolation: Isolation,
}

/// What the jail's namespaces keep apart, and so what is left for the broker to keep apart.
pub struct Isolation {
    /// Stands in for the mounts of a jail that has no mount namespace.
    pub host_view: Option<HostView>,
    pub network: Network,
    pub processes: Processes,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Network {
    /// The jail has a network namespace, in which a socket listens on each of [`Config::ports`].
    Listening,
    /// The jail has a network namespace, and the broker answers connections to those ports itself.
    Private,
    /// The jail shares the host's network.
    Host,
}

/// Which processes the jail's `/proc` shows.
#[derive(Clone, Copy, PartialEq)]
pub enum Processes {
    JailOnly,
    /// The broker's own too, and with no PID namespace also the user's.
    WithOutsiders,
}

/// A directory tree, or a single file, that the jail can see.
pub struct Region {
    pub path: CanonicalPath,
    pub backing: Backing,
    pub writable: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Backing {
    /// The same path on the host.
    Host,
    /// Storage that only this skill sees.
    Private,
    /// Nothing but the directories that lead to other regions.
    Scaffolding,
}

impl Config {
    pub(crate) fn region_of(&self, path: &CanonicalPath) -> Option<&Region> {
        self.regions.iter().rfind(|region| path.is_within(&region.path))
    }

    /// Whether the jail sees at `path` what the host has there, so that `ENOENT` is the truth.
    pub(crate) fn shows_host(&self, path: &CanonicalPath) -> bool {
        self.region_of(path).is_some_and(|region| region.backing == Backing::Host)
    }

    /// Whether a change to `path` is a change to one of the user's files.
    pub(crate) fn is_host_file(&self, path: &CanonicalPath) -> bool {
        self.shows_host(path) && !self.files.is_private(path)
    }

    /// Whether `path` is one of the directories of the jail's own root that lead to its mounts.
    pub(crate) fn is_scaffolding(&self, path: &CanonicalPath) -> bool {
        self.isolation.host_view.is_none()
            && !path.starts_with("/proc")
            && self.region_of(path).is_none_or(|region| region.backing == Backing::Scaffolding)
    }

    /// Whether `path` is something that a package manager writes, in the private copy of the skill.
    pub(crate) fn is_install_target(&self, path: &CanonicalPath) -> bool {
        self.installs.as_ref().is_some_and(|(root, names)| {
            let is_named = |part: &std::ffi::OsStr| {
                names.iter().any(|name| name_matches(name, &part.to_string_lossy()))
            };
            path.below(root).is_some_and(|rest| rest.iter().any(is_named))
        })
    }
}
