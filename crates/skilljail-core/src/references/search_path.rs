//! Finds the directories on `PATH` that a jail may write.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::collector::{Collector, Origin};
use super::commands::CommandContext;
use super::path_dir::PathDir;
use super::reference::{Relation, Target};
use crate::client::programs::STARTED_BY_NAME;
use crate::input::list_dir;
use crate::path::CanonicalPath;

impl Collector<'_> {
    /// Call this last, when every command has added its programs and its `PATH`.
    pub(super) fn add_path_dirs(&mut self) {
        let dirs = self.writable_path_dirs();
        self.programs.extend(STARTED_BY_NAME.iter().map(|name| name.to_string()));
        // A program that is already there may be a symlink, or a script that starts others.
        for (resolved, _) in &dirs {
            for program in list_dir(resolved) {
                let name = program.file_name().and_then(|name| name.to_str());
                if name.is_some_and(|name| self.programs.contains(name)) {
                    self.add(&program, Target::File, Origin::agent(resolved, Relation::OnPath));
                    let command = CommandContext::in_file(&program, &self.context.workspace);
                    self.add_script(&program, false, &command);
                }
            }
        }
        let mut names = self.programs.clone();
        names.retain(|name| name.chars().all(|c| c.is_ascii_alphanumeric() || "._+-".contains(c)));
        names.retain(|name| !name.starts_with('.'));
        for (resolved, written) in dirs {
            let origin = Origin::agent(&written, Relation::OnPath);
            let symlinks =
                CanonicalPath::resolve_with_symlinks(&written).map(|(_, symlinks)| symlinks);
            for symlink in symlinks.unwrap_or_default() {
                self.push(Target::File(CanonicalPath::lexical(symlink.at)), origin);
            }
            self.push(Target::Programs(PathDir { dir: resolved, names: names.clone() }), origin);
        }
    }

    /// Each directory as it resolves, and as it is written.
    fn writable_path_dirs(&self) -> Vec<(CanonicalPath, PathBuf)> {
        let context = self.context;
        let values = self.search_paths.iter().filter(|value| !value.is_empty());
        let entries: BTreeSet<_> = values.flat_map(|value| value.split(':')).collect();
        let entries = entries.into_iter().filter(|entry| !entry.contains('$'));
        // An empty or relative entry is relative to the working directory.
        let written = entries.map(|entry| context.project().join(context.host.expand(entry)));
        let dirs = written.filter_map(|dir| Some((CanonicalPath::resolve(&dir).ok()?, dir)));
        let is_writable = |(resolved, written): &(CanonicalPath, PathBuf)| {
            context.overlaps_writable(resolved)
                || context.overlaps_writable(&CanonicalPath::lexical(written))
        };
        dirs.filter(is_writable).collect()
    }
}
