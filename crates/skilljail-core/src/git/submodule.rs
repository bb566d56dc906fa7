//! Finds submodules' git directories, which lie below `modules` under names that may hold slashes.

use std::path::{Path, PathBuf};

use super::layout::{is_git_name, is_repository};
use super::user_config;
use crate::input::list_dir;
use crate::path::{CanonicalPath, FoldedPath};

/// The index of the first component of `path` inside a submodule's git directory. `modules` is the
/// index of the component with that name.
///
/// A directory that is not a repository yet is recognised by the first name that git has a use for.
/// So nothing unchecked is in it by the time that it is one.
pub(super) fn first_entry(path: &FoldedPath, modules: usize) -> Option<usize> {
    let below = || modules + 2..path.count();
    (below().find(|&index| is_repository(&path.before(index), None)))
        .or_else(|| below().find(|&index| is_git_name(path, index)))
}

/// Whether `dir` is a submodule's git directory below `git_directory`, going by names alone. No
/// directory on the way to such a one can become a symlink, or a place for unchecked data.
pub fn is_git_dir(dir: &Path, git_directory: &Path) -> bool {
    let (path, top) = (FoldedPath::new(dir), git_directory.iter().count() - 1);
    let is = |index: usize, name| index < path.count() && path.name(index) == name;
    let modules = if is(top, "worktrees") { top + 2 } else { top };
    if !dir.starts_with(git_directory) || !is(modules, "modules") {
        return false;
    }
    let mut awaits_name = true;
    for index in modules + 1..path.count() {
        let is_own_name = awaits_name || !is_git_name(&path, index);
        if !is_own_name && !is(index, "modules") {
            return false;
        }
        awaits_name = !is_own_name;
    }
    !awaits_name
}

/// Each config file of a submodule below `git_directory`, with the checkout that it names.
pub(crate) fn checkouts(git_directory: &Path) -> Vec<(PathBuf, CanonicalPath)> {
    let tops = list_dir(git_directory.join("worktrees")).into_iter().chain([git_directory.into()]);
    let mut pending: Vec<_> = tops.flat_map(|top| list_dir(top.join("modules"))).collect();
    let mut found = Vec::new();
    while let Some(dir) = pending.pop() {
        if dir.is_symlink() || !(dir.ends_with("modules") || is_git_dir(&dir, git_directory)) {
            continue;
        }
        for file in user_config::repository_files(&dir) {
            let settings = user_config::read(&file).into_iter().flatten();
            let named = settings.filter(|setting| setting.shape() == "core.worktree");
            found
                .extend(named.map(|it| (file.clone(), CanonicalPath::lexical(dir.join(it.value)))));
        }
        pending.extend(list_dir(dir));
    }
    found
}
