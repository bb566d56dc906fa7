//! Keeps undo from corrupting a git repository that the user has used since the skill changed it.
//!
//! The files in `.git` make sense only together. A loose ref that is put back hides a newer packed
//! ref, and an object that is removed breaks every later commit that refers to it.
//!
//! This module never runs git. It goes by file names and timestamps, and the start of `HEAD`.

use std::collections::{HashMap, HashSet};
use std::io::Read;
use std::path::Path;

use super::context::PlanContext;
use super::item::{Outcome, PlanItem, Reason};
use crate::stat::{FileStat, InodeKind, to_nanos};

/// Content-addressed storage. Restoring a file here cannot change what any ref points to.
const OBJECT_DIRS: [&str; 2] = ["objects", "lfs"];
/// Names below these are branch names, so one such as `objects` or `index` means nothing there.
const REF_DIRS: [&str; 2] = ["refs", "logs"];
/// Prefixes of the files that git writes even for a command like `git status` or `git fetch`.
const CACHE_FILES: [&str; 4] = ["index", "sharedindex.", "fsmonitor--daemon", "FETCH_HEAD"];

#[derive(PartialEq)]
enum GitFile {
    /// A `*.lock` file. Nothing depends on it, and a stale one would block git.
    Lockfile,
    /// In one of [`OBJECT_DIRS`].
    Object,
    /// One of [`CACHE_FILES`].
    Cache,
    /// Anything else: refs, `HEAD`, the config.
    State,
}

/// When anyone but the skill last wrote to a repository.
#[derive(Clone, Copy, Default)]
struct LastUse {
    any_write: Option<i64>,
    /// Not counting writes to [`GitFile::Cache`].
    real_change: Option<i64>,
}

/// The `.git` directory that `path` is in, or is.
pub fn git_dir_of(path: &Path) -> Option<&Path> {
    path.ancestors().find(|dir| dir.ends_with(".git"))
}

/// Leaves alone the paths in `.git` that the user's later work may depend on.
pub(super) fn protect_used_repositories(context: &PlanContext, items: &mut [PlanItem]) {
    let mut repositories: HashMap<&Path, Vec<usize>> = HashMap::new();
    for (index, item) in items.iter().enumerate() {
        if let Some(git_dir) = git_dir_of(&item.path) {
            repositories.entry(git_dir).or_default().push(index);
        }
    }
    let mut protected = Vec::new();
    for (git_dir, inside) in repositories {
        let repository =
            Repository { context, git_dir, items: inside.iter().map(|&it| &items[it]).collect() };
        let paths = repository.relied_on();
        protected.extend(inside.into_iter().filter(|&it| paths.contains(&*items[it].path)));
    }
    for index in protected {
        items[index].outcome = Outcome::LeftAlone(Reason::RepositoryUsed);
    }
}

struct Repository<'a> {
    context: &'a PlanContext<'a>,
    git_dir: &'a Path,
    items: Vec<&'a PlanItem>,
}

impl Repository<'_> {
    /// The paths that the skill changed before a use of the repository that may depend on them.
    fn relied_on(&self) -> HashSet<&Path> {
        let (last_use, is_broken) = (self.last_use(), self.skill_broke_head());
        let is_relied_on = |item: &PlanItem| {
            let used_at = match (self.classify(&item.path), &item.before) {
                (GitFile::Lockfile, _) => None,
                // Even `git status` leaves an index that refers to objects that the skill added.
                (_, None) => last_use.any_write,
                (GitFile::Object, Some(_)) => None,
                (GitFile::Cache | GitFile::State, Some(_)) => {
                    last_use.real_change.filter(|_| !is_broken)
                }
            };
            used_at >= Some(self.context.state.paths[&item.path].since)
        };
        let candidates = self.items.iter().filter(|item| item.is_put_back());
        let (relied_on, free): (Vec<&PlanItem>, Vec<_>) =
            candidates.partition(|item| is_relied_on(item));
        // A file that is only renamed back within the repository is not lost to it.
        let moved: HashSet<_> = free.iter().filter_map(|item| item.renamed_to.as_ref()).collect();
        let stays = |item: &&PlanItem| !(item.is_rename_target && moved.contains(&item.path));
        relied_on.into_iter().filter(stays).map(|item| &*item.path).collect()
    }

    /// git does not recognise a repository without a valid `HEAD`, so nobody can be using this one.
    fn skill_broke_head(&self) -> bool {
        let (head, mut text) = (self.git_dir.join("HEAD"), Vec::new());
        let _ =
            self.context.roots.open_file(&head).and_then(|it| it.take(40).read_to_end(&mut text));
        let is_commit = text.len() == 40 && text.iter().all(u8::is_ascii_hexdigit);
        !(is_commit || text.starts_with(b"ref: refs/"))
            && self.items.iter().any(|item| item.path == head)
    }

    fn classify(&self, path: &Path) -> GitFile {
        if path.extension().is_some_and(|extension| extension == "lock") {
            return GitFile::Lockfile;
        }
        let mut prefix = self.git_dir.to_owned();
        for name in path.strip_prefix(self.git_dir).unwrap_or(path) {
            prefix.push(name);
            let name = name.to_string_lossy();
            // The directory of a submodule or a worktree can have any name, `objects` included.
            let is_nested_repository =
                || matches!(self.context.roots.stat(&prefix.join("HEAD")), Ok(Some(_)));
            if REF_DIRS.contains(&&*name) {
                break;
            } else if OBJECT_DIRS.contains(&&*name) && !is_nested_repository() {
                return GitFile::Object;
            } else if CACHE_FILES.iter().any(|it| name.starts_with(it)) && !is_nested_repository() {
                return GitFile::Cache;
            }
        }
        GitFile::State
    }

    /// When `file` was written, if that was after the activation began.
    ///
    /// This is the earlier of mtime and ctime: a file that an undo restored has a new ctime but its
    /// old mtime, whereas git never backdates a file.
    fn written_since_began(&self, file: &FileStat) -> Option<i64> {
        let written = to_nanos(file.modified).min(file.changed);
        (file.kind != InodeKind::Folder && written >= self.context.began).then_some(written)
    }

    fn last_use(&self) -> LastUse {
        let mut last = LastUse::default();
        let mut note_write = |path: &Path, at: Option<i64>| {
            let class = at.map(|_| self.classify(path));
            if class != Some(GitFile::Lockfile) {
                last.any_write = last.any_write.max(at);
            }
            if class == Some(GitFile::State) {
                last.real_change = last.real_change.max(at);
            }
        };
        // A `before` state that was written during the activation can only be the user's.
        for (path, history) in &self.context.state.paths {
            let before = history.before.as_ref().filter(|_| path.starts_with(self.git_dir));
            note_write(path, before.and_then(|before| self.written_since_began(before)));
        }
        for item in &self.items {
            if matches!(item.outcome, Outcome::LeftAlone(_))
                && !self.context.state.paths[&item.path].matches_after(&item.now)
            {
                // A removed file has no timestamp, so its removal counts as the latest write.
                note_write(&item.path, Some(item.now.as_ref().map_or(i64::MAX, |now| now.changed)));
            }
        }
        let mut object_dirs = Vec::new();
        self.walk_other_files(self.git_dir, &mut note_write, |dir| {
            let has_objects = self.classify(dir) == GitFile::Object;
            object_dirs.extend((has_objects && dir.ends_with("objects")).then(|| dir.to_owned()));
            !has_objects
        });
        // Only new objects tell `git add` from `git status`. Objects are many, so they are walked
        // only when a cache file is the latest write.
        if last.any_write > last.real_change {
            for dir in &object_dirs {
                let mut note_object = |_: &Path, at| last.real_change = last.real_change.max(at);
                self.walk_other_files(dir, &mut note_object, |_| true);
            }
        }
        last
    }

    /// Calls `note_write` for each file below `top` that the skill did not change.
    fn walk_other_files(
        &self,
        top: &Path,
        note_write: &mut impl FnMut(&Path, Option<i64>),
        mut should_enter: impl FnMut(&Path) -> bool,
    ) {
        let (PlanContext { state, roots, .. }, mut pending) = (self.context, vec![top.to_owned()]);
        while let Some(path) = pending.pop() {
            let Ok(Some(stat)) = roots.stat(&path) else { continue };
            if stat.kind != InodeKind::Folder {
                let is_skills = state.paths.get(&path).is_some_and(|it| state.has_changed(it));
                note_write(&path, self.written_since_began(&stat).filter(|_| !is_skills));
            } else if should_enter(&path) {
                pending.extend(roots.list(&path).into_iter().flatten().map(|name| path.join(name)));
            }
        }
    }
}
