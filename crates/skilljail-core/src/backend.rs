//! The names of the backends, each of which builds a jail with another mechanism.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::text::suggest;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Backend {
    /// Linux namespaces, created by SkillJail itself.
    Native,
    /// The same namespaces, created by bubblewrap, on systems that let no other program create them.
    Bwrap,
    /// Landlock and seccomp, with no namespaces.
    Landlock,
    /// A container under gVisor's user-space kernel.
    Gvisor,
    /// A container under runc or crun.
    Oci,
    /// macOS's sandbox.
    Seatbelt,
}

impl Backend {
    const ALL: [Self; 6] =
        [Self::Native, Self::Bwrap, Self::Landlock, Self::Gvisor, Self::Oci, Self::Seatbelt];
    pub const NAMES: [&str; 6] = ["native", "bwrap", "landlock", "gvisor", "oci", "seatbelt"];

    /// Whether an OCI runtime starts the jail.
    pub fn is_container(self) -> bool {
        matches!(self, Self::Gvisor | Self::Oci)
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(Self::NAMES[*self as usize])
    }
}

impl FromStr for Backend {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let found = Self::ALL
            .into_iter()
            .find(|backend| Self::NAMES[*backend as usize].eq_ignore_ascii_case(name));
        found.ok_or_else(|| suggest(name, &Self::NAMES))
    }
}
