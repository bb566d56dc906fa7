//! Gathers references, from every source that bears on a workspace or from one new file.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::commands::Site;
use super::{Invocation, Reference, References, Relation, Target};
use crate::classes::Class;
use crate::git::Entry;
use crate::host_env::HostEnv;
use crate::input::{consult, decode};
use crate::path::{CanonicalPath, Spelling};
use crate::policy::Kind;

/// What the search needs to know.
#[derive(Clone, Debug)]
pub struct Context {
    pub machine: HostEnv,
    /// The project comes first.
    pub workspace: Vec<CanonicalPath>,
    pub git_directory: CanonicalPath,
    /// The host's places that the jail may write. A reference to any other needs no protection.
    pub writable: Vec<CanonicalPath>,
    pub invocation: Invocation,
}

impl Context {
    /// Whether the jail may write `place`, or something below it.
    pub(super) fn overlaps_writable(&self, place: &CanonicalPath) -> bool {
        self.writable.iter().any(|it| place.is_within(it) || it.is_within(place))
    }
}

pub struct Collector<'a> {
    pub(super) context: &'a Context,
    found: Vec<Reference>,
    /// Programs that are started by name outside the jail.
    pub(super) programs: BTreeSet<String>,
    /// Each value of `PATH` with which they may be.
    pub(super) search_paths: Vec<String>,
    /// The files that have been read, which also ends a cycle of scripts.
    pub(super) read: HashSet<PathBuf>,
}

impl<'a> Collector<'a> {
    fn new(context: &'a Context) -> Self {
        let own = context.machine.var("PATH").unwrap_or_default();
        Self {
            context,
            found: Vec::new(),
            programs: BTreeSet::new(),
            search_paths: vec![own.into(), context.invocation.search_path.clone()],
            read: HashSet::new(),
        }
    }

    pub fn everything(context: &'a Context) -> References {
        let mut collector = Self::new(context);
        collector.add_users_sources();
        collector.add_projects_sources();
        collector.add_path_folders();
        References(collector.found)
    }

    /// What `path` would refer to if it were `entry`. `known` says what already refers to it.
    pub fn of_entry(
        context: &'a Context,
        path: &CanonicalPath,
        entry: Entry,
        known: &References,
    ) -> References {
        let mut collector = Self::new(context);
        let (real, text) = match entry {
            Entry::Anything => return References::default(),
            Entry::File(content) => (path.to_path_buf(), decode(content)),
            Entry::Link(target) => {
                let target = path.with_file_name("").join(OsStr::from_bytes(target));
                collector.add(&target, Target::Tree, By::agent(path, Relation::LinksTo));
                let text = consult(&target).unwrap_or_default();
                (target, text)
            }
        };
        let spelling = Spelling::new(path);
        let referring = known.0.iter().filter(|it| it.covers(path, &spelling, Kind::File));
        let relations: Vec<_> = referring.map(|reference| reference.relation).collect();
        let is_page =
            relations.iter().any(|it| matches!(it, Relation::Imports | Relation::LinksTo));
        if is_page || (real != **path && super::is_source(path)) {
            collector.add_imports_of(&real, &text);
        }
        let is_script = text.starts_with("#!") || path.extension().is_some_and(|it| it == "sh");
        if is_script && relations.contains(&Relation::Names) {
            collector.add_script_text(&real, &text, &Site::of(path, &context.workspace));
        }
        collector.add_source_text(path, &text);
        References(collector.found)
    }

    /// Protects a path as it is written, as it resolves, and each symlink between the two.
    pub(super) fn add(&mut self, path: &Path, as_target: fn(CanonicalPath) -> Target, by: By) {
        let written = CanonicalPath::assume(path);
        let (resolved, links) =
            CanonicalPath::trace(path).unwrap_or_else(|_| (written.clone(), Vec::new()));
        for link in links {
            self.push(Target::File(CanonicalPath::assume(link.at)), by);
        }
        if written != resolved {
            self.push(as_target(written), by);
        }
        self.push(as_target(resolved), by);
    }

    pub(super) fn push(&mut self, target: Target, by: By) {
        let workspace = &self.context.workspace;
        let By { class, source, relation } = by;
        // References travel as JSON, and the client cannot spell a name that is not UTF-8 either.
        let source = source.to_string_lossy().into_owned().into();
        let reference = Reference { target, class, source, relation };
        let matters = reference.place().is_none_or(|place| {
            place.to_str().is_some()
                && self.context.overlaps_writable(place)
                // A tree that holds a whole project would leave nothing to work on.
                && !(matches!(reference.target, Target::Tree(_))
                    && workspace.iter().any(|root| root.is_within(place)))
        });
        self.found.extend(matters.then_some(reference));
    }
}

/// What makes a reference.
#[derive(Clone, Copy)]
pub(super) struct By<'a> {
    pub class: Class,
    pub source: &'a Path,
    pub relation: Relation,
}

impl<'a> By<'a> {
    pub fn agent(source: &'a Path, relation: Relation) -> Self {
        Self { class: Class::AgentConfig, source, relation }
    }
}
