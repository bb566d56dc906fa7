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
        let paths: &[&Path] = match change {
            Change::Touch(path) | Change::Write(path) | Change::Remove(path) => &[path],
            // `from` is removed or replaced, or gets a second name by which it can be written.
            Change::Link { from, to } | Change::Move { from, to, .. } => &[from, to],
        };
        // Even `git status` writes in `.git`, and the broker lets nothing in that a program would load.
        let is_in_git = |path: &Path| path.iter().any(|name| name == ".git");
        self.mark(store, |root| paths.iter().any(|it| it.starts_with(root) && !is_in_git(it)))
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

#[cfg(test)]
mod tests {
    use skilljail_core::host_env::HostEnv;

    use super::*;

    fn marks_project(change: impl Fn(&Path) -> Change) -> bool {
        let home = tempfile::tempdir().unwrap();
        let env = [("HOME".into(), home.path().to_string_lossy().into())].into();
        let host = HostEnv::new(env, home.path().join("install")).unwrap();
        let (store, project) = (Store { machine: &host }, host.home.join("project"));
        ChangeMarks::new(std::slice::from_ref(&project)).before(store, &change(&project)).unwrap();
        store.has_changed(&[&project])
    }

    #[test]
    fn a_link_or_a_rename_into_the_git_directory_is_a_change_unless_it_starts_there() {
        for (from, is_change) in [("check.sh", true), (".git/objects/tmp", false)] {
            let ends = |project: &Path| (project.join(from), project.join(".git/objects/ab"));
            let link = |project: &Path| {
                let (from, to) = ends(project);
                Change::Link { from, to }
            };
            let exchange = |project: &Path| {
                let (from, to) = ends(project);
                Change::Move { from, to, exchange: true }
            };
            assert_eq!([marks_project(link), marks_project(exchange)], [is_change; 2], "{from}");
        }
    }
}
