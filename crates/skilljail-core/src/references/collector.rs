//! The state of one search for references. The other files here add each kind of source to it.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use super::reference::{Reference, References, Relation, Source, Target};
use crate::classes::Class;
use crate::client::Invocation;
use crate::client::imports::imports_of;
use crate::host_env::HostEnv;
use crate::path::CanonicalPath;

/// The inputs of a search.
#[derive(Clone, Debug)]
pub struct SearchContext {
    pub host: HostEnv,
    /// The workspace's roots, with the project first.
    pub workspace: Vec<CanonicalPath>,
    pub git_directory: CanonicalPath,
    /// The host paths that the jail may write. A target anywhere else needs no protection.
    pub writable: Vec<CanonicalPath>,
    pub invocation: Invocation,
    /// The jail is for hooks, which must be able to write the files that they redirect to.
    pub is_for_hooks: bool,
}

impl SearchContext {
    pub(super) fn project(&self) -> &CanonicalPath {
        &self.workspace[0]
    }

    /// Whether the jail may write `path`, or something below it.
    pub(super) fn overlaps_writable(&self, path: &CanonicalPath) -> bool {
        self.writable.iter().any(|it| it.overlaps(path))
    }
}

/// All of a [`Reference`] but its target.
#[derive(Clone, Copy)]
pub(super) struct Origin<'a> {
    pub class: Class,
    pub source: Source<&'a Path>,
    pub relation: Relation,
}

impl<'a> Origin<'a> {
    /// For a source that a coding agent acts on.
    pub fn agent(source: &'a Path, relation: Relation) -> Self {
        Self { class: Class::AgentConfig, source: Source::Path(source), relation }
    }
}

pub struct Collector<'a> {
    pub(super) context: &'a SearchContext,
    found: Vec<Reference>,
    /// The programs that are looked up on `PATH` outside the jail.
    pub(super) programs: BTreeSet<String>,
    /// Each value that `PATH` may have then.
    pub(super) search_paths: Vec<String>,
    /// The scripts that have been read, so that two that run each other are read once.
    pub(super) read_scripts: HashSet<PathBuf>,
}

impl<'a> Collector<'a> {
    pub(super) fn new(context: &'a SearchContext) -> Self {
        let own_path = context.host.var("PATH").unwrap_or_default();
        Self {
            context,
            found: Vec::new(),
            programs: BTreeSet::new(),
            search_paths: vec![own_path.into(), context.invocation.search_path.clone()],
            read_scripts: HashSet::new(),
        }
    }

    pub(super) fn finish(self) -> References {
        References(self.found)
    }

    /// Protects what the instruction file `file` imports, if its content is `text`.
    pub(super) fn add_imports_of(&mut self, file: &Path, text: &str) {
        for (source, import) in imports_of(file, text, &self.context.host.home) {
            self.add(&import, Target::File, Origin::agent(&source, Relation::Imports));
        }
    }

    /// Protects `path` as it is written, as it resolves, and each symlink between the two.
    pub(super) fn add(
        &mut self,
        path: &Path,
        to_target: fn(CanonicalPath) -> Target,
        origin: Origin,
    ) {
        let written = CanonicalPath::lexical(path);
        let (resolved, symlinks) = CanonicalPath::resolve_with_symlinks(path)
            .unwrap_or_else(|_| (written.clone(), Vec::new()));
        for symlink in symlinks {
            self.push(Target::File(CanonicalPath::lexical(symlink.at)), origin);
        }
        if written != resolved {
            self.push(to_target(written), origin);
        }
        self.push(to_target(resolved), origin);
    }

    /// Protects `target` exactly as it is given, unless the jail could not write it anyway.
    pub(super) fn push(&mut self, target: Target, Origin { class, source, relation }: Origin) {
        // References are sent to the broker as JSON, which holds only UTF-8. The client cannot name
        // any other path either.
        let source = match source {
            Source::Path(path) => Source::Path(path.to_string_lossy().into_owned().into()),
            Source::CommandLine => Source::CommandLine,
            Source::Environment => Source::Environment,
        };
        let reference = Reference { target, class, source, relation };
        let is_needed = reference.base().is_none_or(|base| {
            // Protecting a tree that contains a whole project would leave nothing to work on.
            let contains_project = matches!(reference.target, Target::Tree(_))
                && self.context.workspace.iter().any(|root| root.is_within(base));
            base.to_str().is_some() && self.context.overlaps_writable(base) && !contains_project
        });
        self.found.extend(is_needed.then_some(reference));
    }
}
