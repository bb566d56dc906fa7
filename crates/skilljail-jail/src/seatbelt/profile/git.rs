//! What may be written in a git directory, decided by path alone.
//!
//! Seatbelt cannot inspect a write, so every file whose content the Linux broker would validate is
//! denied. So is creating a directory that controls git, since a rename could bring it with
//! contents.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use skilljail_core::git::layout::{
    DATA_FILES, DATA_FOLDERS, OBEYED_FOLDERS, SHAPE, STEERING, is_repository,
};
use skilljail_core::path::CanonicalPath;

use super::alternation;
use super::regexes::{self, AND_BELOW, Case, MAX_START_BYTES, name, one_of};
use super::sbpl::{DIRECTORY, Filter, REGULAR_FILE, all, any, regex};

/// How many directories the breadth-first search for repositories visits.
const MAX_SEARCHED: usize = 500;
/// Each submodule lengthens the rules. Those beyond this number are read-only.
const MAX_SUBMODULES: usize = 32;

/// Matches every path in a git directory that is not known to be pure data, and so could control
/// what the host's git does.
pub fn control_files(git_directory: &CanonicalPath) -> Filter {
    let dot_git = format!("/{}", name(".git", Case::Insensitive));
    let outermost =
        git_directory.ancestors().filter(|directory| directory.ends_with(".git")).last();
    let submodules = outermost.map(|directory| submodules_in(&directory.join("modules")));
    let data = submodules.into_iter().flatten().chain([r"/\.git".into()]).map(|it| data_in(&it));
    any([
        all([
            regex(format!("{dot_git}{AND_BELOW}")),
            !all([any(data), any([REGULAR_FILE, DIRECTORY])]),
        ]),
        regex(format!("{dot_git}(/.*)?{dot_git}{AND_BELOW}")),
        // git takes a directory for a bare repository only if it has a file or a symlink called `HEAD`.
        all([
            regex(format!("/{}$", name("HEAD", Case::Insensitive))),
            !DIRECTORY,
            !regex(r"/\.git/".into()),
        ]),
    ])
}

/// Regexes for the git directories of the submodules below `modules`.
fn submodules_in(modules: &Path) -> Vec<String> {
    let found = directories_with_head([modules.into()].into(), |directory| {
        !directory.parent().is_some_and(|parent| is_repository(parent, None))
    });
    let found = found.iter().filter(|directory| is_repository(directory, None));
    let names = found.filter_map(|directory| directory.strip_prefix(modules).ok());
    let names = names.take(MAX_SUBMODULES).map(|name| regexes::of_path(name, Case::Exact));
    let start = regexes::anchored(modules);
    let room = MAX_START_BYTES.saturating_sub(alternation::size(&start));
    alternation::pack(names, room).iter().map(|names| format!("{start}/{names}")).collect()
}

/// Matches the data files in the git directory whose path the regex `start` matches.
fn data_in(start: &str) -> Filter {
    let start = format!("{start}/(worktrees/[^/]+/)?");
    let (exact, folded) = (|text| name(text, Case::Exact), |text| name(text, Case::Insensitive));
    let info = ["info/exclude", "info/sparse-checkout", "info/refs", "info/refs_*"];
    let files = one_of(&start, DATA_FILES.into_iter().chain(info).map(exact), r"(\.lock)?$");
    let logs = regex(format!("{start}(logs|rr-cache|lfs)$"));
    let alternates = format!("{}(/{}{AND_BELOW}|$)", folded("info"), folded("*alternates"));
    let shape = format!("({}|{})", folded("objects"), folded("commondir"));
    // A data directory must not become a repository itself, which needs both `objects` and `HEAD`.
    // `objects` is denied in each. `lfs` has its own `objects`, so there `HEAD` is denied instead.
    let second_repository = [
        all([
            regex(format!("{start}({})/(.*/)?{shape}{AND_BELOW}", DATA_FOLDERS.join("|"))),
            !regex(format!("{start}lfs/objects(/[0123456789abcdef]+)*$")),
        ]),
        regex(format!("{start}(lfs/{}$|objects/{alternates})", folded("HEAD"))),
        regex(format!("{start}refs/{}{AND_BELOW}", folded("replace"))),
    ];
    let below = one_of(&start, DATA_FOLDERS.map(exact), "/");
    all([any([files, logs, below]), !any(second_repository)])
}

/// The paths that control a bare repository in or above `writable`, or that would make one out of a
/// directory that has a `HEAD`.
pub fn bare_repository_paths(writable: &[&CanonicalPath]) -> Vec<PathBuf> {
    let above = writable.iter().flat_map(|path| path.ancestors().skip(1));
    let above = above.filter(|directory| has_head(directory)).map(PathBuf::from);
    let should_enter =
        |directory: &Path| ![".git", "node_modules"].iter().any(|name| directory.ends_with(name));
    let inside = directories_with_head(
        writable.iter().map(|path| path.to_path_buf()).collect(),
        should_enter,
    );
    let bare = above.chain(inside).filter(|directory| !directory.iter().any(|name| name == ".git"));
    let entries = |directory: PathBuf| {
        let control_files =
            STEERING.iter().chain(&OBEYED_FOLDERS).filter(|_| is_repository(&directory, None));
        control_files.chain(&SHAPE).map(|name| directory.join(name)).collect::<Vec<_>>()
    };
    bare.flat_map(entries).collect()
}

fn has_head(directory: &Path) -> bool {
    directory.join("HEAD").symlink_metadata().is_ok_and(|head| !head.is_dir())
}

fn directories_with_head(
    mut pending: VecDeque<PathBuf>,
    should_enter: impl Fn(&Path) -> bool,
) -> Vec<PathBuf> {
    let (mut found, mut remaining) = (Vec::new(), MAX_SEARCHED);
    while let Some(directory) = pending.pop_front() {
        let entries = std::fs::read_dir(&directory).into_iter().flatten().flatten();
        let directories = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        let inside = directories.map(|entry| entry.path()).filter(|inner| should_enter(inner));
        let mut inside: Vec<_> =
            if remaining == 0 { Vec::new() } else { inside.take(remaining).collect() };
        inside.sort();
        remaining -= inside.len();
        pending.extend(inside);
        found.extend(has_head(&directory).then_some(directory));
    }
    found
}
