//! A made-up home with a project and a skill in it, for tests of what is compiled from a policy.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use skilljail_core::backend::Backend;
use skilljail_core::client::Catalog;
use skilljail_core::host_env::{Env, HostEnv};
use skilljail_core::manifest::Manifest;
use skilljail_core::policy::{Policy, Scope};
use skilljail_core::workspace::Workspace;

use crate::BackendConfig;
use crate::plan::{Plan, Storage};

pub const SKILL: &str = ".claude/skills/tidy";

pub struct Home {
    _dir: tempfile::TempDir,
    pub path: PathBuf,
    pub project: PathBuf,
    pub env: Env,
}

impl Home {
    /// `project` is a directory below the home.
    pub fn with_project(project: impl AsRef<Path>) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().canonicalize().unwrap().join("home");
        let env = [("HOME", path.to_str().unwrap()), ("PATH", "/usr/bin:/bin")];
        let env = env.map(|(name, value)| (name.into(), value.into())).into();
        let home = Self { _dir: dir, project: path.join(project), path, env };
        home.write(format!("{SKILL}/SKILL.md"), "Tidy up.");
        fs::create_dir_all(&home.project).unwrap();
        home
    }

    pub fn new() -> Self {
        Self::with_project("project")
    }

    /// Creates an executable file, and the directories above it.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    }

    pub fn host(&self) -> HostEnv {
        HostEnv::new(self.env.clone(), self.path.join("install")).unwrap()
    }

    pub fn plan(&self, manifest: &str, backend: Backend) -> Plan {
        let host = self.host();
        let workspace = Workspace::open(&host, &self.project, &[]).unwrap();
        let skill = Catalog::new(&host, &self.project).at(&self.path.join(SKILL)).unwrap();
        let manifest = Manifest::parse(manifest).unwrap();
        let policy = Policy::resolve(&manifest, Scope::new(&host, &workspace, &skill)).unwrap();
        BackendConfig::full_featured(backend).plan(&policy, &host, Storage::default()).unwrap()
    }
}
