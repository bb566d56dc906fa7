//! Tells the store which directories a jail has changed, so that the user's hooks are jailed there.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use skilljail_core::mutex::lock_ignoring_poison;
use skilljail_jail::Change;
use skilljail_store::Store;

/// The jail's writable paths that it has not changed yet.
pub struct ChangeMarks(Mutex<Vec<PathBuf>>);

impl ChangeMarks {
    pub fn new(writable: &[PathBuf]) -> Self {
        Self(Mutex::new(writable.to_vec()))
    }

    pub fn before(&self, store: Store, change: &Change) -> skilljail_store::Result<()> {
        let (Change::Touch(path)
        | Change::Write(path)
        | Change::Remove(path)
        | Change::Link { to: path, .. }
        | Change::Move { to: path, .. }) = change;
        let path: &Path = path;
        // Even `git status` writes there, and the broker lets nothing in that a program would load.
        let is_gits = || path.iter().any(|name| name == ".git");
        self.mark(store, |root| path.starts_with(root) && !is_gits())
    }

    /// For a jail with no broker, whose changes are only seen afterwards.
    pub fn before_any(&self, store: Store) -> skilljail_store::Result<()> {
        self.mark(store, |_| true)
    }

    fn mark(
        &self,
        store: Store,
        is_changed: impl Fn(&Path) -> bool,
    ) -> skilljail_store::Result<()> {
        let mut unmarked = lock_ignoring_poison(&self.0);
        unmarked.iter().filter(|it| is_changed(it)).try_for_each(|it| store.mark_changed(it))?;
        unmarked.retain(|root| !is_changed(root));
        Ok(())
    }
}
