//! A manifest resolved for one host, workspace and skill. The hooks, the broker, the proxy and
//! `skilljail why` all ask this one policy, so they cannot disagree.
//!
//! | Step | Files |
//! |---|---|
//! | build a policy | `resolve.rs`, which calls `locate.rs`, `admit.rs` and `builder.rs` |
//! | decide on a path | `decide.rs`, over the data in `fs.rs` |
//! | build a jail's environment | `environment.rs` |
//! | tell the user | `explain.rs`, `risk.rs` |

mod additions;
mod admit;
mod builder;
mod class_paths;
mod decide;
mod environment;
mod explain;
mod fs;
mod git;
mod guards;
mod hard_links;
mod locate;
mod narrow;
mod openings;
mod origin;
mod private_dirs;
mod reference_cache;
mod references;
mod refusal;
mod resolve;
mod risk;
mod rule;
mod secrets;
mod shared_dirs;
mod toolchains;
mod violation;

use std::ops::RangeInclusive;

use serde::Serialize;

pub use crate::access::{Access, FileKind};
pub use crate::env_vars::{HARMLESS_VARIABLES, is_harmless, is_reserved};
pub use crate::scope::Scope;
pub use crate::system;
pub use additions::Additions;
pub use explain::Explanation;
pub use fs::FsPolicy;
pub use openings::PLUGIN_STATE;
pub use origin::RuleOrigin;
pub use private_dirs::PrivateDirs;
pub use reference_cache::ReferenceSlot;
pub use refusal::Refusal;
pub use risk::Risk;
pub use rule::FsRule;
pub use toolchains::UserSetup;
pub use violation::Violation;

#[allow(deprecated)]
pub use crate::compat::policy::{CLIENT_FILES, Files, Kind, Places, Rule};

use crate::keys::KeyService;
use crate::manifest::Limits;
use crate::net::{NetPolicy, Secret};
use crate::path::{Symlink, name_matches};
use crate::presets::PresetEnv;
use crate::programs::Programs;

/// What a manifest allows. To start a jail from one, see [`crate::authorize`].
#[derive(Clone, Debug, Serialize)]
pub struct Policy {
    pub files: FsPolicy,
    pub programs: Programs,
    pub net: NetPolicy,
    /// Hosts and paths whose refusal is not reported, since the tools that try them work without.
    pub unneeded: Vec<String>,
    /// Ports at which the user's browser may reach a server in the jail.
    pub listen: Vec<RangeInclusive<u16>>,
    /// Names that may be written in a private copy of the skill's directory, such as `node_modules`.
    pub installs: Vec<String>,
    /// The macOS services that the jail may use.
    pub services: Vec<system::Service>,
    /// On macOS, the jail may serve on and connect to every TCP port of the machine.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_open_loopback: bool,
    /// Environment variables that are passed in, beyond [`HARMLESS_VARIABLES`].
    pub env: Vec<String>,
    /// More of them, each passed only while its value is no credential.
    plain_variables: Vec<String>,
    /// Credentials that the proxy puts into requests, and that the jail never sees.
    pub secrets: Vec<Secret>,
    /// The ways in which the supervisor uses the user's keys for the jail.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub keys: Vec<KeyService>,
    /// Environment variables that presets set.
    variables: PresetEnv,
    /// The client's tools that may be used although they act outside the jail.
    pub tools: Vec<String>,
    /// The manifest's own limits. The user's settings cap them when a jail starts.
    pub limits: Limits,
    /// The symlinks on the way to granted paths, which the jail's root filesystem must also have.
    pub links: Vec<Symlink>,
    /// The user's caches and settings that come along.
    #[serde(skip)]
    pub setup: UserSetup,
    pub risk: Risk,
}

impl Policy {
    pub fn allows_tool(&self, name: &str) -> bool {
        self.tools.iter().any(|pattern| name_matches(pattern, name))
    }
}
