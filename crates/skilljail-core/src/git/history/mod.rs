//! Decides which versions of a protected file git may restore: only those that no jail can have made.
//!
//! A jail can commit any content, on any branch, without touching the file itself. So a version is
//! trusted only if it is on an allowlist, which SkillJail's state holds for each repository:
//!
//! - everything that the repository held before any jail first wrote to it;
//! - what the user has committed between jails;
//! - what has been at the protected path itself, where no jail can write.

mod missed_update;
mod record;
mod record_dir;
mod version;
mod worktree_check;

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use record::{IdleSnapshot, TrustRecord};
use record_dir::{RecordDir, RepositoryKey};
use version::{Version, matches};

use super::ReadError;
pub use super::entry::Entry;
pub use super::layout::git_directory_of;
use super::layout::is_repository;
use super::repository::Repository;
use super::settings_check::is_projects_url;
use super::user_config;
use crate::host_env::HostEnv;
use crate::path::CanonicalPath;
use crate::policy::{Access, FsPolicy, Refusal};

/// Why git may not write a version of a protected file.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum HistoryError {
    #[error("it is protected, and git may only restore a version that no jail can have made")]
    NotCommitted,
    #[error("it is protected, and git's history of it cannot be checked: {0}")]
    Unreadable(#[from] ReadError),
}

/// A repository that this jail may be writing.
struct OpenRepository {
    git_dir: PathBuf,
    writers_lock: File,
    record: TrustRecord,
}

/// One jail's view of the trusted history of the repositories that it touches.
pub struct History {
    records: RecordDir,
    open: HashMap<RepositoryKey, OpenRepository>,
    /// Paths that no trusted commit has. They are cached because finding that out reads every commit.
    untracked: HashSet<CanonicalPath>,
    /// The git directory of each worktree whose `.git` file is gone. `git worktree remove` may
    /// delete that file before the protected files.
    unlinked_worktrees: HashMap<PathBuf, PathBuf>,
}

/// Who made a repository, which decides whether the history that it comes with is trusted.
#[derive(Clone, Copy, PartialEq)]
enum Creator {
    User,
    Jail,
}

/// The checkout that holds a file.
struct Checkout<'a> {
    /// A linked worktree's own, or else the same as `common_dir`.
    git_dir: PathBuf,
    common_dir: CanonicalPath,
    /// The file's path below the top of the checkout.
    relative: &'a Path,
}

fn is_clone_of_project(fs: &FsPolicy, git_dir: &Path) -> bool {
    let mut settings = user_config::read(&git_dir.join("config")).into_iter().flatten();
    settings.any(|it| it.shape() == "remote.*.url" && is_projects_url(fs, &it.value))
}

fn is_readable(fs: &FsPolicy, git_dir: &CanonicalPath) -> bool {
    ["HEAD", "objects"].iter().all(|name| fs.decide(Access::Read, &git_dir.child(name)).is_ok())
}

fn is_protected(fs: &FsPolicy, path: &CanonicalPath) -> bool {
    let decision = fs.decide(Access::Write, path);
    matches!(decision, Err(Refusal::Sensitive { .. } | Refusal::RunsOutside(_)))
}

impl History {
    pub fn of(host: &HostEnv) -> Self {
        Self {
            records: RecordDir(host.state.join("history")),
            open: HashMap::new(),
            untracked: HashSet::new(),
            unlinked_worktrees: HashMap::new(),
        }
    }

    /// Records what is trusted in `git_dir`. Call this before a jail first writes there.
    pub fn begin_writing(&mut self, fs: &FsPolicy, git_dir: &Path) -> io::Result<()> {
        self.open(fs, git_dir, Creator::User).map(drop)
    }

    /// For a repository that a jail created with no broker watching: none of its history is trusted.
    pub fn disown(&mut self, fs: &FsPolicy, git_dir: &Path) -> io::Result<()> {
        self.open(fs, git_dir, Creator::Jail).map(drop)
    }

    fn open(
        &mut self,
        fs: &FsPolicy,
        git_dir: &Path,
        creator: Creator,
    ) -> io::Result<RepositoryKey> {
        let (records, key) = (&self.records, RepositoryKey::of(git_dir)?);
        if self.open.contains_key(&key) {
            return Ok(key);
        }
        let _lock = records.lock()?;
        let may_trust = creator == Creator::User && is_repository(git_dir, None);
        let initial = || TrustRecord::initial(&mut Repository::open(git_dir)?, records.load_all());
        let record = records.load(&key).or_else(|| may_trust.then(initial)?.ok());
        // If the repository cannot be read before the jail writes to it, nothing in it is trusted.
        let mut record = record.unwrap_or_default();
        if may_trust {
            let is_projects = git_dir == &**fs.git_directory();
            let checkout = git_dir.parent().filter(|_| !is_projects).unwrap_or(fs.project());
            record.add_users_commits(git_dir, |path| {
                is_protected(fs, &CanonicalPath::lexical(checkout.join(path)))
            });
        }
        record.idle = None;
        records.save(&key, &record)?;
        let writers_lock = records.lock_as_writer(&key)?;
        self.open
            .insert(key.clone(), OpenRepository { git_dir: git_dir.into(), writers_lock, record });
        self.untracked.clear();
        Ok(key)
    }

    /// Call this when the jail's command has ended. A failure here only means that less of what the
    /// user commits next is trusted.
    pub fn end_writing(&mut self) {
        let records = &self.records;
        for (key, OpenRepository { git_dir, writers_lock, .. }) in self.open.drain() {
            let (Ok(_lock), Some(mut record)) = (records.lock(), records.load(&key)) else {
                continue;
            };
            if RepositoryKey::of(&git_dir).is_ok_and(|current| current == key) {
                let tips = Repository::open(&git_dir).and_then(|mut it| it.tips());
                record.add_jails_tips(&tips.unwrap_or_default());
                let is_last_writer =
                    writers_lock.unlock().is_ok() && writers_lock.try_lock().is_ok();
                record.idle = is_last_writer.then(|| IdleSnapshot::take(&git_dir));
                let _ = records.save(&key, &record);
            }
            // Closing would not release the `flock` while a child that another thread has forked
            // still has a copy of the file descriptor.
            let _ = writers_lock.unlock();
        }
    }

    /// Call this before a worktree's `.git` file is removed.
    pub fn before_removing_pointer(&mut self, pointer: &Path) {
        if let Some(checkout) = pointer.parent()
            && let Some(git_dir) = git_directory_of(checkout)
        {
            self.unlinked_worktrees.insert(checkout.into(), git_dir);
        }
    }

    /// The checkout that holds `path`, if the jail may read its repository.
    fn checkout_of<'a>(&self, fs: &FsPolicy, path: &'a Path) -> Option<Checkout<'a>> {
        let git_dir_of = |dir: &Path| {
            git_directory_of(dir).or_else(|| self.unlinked_worktrees.get(dir).cloned())
        };
        let (top, git_dir) =
            path.ancestors().skip(1).find_map(|dir| Some((dir, git_dir_of(dir)?)))?;
        let head = CanonicalPath::resolve(&git_dir.join("HEAD")).ok()?;
        let common_dir = fs.repository_holding(&head)?;
        // Writes to the jail's private directories are not checked, so a repository there has no
        // trusted history. Nor has one that the jail may not read, such as one above the workspace.
        let is_visible = !fs.is_private(&head) && is_readable(fs, &common_dir);
        is_visible.then_some(Checkout {
            git_dir,
            common_dir,
            relative: path.strip_prefix(top).ok()?,
        })
    }

    /// Opens the repository whose checkout holds `path`. Also returns `path` relative to the checkout.
    fn locate<'a>(&mut self, fs: &FsPolicy, path: &'a Path) -> Option<(RepositoryKey, &'a Path)> {
        let Checkout { common_dir, relative, .. } = self.checkout_of(fs, path)?;
        Some((self.open(fs, &common_dir, Creator::User).ok()?, relative))
    }

    /// Whether `HEAD` has `entry` at `path`. That implies no trust: a jail can move `HEAD`.
    pub fn is_in_head(&self, fs: &FsPolicy, path: &Path, entry: Entry) -> bool {
        let compare = |Checkout { git_dir, relative, .. }| {
            let mut repository = Repository::open(&git_dir).ok()?;
            let tree = *repository.trees_named("HEAD").ok()?.first()?;
            let (mode, id) = repository.find(tree, relative).ok()??;
            Some(matches(entry, mode, id))
        };
        self.checkout_of(fs, path).and_then(compare) == Some(true)
    }

    /// Whether trusted history has `entry` at `path`.
    pub fn was_committed(&mut self, fs: &FsPolicy, path: &CanonicalPath, entry: Entry) -> bool {
        self.verify_committed(fs, path, entry).is_ok()
    }

    /// [`Self::was_committed`], with the reason if it was not.
    pub fn verify_committed(
        &mut self,
        fs: &FsPolicy,
        path: &CanonicalPath,
        entry: Entry,
    ) -> Result<(), HistoryError> {
        if !self.untracked.contains(path) && self.search(fs, path, entry)? {
            return Ok(());
        }
        if matches!(entry, Entry::Anything) {
            self.untracked.insert(path.clone());
        }
        Err(HistoryError::NotCommitted)
    }

    fn search(
        &mut self,
        fs: &FsPolicy,
        path: &CanonicalPath,
        wanted: Entry,
    ) -> Result<bool, ReadError> {
        let Some((key, relative)) = self.locate(fs, path) else { return Ok(false) };
        let (own, git_dir) = (fs.git_directory(), &self.open[&key].git_dir);
        // A clone of the project is as good as a worktree of it.
        let is_clone =
            *git_dir != **own && is_clone_of_project(fs, git_dir) && is_readable(fs, own);
        let projects = is_clone.then(|| self.open(fs, own, Creator::User).ok()).flatten();
        Ok(self.search_in(fs, &key, path, relative, wanted)?
            || projects
                .map_or(Ok(false), |key| self.search_in(fs, &key, path, relative, wanted))?)
    }

    fn search_in(
        &self,
        fs: &FsPolicy,
        key: &RepositoryKey,
        path: &CanonicalPath,
        relative: &Path,
        wanted: Entry,
    ) -> Result<bool, ReadError> {
        let OpenRepository { git_dir, record, .. } = &self.open[key];
        // A new worktree may get the version that is protected in the project's own checkout.
        let is_in_project = || {
            let original = fs.project().child(relative);
            let is_wanted = |it: Version| it.id().is_some_and(|id| matches(wanted, it.mode, id));
            *git_dir == **fs.git_directory()
                && original != *path
                && is_protected(fs, &original)
                && fs.decide(Access::Read, &original).is_ok()
                && Version::at(&original).is_some_and(is_wanted)
        };
        Ok(record.has_version(relative, wanted)
            || is_in_project()
            || record.search_commits(&mut Repository::open(git_dir)?, relative, wanted)?)
    }

    /// Whether the file at `path`, or every file in the directory there, is a trusted version.
    pub fn matches_committed(&mut self, fs: &FsPolicy, path: &CanonicalPath) -> bool {
        if let Some(version) = Version::at(path) {
            return self.was_committed(fs, path, version.as_entry());
        }
        path.read_dir().is_ok_and(|mut children| {
            children.all(|child| {
                child.is_ok_and(|it| self.matches_committed(fs, &path.child(it.file_name())))
            })
        })
    }

    /// Trusts the version that is at the protected `path`. Call this before git removes the file,
    /// since git may restore it later.
    pub fn note_version(&mut self, fs: &FsPolicy, path: &CanonicalPath) {
        if let Some((key, relative)) = self.locate(fs, path)
            && let Some(version) = Version::at(path)
            && let Some(id) = version.id()
            && !self.open[&key].record.has_version(relative, version.as_entry())
        {
            self.update_record(&key, |record| record.add_version(relative, version.mode, id));
        }
    }

    /// Makes the same change to an open repository's record, and to the stored one.
    fn update_record(&mut self, key: &RepositoryKey, change: impl Fn(&mut TrustRecord)) {
        self.open.get_mut(key).into_iter().for_each(|open| change(&mut open.record));
        if let (Ok(_lock), Some(mut stored)) = (self.records.lock(), self.records.load(key)) {
            change(&mut stored);
            let _ = self.records.save(key, &stored);
        }
    }
}

impl Drop for History {
    fn drop(&mut self) {
        self.end_writing();
    }
}
