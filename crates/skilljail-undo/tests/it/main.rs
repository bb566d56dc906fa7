//! The undo crate by itself, on real files in a scratch directory.

mod invariants;
mod recorder;
mod replay;
mod turns;

use std::fs;
use std::path::PathBuf;

use skilljail_undo::{Outcome, Result, StoredJournal, UndoConfig, UndoEnv, list_journals, undo};
use tempfile::TempDir;

/// Holds `project/`, which the skill may write, `outside/`, which it may not, and the state.
struct Scratch {
    _dir: TempDir,
    root: PathBuf,
    config: UndoConfig,
}

impl UndoEnv for Scratch {
    fn journals_dir(&self) -> PathBuf {
        self.path("state/undo")
    }

    fn session_dir(&self, session: &str) -> Result<PathBuf> {
        Ok(self.path("state/sessions").join(session))
    }

    fn undo_config(&self) -> Result<UndoConfig> {
        Ok(self.config)
    }

    fn stop_jails(&self, _session: &str, _skill_id: &str) {}
}

impl Scratch {
    fn new() -> Self {
        let dir = TempDir::new().unwrap();
        let root = dir.path().canonicalize().unwrap();
        invariants::populate(&root);
        Self { _dir: dir, root, config: UndoConfig::default() }
    }

    fn path(&self, relative: &str) -> PathBuf {
        self.root.join(relative)
    }

    fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative)).unwrap()
    }

    /// The oldest comes first.
    fn journals(&self) -> Vec<StoredJournal> {
        let mut journals = list_journals(self);
        journals.sort_by_key(|journal| journal.header.began);
        journals
    }

    /// Undoes the latest activation, and returns each path's outcome.
    fn undo_latest(&self) -> Vec<(PathBuf, Outcome)> {
        let items = undo(self, self.journals().last().unwrap(), |_| None).unwrap().into_iter();
        items.map(|it| (it.path.strip_prefix(&self.root).unwrap().into(), it.outcome)).collect()
    }

    /// The content of every journal and backup.
    fn stored(&self) -> String {
        let (mut pending, mut text) = (vec![self.journals_dir()], String::new());
        while let Some(path) = pending.pop() {
            text += &fs::read_to_string(&path).unwrap_or_default();
            pending.extend(fs::read_dir(path).into_iter().flatten().map(|it| it.unwrap().path()));
        }
        text
    }
}
