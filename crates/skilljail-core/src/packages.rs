//! Protected names inside `node_modules` and `site-packages`.
//!
//! Packages ship such names and must still install. Most are harmless there, since an editor or a
//! hook manager reads only the folder that it was started in. An agent, though, loads the
//! instructions and skills beside any file that it reads. A jail's write of one of those is
//! therefore stored under an inert name, which no agent looks for.

use std::path::Path;

use crate::path::{CanonicalPath, FoldedPath};

/// The directories that packages are installed in.
pub const PACKAGE_DIRS: [&str; 2] = ["node_modules", "site-packages"];

/// Ends the name under which a package's file for agents is stored.
pub const INERT_SUFFIX: &str = ".inert";

/// A package may need these in order to load, and no agent reads one unless a setting names it.
const CODE: [&str; 9] = ["js", "mjs", "cjs", "ts", "node", "py", "pyc", "so", "sh"];

/// The first package folder in `path`, at component `from` or later.
pub(crate) fn folder_at(path: &FoldedPath, from: usize) -> Option<usize> {
    // A jailed agent chooses the name of a worktree, and the client copies secrets into it.
    let is_worktree = |index: usize| index >= 2 && path.has_at(index - 2, ".claude/worktrees");
    (from..path.count()).find(|&at| PACKAGE_DIRS.contains(&path.name(at)) && !is_worktree(at))
}

/// For a path with a name of an agent's in it: whether an agent would load it from a package.
pub(crate) fn is_loaded_by_agents(path: &FoldedPath) -> bool {
    let name = path.name(path.count() - 1);
    !name.ends_with(INERT_SUFFIX)
        && !name.rsplit_once('.').is_some_and(|(_, extension)| CODE.contains(&extension))
}

pub(crate) fn inert_name(path: &Path) -> CanonicalPath {
    let mut name = path.as_os_str().to_owned();
    name.push(INERT_SUFFIX);
    CanonicalPath::assume(name)
}

/// The path that an inert file stands for.
pub(crate) fn live_name(path: &Path) -> Option<CanonicalPath> {
    use std::os::unix::ffi::OsStrExt;
    let live = path.as_os_str().as_bytes().strip_suffix(INERT_SUFFIX.as_bytes())?;
    (!live.ends_with(b"/")).then(|| CanonicalPath::assume(std::ffi::OsStr::from_bytes(live)))
}
