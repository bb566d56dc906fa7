//! The commands in the client's settings, in its plugins, and in git's config.

use std::path::Path;

use serde_json::Value;

use super::collector::{Collector, Origin};
use super::commands::CommandContext;
use super::reference::{Relation, Source, Target};
use crate::classes::Class;
use crate::client::config_entries::{ConfigEntry, entries_in};
use crate::client::{Plugin, state_file};
use crate::git::jail_config::DRIVERS;
use crate::git::{submodule, user_config};
use crate::input::read_optional_json;
use crate::path::CanonicalPath;

/// Beside the drivers, git's settings that name a program which an ordinary `git commit` or `fetch` runs.
#[rustfmt::skip]
const GIT_COMMANDS: [&str; 9] = [
    "core.fsmonitor", "core.sshcommand", "core.pager", "core.editor", "core.askpass", "sequence.editor",
    "gpg.program", "gpg.*.program", "gpg.*.defaultkeycommand",
];

impl Collector<'_> {
    pub(super) fn add_config(&mut self, json: &Value, command: &CommandContext) {
        for (entry, follows_cd) in entries_in(json) {
            let command = &CommandContext { follows_cd, ..*command };
            match entry {
                ConfigEntry::Shell(text) => self.add_shell_text(text, command),
                ConfigEntry::Exec(argv) => self.add_argv(&argv, command),
                ConfigEntry::Variable(name, value) => self.add_variable(name, value, command),
                ConfigEntry::MemoryDir(dir) => {
                    let dir = self.context.project().join(self.context.host.expand(dir));
                    self.add(&dir, Target::Tree, command.origin);
                }
            }
        }
    }

    /// The MCP servers in one of the client's state files.
    pub(super) fn add_user_servers(&mut self, file: &Path) {
        let json = state_file::read(file).unwrap_or_default();
        for (project, servers) in state_file::servers(&json) {
            let own = project.map(|project| [CanonicalPath::lexical(project)]);
            let projects = own.as_ref().map_or(&self.context.workspace[..], |own| own);
            self.add_config(servers, &CommandContext::in_file(file, projects));
        }
    }

    /// Protects what the client loads from a plugin, and what the plugin's commands name.
    pub(super) fn add_plugin(&mut self, plugin: &Plugin) {
        let (context, root) = (self.context, &*plugin.root);
        let command =
            CommandContext { own_dir: root, ..CommandContext::in_file(root, &context.workspace) };
        plugin.manifests().iter().for_each(|json| self.add_config(json, &command));
        for component in plugin.loaded_components() {
            self.add(&component.path, Target::Tree, Origin::agent(root, Relation::InPlugin));
            for file in &component.json_files {
                let origin = Origin::agent(file, Relation::Names);
                self.add_config(&read_optional_json(file), &CommandContext { origin, ..command });
            }
        }
    }

    pub(super) fn add_git_config(&mut self) {
        let context = self.context;
        let own = context.git_directory.join("config");
        let mut command = CommandContext::in_file(&own, &context.workspace);
        command.origin.class = Class::GitHooks;
        // A symlink on the way to a submodule's checkout would have git write wherever that leads.
        for (config, checkout) in submodule::checkouts(&context.git_directory) {
            let origin = Origin { source: Source::Path(&config), ..command.origin };
            self.push(Target::File(checkout.child(".git")), origin);
        }
        for file in user_config::files(&context.host) {
            let origin = Origin { source: Source::Environment, ..command.origin };
            self.add(&file, Target::File, origin);
        }
        for (_, setting) in user_config::settings(&context.host, &context.git_directory) {
            match &*setting.shape() {
                "credential.helper" | "credential.*.helper" => {
                    self.add_shell_text(&helper_command(&setting.value), &command);
                }
                shape if GIT_COMMANDS.contains(&shape) || DRIVERS.contains(&shape) => {
                    self.add_shell_text(&setting.value, &command);
                }
                _ => {}
            }
        }
    }
}

/// The command that git runs for a credential helper: shell text after `!`, a path, or a short name.
fn helper_command(helper: &str) -> String {
    match helper.strip_prefix('!') {
        Some(command) => command.into(),
        None if helper.starts_with('/') => helper.into(),
        None => format!("git-credential-{helper}"),
    }
}
