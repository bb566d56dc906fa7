//! The names that a jail may write in a git directory. Anything unlisted is refused.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::submodule;
use crate::input::{list_dir, read_optional};
use crate::path::{FoldedPath, name_matches_any};

/// What a path is to git.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Not in a git directory.
    Ordinary,
    /// Objects, refs and the like. Never a symlink, which could lead git elsewhere.
    Data,
    /// A directory that may be created, though not every name in it may be.
    Folder,
    /// `.git` itself: a directory, or a file that points to one.
    Entry,
    /// The temporary symlink with which `git init` tests whether symlinks work.
    LinkProbe,
    /// A file whose content must pass a check.
    Checked(Checked),
    Forbidden,
}

/// A kind of file whose content [`super::checked`] must validate before a jail may write it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Checked {
    Config,
    /// A worktree's `.git` file.
    Pointer,
    /// `worktrees/NAME/gitdir`, which holds the path of that `.git` file.
    Backlink,
    /// `worktrees/NAME/commondir`, which holds the path of the main git directory.
    CommonDir,
    /// The steps of a rebase, which can include `exec`.
    Todo,
    /// The name of a merge strategy, for which git runs `git-merge-NAME`.
    Strategy,
    /// The saved options of a cherry-pick or a revert, which include a merge strategy.
    SequencerOptions,
    /// The saved options for `git apply`, some of which write to any path. It must be empty.
    Empty,
}

/// Directories that hold only data, which git never runs or obeys.
pub const DATA_FOLDERS: [&str; 7] =
    ["objects", "refs", "logs", "reftable", "rr-cache", "lfs", "NOTES_MERGE_WORKTREE"];

/// Files that hold only data. Each may also be written with a `.lock` suffix.
#[rustfmt::skip]
pub const DATA_FILES: [&str; 22] = [
    "*HEAD", "*_MSG", "*_EDITMSG", "MERGE_*", "AUTO_MERGE", "BISECT_*", "NOTES_MERGE_*", "EDIT_DESCRIPTION",
    "index", "index.*", "next-index-*", "sharedindex*", "packed-refs", "packed-refs.new", "shallow", "shallow_*",
    "gc.pid", "gc.log", "description", "locked", "patch-merge-index", "addp-hunk-edit.diff",
];

/// The entries by which git recognises a directory as a repository.
pub const SHAPE: [&str; 4] = ["HEAD", "objects", "refs", "commondir"];

/// The entries of a repository that tell git what to run.
#[rustfmt::skip]
pub const STEERING: [&str; 9] = [
    "config", "config.worktree", "commondir", "hooks", "worktrees", "modules", "rebase-merge", "rebase-apply", "sequencer",
];

/// The other directories that git obeys: `info/attributes`, and two old ways to define a remote.
pub const OBEYED_FOLDERS: [&str; 3] = ["info", "branches", "remotes"];

/// A larger directory is not checked as a whole.
const MAX_CHECKED_ENTRIES: usize = 200_000;

/// Splits off a `.lock` suffix. git does not read `NAME.lock` until it has renamed it to `NAME`, so
/// the content is validated at that rename.
fn without_lock(name: &str) -> (&str, bool) {
    name.strip_suffix(".lock").map_or((name, false), |name| (name, true))
}

pub fn role(path: &Path) -> Role {
    let path = FoldedPath::new(path);
    let count = path.count();
    for index in 0..count {
        if path.is(index, ".git") {
            let is_last = index + 1 == count;
            return if is_last { Role::Entry } else { role_in_git_dir(&path, index + 1, false) };
        }
        if is_obeyed(&path, index) && is_repository(&path.before(index), shape_entry(&path, index))
        {
            return role_in_bare_repository(&path, index);
        }
    }
    Role::Ordinary
}

/// Whether a write to `path` could decide what git runs, so that a rule for it is in `git-hooks`.
pub fn controls_git(path: &Path) -> bool {
    matches!(role(path), Role::Forbidden | Role::Checked(_)) || path.ends_with(".git/hooks")
}

/// The role of `path` below `git_dir`, which is known to be a bare repository.
pub(crate) fn role_below(git_dir: &Path, path: &Path) -> Role {
    role_in_bare_repository(&FoldedPath::new(path), git_dir.iter().count() - 1)
}

/// Only its [`SHAPE`] entries mark a bare repository, so the broker judges a change to one of them.
fn role_in_bare_repository(path: &FoldedPath, start: usize) -> Role {
    shape_entry(path, start)
        .map_or_else(|| role_in_git_dir(path, start, false), |_| Role::Forbidden)
}

/// The one of [`SHAPE`] that component `index` is, if it is the last.
fn shape_entry(path: &FoldedPath, index: usize) -> Option<&'static str> {
    SHAPE.into_iter().find(|name| index + 1 == path.count() && path.is(index, name))
}

fn is_obeyed(path: &FoldedPath, index: usize) -> bool {
    STEERING.iter().chain(&SHAPE).chain(&OBEYED_FOLDERS).any(|name| path.is(index, name))
}

/// Whether component `index` would mean something at the top of a git directory.
pub(super) fn is_git_name(path: &FoldedPath, index: usize) -> bool {
    is_obeyed(path, index)
        || DATA_FOLDERS.iter().chain(&[".git"]).any(|name| path.is(index, name))
        || role_of_top_level_file(path.name(index), false) != Role::Forbidden
}

/// Whether all that is in `dir`, but its `config`, is data that a jail may write in a git directory.
pub fn holds_only_data(dir: &Path) -> bool {
    let (mut pending, start) = (vec![dir.to_owned()], dir.iter().count() - 1);
    let mut remaining = MAX_CHECKED_ENTRIES;
    while let Some(dir) = pending.pop() {
        let Ok(entries) = dir.read_dir() else { return false };
        for entry in entries {
            let Ok((path, kind)) = entry.and_then(|it| Ok((it.path(), it.file_type()?))) else {
                return false;
            };
            let folded = FoldedPath::new(&path);
            let is_data = match (role_in_git_dir(&folded, start, false), folded.name(start)) {
                (Role::Data, _) => kind.is_file() || kind.is_dir(),
                (Role::Folder, "hooks" | "info" | "branches") => kind.is_dir(),
                (Role::Checked(_), "config") => kind.is_file(),
                _ => false,
            };
            if !is_data || remaining == 0 {
                return false;
            }
            remaining -= 1;
            pending.extend(kind.is_dir().then_some(path));
        }
    }
    true
}

/// The role of `path`, whose component `start` is an entry of a git directory.
fn role_in_git_dir(path: &FoldedPath, start: usize, is_worktree: bool) -> Role {
    let names: Vec<&str> = (start..path.count()).map(|index| path.name(index)).collect();
    // Allowed names must match exactly, and forbidden ones in any spelling, since the file system
    // may ignore case.
    match names[..] {
        [] | ["hooks" | "info" | "branches" | "worktrees"] => Role::Folder,
        ["worktrees", _, ..] if !is_worktree => role_in_git_dir(path, start + 2, true),
        ["modules", ..] => match submodule::first_entry(path, start) {
            Some(index) => role_in_git_dir(path, index, false),
            // `modules` itself must not become a repository.
            None if SHAPE.iter().chain(&[".git"]).any(|name| path.is(start + 1, name)) => {
                Role::Forbidden
            }
            None if is_repository(&path.before(path.count()), None) => Role::Forbidden,
            None => Role::Folder,
        },
        ["hooks", name] if name.ends_with(".sample") => Role::Data,
        ["info", name] => match without_lock(name).0 {
            "exclude" | "sparse-checkout" | "refs" => Role::Data,
            name if name.starts_with("refs_") => Role::Data,
            _ => Role::Forbidden,
        },
        // A replace ref would change what the host's git checks out, with no commit to show for it.
        ["refs", ..] if path.is(start + 1, "replace") => Role::Forbidden,
        // Alternates would let the host's git read, and push, another repository's objects.
        ["objects", ..] if path.has_at(start + 1, "info/*alternates") => Role::Forbidden,
        [folder, ..] if DATA_FOLDERS.contains(&folder) => {
            let nested = (start..path.count()).any(|index| path.is(index, ".git"));
            if nested || touches_bare_repository(path, start + 1) {
                Role::Forbidden
            } else {
                Role::Data
            }
        }
        ["rebase-merge" | "rebase-apply" | "sequencer"] => Role::Folder,
        ["rebase-merge" | "rebase-apply" | "sequencer", _] => {
            let steering = [
                ("git-rebase-todo", Checked::Todo),
                ("todo", Checked::Todo),
                ("strategy", Checked::Strategy),
                ("opts", Checked::SequencerOptions),
                ("apply-opt", Checked::Empty),
            ];
            match steering.into_iter().find(|(name, _)| path.is(start + 1, name)) {
                Some((_, check)) => Role::Checked(check),
                None if touches_bare_repository(path, start + 1) => Role::Forbidden,
                None => Role::Data,
            }
        }
        [name] => role_of_top_level_file(name, is_worktree),
        _ => Role::Forbidden,
    }
}

fn role_of_top_level_file(name: &str, is_worktree: bool) -> Role {
    let (plain, is_lock) = without_lock(name);
    let check = match plain {
        "config" if !is_worktree => Checked::Config,
        "config.worktree" => Checked::Config,
        "commondir" if is_worktree => Checked::CommonDir,
        "gitdir" if is_worktree => Checked::Backlink,
        _ if name_matches_any(&DATA_FILES, plain) => return Role::Data,
        _ if name.len() == 7
            && name.starts_with('t')
            && name.chars().all(|c| c.is_ascii_alphanumeric()) =>
        {
            return Role::LinkProbe;
        }
        _ => return Role::Forbidden,
    };
    if is_lock { Role::Data } else { Role::Checked(check) }
}

/// Whether writing `path` would complete a bare repository, or reconfigure an existing one.
///
/// git treats any directory with the [`SHAPE`] entries as a repository, and obeys its `config`.
fn touches_bare_repository(path: &FoldedPath, from: usize) -> bool {
    (from..path.count()).any(|index| {
        let steers = STEERING.iter().any(|name| path.is(index, name));
        let piece = shape_entry(path, index);
        (steers || piece.is_some()) && is_repository(&path.before(index), piece)
    })
}

/// Whether git would treat `dir` as a repository, once the entry `adding` is created in it.
pub fn is_repository(dir: &Path, adding: Option<&str>) -> bool {
    let has = |name: &str| adding == Some(name) || dir.join(name).symlink_metadata().is_ok();
    has("HEAD") && (has("commondir") || (has("objects") && has("refs")))
}

/// Whether a jail may be given `dir`, which a worktree claims as its shared git directory.
///
/// An unpacked archive can make any directory look like a bare repository, so one with other files
/// in it is not taken for one. Seatbelt's rules know a git directory only by the name `.git`.
pub fn is_grantable_git_dir(dir: &Path) -> bool {
    let belongs = |entry: &PathBuf| {
        let path = FoldedPath::new(entry);
        let last = path.count() - 1;
        is_git_name(&path, last) || path.name(last) == ".DS_Store" || entry.join(".git").is_file()
    };
    let is_bare =
        || dir.extension().is_some_and(|it| it == "git") || list_dir(dir).iter().all(belongs);
    dir.iter().any(|name| name == ".git")
        || (cfg!(target_os = "linux") && is_repository(dir, None) && is_bare())
}

/// The git directory of the checkout whose top level is `checkout`, if it is one.
pub fn git_directory_of(checkout: &Path) -> Option<PathBuf> {
    let dot_git = Some(checkout.join(".git")).filter(|entry| entry.exists())?;
    let pointed_to = read_optional(&dot_git)
        .and_then(|text| Some(checkout.join(text.strip_prefix("gitdir: ")?.trim_end())));
    pointed_to.or(Some(dot_git))
}

/// The innermost repository that contains `path`: `git_dir`, or a submodule's below it.
pub(crate) fn innermost_repository(git_dir: &Path, path: &Path) -> PathBuf {
    let (path, mut start) = (FoldedPath::new(path), git_dir.iter().count() - 1);
    loop {
        let modules = if path.is(start, "worktrees") { start + 2 } else { start };
        match path.is(modules, "modules").then(|| submodule::first_entry(&path, modules)).flatten()
        {
            Some(index) => start = index,
            None => return path.before(start),
        }
    }
}
