//! Keeps a commit from undoing an update that git could not make to a protected file.
//!
//! After such a `git pull`, the branch has the new version and the checkout the old. To git that
//! looks like the user's own edit, which `git commit -a` takes.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use gix_hash::ObjectId;
use serde::{Deserialize, Serialize};

use super::History;
use super::record_dir::RepositoryKey;
use super::version::Version;
use crate::git::ReadError;
use crate::git::repository::{Repository, loose_path};
use crate::path::CanonicalPath;
use crate::policy::{Access, FsPolicy};
use crate::skill::sha256;

const MAX_MISSED_UPDATES: usize = 200;
/// File times come from the kernel's coarse clock, which can lag the real one by this much.
const CLOCK_SLACK: Duration = Duration::from_millis(20);

#[derive(Clone, Serialize, Deserialize)]
pub struct MissedUpdate {
    file: String,
    /// The same, below the top of its checkout.
    relative: String,
    /// The [`digest`] of what stayed at that path. `None` if git could not create the file.
    kept: Option<String>,
    at: SystemTime,
}

/// Ignores carriage returns, which `core.autocrlf` adds to a checkout.
fn digest(mut content: Vec<u8>) -> String {
    content.retain(|byte| *byte != b'\r');
    sha256(&content)
}

impl MissedUpdate {
    /// Whether `commit` goes back from a parent's version to the one that was kept.
    fn is_undone_by(
        &self,
        repository: &mut Repository,
        commit: ObjectId,
    ) -> Result<bool, ReadError> {
        let parents = repository.commit(commit)?.parents;
        let mut has_kept = |commit| -> Result<bool, ReadError> {
            let tree = repository.commit(commit)?.tree;
            let found = repository.find(tree, Path::new(&self.relative))?;
            Ok(found.map(|(_, id)| repository.blob(id)).transpose()?.map(digest) == self.kept)
        };
        Ok(has_kept(commit)? && parents.into_iter().any(|it| matches!(has_kept(it), Ok(false))))
    }
}

impl History {
    /// Call this when git believes that it has changed the protected `path`, and has not.
    pub fn note_missed_update(&mut self, fs: &FsPolicy, path: &CanonicalPath) {
        // Whether a commit is refused would tell the jail if it has guessed a secret.
        if fs.decide(Access::Read, path).is_err()
            && path.exists()
            && !self.matches_committed(fs, path)
        {
            return;
        }
        let Some((key, relative)) = self.locate(fs, path) else { return };
        let new = MissedUpdate {
            file: path.to_string_lossy().into(),
            relative: relative.to_string_lossy().into(),
            kept: Version::at(path).map(|version| digest(version.content)),
            at: SystemTime::now() - CLOCK_SLACK,
        };
        self.update_record(&key, |record| {
            record.missed_updates.retain(|old| old.file != new.file);
            record.missed_updates.insert(0, new.clone());
            record.missed_updates.truncate(MAX_MISSED_UPDATES);
        });
    }

    /// Call this when git does change `path`.
    pub fn forget_missed_update(&mut self, fs: &FsPolicy, path: &CanonicalPath) {
        let is_it = |missed: &MissedUpdate| missed.file == path.to_string_lossy();
        if let Some((key, _)) = self.locate(fs, path)
            && self.open[&key].record.missed_updates.iter().any(is_it)
        {
            self.update_record(&key, |record| record.missed_updates.retain(|it| !is_it(it)));
        }
    }

    /// The files whose missed update `commit` would undo, if it is a new one. `reference` is the
    /// file of the ref that is about to point to it.
    pub fn updates_undone_by(
        &self,
        fs: &FsPolicy,
        reference: &CanonicalPath,
        commit: &str,
    ) -> Vec<PathBuf> {
        let find = || {
            let git_dir = &fs.repository_holding(reference)?;
            let missed = &self.open.get(&RepositoryKey::of(git_dir).ok()?)?.record.missed_updates;
            let commit: ObjectId = commit.parse().ok().filter(|_| !missed.is_empty())?;
            let made =
                loose_path(&git_dir.join("objects"), commit).metadata().ok()?.modified().ok()?;
            let mut repository = Repository::open(git_dir).ok()?;
            let undone = missed.iter().filter(|it| {
                made >= it.at && it.is_undone_by(&mut repository, commit).is_ok_and(|yes| yes)
            });
            Some(undone.map(|it| PathBuf::from(&it.file)).collect())
        };
        find().unwrap_or_default()
    }
}
