//! Visits every source of references: the user's own, and the project's at any depth.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::collector::{Collector, Origin};
use super::commands::CommandContext;
use super::reference::{Relation, Source, Target};
use super::scan::markers_below;
use crate::classes::REGISTRY;
use crate::client::config_entries::config_in_definition;
use crate::client::config_files::{self, ConfigKind};
use crate::client::{Catalog, paths};
use crate::input::read_optional;
use crate::path::{CanonicalPath, FoldedPath};

impl Collector<'_> {
    /// The sources that apply to every project: files, flags, the environment, plugins and git.
    pub(super) fn add_user_sources(&mut self) {
        let context = self.context;
        let (host, workspace) = (&context.host, &context.workspace);
        for (file, kind) in config_files::of_user(host) {
            self.add_user_file(&file, kind);
        }
        paths::state_files(host).iter().for_each(|file| self.add_user_servers(file));
        self.add_client_flags();
        let environment = CommandContext::new(Source::Environment, workspace);
        host.env.iter().for_each(|(name, value)| self.add_variable(name, value, &environment));

        let catalog = Catalog::new(host, context.project());
        let catalog = catalog.with_plugin_dirs(&context.invocation.plugin_folders);
        let others = catalog.plugins().iter().filter(|it| Some(&*it.root) != host.plugin());
        others.for_each(|plugin| self.add_plugin(plugin));
        self.add_git_config();
    }

    fn add_client_flags(&mut self) {
        let context = self.context;
        let flags = CommandContext::new(Source::CommandLine, &context.workspace);
        for config in &context.invocation.configs {
            match serde_json::from_str(config) {
                Ok(json) => self.add_config(&json, &flags),
                Err(_) => {
                    let file = context.project().join(config);
                    self.add(&file, Target::File, flags.origin);
                    self.add_user_file(&file, ConfigKind::Json);
                }
            }
        }
        for file in &context.invocation.prompts {
            self.add(file, Target::File, flags.origin);
        }
    }

    /// The sources in, and above, the workspace and the other paths that the jail may write.
    pub(super) fn add_project_sources(&mut self) {
        let context = self.context;
        let mut roots = [&context.workspace[..], &context.writable].concat();
        roots.sort();
        roots.dedup_by(|inner, outer| inner.is_within(outer));
        // The client also loads instructions and servers from every directory above a project.
        let above = roots.iter().flat_map(|root| root.ancestors());
        let mut dirs: BTreeSet<PathBuf> = above.map(Into::into).collect();
        let mut symlinks = BTreeSet::new();
        for root in roots.iter().filter(|root| root.is_dir() && !root.ends_with(".git")) {
            for marker in markers_below(root, &context.host) {
                dirs.extend(marker.parent().map(Into::into));
                symlinks.extend(marker.is_symlink().then_some(marker));
            }
        }
        symlinks.iter().for_each(|symlink| self.add_symlink(symlink));

        // The files in the client's own directory have been read already, as the user's.
        let client_dir = context.host.client_dir();
        let is_projects = |file: &PathBuf| {
            !file.starts_with(client_dir) || context.project().is_within(client_dir)
        };
        for file in dirs.iter().flat_map(|dir| config_files::in_directory(dir)).filter(is_projects)
        {
            if let Some(text) = read_optional(&file) {
                self.add_project_file(&file, &text);
            }
        }
    }

    /// A tool that opens a symlink with a protected name reads its target, so that is protected too.
    fn add_symlink(&mut self, symlink: &Path) {
        let folded = FoldedPath::new(symlink);
        for spec in REGISTRY.iter().filter(|spec| spec.class.is_persistence()) {
            if spec.is_named_in(&folded, 0) {
                let origin =
                    Origin { class: spec.class, ..Origin::agent(symlink, Relation::LinksTo) };
                self.add(symlink, Target::Tree, origin);
            }
        }
    }

    /// Reads `text` as the client would read a file with this name. Other names are ignored.
    pub(super) fn add_project_file(&mut self, file: &Path, text: &str) {
        if let Some((kind, project)) = config_files::classify(file) {
            // A file above a workspace root applies to that root too.
            let below = self.context.workspace.iter().filter(|root| root.starts_with(&project));
            let mut projects = vec![CanonicalPath::lexical(&project)];
            projects.extend(below.cloned());
            projects.dedup();
            self.add_text(file, text, kind, &projects);
        }
    }

    fn add_user_file(&mut self, file: &Path, kind: ConfigKind) {
        if let Some(text) = read_optional(file) {
            if file.is_symlink() {
                self.add(file, Target::File, Origin::agent(file, Relation::LinksTo));
            }
            self.add_text(file, &text, kind, &self.context.workspace);
        }
    }

    fn add_text(&mut self, file: &Path, text: &str, kind: ConfigKind, projects: &[CanonicalPath]) {
        let json = match kind {
            ConfigKind::Instructions => return self.add_imports_of(file, text),
            ConfigKind::Json => serde_json::from_str(text).unwrap_or_default(),
            ConfigKind::Definition => config_in_definition(text),
        };
        self.add_config(&json, &CommandContext::in_file(file, projects));
    }
}
