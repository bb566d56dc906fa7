//! The names of the ways in which a jail can be built.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::text::suggest;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Backend {
    /// Linux namespaces, made with no helper program.
    Native,
    /// The same namespaces, made by bubblewrap where only that program may.
    Bwrap,
    /// No namespaces at all.
    Landlock,
    /// An outer wall: gVisor's own kernel.
    Gvisor,
    /// An outer wall: a container of runc or crun.
    Oci,
    /// macOS.
    Seatbelt,
}

impl Backend {
    const ALL: [Self; 6] =
        [Self::Native, Self::Bwrap, Self::Landlock, Self::Gvisor, Self::Oci, Self::Seatbelt];
    pub const NAMES: [&str; 6] = ["native", "bwrap", "landlock", "gvisor", "oci", "seatbelt"];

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
        let found = Self::ALL.into_iter().find(|backend| Self::NAMES[*backend as usize] == name);
        found.ok_or_else(|| suggest(name, &Self::NAMES))
    }
}
