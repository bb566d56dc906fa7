//! Protected names inside `node_modules` and `site-packages`.
//!
//! Published packages ship stray `.env`, `.vscode` and agent instruction files, and must still
//! install. Most are harmless there, since an editor or a hook manager reads only the directory that
//! it was started in. An agent, though, loads the instructions and skills beside any file that it
//! reads. So when a jail writes one of those, it is stored under an inert name: one with a suffix,
//! which no agent looks for.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::client::names::WORKTREES_DIR;
use crate::path::{CanonicalPath, FoldedPath};

/// The directories that packages are installed in.
pub const PACKAGE_DIRS: [&str; 2] = ["node_modules", "site-packages"];

/// What an inert name adds to the name that was written.
pub const INERT_SUFFIX: &str = ".inert";

/// Files with these extensions keep their names. A package may need them in order to load, and no
/// agent reads one unless a setting names it.
const CODE_EXTENSIONS: [&str; 9] = ["js", "mjs", "cjs", "ts", "node", "py", "pyc", "so", "sh"];

/// The index of the first package directory in `path`, at component `from` or later.
pub(crate) fn package_dir_index(path: &FoldedPath, from: usize) -> Option<usize> {
    // A worktree named `node_modules` is not one: a jailed agent can choose that name, and the
    // client then copies secrets into it.
    let is_worktree = |index: usize| index >= 2 && path.has_at(index - 2, WORKTREES_DIR);
    (from..path.count()).find(|&at| PACKAGE_DIRS.contains(&path.name(at)) && !is_worktree(at))
}

/// For a path in a package that has a name of the `agent-config` class: whether an agent would load it.
pub(crate) fn is_loaded_by_agents(path: &FoldedPath) -> bool {
    let name = path.name(path.count() - 1);
    !name.ends_with(INERT_SUFFIX)
        && !name.rsplit_once('.').is_some_and(|(_, extension)| CODE_EXTENSIONS.contains(&extension))
}

pub(crate) fn inert_name(path: &Path) -> CanonicalPath {
    let mut name = path.as_os_str().to_owned();
    name.push(INERT_SUFFIX);
    CanonicalPath::lexical(name)
}

/// The path that an inert file stands for.
pub(crate) fn live_name(path: &Path) -> Option<CanonicalPath> {
    let live = path.as_os_str().as_bytes().strip_suffix(INERT_SUFFIX.as_bytes())?;
    (!live.ends_with(b"/")).then(|| CanonicalPath::lexical(OsStr::from_bytes(live)))
}
