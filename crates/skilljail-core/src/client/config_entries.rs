//! The entries in the client's JSON configuration that make it run or load something: hooks, MCP
//! and LSP servers, the status line, credential helpers and environment variables.

use serde_json::Value;

use crate::manifest::Frontmatter;
use crate::path::name_matches_any;

/// A regex for the ways in which a command refers to the project's directory.
pub const PROJECT_DIR_REGEX: &str =
    r"\$\{CLAUDE_PROJECT_DIR[^}]*\}|\$CLAUDE_PROJECT_DIR\b|\$\{workspaceFolder\}";
/// A regex for the ways in which a command refers to its own plugin's or skill's directory.
pub const OWN_DIR_REGEX: &str = r"\$\{?CLAUDE_(PLUGIN_ROOT|SKILL_DIR)\b\}?";

/// Settings whose value is a command. Every other command is under a `command` key.
const COMMAND_KEYS: [&str; 4] = ["*Helper", "*Refresh", "*Export", "processWrapper"];
/// The commands under these keys start in the agent's working directory, not in the project.
const RUN_IN_AGENTS_CWD: [&str; 4] =
    ["hooks", "statusLine", "subagentStatusLine", "fileSuggestion"];

pub enum ConfigEntry<'a> {
    /// A command line for a shell.
    Shell(&'a str),
    /// A program and its arguments.
    Exec(Vec<&'a str>),
    /// An environment variable's name and value.
    Variable(&'a str, &'a str),
    /// The directory that the agent's memory is loaded from.
    MemoryDir(&'a str),
}

/// Every entry in `json`, each with whether it runs in the agent's working directory.
///
/// Entries are recognised by their shape, at any depth, so a new kind of hook needs no new rule.
pub fn entries_in(json: &Value) -> Vec<(ConfigEntry<'_>, bool)> {
    let mut entries = Vec::new();
    collect(json, false, &mut entries);
    entries
}

fn collect<'a>(json: &'a Value, in_cwd: bool, entries: &mut Vec<(ConfigEntry<'a>, bool)>) {
    json.as_array().into_iter().flatten().for_each(|item| collect(item, in_cwd, entries));
    for (key, value) in json.as_object().into_iter().flatten() {
        let mut add = |entry| entries.push((entry, in_cwd));
        match (&**key, value.as_str()) {
            ("command", Some(command)) => add(match json["args"].as_array() {
                None => ConfigEntry::Shell(command),
                Some(args) => {
                    let args = args.iter().filter_map(Value::as_str);
                    ConfigEntry::Exec([command].into_iter().chain(args).collect())
                }
            }),
            ("autoMemoryDirectory", Some(dir)) => add(ConfigEntry::MemoryDir(dir)),
            (key, Some(command)) if name_matches_any(&COMMAND_KEYS, key) => {
                add(ConfigEntry::Shell(command));
            }
            ("env", None) => {
                for (name, value) in value.as_object().into_iter().flatten() {
                    add(ConfigEntry::Variable(name, value.as_str().unwrap_or_default()));
                }
            }
            (key, _) => collect(value, in_cwd || RUN_IN_AGENTS_CWD.contains(&key), entries),
        }
    }
}

/// The hooks and servers in the frontmatter of a skill, a command or an agent.
pub fn config_in_definition(text: &str) -> Value {
    // Most definitions have no command, and need not be parsed.
    if !text.contains("command") {
        return Value::Null;
    }
    let frontmatter = Frontmatter::of(text);
    let keys = ["hooks", "mcpServers"].map(|key| (key.into(), frontmatter.json(key)));
    serde_json::Map::from_iter(keys).into()
}
