//! Predicts which untrusted protected files git would create if it checked out a commit outside any
//! jail, as it does for the client's worktrees.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::History;
use super::version::Version;
use crate::git::ReadError;
use crate::git::layout::is_repository;
use crate::git::repository::{Mode, Repository, TreeEntry};
use crate::policy::{FileKind, FsPolicy, Refusal};

impl History {
    /// The protected files in the ref `revision` whose content a jail could have made, relative to
    /// the checkout. `git_dir` belongs to the worktree whose `HEAD` is meant.
    ///
    /// A ref that does not exist has none. An error means that any protected file could be there.
    pub fn untrusted_in_checkout(
        &mut self,
        fs: &FsPolicy,
        git_dir: &Path,
        revision: &str,
    ) -> Result<Vec<PathBuf>, ReadError> {
        let mut untrusted = Vec::new();
        if is_repository(git_dir, None) {
            let mut repository = Repository::open(git_dir)?;
            repository.require_agreement_with_git()?;
            for tree in repository.trees_named(revision)? {
                let files = repository.files(tree, None)?;
                untrusted.extend(self.untrusted_among(fs, &mut repository, &files));
            }
        }
        Ok(untrusted)
    }

    fn untrusted_among(
        &mut self,
        fs: &FsPolicy,
        repository: &mut Repository,
        files: &[TreeEntry],
    ) -> Vec<PathBuf> {
        // Each file is judged as if it were at the same place in the project.
        let in_project = |file: &TreeEntry| fs.project().child(&file.path);
        let is_protected = |file: &TreeEntry| {
            let kind = if file.mode == Mode::Symlink { FileKind::Special } else { FileKind::File };
            match fs.decide_write(&in_project(file), kind) {
                Err(Refusal::Sensitive { class, .. }) => class.is_persistence(),
                Err(Refusal::RunsOutside(_)) => true,
                _ => false,
            }
        };
        let mut pending: Vec<_> = files.iter().filter(|file| is_protected(file)).collect();
        let (mut seen, mut untrusted) = (HashSet::new(), Vec::new());
        while let Some(file) = pending.pop() {
            if !seen.insert(file) {
                continue;
            }
            let path = in_project(file);
            let content = repository.blob(file.id).ok();
            let version = content.map(|content| Version { mode: file.mode, content });
            if version.is_some() && is_protected(file) && version == Version::at(&path) {
                continue;
            }
            let entry = version.as_ref().map(Version::as_entry);
            match entry.filter(|entry| self.was_committed(fs, &path, *entry)) {
                // An older version can import or run files that are not protected today.
                Some(entry) => {
                    let referenced = fs.referenced_by(&path, entry);
                    pending.extend(
                        files.iter().filter(|it| in_project(it).is_within_any(&referenced)),
                    );
                }
                None => untrusted.extend(path.below(fs.project()).map(PathBuf::from)),
            }
        }
        untrusted
    }
}
