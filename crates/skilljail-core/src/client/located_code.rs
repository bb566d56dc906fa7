//! What a plugin has the client start or contact, each with the file and line that declare it.

use std::path::PathBuf;

use serde_json::json;

use super::Plugin;
use super::names::{MARKETPLACE_MANIFEST, PLUGIN_MANIFEST};
use super::pinned::CopyRecord;
use super::plugin_code::{Declarations, HOOKS_FILE, LSP_FILE, MCP_FILE, PluginCommand, Program};
use crate::host_env::HostEnv;
use crate::input::read_optional;

pub struct LocatedCode {
    pub commands: Vec<Located<PluginCommand>>,
    pub servers: Vec<Located<RemoteServer>>,
    /// A phrase for each thing that no jail can hold.
    pub unjailable: Vec<String>,
    /// The files that are named as declarations, and that cannot be read.
    pub unreadable: Vec<String>,
}

/// Something that a plugin declares, with where it does.
pub struct Located<T> {
    pub what: T,
    pub file: PathBuf,
    pub line: usize,
}

/// An MCP server that the client connects to by itself, sending `headers` with their variables expanded.
pub struct RemoteServer {
    pub url: String,
    pub headers: Vec<String>,
}

impl LocatedCode {
    pub fn of(host: &HostEnv, plugin: &Plugin) -> Self {
        let declared = Declarations::of(plugin);
        // A pinned copy declares only the wrapper, and its pin has the commands that this starts.
        let commands = CopyRecord::of(host, &plugin.root)
            .map_or_else(|| declared.commands(), |pin| pin.commands);
        let servers = declared.mcp_servers.values().filter_map(|server| {
            let headers = server["headers"].as_object().into_iter().flatten();
            let headers =
                headers.filter_map(|(name, value)| Some(format!("{name}: {}", value.as_str()?)));
            Some(RemoteServer { url: server["url"].as_str()?.into(), headers: headers.collect() })
        });
        Self {
            commands: declared.locate(plugin, commands, |command| match &command.program {
                Program::Shell(line) => line,
                Program::Exec(words) => words.iter().max_by_key(|it| it.len()).map_or("", |it| it),
            }),
            servers: declared.locate(plugin, servers.collect(), |server| &server.url),
            unjailable: declared.unjailable(),
            unreadable: declared.unreadable,
        }
    }
}

impl Declarations {
    /// Each of `all` is put at the first place that has its `written` text.
    fn locate<T>(&self, plugin: &Plugin, all: Vec<T>, written: fn(&T) -> &str) -> Vec<Located<T>> {
        if all.is_empty() {
            return Vec::new();
        }
        let defaults =
            [HOOKS_FILE, MCP_FILE, LSP_FILE, PLUGIN_MANIFEST].map(|it| plugin.root.join(it));
        let listed = plugin.loaded_components().into_iter().flat_map(|it| it.json_files);
        let definitions = self.definition_files().map(|file| plugin.root.join(file));
        let marketplace = plugin.root.ancestors().map(|dir| dir.join(MARKETPLACE_MANIFEST));
        let files = defaults.into_iter().chain(listed).chain(definitions).chain(marketplace);
        let texts: Vec<_> = files.filter_map(|file| Some((read_optional(&file)?, file))).collect();
        let locate = |what: T| {
            let needles = [json!(written(&what)).to_string(), written(&what).into()];
            let place = needles.iter().find_map(|needle| {
                texts.iter().find_map(|(text, file)| {
                    Some((file.clone(), 1 + text[..text.find(needle)?].matches('\n').count()))
                })
            });
            let (file, line) = place.unwrap_or_else(|| (plugin.root.join(PLUGIN_MANIFEST), 1));
            Located { what, file, line }
        };
        all.into_iter().map(locate).collect()
    }
}
