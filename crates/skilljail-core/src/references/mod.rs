//! Files that are protected because something outside the jail refers to them.
//!
//! An instruction file imports others, a hook names a script, and `PATH` finds a program in the
//! project. No table lists these, so they are found by reading what refers to them. That takes a
//! walk of the project, which is put off until a write has to be judged.

mod collector;
mod commands;
mod configs;
mod imports;
mod search_path;
mod sources;
mod words;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use crate::client::Invocation;
pub(crate) use collector::{Collector, Context};
pub(crate) use imports::{INSTRUCTION_FILES, imported_by};
pub use sources::is_source;

use crate::classes::Class;
use crate::path::{CanonicalPath, PathPattern, Spelling};
use crate::policy::Kind;
use search_path::PathFolder;

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Target {
    /// That one path. A folder of that name would not be read, and so may be made.
    File(CanonicalPath),
    /// That path and all below it.
    Tree(CanonicalPath),
    Glob(PathPattern),
    /// A script that a hook names from its working directory, which follows the agent's `cd`.
    Relative(String),
    Programs(PathFolder),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Relation {
    Imports,
    Names,
    LinksTo,
    /// The source is a folder on `PATH`.
    Shadows,
    /// The source is a plugin that the client loads from where it is.
    Holds,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reference {
    target: Target,
    pub(crate) class: Class,
    source: PathBuf,
    relation: Relation,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct References(Vec<Reference>);

impl Reference {
    fn covers(&self, path: &CanonicalPath, spelling: &Spelling, kind: Kind) -> bool {
        match &self.target {
            Target::Tree(tree) => path.is_within_alias(tree),
            _ if kind == Kind::Folder => false,
            Target::File(file) => path.is_alias_of(file),
            Target::Glob(pattern) => pattern.covers(path),
            Target::Relative(name) => {
                spelling.ends_with(name)
                    && crate::packages::package_dir_index(spelling, 0).is_none()
            }
            Target::Programs(folder) => folder.holds(path),
        }
    }

    /// The fixed path at or below which its files are.
    fn place(&self) -> Option<&CanonicalPath> {
        match &self.target {
            Target::File(place) | Target::Tree(place) => Some(place),
            Target::Glob(pattern) => Some(pattern.base()),
            Target::Programs(programs) => Some(&programs.folder),
            Target::Relative(_) => None,
        }
    }

    /// Why its target is protected. `show` puts a path into words.
    pub(crate) fn cause(&self, show: impl Fn(&Path) -> String) -> String {
        let source = show(&self.source);
        match self.relation {
            Relation::Imports => format!("{source} imports it"),
            Relation::Names => format!("{source} names it, for use outside the jail"),
            Relation::LinksTo => format!("{source} is a link to it"),
            Relation::Shadows => {
                format!("{source} is on PATH, where it would run outside the jail")
            }
            Relation::Holds => format!("Claude Code loads the plugin in {source}"),
        }
    }

    pub(crate) fn import(source: PathBuf, file: CanonicalPath) -> Self {
        let (class, relation) = (Class::AgentConfig, Relation::Imports);
        Self { target: Target::File(file), class, source, relation }
    }
}

impl References {
    pub(crate) fn covering(&self, path: &CanonicalPath, kind: Kind) -> Option<&Reference> {
        let spelling = Spelling::new(path);
        self.0.iter().find(|reference| reference.covers(path, &spelling, kind))
    }

    /// Whether a symlink at `path` would redirect a reference, or hide the file that makes one.
    pub(crate) fn pass_through(&self, path: &CanonicalPath) -> bool {
        let spelling = Spelling::new(path);
        self.0.iter().any(|reference| match (&reference.target, reference.place()) {
            (Target::Relative(name), _) => {
                spelling.ends_inside(name)
                    && crate::packages::package_dir_index(&spelling, 0).is_none()
            }
            (_, place) => {
                place.is_some_and(|place| place.is_within_alias(path))
                    || reference.source.starts_with(path)
            }
        })
    }

    /// A file in `folder` that refers to others, and would refer to new ones if it were moved.
    pub fn source_in(&self, folder: &CanonicalPath) -> Option<&Path> {
        let moves = |reference: &&Reference| reference.relation != Relation::Shadows;
        let mut sources = self.0.iter().filter(moves).map(|reference| &*reference.source);
        sources.find(|source| source.starts_with(folder))
    }

    /// The scripts that hooks name from whichever folder the agent is in.
    pub fn relative_names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|reference| match &reference.target {
            Target::Relative(name) => Some(&**name),
            _ => None,
        })
    }

    /// The single files that are referred to, whether or not they exist.
    pub fn files(&self) -> Vec<CanonicalPath> {
        let each = self.0.iter().flat_map(|reference| match &reference.target {
            Target::File(file) => vec![file.clone()],
            Target::Programs(programs) => programs.named().collect(),
            Target::Tree(_) | Target::Glob(_) | Target::Relative(_) => Vec::new(),
        });
        each.collect()
    }

    /// The paths that are referred to with all that is below them.
    pub fn trees(&self) -> impl Iterator<Item = &CanonicalPath> {
        self.0.iter().filter_map(|reference| match &reference.target {
            Target::Tree(tree) => Some(tree),
            _ => None,
        })
    }
}
