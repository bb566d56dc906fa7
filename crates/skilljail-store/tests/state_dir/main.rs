//! The store on a real state directory, through its public interface.

mod authorization;
mod format_1;
mod unwritable_log;

use std::fs;
use std::path::PathBuf;

use skilljail_core::host_env::HostEnv;
use skilljail_core::path::CanonicalPath;
use skilljail_core::skill::Skill;
use skilljail_core::workspace::Workspace;
use skilljail_store::Store;
use skilljail_store::session::Session;
use skilljail_store::session_state::{ClientInfo, LoadedSkill, PendingChange, SessionState};

/// A home, a project, a skill and a state directory, side by side in a scratch directory.
struct Scratch {
    root: CanonicalPath,
    host: HostEnv,
    workspace: Workspace,
    skill: Skill,
    _dir: tempfile::TempDir,
}

impl Scratch {
    fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let root = CanonicalPath::resolve(dir.path()).unwrap();
        ["home", "project", "skill"].iter().for_each(|it| fs::create_dir(root.join(it)).unwrap());
        fs::write(root.join("skill/SKILL.md"), "Say hello.\n").unwrap();
        let env = [("HOME", "home"), ("SKILLJAIL_HOME", "state")]
            .map(|(name, dir)| (name.into(), root.join(dir).display().to_string()));
        let host = HostEnv::new(env.into(), root.join("bin")).unwrap();
        let workspace = Workspace::open(&host, &root.join("project"), &[]).unwrap();
        let (name, id, found_at) = ("hello".into(), "hello".into(), root.join("skill"));
        let skill = Skill { name, id, root: root.child("skill"), found_at, plugin: None };
        Self { root, host, workspace, skill, _dir: dir }
    }

    fn write(&self, file: &str, text: &str) -> PathBuf {
        let path = self.root.join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        path
    }

    fn store(&self) -> Store<'_> {
        Store::open(&self.host).unwrap()
    }

    fn session(&self) -> Session<'_> {
        self.store().session("one").unwrap()
    }

    fn approve(&self, trusted: bool) {
        let mut lock = self.store().offer(&self.skill, &self.workspace).unwrap().lock;
        lock.trusted = trusted;
        self.store().approve(None, &self.skill, &lock).unwrap();
    }

    /// A session's state, in which the skill has just been invoked.
    fn load(&self) -> (SessionState, LoadedSkill) {
        let project = self.root.join("project");
        let mut state = SessionState::new(ClientInfo { project, ..ClientInfo::default() });
        let loaded = LoadedSkill { active: true, ..LoadedSkill::held(self.skill.clone()).unwrap() };
        let change = PendingChange::loading(vec![loaded.clone()]);
        self.session().apply_change(&mut state, change).unwrap();
        (state, loaded)
    }
}
