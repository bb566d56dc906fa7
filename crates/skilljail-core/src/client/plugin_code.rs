//! Finds what the client starts or contacts for a plugin: hooks, servers, helpers and monitors.
//!
//! A plugin can declare each kind in several places. [`Declarations`] gathers them, so that they can
//! be listed, or [rewritten](super::pinned) to start in a jail.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::Plugin;
use super::candidate::all_of;
use super::config_entries::entries_in;
use super::names::PLUGIN_MANIFEST;
use super::plugin_command::text_of;
pub use super::plugin_command::{CodeKind, PluginCommand, Program};
use super::plugins::one_or_many;
use crate::input::read_optional;
use crate::manifest::Frontmatter;
use crate::path::CanonicalPath;
use crate::text::printable;

pub(super) const HOOKS_FILE: &str = "hooks/hooks.json";
pub(super) const MCP_FILE: &str = ".mcp.json";
pub(super) const LSP_FILE: &str = ".lsp.json";
pub(super) const MONITORS_FILE: &str = "monitors/monitors.json";
pub(super) const SETTINGS_FILE: &str = "settings.json";

/// All of a plugin's code, each kind in the form that its default file has.
#[derive(Clone, Debug, Default)]
pub struct Declarations {
    /// Matcher groups by event.
    pub(super) hooks: Map<String, Value>,
    /// The code that the client loads into its own process.
    pub(super) mods: Vec<Value>,
    pub(super) mcp_servers: Map<String, Value>,
    /// Paths and URLs of packaged MCP servers, which the client unpacks and starts.
    pub(super) bundles: Vec<Value>,
    pub(super) lsp_servers: Map<String, Value>,
    pub(super) monitors: Vec<Value>,
    pub(super) settings: Map<String, Value>,
    /// The frontmatter of each skill, command or agent that has hooks or servers, by its file.
    pub(super) definitions: Vec<(PathBuf, Value)>,
    /// Files that are named, and are not JSON inside the plugin.
    pub(super) unreadable: Vec<String>,
}

/// What [`Declarations::visit`] finds.
pub(super) enum Found<'a> {
    /// `entry` is the JSON object that holds the command.
    Command { command: PluginCommand, entry: &'a mut Value },
    /// An MCP server that is only a URL and headers.
    Remote { name: &'a str, entry: &'a Value },
    /// Something that the client runs or sends by itself, so that no jail can hold it.
    Unjailable(String),
}

impl Declarations {
    pub fn of(plugin: &Plugin) -> Self {
        let mut found = Self::default();
        let [manifest, listing] = plugin.manifests();
        // This is only to report a manifest that cannot be read.
        found.read_if_present(plugin, PLUGIN_MANIFEST);

        for file in found.sources(plugin, HOOKS_FILE, &[&manifest["hooks"]]) {
            found.add_hooks(file);
        }
        // The marketplace's hooks replace the plugin's for the events that they name.
        let own = std::mem::take(&mut found.hooks);
        for file in found.listed_sources(plugin, None, &[&listing["hooks"]]) {
            found.add_hooks(file);
        }
        own.into_iter().for_each(|(event, groups)| _ = found.hooks.entry(event).or_insert(groups));

        let both = |key: &str| [&listing[key], &manifest[key]];
        for file in found.sources(plugin, MCP_FILE, &both("mcpServers")) {
            found.mcp_servers.extend(unwrapped(file, "mcpServers"));
        }
        // The client takes the marketplace's language servers only for a plugin with no manifest.
        let lsp = if manifest.is_null() { listing } else { manifest };
        for file in found.sources(plugin, LSP_FILE, &[&lsp["lspServers"]]) {
            found.lsp_servers.extend(unwrapped(file, "lspServers"));
        }
        let experimental = both("experimental").map(|it| &it["monitors"]);
        for file in found.sources(plugin, MONITORS_FILE, &[both("monitors"), experimental].concat())
        {
            found.monitors.extend_from_slice(one_or_many(&file));
        }
        for file in found.sources(plugin, SETTINGS_FILE, &both("settings")) {
            found.settings.extend(unwrapped(file, "settings"));
        }
        found.add_definitions(plugin);
        found
    }

    /// The default file, then each file or inline object that `listed` has.
    fn sources(&mut self, plugin: &Plugin, default: &str, listed: &[&Value]) -> Vec<Value> {
        let mut sources = Vec::from_iter(self.read_if_present(plugin, default));
        sources.extend(self.listed_sources(plugin, Some(default), listed));
        sources
    }

    /// Each file or inline object that `listed` has, but for `already_read`, or else the plugin's root.
    fn listed_sources(
        &mut self,
        plugin: &Plugin,
        already_read: Option<&str>,
        listed: &[&Value],
    ) -> Vec<Value> {
        let mut seen = vec![plugin.root.child(already_read.unwrap_or("."))];
        let mut sources = Vec::new();
        for item in listed.iter().flat_map(|it| one_or_many(it)) {
            match item.as_str() {
                Some(name) if name.ends_with(".mcpb") || name.ends_with(".dxt") => {
                    self.bundles.push(item.clone());
                }
                Some(name) => {
                    let path = plugin.root.child(name);
                    if !name.is_empty() && !seen.contains(&path) {
                        seen.push(path);
                        sources.extend(self.read(plugin, name));
                    }
                }
                None => sources.extend(item.is_object().then(|| item.clone())),
            }
        }
        sources
    }

    fn read_if_present(&mut self, plugin: &Plugin, name: &str) -> Option<Value> {
        plugin.root.join(name).symlink_metadata().ok()?;
        self.read(plugin, name)
    }

    fn read(&mut self, plugin: &Plugin, name: &str) -> Option<Value> {
        let path = plugin.root.join(name);
        let inside = CanonicalPath::resolve(&path).ok().filter(|it| it.is_within(&plugin.root));
        let json = inside.and_then(read_optional).and_then(|it| serde_json::from_str(&it).ok());
        self.unreadable.extend(json.is_none().then(|| printable(name)));
        json
    }

    fn add_hooks(&mut self, file: Value) {
        self.mods.extend(one_or_many(&file["modules"]).iter().filter(|it| !it.is_null()).cloned());
        for (event, groups) in unwrapped(file, "hooks") {
            if let Value::Array(groups) = groups
                && event != "modules"
                && let Value::Array(known) = self.hooks.entry(event).or_insert(json!([]))
            {
                known.extend(groups);
            }
        }
    }

    fn add_definitions(&mut self, plugin: &Plugin) {
        for candidate in all_of(plugin) {
            let (text, file) = (candidate.text(), candidate.file());
            let frontmatter = Frontmatter::of(&text).whole_json();
            let has_code = ["hooks", "mcpServers"].iter().any(|key| !frontmatter[key].is_null());
            let Ok(relative) = file.strip_prefix(&plugin.root) else { continue };
            if has_code && self.definitions.iter().all(|(known, _)| known != relative) {
                self.definitions.push((relative.into(), frontmatter));
            }
        }
    }

    /// Every command, without duplicates.
    pub fn commands(&self) -> Vec<PluginCommand> {
        let mut commands = Vec::new();
        self.clone().visit(&mut |found| {
            if let Found::Command { command, .. } = found
                && !commands.contains(&command)
            {
                commands.push(command);
            }
            true
        });
        commands
    }

    /// A phrase for each thing that no jail can hold, such as a mod.
    pub fn unjailable(&self) -> Vec<String> {
        let mut phrases = Vec::new();
        self.clone().visit(&mut |found| {
            if let Found::Unjailable(phrase) = found {
                phrases.push(phrase);
            }
            true
        });
        phrases
    }

    /// Calls `keep` for all that the client would start or contact, and removes what it refuses.
    pub(super) fn visit(&mut self, keep: Visitor) {
        visit_hooks(&mut self.hooks, keep);
        visit_mcp_servers(&mut self.mcp_servers, keep);
        self.lsp_servers.retain(|name, it| visit_command(CodeKind::LspServer, name, it, keep));
        self.monitors.retain_mut(|monitor| {
            visit_command(CodeKind::Monitor, &text_of(&monitor["name"]), monitor, keep)
        });
        self.settings.retain(|key, value| match &**key {
            "agent" | "$schema" => true,
            "subagentStatusLine" => visit_command(CodeKind::StatusLine, "", value, keep),
            // The client ignores every other key today.
            _ if entries_in(&json!({key: value})).is_empty() => false,
            _ => keep(Found::Unjailable(format!("the setting {}", printable(key)))),
        });
        for (kind, items) in [("the mod", &mut self.mods), ("the bundle", &mut self.bundles)] {
            items
                .retain(|it| keep(Found::Unjailable(format!("{kind} {}", printable(text_of(it))))));
        }
        for (_, frontmatter) in &mut self.definitions {
            if let Some(Value::Object(hooks)) = frontmatter.get_mut("hooks") {
                visit_hooks(hooks, keep);
            }
            let servers = match frontmatter.get_mut("mcpServers") {
                Some(Value::Array(list)) => list.iter_mut().collect(),
                other => Vec::from_iter(other),
            };
            let servers = servers.into_iter().filter_map(Value::as_object_mut);
            servers.for_each(|servers| visit_mcp_servers(servers, keep));
        }
    }

    pub(super) fn definition_files(&self) -> impl Iterator<Item = &Path> {
        self.definitions.iter().map(|(file, _)| &**file)
    }
}

type Visitor<'v> = &'v mut dyn FnMut(Found) -> bool;

/// A file has its entries under `key`, or at the top.
fn unwrapped(mut file: Value, key: &str) -> Map<String, Value> {
    match if file[key].is_object() { file[key].take() } else { file } {
        Value::Object(entries) => entries,
        _ => Map::new(),
    }
}

fn visit_hooks(events: &mut Map<String, Value>, keep: Visitor) {
    for (event, groups) in events {
        let groups = groups.as_array_mut().into_iter().flatten();
        for handlers in groups.filter_map(|group| group.get_mut("hooks")?.as_array_mut()) {
            handlers.retain_mut(|handler| match handler["type"].as_str() {
                Some("command") => visit_command(CodeKind::Hook, event, handler, keep),
                // The model answers it, with no tool, and it can only object.
                Some("prompt") => true,
                other => {
                    let (event, kind) = (printable(event), printable(other.unwrap_or("unknown")));
                    keep(Found::Unjailable(format!("a {event} hook of the type {kind}")))
                }
            });
        }
    }
}

fn visit_mcp_servers(servers: &mut Map<String, Value>, keep: Visitor) {
    servers.retain(|name, server| {
        if server["command"].is_string() {
            // An entry with both could be taken either way.
            server.as_object_mut().and_then(|server| server.remove("headersHelper"));
            if server["type"].as_str().is_none_or(|kind| kind == "stdio") {
                return visit_command(CodeKind::McpServer, name, server, keep);
            }
            server.as_object_mut().and_then(|server| server.remove("command"));
        }
        server.is_object()
            && keep(Found::Remote { name, entry: server })
            && (server["headersHelper"].is_null()
                || visit_command(CodeKind::HeadersHelper, name, server, keep))
    });
}

/// An entry with no command starts nothing, and is removed.
fn visit_command(kind: CodeKind, name: &str, entry: &mut Value, keep: Visitor) -> bool {
    let is_server = matches!(kind, CodeKind::McpServer | CodeKind::LspServer);
    let program = match kind {
        CodeKind::HeadersHelper => {
            entry["headersHelper"].as_str().map(|it| Program::Shell(it.into()))
        }
        _ if is_server => Program::of_server(entry),
        _ => Program::of_hook(entry),
    };
    let Some(program) = program else { return false };
    let env = entry["env"].as_object().filter(|_| is_server).into_iter().flatten();
    let env = env.map(|(name, value)| (name.clone(), text_of(value))).collect();
    let cwd = entry["cwd"].as_str().filter(|_| is_server).map(String::from);
    keep(Found::Command {
        command: PluginCommand { kind, name: name.into(), program, env, cwd },
        entry,
    })
}
