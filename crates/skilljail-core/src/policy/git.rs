//! What a path is to git, given that the project's own git directory may have any name.

use std::path::Path;

use super::fs::FsPolicy;
use crate::git::layout::{self, Role};
use crate::path::CanonicalPath;

fn is_dot_git(dir: &&Path) -> bool {
    dir.file_name().is_some_and(|name| name.eq_ignore_ascii_case(".git"))
}

impl FsPolicy {
    /// As [`layout::role`]. In the project's own bare repository every unlisted name is refused too.
    pub fn git_role(&self, path: &CanonicalPath) -> Role {
        match self.bare_git_directory_above(path) {
            Some(git_dir) => layout::role_below(git_dir, path),
            None => layout::role(path),
        }
    }

    /// The git directory that contains `path`: the project's, a `.git`, or a submodule's below one.
    pub fn repository_holding(&self, path: &CanonicalPath) -> Option<CanonicalPath> {
        let dot_git = || path.ancestors().skip(1).filter(is_dot_git).last();
        let outermost = self.bare_git_directory_above(path).or_else(dot_git)?;
        Some(CanonicalPath::assume(layout::innermost_repository(outermost, path)))
    }

    /// Worktrees are often kept inside their bare repository. Those in the workspace are no part of it.
    fn bare_git_directory_above(&self, path: &CanonicalPath) -> Option<&Path> {
        let git_dir = &self.git_directory;
        let is_above = path.is_within(git_dir)
            && path != git_dir
            && !git_dir.ancestors().any(|dir| is_dot_git(&dir))
            && !self.workspace.iter().any(|root| root.is_within(git_dir) && path.is_within(root));
        is_above.then_some(&**git_dir)
    }
}
