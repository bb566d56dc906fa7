//! A reference: a protected target, and the file or setting that refers to it.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::path_dir::PathDir;
use crate::access::FileKind;
use crate::classes::Class;
use crate::client::names::PRODUCT;
use crate::packages;
use crate::path::{CanonicalPath, FoldedPath, PathPattern};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Target {
    /// That one path. A directory may be created there, since it would not be read.
    File(CanonicalPath),
    /// That path and everything below it.
    Tree(CanonicalPath),
    Glob(PathPattern),
    /// A relative path in a hook's command. Hooks start wherever the agent's last `cd` led, so it
    /// is protected below every directory.
    Relative(String),
    Programs(PathDir),
}

/// What holds a reference. `P` is an owned or a borrowed path.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) enum Source<P> {
    Path(P),
    /// The flags that the client was started with.
    CommandLine,
    Environment,
}

/// How a source refers to its target.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Relation {
    /// The source is an instruction file with an `@path`.
    Imports,
    /// The source has a command or a setting that names the target.
    Names,
    /// The source has a command that redirects its output there. The file may be written, but no
    /// symlink may take its place.
    WritesTo,
    /// The source is a symlink.
    LinksTo,
    /// The source is a directory on `PATH`.
    OnPath,
    /// The source is a plugin that the client loads in place.
    InPlugin,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reference {
    pub(super) target: Target,
    pub(crate) class: Class,
    pub(super) source: Source<PathBuf>,
    pub(super) relation: Relation,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct References(pub(super) Vec<Reference>);

fn is_in_package(path: &FoldedPath) -> bool {
    packages::package_dir_index(path, 0).is_some()
}

impl Reference {
    pub(crate) fn import(source: PathBuf, file: CanonicalPath) -> Self {
        let (class, relation) = (Class::AgentConfig, Relation::Imports);
        Self { target: Target::File(file), class, source: Source::Path(source), relation }
    }

    /// `folded` is `path`, folded once for all references.
    pub(super) fn covers(&self, path: &CanonicalPath, folded: &FoldedPath, kind: FileKind) -> bool {
        match &self.target {
            _ if self.relation == Relation::WritesTo => false,
            Target::Tree(tree) => path.is_within_alias(tree),
            _ if kind == FileKind::Folder => false,
            Target::File(file) => path.is_alias_of(file),
            Target::Glob(pattern) => pattern.covers(path),
            Target::Relative(name) => folded.ends_with(name) && !is_in_package(folded),
            Target::Programs(dir) => dir.protects(path),
        }
    }

    /// The path that all of the target's files are at or below. A relative target has none.
    pub(super) fn base(&self) -> Option<&CanonicalPath> {
        match &self.target {
            Target::File(base) | Target::Tree(base) => Some(base),
            Target::Glob(pattern) => Some(pattern.base()),
            Target::Programs(programs) => Some(&programs.dir),
            Target::Relative(_) => None,
        }
    }

    /// The source's path, if it is `dir` or below it.
    fn source_within(&self, dir: &Path) -> Option<&Path> {
        match &self.source {
            Source::Path(source) if source.starts_with(dir) => Some(source),
            _ => None,
        }
    }

    /// Why the target is protected, for a message. `show` formats a path.
    pub(crate) fn cause(&self, show: impl Fn(&Path) -> String) -> String {
        let source = match &self.source {
            Source::Path(path) => show(path),
            Source::CommandLine => format!("{PRODUCT}'s command line"),
            Source::Environment => "the environment".into(),
        };
        match self.relation {
            Relation::Imports => format!("{source} imports it"),
            Relation::Names | Relation::WritesTo => {
                format!("{source} names it, for use outside the jail")
            }
            Relation::LinksTo => format!("{source} is a link to it"),
            Relation::OnPath => format!("{source} is on PATH, where it would run outside the jail"),
            Relation::InPlugin => format!("{PRODUCT} loads the plugin in {source}"),
        }
    }
}

impl References {
    /// The first reference that protects a file of this `kind` at `path`.
    pub(crate) fn covering(&self, path: &CanonicalPath, kind: FileKind) -> Option<&Reference> {
        let folded = FoldedPath::new(path);
        self.0.iter().find(|reference| reference.covers(path, &folded, kind))
    }

    /// Whether a symlink at `path` would redirect a reference's target, or hide its source.
    pub(crate) fn pass_through(&self, path: &CanonicalPath) -> bool {
        let folded = FoldedPath::new(path);
        self.0.iter().any(|reference| match &reference.target {
            Target::Relative(name) => folded.ends_inside(name) && !is_in_package(&folded),
            _ => {
                reference.base().is_some_and(|base| base.is_within_alias(path))
                    || reference.source_within(path).is_some()
            }
        })
    }

    /// A source below `dir`. If `dir` were renamed, that file would refer to different targets.
    pub fn source_in(&self, dir: &CanonicalPath) -> Option<&Path> {
        let mut movable = self.0.iter().filter(|reference| reference.relation != Relation::OnPath);
        movable.find_map(|reference| reference.source_within(dir))
    }

    /// The relative paths of scripts that hooks run from the agent's working directory.
    pub fn relative_names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|reference| match &reference.target {
            Target::Relative(name) => Some(&**name),
            _ => None,
        })
    }

    /// The targets that are single files, whether or not they exist.
    pub fn files(&self) -> Vec<CanonicalPath> {
        let files = self.0.iter().flat_map(|reference| match &reference.target {
            Target::File(file) => vec![file.clone()],
            Target::Programs(dir) => dir.named_programs().collect(),
            Target::Tree(_) | Target::Glob(_) | Target::Relative(_) => Vec::new(),
        });
        files.collect()
    }

    /// The targets that include everything below them.
    pub fn trees(&self) -> impl Iterator<Item = &CanonicalPath> {
        self.0.iter().filter_map(|reference| match &reference.target {
            Target::Tree(tree) => Some(tree),
            _ => None,
        })
    }
}
