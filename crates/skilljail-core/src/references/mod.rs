//! Finds the files that are protected because something outside the jail refers to them.
//!
//! An instruction file imports other files, a hook names a script, and `PATH` may have a directory
//! in the project. No table can list such targets, so they are found by reading their sources. That
//! takes a walk of the project, which the policy defers until it has a write to decide.

mod collector;
mod commands;
mod configs;
mod path_dir;
mod reference;
mod scan;
mod search_path;
mod shell_words;
mod sources;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

pub(crate) use collector::SearchContext;
use collector::{Collector, Origin};
use commands::CommandContext;
pub use reference::{Reference, References};
use reference::{Relation, Target};
pub(crate) use shell_words::simple_commands;

use crate::access::FileKind;
use crate::client::config_files;
use crate::git::Entry;
use crate::input::{decode, read_optional};
use crate::path::{CanonicalPath, FoldedPath};

/// Whether a file at `path` could refer to others, going by its name.
pub fn is_source(path: &Path) -> bool {
    config_files::classify(path).is_some()
}

/// The references from every source that applies to the workspace.
pub(crate) fn find_all(context: &SearchContext) -> References {
    let mut collector = Collector::new(context);
    collector.add_user_sources();
    collector.add_project_sources();
    collector.add_path_dirs();
    collector.finish()
}

/// The references that `path` would make if it were `entry`. How it would be read depends on
/// which of the `known` references point to it.
pub(crate) fn find_in_entry(
    context: &SearchContext,
    path: &CanonicalPath,
    entry: Entry,
    known: &References,
) -> References {
    let mut collector = Collector::new(context);
    let (real, text) = match entry {
        Entry::Anything => return References::default(),
        Entry::File(content) => (path.to_path_buf(), decode(content)),
        Entry::Link(target) => {
            let target = path.with_file_name("").join(OsStr::from_bytes(target));
            collector.add(&target, Target::Tree, Origin::agent(path, Relation::LinksTo));
            let text = read_optional(&target).unwrap_or_default();
            (target, text)
        }
    };
    let folded = FoldedPath::new(path);
    let incoming = known.0.iter().filter(|it| it.covers(path, &folded, FileKind::File));
    let relations: Vec<_> = incoming.map(|reference| reference.relation).collect();
    let is_instructions =
        relations.iter().any(|it| matches!(it, Relation::Imports | Relation::LinksTo));
    if is_instructions || (real != **path && is_source(path)) {
        collector.add_imports_of(&real, &text);
    }
    let is_script = text.starts_with("#!") || path.extension().is_some_and(|it| it == "sh");
    if is_script && relations.contains(&Relation::Names) {
        collector.add_script_text(&real, &text, &CommandContext::in_file(path, &context.workspace));
    }
    collector.add_project_file(path, &text);
    collector.finish()
}
