//! Which versions of a protected file git may put back: only those that no jail can have made.
//!
//! A jail can write any commit, on any branch, without touching the file itself. So history counts
//! only from an allowlist, which is kept in SkillJail's state for each repository:
//!
//! - all that it held before any jail first wrote to it;
//! - what the user has committed between jails;
//! - what has stood at the protected path itself, where no jail can write.

mod checkout;
mod objects;
mod record;

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use objects::{Git, Objects, matches, object_id};
use record::{Idle, Record};

use super::layout::is_repository;
use crate::folder::make_folder;
use crate::host_env::HostEnv;
use crate::input::{consult, entries, read_bytes};
use crate::path::CanonicalPath;
use crate::policy::{Access, Files, Policy, Refusal};
use crate::programs::is_program;
use crate::record::{load, save};

const MAX_FILE_BYTES: u64 = 16 << 20;

/// What a path is asked to have been.
#[derive(Clone, Copy)]
pub enum Entry<'a> {
    Anything,
    File(&'a [u8]),
    Link(&'a [u8]),
}

/// Where the records are, and what reads the repositories.
#[derive(Clone, Debug, Default)]
pub struct Store {
    /// An installed git, which no jail can change.
    git: Option<PathBuf>,
    folder: PathBuf,
}

impl Store {
    pub fn new(host: &HostEnv, policy: &Policy) -> Self {
        let folders = policy.programs.path.iter().map(|it| &**it).chain([Path::new("/usr/bin")]);
        let gits = folders.map(|folder| folder.join("git")).filter(|git| is_program(git));
        let files = &policy.files;
        let git = gits
            .filter_map(|git| CanonicalPath::resolve(&git).ok())
            .find(|git| !files.in_workspace(git) && files.decide(Access::Write, git).is_err());
        Self { git: git.map(|git| git.to_path_buf()), folder: host.state.join("history") }
    }

    fn git<'a>(&'a self, repository: &'a Path) -> Option<Git<'a>> {
        let program = self.git.as_deref().filter(|_| is_repository(repository, None))?;
        Some(Git { program, repository })
    }

    /// Keeps other jails from changing any record until the file is dropped.
    fn lock(&self) -> io::Result<File> {
        make_folder(&self.folder)?;
        let lock = File::create(self.folder.join("lock"))?;
        lock.lock().map(|()| lock)
    }

    fn file(&self, key: &str) -> PathBuf {
        self.folder.join(format!("{key}.json"))
    }

    /// A damaged record trusts nothing, and is not mistaken for a repository that is new.
    fn read(&self, key: &str) -> Option<Record> {
        load(&self.file(key)).unwrap_or_else(|_| Some(Record::default()))
    }
}

/// A repository that this jail may be writing.
struct Open {
    repository: PathBuf,
    /// Every such jail has a shared lock on this file.
    writers: File,
    record: Record,
}

pub struct History {
    store: Store,
    open: HashMap<String, Open>,
    /// A search that fails reads every commit, so its answer is kept.
    never_tracked: HashSet<CanonicalPath>,
    /// Worktrees whose `.git` file has gone, with where it led. Git may remove that first.
    former: HashMap<PathBuf, PathBuf>,
}

/// By inode and time of birth, so that moving a repository does not make its history old.
fn key_of(repository: &Path) -> io::Result<String> {
    let folder = repository.symlink_metadata()?;
    let born = folder.created().ok().and_then(|born| born.duration_since(UNIX_EPOCH).ok());
    Ok(format!("{}-{}", folder.ino(), born.map_or(folder.dev().into(), |born| born.as_nanos())))
}

fn is_protected(files: &Files, path: &Path) -> bool {
    let verdict = files.decide(Access::Write, &CanonicalPath::assume(path));
    matches!(verdict, Err(Refusal::Sensitive { .. } | Refusal::RunsOutside(_)))
}

impl History {
    pub fn new(store: Store) -> Self {
        Self { store, open: HashMap::new(), never_tracked: HashSet::new(), former: HashMap::new() }
    }

    /// Must be called before a jail writes to the git directory `repository`.
    pub fn begin_writing(&mut self, files: &Files, repository: &Path) -> io::Result<()> {
        self.open(files, repository, true).map(drop)
    }

    /// For a repository that a jail has made unseen. None of its history counts.
    pub fn disown(&mut self, files: &Files, repository: &Path) -> io::Result<()> {
        self.open(files, repository, false).map(drop)
    }

    fn open(&mut self, files: &Files, repository: &Path, is_users: bool) -> io::Result<String> {
        let (store, key) = (&self.store, key_of(repository)?);
        if self.open.contains_key(&key) {
            return Ok(key);
        }
        let (_lock, git) = (store.lock()?, store.git(repository).filter(|_| is_users));
        let mut record = store.read(&key).unwrap_or_else(|| {
            let others = entries(&store.folder).into_iter().filter_map(|file| load(&file).ok()?);
            git.map(|git| Record::first(git, others)).unwrap_or_default()
        });
        if let Some(git) = git {
            let is_own = repository == &**files.git_directory();
            let checkout = repository.parent().filter(|_| !is_own).unwrap_or(files.project());
            record.catch_up(git, |path| is_protected(files, &checkout.join(path)));
        }
        record.idle = None;
        save(&store.file(&key), &record)?;
        let writers = File::create(store.folder.join(format!("{key}.writers")))?;
        writers.lock_shared()?;
        self.open.insert(key.clone(), Open { repository: repository.into(), writers, record });
        self.never_tracked.clear();
        Ok(key)
    }

    /// The jail's command has ended. If this fails, less of what the user does next is trusted.
    pub fn end_writing(&mut self) {
        let store = &self.store;
        for (key, Open { repository, writers, .. }) in self.open.drain() {
            let (Ok(_lock), Some(mut record)) = (store.lock(), store.read(&key)) else { continue };
            if key_of(&repository).is_ok_and(|now| now == key) {
                let tips = store.git(&repository).map(Git::tips).unwrap_or_default();
                record
                    .left_by_jails
                    .extend(tips.into_iter().filter(|it| !record.baseline.contains(it)));
                let is_last = writers.unlock().is_ok() && writers.try_lock().is_ok();
                record.idle = is_last.then(|| Idle::now(&repository));
                let _ = save(&store.file(&key), &record);
            }
            // Under the lock, since a child that is being started has a copy of the descriptor.
            let _ = writers.unlock();
        }
    }

    pub fn before_removing_pointer(&mut self, pointer: &Path) {
        let checkout = pointer.parent();
        self.former.extend(checkout.and_then(|it| Some((it.into(), git_directory_of(it)?))));
    }

    /// The key of the repository whose checkout holds `path`, and the path within that checkout.
    fn locate<'a>(&mut self, files: &Files, path: &'a Path) -> Option<(String, &'a Path)> {
        let known =
            |folder: &Path| git_directory_of(folder).or_else(|| self.former.get(folder).cloned());
        let (checkout, git_directory) =
            path.ancestors().skip(1).find_map(|folder| Some((folder, known(folder)?)))?;
        let inside = CanonicalPath::resolve(&git_directory.join("HEAD")).ok()?;
        // Nothing is vetted in private storage, so a repository there has no history to trust. Nor
        // has one above the workspace, which is out of the jail's view.
        let is_in_view = !files.is_private(&inside) && files.decide(Access::Read, &inside).is_ok();
        let repository = repository_holding(&inside).filter(|_| is_in_view)?;
        Some((self.open(files, repository, true).ok()?, path.strip_prefix(checkout).ok()?))
    }

    /// Whether trusted history has `entry` at this path of its checkout.
    pub fn had(&mut self, files: &Files, path: &CanonicalPath, entry: Entry) -> bool {
        let had = !self.never_tracked.contains(path) && self.search(files, path, entry).is_some();
        if !had && matches!(entry, Entry::Anything) {
            self.never_tracked.insert(path.clone());
        }
        had
    }

    fn search(&mut self, files: &Files, path: &CanonicalPath, wanted: Entry) -> Option<()> {
        let (key, inside) = self.locate(files, path)?;
        let Open { repository, record, .. } = &self.open[&key];
        let mode = if matches!(wanted, Entry::Link(_)) { "120000" } else { "100644" };
        let name = version_name(inside, matches!(wanted, Entry::Link(_)));
        let is_noted =
            |(path, blob): &(String, String)| *path == name && matches(wanted, mode, blob);
        // A new worktree gets what stands protected in the project itself.
        let is_in_project = || {
            let own = files.project().join(inside);
            *repository == **files.git_directory()
                && own != **path
                && is_protected(files, &own)
                && files.decide(Access::Read, &CanonicalPath::assume(&own)).is_ok()
                && current(&own).is_some_and(|(mode, content)| {
                    matches(wanted, mode, &object_id("blob", &content, 40))
                })
        };
        let is_committed = || {
            let objects = self.store.git(repository).and_then(|git| Objects::open(git.command()));
            objects.is_some_and(|mut objects| {
                (matches!(wanted, Entry::Anything)
                    && objects.search(&record.checked_out, false, inside, wanted))
                    || objects.search(&record.baseline, true, inside, wanted)
            })
        };
        (record.versions.iter().any(is_noted) || is_in_project() || is_committed()).then_some(())
    }

    /// Whether what is at `path` now is, to the last file, what trusted history has there.
    pub fn has_as_it_is(&mut self, files: &Files, path: &CanonicalPath) -> bool {
        match current(path) {
            Some(("120000", target)) => self.had(files, path, Entry::Link(&target)),
            Some((_, content)) => self.had(files, path, Entry::File(&content)),
            None => path.read_dir().is_ok_and(|mut inside| {
                inside.all(|entry| {
                    entry
                        .is_ok_and(|it| self.has_as_it_is(files, &CanonicalPath::assume(it.path())))
                })
            }),
        }
    }

    /// git is about to remove the protected file at `path`, and may want to put it back later.
    pub fn note_version(&mut self, files: &Files, path: &CanonicalPath) {
        let (Some((key, inside)), Some((mode, content))) =
            (self.locate(files, path), current(path))
        else {
            return;
        };
        let version = (version_name(inside, mode == "120000"), object_id("blob", &content, 64));
        let is_new =
            self.open.get_mut(&key).is_some_and(|it| it.record.versions.insert(version.clone()));
        if is_new && let (Ok(_lock), Some(mut record)) = (self.store.lock(), self.store.read(&key))
        {
            record.versions.insert(version);
            let _ = save(&self.store.file(&key), &record);
        }
    }
}

impl Drop for History {
    fn drop(&mut self) {
        self.end_writing();
    }
}

/// A file's text must not pass for a symlink's target, so a symlink is noted under another name.
fn version_name(inside: &Path, is_link: bool) -> String {
    format!("{}{}", inside.to_string_lossy(), if is_link { "/" } else { "" })
}

/// The mode and the blob that git would store for the file or symlink at `path`.
fn current(path: &Path) -> Option<(&'static str, Vec<u8>)> {
    match path.read_link() {
        Ok(target) => Some(("120000", target.into_os_string().into_encoded_bytes())),
        Err(_) => Some(("100644", read_bytes(path, MAX_FILE_BYTES).ok()?)),
    }
}

/// The git directory of the checkout whose top is `checkout`, if it is one.
pub fn git_directory_of(checkout: &Path) -> Option<PathBuf> {
    let entry = Some(checkout.join(".git")).filter(|entry| entry.exists())?;
    let pointed = consult(&entry)
        .and_then(|text| Some(checkout.join(text.strip_prefix("gitdir: ")?.trim_end())));
    pointed.or(Some(entry))
}

/// The git directory that `path` lies in: `.git`, or a submodule's below it.
pub fn repository_holding(path: &CanonicalPath) -> Option<&Path> {
    let top = path
        .ancestors()
        .skip(1)
        .filter(|folder| folder.file_name().is_some_and(|name| name.eq_ignore_ascii_case(".git")))
        .last()?;
    let is_submodule = |folder: &&Path| {
        folder.starts_with(top.join("modules"))
            && folder.join("config").exists()
            && is_repository(folder, None)
    };
    Some(path.ancestors().find(is_submodule).unwrap_or(top))
}
