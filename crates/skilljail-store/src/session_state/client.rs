//! The client that runs the conversation, as its adapter described it when the session started.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use skilljail_core::client::Catalog;
use skilljail_core::client::wrapper::SetupPaths;
use skilljail_core::host_env::HostEnv;
use skilljail_core::policy::Access;
use skilljail_core::workspace::{Workspace, WorkspaceError};

use crate::bounded::push_unique;

/// It is recorded at the start so that no later `cd`, or change of a setting, can move the workspace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ClientInfo {
    pub pid: Option<i32>,
    pub project: PathBuf,
    pub transcript: PathBuf,
    /// Directories that the user added to the workspace.
    pub added: Vec<PathBuf>,
    /// Plugins that the client's command line names by directory, and the pinned copies that it has loaded.
    pub plugin_folders: Vec<PathBuf>,
    /// Each agent that the client's command line defines, with the skills that it preloads.
    pub preloads: Vec<(String, Vec<String>)>,
    /// The client's own files for this session that a jail needs, such as saved tool outputs.
    pub files: Vec<(Access, PathBuf)>,
    /// The script that the client's shell sources before each command.
    pub env_file: Option<PathBuf>,
    /// A command has reached the runner, which proves that the client sources `env_file`.
    pub has_handed_over: bool,
    /// The directories of the installed skills, some of which cannot be recognised by their path.
    pub skill_roots: Vec<PathBuf>,
}

impl ClientInfo {
    /// False until an adapter has described the client.
    pub fn is_known(&self) -> bool {
        !self.project.as_os_str().is_empty()
    }

    pub fn add_directory(&mut self, directory: PathBuf) {
        push_unique(&mut self.added, directory);
    }

    /// `None` unless the client's command line defines `agent`.
    pub fn preloads_of(&self, agent: &str) -> Option<&[String]> {
        self.preloads.iter().find(|(name, _)| name == agent).map(|(_, skills)| &**skills)
    }

    pub fn workspace(&self, host: &HostEnv) -> Result<Workspace, WorkspaceError> {
        Workspace::open(host, &self.project, &self.added)
    }

    /// The skills that this client can load.
    pub fn catalog<'a>(&self, host: &'a HostEnv) -> Catalog<'a> {
        Catalog::new(host, &self.project)
            .with_added_dirs(&self.added)
            .with_plugin_dirs(&self.plugins_from_flags(host))
            .with_pinned(&self.pinned(host))
    }

    /// The names of the plugins whose pinned copies it has loaded.
    pub fn pinned(&self, host: &HostEnv) -> Vec<String> {
        let copies = SetupPaths::new(host).plugins;
        let dirs = self.plugin_folders.iter().filter(|dir| dir.parent() == Some(&copies));
        dirs.filter_map(|dir| Some(dir.file_name()?.to_str()?.into())).collect()
    }

    /// The rest of `plugin_folders`.
    pub fn plugins_from_flags(&self, host: &HostEnv) -> Vec<PathBuf> {
        let copies = SetupPaths::new(host).plugins;
        self.plugin_folders.iter().filter(|dir| dir.parent() != Some(&copies)).cloned().collect()
    }

    /// With the copies of these plugins, in place of any others.
    pub fn with_pinned(&self, host: &HostEnv, names: &[String]) -> Self {
        let (copies, mut plugin_folders) =
            (SetupPaths::new(host).plugins, self.plugins_from_flags(host));
        plugin_folders.extend(names.iter().map(|name| copies.join(name)));
        Self { plugin_folders, ..self.clone() }
    }

    /// Tests the client's process with `kill(pid, 0)`.
    pub fn is_running(&self) -> bool {
        let pid = self.pid.filter(|pid| *pid > 0).and_then(rustix::process::Pid::from_raw);
        pid.is_some_and(|pid| rustix::process::test_kill_process(pid).is_ok())
    }
}
