//! A manifest resolved on one machine, for one workspace: the only judge of what a skill may do.

mod admit;
mod builder;
mod class_places;
mod env;
mod file_tools;
mod files;
mod guards;
mod hard_links;
mod locate;
mod origin;
mod outline;
mod places;
mod referenced;
mod resolve;
mod risk;
mod secrets;
pub mod system;

use std::ops::RangeInclusive;
use std::path::PathBuf;

use serde::Serialize;

pub use env::{HARMLESS_VARIABLES, is_harmless, is_reserved};
pub use files::{Access, FileKind, FsPolicy, FsRule, Refusal};
pub use origin::{CLIENT_FILES, RuleOrigin};
pub use places::PrivateDirs;
pub use referenced::ReferenceSlot;
pub use risk::Risk;

use crate::host_env::HostEnv;
use crate::manifest::{Limits, Manifest, ManifestError};
use crate::net::{NetPolicy, Secret};
use crate::path::{Symlink, name_matches};
use crate::programs::Programs;
use crate::skill::Skill;
use crate::workspace::Workspace;

#[allow(deprecated)]
pub use crate::compat::policy::{Files, Kind, Places, Rule};

/// Where a manifest is applied.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub machine: &'a HostEnv,
    pub workspace: &'a Workspace,
    pub skill: &'a Skill,
    /// The client's own files for this session, such as saved tool outputs.
    pub client_files: &'a [(Access, PathBuf)],
    /// Its author has asked to edit the skill's folder.
    pub editable: bool,
}

impl<'a> Scope<'a> {
    pub fn new(machine: &'a HostEnv, workspace: &'a Workspace, skill: &'a Skill) -> Self {
        Self { machine, workspace, skill, client_files: &[], editable: false }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Policy {
    pub files: FsPolicy,
    pub programs: Programs,
    pub net: NetPolicy,
    /// Hosts and paths whose refusal is not worth a word, since no result depends on them.
    pub unneeded: Vec<String>,
    /// Ports at which the user's browser may reach a server in the jail.
    pub listen: Vec<RangeInclusive<u16>>,
    /// Names that may be written in a private copy of the skill's folder, such as `node_modules`.
    pub installs: Vec<String>,
    pub services: Vec<system::Service>,
    /// Variables that are passed in, beyond the harmless ones.
    pub env: Vec<String>,
    /// Credentials that the proxy puts into requests, and the jail never sees.
    pub secrets: Vec<Secret>,
    /// Variables that presets set.
    variables: env::Variables,
    pub tools: Vec<String>,
    /// As the manifest has them. The user's settings stand above.
    pub limits: Limits,
    /// The links on the way to granted places, which a jail must also show.
    pub links: Vec<Symlink>,
    pub risk: Risk,
}

impl Policy {
    /// Errors carry the manifest's line, and leave the file for the caller to fill in.
    pub fn resolve(manifest: &Manifest, scope: Scope) -> Result<Self, ManifestError> {
        resolve::policy(manifest, scope, false)
    }

    /// For a manifest that was valid when it was approved. A rule that has since come to lie inside
    /// a sensitive class, as when a release protects a new name, grants nothing and stops nothing.
    pub fn resolve_approved(manifest: &Manifest, scope: Scope) -> Result<Self, ManifestError> {
        resolve::policy(manifest, scope, true)
    }

    pub fn allows_tool(&self, name: &str) -> bool {
        self.tools.iter().any(|pattern| name_matches(pattern, name))
    }
}
