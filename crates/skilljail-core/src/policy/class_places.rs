//! Where the sensitive classes are on this machine: at their tables' places, and wherever links lead.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::Scope;
use crate::classes::{Class, REGISTRY};
use crate::path::{CanonicalPath, FoldedPath, below};

/// `.claude/skills/NAME` is the deepest entry that people commonly make a link.
const LINK_SEARCH_DEPTH: usize = 2;

/// The tables have some 200 places, which a launch has no time to spell out and pass on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ClassPlaces {
    /// By [`Anchor`].
    anchors: [CanonicalPath; 3],
    /// Those that no table has.
    found: Vec<(CanonicalPath, Class)>,
    #[serde(skip)]
    all: OnceLock<Vec<(CanonicalPath, Class)>>,
}

/// The folder that a table's place is given from.
#[derive(Clone, Copy)]
enum Anchor {
    Root,
    Home,
    Client,
}

impl ClassPlaces {
    pub fn find(scope: Scope) -> Self {
        let machine = scope.machine;
        let anchors =
            [CanonicalPath::assume("/"), machine.home.clone(), machine.client_dir().clone()];
        let mut places = Self { anchors, found: Vec::new(), all: OnceLock::new() };
        places.found = [places.behind_links(), of_project(scope)].concat();
        places
    }

    /// The classes of the places that hold `path`.
    pub fn around(&self, path: &CanonicalPath) -> Vec<Class> {
        let rests = self.anchors.each_ref().map(|anchor| path.below(anchor));
        let holds = |anchor: Anchor, place: &str| {
            rests[anchor as usize].is_some_and(|rest| {
                place.is_empty() || below(rest.as_os_str().as_bytes(), place.as_bytes()).is_some()
            })
        };
        let listed = tables().filter(|(anchor, place, _)| holds(*anchor, place));
        let found = self.found.iter().filter(|(place, _)| path.is_within(place));
        let mut classes: Vec<_> =
            listed.map(|(.., class)| class).chain(found.map(|(_, class)| *class)).collect();
        classes.sort_unstable();
        classes
    }

    /// Whether a table has a place that holds `path`.
    pub fn is_listed(&self, path: &CanonicalPath) -> bool {
        let listed = self.all().len() - self.found.len();
        self.all()[..listed].iter().any(|(place, _)| path.is_within(place))
    }

    pub fn all(&self) -> &[(CanonicalPath, Class)] {
        self.all.get_or_init(|| {
            let listed = tables().map(|(anchor, place, class)| (self.path(anchor, place), class));
            listed.chain(self.found.iter().cloned()).collect()
        })
    }

    fn path(&self, anchor: Anchor, place: &str) -> CanonicalPath {
        CanonicalPath::assume(self.anchors[anchor as usize].join(place))
    }

    /// The other spellings of the tables' places.
    fn behind_links(&self) -> Vec<(CanonicalPath, Class)> {
        let entries = fs::read_dir(&self.anchors[Anchor::Home as usize]).ok();
        let in_home: Option<HashSet<_>> =
            entries.map(|entries| entries.flatten().map(|entry| entry.file_name()).collect());
        let mut found = Vec::new();
        for (anchor, place, class) in tables() {
            let may_be_link = match anchor {
                // Only links in the home are followed.
                Anchor::Root => self.anchors[Anchor::Home as usize].parent().is_none(),
                // Most of these do not exist.
                Anchor::Home => in_home.as_ref().is_none_or(|names| {
                    names.contains(OsStr::new(place.split('/').next().unwrap_or(place)))
                }),
                Anchor::Client => true,
            };
            if may_be_link {
                let others = spellings(&self.path(anchor, place)).into_iter().skip(1);
                found.extend(others.map(|other| (other, class)));
            }
        }
        found
    }
}

fn tables() -> impl Iterator<Item = (Anchor, &'static str, Class)> {
    REGISTRY.iter().flat_map(|spec| {
        spec.places.iter().map(|place| {
            let (anchor, start) = match place.as_bytes() {
                b"~/.claude" => (Anchor::Client, place.len()),
                bytes if bytes.starts_with(b"~/.claude/") => (Anchor::Client, "~/.claude/".len()),
                [b'~', ..] => (Anchor::Home, "~/".len()),
                _ => (Anchor::Root, "/".len()),
            };
            (anchor, &place[start..], spec.class)
        })
    })
}

/// `path` itself, what it leads to, and each link between. Dotfiles are often links into a project.
fn spellings(path: &Path) -> Vec<CanonicalPath> {
    let mut all = vec![CanonicalPath::assume(path)];
    if let Ok((target, links)) = CanonicalPath::resolve_with_symlinks(path) {
        let last_links = links
            .into_iter()
            .filter(|link| !path.parent().is_some_and(|dir| dir.starts_with(&link.at)));
        all.extend(
            last_links.map(|link| CanonicalPath::assume(link.at)).filter(|link| !link.is_dir()),
        );
        all.push(target);
    }
    all.dedup();
    all
}

/// What steers the project's git, and where its links with protected names lead.
fn of_project(scope: Scope) -> Vec<(CanonicalPath, Class)> {
    let machine = scope.machine;
    let mut places = Vec::new();
    let mut add = |paths: Vec<CanonicalPath>, class| {
        places.extend(paths.into_iter().map(|path| (path, class)))
    };
    for place in scope.workspace.git_hook_paths(machine) {
        add(spellings(&place), Class::GitHooks);
    }
    let project = scope.workspace.project();
    let mut linked = Vec::new();
    for (path, is_link) in links_and_folders(project) {
        let spelling = FoldedPath::new(&path);
        for spec in REGISTRY.iter().filter(|spec| spec.is_named_in(&spelling, spelling.count() - 1))
        {
            linked.extend(is_link.then(|| (path.clone(), spec.class)));
            linked.extend(
                links_below(&path, LINK_SEARCH_DEPTH).into_iter().map(|link| (link, spec.class)),
            );
        }
    }
    // A personal skill that is a link into this project is loaded by every later session.
    let personal = links_below(&machine.client_dir().join("skills"), 1);
    linked.extend(personal.into_iter().map(|link| (link, Class::AgentConfig)));
    for (link, class) in linked {
        // A link that a project ships must not make that whole project unusable.
        add(
            spellings(&link).into_iter().filter(|place| !project.is_within(place)).collect(),
            class,
        );
    }
    places
}

fn links_and_folders(dir: &Path) -> impl Iterator<Item = (PathBuf, bool)> + use<> {
    fs::read_dir(dir).into_iter().flatten().flatten().filter_map(|entry| {
        let kind = entry.file_type().ok().filter(|kind| !kind.is_file())?;
        Some((entry.path(), kind.is_symlink()))
    })
}

fn links_below(dir: &Path, depth: usize) -> Vec<PathBuf> {
    let mut links = Vec::new();
    for (path, is_link) in links_and_folders(dir) {
        if is_link {
            links.push(path);
        } else if depth > 1 {
            links.extend(links_below(&path, depth - 1));
        }
    }
    links
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_place_of_each_table_holds_what_is_in_it_and_no_longer_name() {
        for (home, client) in [("/u", "/u/.claude"), ("/u", "/elsewhere"), ("/", "/.claude")] {
            let anchors = ["/", home, client].map(CanonicalPath::assume);
            let places = ClassPlaces { anchors, found: Vec::new(), all: OnceLock::new() };
            let mut spelled = Vec::new();
            for spec in &REGISTRY {
                spelled.extend(spec.places.iter().map(|place| {
                    let path = match Path::new(place).strip_prefix("~/.claude") {
                        Ok(rest) => Path::new(client).join(rest),
                        Err(_) => place.replace('~', home).into(),
                    };
                    (CanonicalPath::assume(path), spec.class)
                }));
            }
            assert_eq!(places.all(), spelled);
            for (place, _) in &spelled {
                for tail in ["", "/inside", "2", "/.."] {
                    let path = CanonicalPath::assume(format!("{}{tail}", place.display()));
                    let holding = spelled.iter().filter(|(it, _)| Path::starts_with(&path, it));
                    let classes: Vec<_> = holding.map(|(_, class)| *class).collect();
                    assert_eq!(places.around(&path), classes, "{path:?}");
                }
            }
        }
    }
}
