//! The fixed paths of the sensitive classes on this host: those in the registry, the targets of
//! symlinks among them, and what the project's git configuration names.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, OnceLock};

use serde::{Deserialize, Serialize};

use crate::classes::{Class, REGISTRY};
use crate::client::{self, protected_paths::CONFIG_DIR};
use crate::path::{CanonicalPath, FoldedPath, strip_base};
use crate::scope::Scope;

/// How deep to look for symlinks in a protected directory. One skill's directory is the deepest
/// entry that people commonly make a symlink, and it is two levels down.
const SYMLINK_SEARCH_DEPTH: usize = 2;

/// The registry's some 200 paths are kept relative to three base directories, so that a policy
/// need not build them all, nor serialize them for the broker.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ClassPaths {
    /// Indexed by [`BaseDir`].
    bases: [CanonicalPath; 3],
    /// The paths that were found on this host, and are not in the registry.
    found: Vec<(CanonicalPath, Class)>,
    #[serde(skip)]
    all: OnceLock<Vec<(CanonicalPath, Class)>>,
}

/// The directory that a path in the registry is relative to.
#[derive(Clone, Copy)]
enum BaseDir {
    Root,
    Home,
    Client,
}

impl ClassPaths {
    pub fn find(scope: Scope) -> Self {
        let host = scope.machine;
        let bases = [CanonicalPath::root(), host.home.clone(), host.client_dir().clone()];
        let mut paths = Self { bases, found: Vec::new(), all: OnceLock::new() };
        paths.found = [paths.symlink_targets(), found_in_project(scope)].concat();
        paths
    }

    /// Adds `paths` to those of `class`.
    pub fn extend(&mut self, paths: Vec<CanonicalPath>, class: Class) {
        if !paths.is_empty() {
            self.found.extend(paths.into_iter().map(|path| (path, class)));
            self.all.take();
        }
    }

    /// The classes that have a fixed path at or above `path`, sorted.
    pub fn containing(&self, path: &CanonicalPath) -> Vec<Class> {
        let found = self.found.iter().filter(|(found, _)| path.is_within(found));
        let mut classes = Vec::from_iter(found.map(|(_, class)| *class));
        for (base, listed) in self.bases.iter().zip(&*REGISTRY_BY_BASE) {
            let Some(rest) = path.below(base).map(|rest| rest.as_os_str().as_bytes()) else {
                continue;
            };
            for (relative, class) in listed {
                // Every `open` comes through here, and one byte rules out nearly every entry.
                let is_inside = |first| {
                    rest.first() == Some(first) && strip_base(rest, relative.as_bytes()).is_some()
                };
                if relative.as_bytes().first().is_none_or(is_inside) {
                    classes.push(*class);
                }
            }
        }
        classes.sort_unstable();
        classes
    }

    /// Whether `path` is at or below one of the registry's own paths.
    pub fn is_in_registry(&self, path: &CanonicalPath) -> bool {
        let count = self.all().len() - self.found.len();
        self.all()[..count].iter().any(|(listed, _)| path.is_within(listed))
    }

    /// The registry's paths, and then those that were found.
    pub fn all(&self) -> &[(CanonicalPath, Class)] {
        self.all.get_or_init(|| {
            let listed = registry_paths().map(|(base, it, class)| (self.absolute(base, it), class));
            listed.chain(self.found.iter().cloned()).collect()
        })
    }

    fn absolute(&self, base: BaseDir, relative: &str) -> CanonicalPath {
        CanonicalPath::lexical(self.bases[base as usize].join(relative))
    }

    /// Where the registry's paths lead, for those that go through a symlink.
    fn symlink_targets(&self) -> Vec<(CanonicalPath, Class)> {
        let home = &self.bases[BaseDir::Home as usize];
        let in_home: Option<HashSet<_>> = fs::read_dir(home)
            .ok()
            .map(|entries| entries.flatten().map(|entry| entry.file_name()).collect());
        let mut found = Vec::new();
        for (base, relative, class) in registry_paths() {
            let may_be_symlink = match base {
                // Only the user's own symlinks are followed, which are in the home directory.
                BaseDir::Root => home.parent().is_none(),
                // Most of these do not exist, and one listing saves a syscall for each.
                BaseDir::Home => in_home.as_ref().is_none_or(|names| {
                    names.contains(OsStr::new(relative.split('/').next().unwrap_or(relative)))
                }),
                BaseDir::Client => true,
            };
            if may_be_symlink {
                let others = symlink_chain(&self.absolute(base, relative)).into_iter().skip(1);
                found.extend(others.map(|other| (other, class)));
            }
        }
        found
    }
}

/// [`registry_paths`], indexed by [`BaseDir`].
static REGISTRY_BY_BASE: LazyLock<[Vec<(&str, Class)>; 3]> = LazyLock::new(|| {
    let mut by_base: [Vec<_>; 3] = Default::default();
    registry_paths().for_each(|(base, path, class)| by_base[base as usize].push((path, class)));
    by_base
});

/// Each of the registry's fixed paths, relative to its base directory.
fn registry_paths() -> impl Iterator<Item = (BaseDir, &'static str, Class)> {
    REGISTRY.iter().flat_map(|spec| {
        spec.places.iter().map(|path| {
            let (base, start) = match strip_base(path.as_bytes(), CONFIG_DIR.as_bytes()) {
                Some(rest) => (BaseDir::Client, path.len() - rest.len()),
                None if path.starts_with('~') => (BaseDir::Home, "~/".len()),
                None => (BaseDir::Root, "/".len()),
            };
            (base, &path[start..], spec.class)
        })
    })
}

/// `path`, each symlink that it leads through, and its target. All must be protected, since
/// dotfiles are often symlinks into a project.
fn symlink_chain(path: &Path) -> Vec<CanonicalPath> {
    let mut chain = vec![CanonicalPath::lexical(path)];
    if let Ok((target, symlinks)) = CanonicalPath::resolve_with_symlinks(path) {
        // A symlink to a directory is left out: protecting it would protect all that is below it.
        let is_parent = |at: &Path| path.parent().is_some_and(|dir| dir.starts_with(at));
        let hops = symlinks.iter().map(|it| &it.at).filter(|at| !is_parent(at) && !at.is_dir());
        chain.extend(hops.map(CanonicalPath::lexical));
        chain.push(target);
    }
    chain.dedup();
    chain
}

/// The project's git hooks and included git config, and the targets of its protected symlinks.
fn found_in_project(scope: Scope) -> Vec<(CanonicalPath, Class)> {
    let project = scope.workspace.project();
    let mut symlinks = Vec::new();
    let tops = scope.workspace.roots().iter().filter(|root| project.is_within(root));
    for (path, is_symlink) in tops.flat_map(|root| symlinks_and_dirs(root)) {
        let folded = FoldedPath::new(&path);
        for spec in REGISTRY.iter().filter(|spec| spec.is_named_in(&folded, folded.count() - 1)) {
            let itself = is_symlink.then(|| path.clone()).into_iter();
            let all = itself.chain(symlinks_below(&path, SYMLINK_SEARCH_DEPTH));
            symlinks.extend(all.map(|symlink| (symlink, spec.class)));
        }
    }
    // A personal skill that is a symlink into this project is loaded by every later session.
    let personal = symlinks_below(&client::paths::user_skills(scope.machine), 1);
    symlinks.extend(personal.into_iter().map(|symlink| (symlink, Class::AgentConfig)));

    let mut found = Vec::new();
    for path in scope.workspace.git_hook_paths(scope.machine) {
        found.extend(symlink_chain(&path).into_iter().map(|path| (path, Class::GitHooks)));
    }
    for (symlink, class) in symlinks {
        // A symlink to the project, or above it, must not make the whole project unusable.
        let chain = symlink_chain(&symlink).into_iter().filter(|path| !project.is_within(path));
        found.extend(chain.map(|path| (path, class)));
    }
    found
}

/// The entries of `dir` that are not regular files, each with whether it is a symlink.
fn symlinks_and_dirs(dir: &Path) -> impl Iterator<Item = (PathBuf, bool)> + use<> {
    fs::read_dir(dir).into_iter().flatten().flatten().filter_map(|entry| {
        let kind = entry.file_type().ok().filter(|kind| !kind.is_file())?;
        Some((entry.path(), kind.is_symlink()))
    })
}

fn symlinks_below(dir: &Path, depth: usize) -> Vec<PathBuf> {
    let mut symlinks = Vec::new();
    for (path, is_symlink) in symlinks_and_dirs(dir) {
        if is_symlink {
            symlinks.push(path);
        } else if depth > 1 {
            symlinks.extend(symlinks_below(&path, depth - 1));
        }
    }
    symlinks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_registry_path_contains_what_is_below_it_and_no_longer_name() {
        for (home, client) in [("/u", "/u/.claude"), ("/u", "/elsewhere"), ("/", "/.claude")] {
            let bases = ["/", home, client].map(CanonicalPath::lexical);
            let paths = ClassPaths { bases, found: Vec::new(), all: OnceLock::new() };
            let mut expected = Vec::new();
            for spec in &REGISTRY {
                expected.extend(spec.places.iter().map(|listed| {
                    let path = match Path::new(listed).strip_prefix(CONFIG_DIR) {
                        Ok(rest) => Path::new(client).join(rest),
                        Err(_) => listed.replace('~', home).into(),
                    };
                    (CanonicalPath::lexical(path), spec.class)
                }));
            }
            assert_eq!(paths.all(), expected);
            for (listed, _) in &expected {
                for tail in ["", "/inside", "2", "/.."] {
                    let path = CanonicalPath::lexical(format!("{}{tail}", listed.display()));
                    let above = expected.iter().filter(|(it, _)| Path::starts_with(&path, it));
                    let classes: Vec<_> = above.map(|(_, class)| *class).collect();
                    assert_eq!(paths.containing(&path), classes, "{path:?}");
                }
            }
        }
    }
}
