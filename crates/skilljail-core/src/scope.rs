//! The context in which a manifest is resolved.

use std::path::PathBuf;

use crate::access::Access;
use crate::host_env::HostEnv;
use crate::skill::Skill;
use crate::workspace::Workspace;

/// The host, workspace and skill that give a manifest's variables, such as `$WORKSPACE`, a value.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub machine: &'a HostEnv,
    pub workspace: &'a Workspace,
    pub skill: &'a Skill,
    /// The client's own files for this session, such as saved tool output.
    pub client_files: &'a [(Access, PathBuf)],
    /// Whether the skill's own directory is writable, as it is for a skill under development.
    pub editable: bool,
}

impl<'a> Scope<'a> {
    pub fn new(host: &'a HostEnv, workspace: &'a Workspace, skill: &'a Skill) -> Self {
        Self { machine: host, workspace, skill, client_files: &[], editable: false }
    }
}
