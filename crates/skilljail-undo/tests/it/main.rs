//! The undo crate by itself, on real files in a scratch directory.

mod budget;
mod invariants;
mod large;
#[cfg(target_os = "linux")]
mod last_copy;
mod recorder;
mod replay;
mod turns;

use std::cell::RefCell;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use skilljail_undo::{
    Eviction, EvictionCause, HasWriter, Outcome, Result, StoredJournal, UndoConfig, UndoEnv,
    list_journals, undo,
};
use tempfile::TempDir;

/// Says of every file that no process has it open for writing.
const CLOSED: HasWriter = |_| Some(false);

/// The regular files below `root`. No symlink is followed.
fn regular_files(root: &Path) -> Vec<PathBuf> {
    let (mut dirs, mut files) = (vec![root.to_owned()], Vec::new());
    while let Some(dir) = dirs.pop() {
        for entry in fs::read_dir(dir).into_iter().flatten().map(|entry| entry.unwrap()) {
            let kind = entry.file_type().unwrap();
            dirs.extend(kind.is_dir().then(|| entry.path()));
            files.extend(kind.is_file().then(|| entry.path()));
        }
    }
    files
}

/// Holds `project/`, which the skill may write, `outside/`, which it may not, and the state.
struct Scratch {
    _dir: TempDir,
    root: PathBuf,
    config: UndoConfig,
    evictions: RefCell<Vec<EvictionCause>>,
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

    fn retention_time(&self) -> SystemTime {
        SystemTime::now()
    }

    fn log_eviction(&self, eviction: Eviction) {
        self.evictions.borrow_mut().push(eviction.cause);
    }
}

impl Scratch {
    fn new() -> Self {
        Self::under(&std::env::temp_dir())
    }

    fn under(parent: &Path) -> Self {
        let dir = TempDir::new_in(parent).unwrap();
        let root = dir.path().canonicalize().unwrap();
        invariants::populate(&root);
        Self { _dir: dir, root, config: UndoConfig::default(), evictions: RefCell::default() }
    }

    fn path(&self, relative: &str) -> PathBuf {
        self.root.join(relative)
    }

    fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative)).unwrap()
    }

    /// Creates a file of `kib` KiB, and its directory, with no recorder's knowledge.
    fn fill(&self, relative: &str, kib: usize) {
        fs::create_dir_all(self.path(relative).parent().unwrap()).unwrap();
        fs::write(self.path(relative), "x".repeat(kib << 10)).unwrap();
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
        let files = regular_files(&self.journals_dir());
        files.iter().map(|file| fs::read_to_string(file).unwrap_or_default()).collect()
    }
}
