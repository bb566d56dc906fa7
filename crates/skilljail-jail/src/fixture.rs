//! A made-up home with a project and a skill in it, for tests of what is compiled from a policy.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use skilljail_core::backend::Backend;
use skilljail_core::machine::{Env, Machine};
use skilljail_core::manifest::Manifest;
use skilljail_core::policy::{Policy, Scope};
use skilljail_core::skill::Catalog;
use skilljail_core::workspace::Workspace;

use crate::plan::{Plan, Storage};
use crate::walls::Walls;

pub const SKILL: &str = ".claude/skills/tidy";

pub struct Home {
    _folder: tempfile::TempDir,
    pub path: PathBuf,
    pub project: PathBuf,
    pub env: Env,
}

impl Home {
    /// `project` is a folder below the home.
    pub fn with_project(project: impl AsRef<Path>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().canonicalize().unwrap().join("home");
        let env = [("HOME", path.to_str().unwrap()), ("PATH", "/usr/bin:/bin")];
        let env = env.map(|(name, value)| (name.into(), value.into())).into();
        let home = Self { _folder: folder, project: path.join(project), path, env };
        home.write(format!("{SKILL}/SKILL.md"), "Tidy up.");
        fs::create_dir_all(&home.project).unwrap();
        home
    }

    pub fn new() -> Self {
        Self::with_project("project")
    }

    /// Makes an executable file, and the folders above it.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    }

    pub fn machine(&self) -> Machine {
        Machine::new(self.env.clone(), self.path.join("install")).unwrap()
    }

    pub fn plan(&self, manifest: &str, backend: Backend) -> Plan {
        let machine = self.machine();
        let workspace = Workspace::open(&machine, &self.project, &[]).unwrap();
        let skill = Catalog::new(&machine, &self.project).at(&self.path.join(SKILL)).unwrap();
        let manifest = Manifest::parse(manifest).unwrap();
        let policy = Policy::resolve(&manifest, Scope::new(&machine, &workspace, &skill)).unwrap();
        Plan::new(&policy, &machine, Storage::default(), Walls::ideal(backend)).unwrap()
    }
}
