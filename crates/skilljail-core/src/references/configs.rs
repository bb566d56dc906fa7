//! The commands in the client's settings, in its servers' and plugins' files, and in git's config.

use std::path::Path;

use serde_json::Value;

use super::collector::{By, Collector};
use super::commands::Site;
use super::{Relation, Target};
use crate::classes::Class;
use crate::client::Plugin;
use crate::git::identity;
use crate::input::{consult_json, entries};
use crate::path::{CanonicalPath, name_matches};

/// Settings whose value is a command. Other commands are in a `command` key.
const COMMAND_KEYS: [&str; 4] = ["*Helper", "*Refresh", "*Export", "processWrapper"];
/// Their commands start in the agent's working directory.
const FOLLOWING_CD: [&str; 4] = ["hooks", "statusLine", "subagentStatusLine", "fileSuggestion"];

/// What the client loads from a plugin's folder, with the key by which a plugin can list more.
#[rustfmt::skip]
const PLUGIN_PARTS: [(&str, &str); 11] = [
    ("skills", "skills"), ("commands", "commands"), ("agents", "agents"), ("output-styles", "outputStyles"),
    ("workflows", "workflows"), ("hooks", "hooks"), ("monitors", "monitors"), (".mcp.json", "mcpServers"),
    (".lsp.json", "lspServers"), ("settings.json", "settings"), ("bin", ""),
];

/// git's settings that name a program, which an ordinary `git status`, `diff`, `commit` or `fetch` runs.
#[rustfmt::skip]
const GIT_COMMANDS: [&str; 17] = [
    "core.fsmonitor", "core.sshcommand", "core.pager", "core.editor", "filter.*.clean", "filter.*.smudge",
    "filter.*.process", "diff.*.textconv", "diff.*.command", "diff.external", "merge.*.driver", "hook.*.command",
    "core.askpass", "sequence.editor", "gpg.program", "gpg.*.program", "gpg.*.defaultkeycommand",
];

impl Collector<'_> {
    /// Finds commands by their shape, at any depth, so that a new kind of hook needs no new rule.
    pub(super) fn add_config(&mut self, json: &Value, site: &Site) {
        json.as_array().into_iter().flatten().for_each(|item| self.add_config(item, site));
        for (key, value) in json.as_object().into_iter().flatten() {
            match (&**key, value.as_str()) {
                ("command", Some(command)) => match json["args"].as_array() {
                    None => self.add_shell_text(command, site),
                    Some(arguments) => {
                        let arguments = arguments.iter().filter_map(Value::as_str);
                        self.add_arguments(
                            &Vec::from_iter([command].into_iter().chain(arguments)),
                            site,
                        );
                    }
                },
                ("autoMemoryDirectory", Some(folder)) => {
                    let folder =
                        self.context.workspace[0].join(self.context.machine.expand(folder));
                    self.add(&folder, Target::Tree, site.by);
                }
                (key, Some(command)) if COMMAND_KEYS.iter().any(|it| name_matches(it, key)) => {
                    self.add_shell_text(command, site);
                }
                ("env", None) => {
                    for (name, value) in value.as_object().into_iter().flatten() {
                        self.add_variable(name, value.as_str().unwrap_or_default(), site);
                    }
                }
                (key, _) => {
                    let follows_cd = site.follows_cd || FOLLOWING_CD.contains(&key);
                    self.add_config(value, &Site { follows_cd, ..*site });
                }
            }
        }
    }

    /// `~/.claude.json` has servers for every project, and more for each one.
    pub(super) fn add_users_servers(&mut self, file: &Path) {
        let context = self.context;
        let json: Value = crate::record::load(file).ok().flatten().unwrap_or_default();
        self.add_config(&json["mcpServers"], &Site::of(file, &context.workspace));
        for (project, own) in json["projects"].as_object().into_iter().flatten() {
            self.add_config(&own["mcpServers"], &Site::of(file, &[CanonicalPath::assume(project)]));
        }
    }

    pub(super) fn add_plugin(&mut self, plugin: &Plugin) {
        let (context, root) = (self.context, &*plugin.root);
        let site = Site { own_folder: root, ..Site::of(root, &context.workspace) };
        plugin.descriptions().iter().for_each(|json| self.add_config(json, &site));
        for (part, key) in PLUGIN_PARTS {
            let listed = plugin.places(key).into_iter().skip(1);
            for place in listed.chain([root.join(part)]) {
                self.add(&place, Target::Tree, By::agent(root, Relation::Holds));
                let configs =
                    if matches!(part, "hooks" | "monitors") { entries(&place) } else { Vec::new() };
                for file in configs.iter().chain([&place]) {
                    if file.extension().is_some_and(|extension| extension == "json") {
                        let by = By::agent(file, Relation::Names);
                        self.add_config(&consult_json(file), &Site { by, ..site });
                    }
                }
            }
        }
    }

    pub(super) fn add_git_config(&mut self) {
        let context = self.context;
        let mut files = identity::global_files(&context.machine);
        let own = context.git_directory.join("config");
        files.push(own.clone());
        let site = Site::of(&own, &context.workspace);
        let site = Site { by: By { class: Class::GitHooks, ..site.by }, ..site };
        for (_, setting) in identity::settings_in(&context.machine, &context.git_directory, &files)
        {
            match &*setting.shape() {
                "credential.helper" | "credential.*.helper" => {
                    self.add_shell_text(&helper_command(&setting.value), &site);
                }
                shape if GIT_COMMANDS.contains(&shape) => {
                    self.add_shell_text(&setting.value, &site)
                }
                _ => {}
            }
        }
    }
}

/// The command that git runs for a credential helper: a shell's after `!`, a path, or a short name.
fn helper_command(helper: &str) -> String {
    match helper.strip_prefix('!') {
        Some(command) => command.into(),
        None if helper.starts_with('/') => helper.into(),
        None => format!("git-credential-{helper}"),
    }
}
