//! One command that the client starts for a plugin: a hook, a server, a helper or a monitor.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::skill::sha256;
use crate::text::{printable, printable_whole, shell_line};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CodeKind {
    Hook,
    McpServer,
    LspServer,
    /// Prints the headers for a remote MCP server.
    HeadersHelper,
    Monitor,
    StatusLine,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Program {
    /// A command line for `/bin/sh`.
    Shell(String),
    /// A program and its arguments.
    Exec(Vec<String>),
}

/// One command as the plugin wrote it, with no `${VARIABLE}` expanded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PluginCommand {
    pub kind: CodeKind,
    /// A hook's event, or the name of a server or a monitor.
    pub name: String,
    pub program: Program,
    /// A server's own `env`.
    pub env: BTreeMap<String, String>,
    pub cwd: Option<String>,
}

impl PluginCommand {
    /// Short, and different for any other command. A session that has loaded an older version of
    /// the plugin therefore never starts one command in place of another.
    pub fn id(&self) -> String {
        let event_or_name = self.name.chars().filter(char::is_ascii_alphanumeric).take(24);
        let hash = sha256(json!(self).to_string().as_bytes());
        format!("{}.{}", String::from_iter(event_or_name), &hash[..12])
    }

    /// If it downloads what it runs: the program that does, and the preset for its registry.
    pub fn package_runner(&self) -> Option<(&'static str, &'static str)> {
        let line = self.program.line();
        let runs =
            |name: &str| line.split_whitespace().any(|word| word.rsplit('/').next() == Some(name));
        [("npx", "npm"), ("bunx", "npm"), ("uvx", "pypi"), ("pipx", "pypi")]
            .into_iter()
            .find(|it| runs(it.0))
    }

    /// Such as `Stop hook`.
    pub fn title(&self) -> String {
        let name = printable(&self.name);
        match self.kind {
            CodeKind::Hook => format!("{name} hook"),
            CodeKind::McpServer => format!("MCP server {name}"),
            CodeKind::LspServer => format!("language server {name}"),
            CodeKind::HeadersHelper => format!("headers helper of {name}"),
            CodeKind::Monitor => format!("monitor {name}"),
            CodeKind::StatusLine => "status line".into(),
        }
    }
}

impl Program {
    /// The command in a server's entry, which no shell interprets.
    pub(super) fn of_server(entry: &Value) -> Option<Self> {
        let command = entry["command"].as_str()?;
        let arguments = entry["args"].as_array().into_iter().flatten().map(text_of);
        Some(Self::Exec([command.into()].into_iter().chain(arguments).collect()))
    }

    /// The command in a hook's or a monitor's entry. A shell interprets it, unless it has `args`.
    pub(super) fn of_hook(entry: &Value) -> Option<Self> {
        if entry["args"].is_array() {
            Self::of_server(entry)
        } else {
            Some(Self::Shell(entry["command"].as_str()?.into()))
        }
    }

    /// As it would be typed at a shell.
    pub fn line(&self) -> String {
        match self {
            Self::Shell(line) => line.clone(),
            Self::Exec(words) => shell_line(words),
        }
    }
}

impl fmt::Display for PluginCommand {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let env = self.env.iter().map(|(name, value)| format!("{name}={value} "));
        let line = String::from_iter(env) + &self.program.line();
        write!(f, "{}: {}", self.title(), printable_whole(&line))
    }
}

/// A JSON string without its quotes, or any other value as JSON.
pub(super) fn text_of(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}
