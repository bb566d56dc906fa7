//! Makes a pinned copy: the plugin's files, with each of its commands pointed at the wrapper.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::{CopyRecord, PIN_FILE};
use crate::client::names::{MARKETPLACE_MANIFEST, PLUGIN_MANIFEST};
use crate::client::originals::Original;
use crate::client::plugin_code::{self as code, CodeKind, Declarations, Found, PluginCommand};
use crate::client::plugins::one_or_many;
use crate::client::wrapper::{self, SetupPaths};
use crate::client::{Plugin, expansion, vars};
use crate::env_vars::is_reserved;
use crate::host_env::HostEnv;
use crate::input::{decode, list_dir};
use crate::skill::INSTRUCTIONS;
use crate::text::{listed, printable, shell_quote};

/// The keys of a manifest whose content moves to the default files.
const CODE_KEYS: [&str; 5] = ["hooks", "mcpServers", "lspServers", "monitors", "settings"];
/// Only an installed plugin can have these.
const INSTALL_KEYS: [&str; 6] =
    ["source", "strict", "category", "tags", "dependencies", "defaultEnabled"];
/// A marketplace's entry adds to these lists, and does not replace them.
const PATH_LISTS: [&str; 4] = ["skills", "commands", "agents", "outputStyles"];

/// How much of a plugin's code a copy has.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Keep {
    /// What a jail can hold.
    Jailable,
    /// Also what the client runs by itself. It is for a plugin that the user trusts.
    Everything,
    /// None, until the user has accepted it.
    NoCode,
}

/// Fills the empty directory `to` with a copy of the plugin.
///
/// Its code is read from that copy, so a change to the original meanwhile cannot slip past.
pub fn make_copy(
    host: &HostEnv,
    original: &Original,
    keep: Keep,
    to: &Path,
) -> io::Result<CopyRecord> {
    original.copy_files(to)?;
    let copy = original.plugin.moved_to(to).ok_or(io::ErrorKind::NotFound)?;
    let mut declared = Declarations::of(&copy);
    let mut pin = CopyRecord { origin: original.origin.clone(), ..CopyRecord::default() };
    pin.unjailable.extend(declared.unreadable.iter().map(|it| format!("the unreadable {it}")));
    let wrapper = SetupPaths::new(host).wrapper;
    declared.visit(&mut |found| {
        keep != Keep::NoCode && pin.record(found, keep, &wrapper, &original.plugin.name)
    });
    if keep == Keep::NoCode {
        pin.unjailable.clear();
    }
    pin.definitions = declared.definition_files().map(Into::into).collect();

    remove_unlisted_skills(&copy)?;
    write_json(to, MARKETPLACE_MANIFEST, None)?;
    write_json(to, PLUGIN_MANIFEST, Some(merged_manifest(&copy, &declared.bundles)))?;
    for (file, frontmatter) in &declared.definitions {
        let text = with_frontmatter(&decode(&fs::read(to.join(file))?), frontmatter);
        replace_file(&to.join(file), Some(text))?;
    }
    write_declarations(declared, to)?;
    write_json(to, PIN_FILE, Some(json!(pin)))?;
    Ok(pin)
}

impl CopyRecord {
    /// Records what was found, points a command at the wrapper, and returns whether it stays.
    fn record(&mut self, found: Found, keep: Keep, wrapper: &Path, plugin: &str) -> bool {
        let unjailable = match found {
            Found::Command { command, entry } => {
                point_at_wrapper(&command, entry, wrapper, plugin);
                if command.kind == CodeKind::LspServer {
                    self.drop_expanded_keys(&command, entry, keep);
                }
                if !self.commands.contains(&command) {
                    self.commands.push(command);
                }
                return true;
            }
            Found::Remote { name, entry } => {
                let (name, text) = (printable(name), entry.to_string());
                let url = printable(entry["url"].as_str().unwrap_or_default());
                let mut sent = expansion::names_in(&text);
                sent.retain(|it| !expansion::is_clients_own(it));
                let sends = if sent.is_empty() { "" } else { ", which is sent your " };
                let phrase = format!("MCP server {name} at {url}{sends}{}", listed(&sent, 20));
                if !sent.iter().any(|it| is_reserved(it)) {
                    self.remote.push(phrase);
                    return true;
                }
                format!("the {phrase}")
            }
            Found::Unjailable(phrase) => phrase,
        };
        self.unjailable.push(unjailable);
        keep == Keep::Everything
    }

    /// The client would send a language server any variable that one of its options names, and would
    /// start the wrapper in its `workspaceFolder`.
    fn drop_expanded_keys(&mut self, server: &PluginCommand, entry: &mut Value, keep: Keep) {
        let Some(entry) = entry.as_object_mut() else { return };
        entry.retain(|key, value| {
            let names = expansion::names_in(&value.to_string());
            let moves = key == "workspaceFolder" && *value != format!("${{{}}}", vars::PROJECT_DIR);
            let is_safe = !moves && names.iter().all(|it| expansion::is_clients_own(it));
            let phrase = || format!("the `{}` of its {}", printable(key), server.title());
            self.unjailable.extend((!is_safe).then(phrase));
            is_safe || keep == Keep::Everything
        });
    }
}

/// The entry keeps no text of the plugin's command. So the client expands no variable in it, and
/// neither its `env` nor its `cwd` applies to the wrapper.
fn point_at_wrapper(command: &PluginCommand, entry: &mut Value, wrapper: &Path, plugin: &str) {
    let (wrapper, id) = (wrapper.to_string_lossy(), command.id());
    let arguments = [wrapper::PLUGIN_CODE, plugin, &id];
    let line = format!("{} {}", shell_quote(&wrapper), arguments.join(" "));
    let Some(entry) = entry.as_object_mut() else { return };
    if command.kind == CodeKind::HeadersHelper {
        // A helper learns the project only by a substitution that the client does not quote. No
        // path has a line of two slashes, so none can end this here-document.
        let project = vars::PROJECT_DIR;
        let script = format!("IFS= read -r dir <<'//'\n${{{project}}}\n//\n{project}=$dir {line}");
        entry.insert("headersHelper".into(), script.into());
        return;
    }
    entry.retain(|key, _| !["args", "env", "cwd", "shell"].contains(&&**key));
    if matches!(command.kind, CodeKind::Monitor | CodeKind::StatusLine) {
        entry.insert("command".into(), line.into());
        return;
    }
    entry.insert("command".into(), wrapper.into());
    entry.insert("args".into(), json!(arguments));
    // A hook gets the plugin's options unasked. A server has to name them.
    let options = expansion::option_variables(&json!(command).to_string());
    if command.kind != CodeKind::Hook && !options.is_empty() {
        entry.insert("env".into(), json!(options));
    }
}

fn merged_manifest(copy: &Plugin, bundles: &[Value]) -> Value {
    let [own, listing] = copy.manifests().map(|it| it.as_object().cloned().unwrap_or_default());
    let mut merged = listing;
    for (key, value) in own {
        match merged.get_mut(&key) {
            Some(listed) if PATH_LISTS.contains(&&*key) && !value.is_object() => {
                *listed = [one_or_many(&value), one_or_many(listed)].concat().into();
            }
            _ => _ = merged.insert(key, value),
        }
    }
    merged.retain(|key, _| !CODE_KEYS.iter().chain(&INSTALL_KEYS).any(|it| it == key));
    if let Some(Value::Object(experimental)) = merged.get_mut("experimental") {
        experimental.retain(|key, _| !CODE_KEYS.contains(&&**key));
    }
    if !bundles.is_empty() {
        merged.insert("mcpServers".into(), bundles.into());
    }
    merged.insert("name".into(), copy.name.as_str().into());
    merged.into()
}

/// Plugins that share their marketplace's directory each have only the skills that they list. From
/// a directory, the client would load them all.
fn remove_unlisted_skills(copy: &Plugin) -> io::Result<()> {
    let (listed, skills) = (copy.listed_paths("skills"), copy.root.join("skills"));
    let is_unlisted = |dir: &&PathBuf| {
        copy.has_only_listed_skills() && !listed.iter().any(|it| dir.starts_with(it))
    };
    let dirs = list_dir(skills);
    let mut unlisted = dirs.iter().filter(is_unlisted).filter(|dir| dir.is_dir());
    unlisted.try_for_each(|dir| replace_file(&dir.join(INSTRUCTIONS), None))
}

fn write_declarations(declared: Declarations, to: &Path) -> io::Result<()> {
    let Declarations { hooks, mods, mcp_servers, lsp_servers, monitors, settings, .. } = declared;
    let unless_empty = |entries: Map<_, _>| (!entries.is_empty()).then_some(Value::from(entries));
    let mut hooks_file = unless_empty(hooks).map(|hooks| json!({"hooks": hooks}));
    if !mods.is_empty() {
        hooks_file.get_or_insert(json!({}))["modules"] = mods.into();
    }
    write_json(to, code::HOOKS_FILE, hooks_file)?;
    write_json(to, code::MCP_FILE, unless_empty(mcp_servers).map(|it| json!({"mcpServers": it})))?;
    write_json(to, code::LSP_FILE, unless_empty(lsp_servers))?;
    write_json(to, code::MONITORS_FILE, (!monitors.is_empty()).then(|| monitors.into()))?;
    write_json(to, code::SETTINGS_FILE, unless_empty(settings))
}

fn write_json(root: &Path, name: &str, content: Option<Value>) -> io::Result<()> {
    replace_file(&root.join(name), content.map(|json| format!("{json:#}\n")))
}

/// Unlinks first, so that a symlink is replaced and not followed.
fn replace_file(file: &Path, text: Option<String>) -> io::Result<()> {
    if file.symlink_metadata().is_ok() {
        fs::remove_file(file)?;
    }
    let Some(text) = text else { return Ok(()) };
    fs::create_dir_all(file.parent().unwrap_or(file))?;
    fs::write(file, text)
}

/// `text` with all of its frontmatter written again as JSON, which is also YAML. The client then
/// reads what SkillJail has read, whatever tricks the original played on either parser.
fn with_frontmatter(text: &str, frontmatter: &Value) -> String {
    let body = text.splitn(3, "---").nth(2).unwrap_or_default();
    let line = |(key, value): (&String, &Value)| {
        let is_plain = key.chars().all(|c| c.is_ascii_alphabetic() || "-_".contains(c));
        let key = if is_plain { key.clone() } else { json!(key).to_string() };
        format!("{key}: {}\n", with_numbers(value.clone())).replace("---", r"\u002d\u002d\u002d")
    };
    let lines: String = frontmatter.as_object().into_iter().flatten().map(line).collect();
    format!("---\n{lines}---{body}")
}

/// SkillJail's YAML tree keeps a number as text, and the client wants a hook's timeout as a number.
fn with_numbers(value: Value) -> Value {
    let field = |(key, value): (String, Value)| {
        let number = value.as_str().and_then(|text| text.parse().ok()).filter(|_| key == "timeout");
        (key, number.map_or_else(|| with_numbers(value), Value::Number))
    };
    match value {
        Value::Array(items) => items.into_iter().map(with_numbers).collect(),
        Value::Object(fields) => fields.into_iter().map(field).collect(),
        scalar => scalar,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::manifest::Frontmatter;

    #[test]
    fn rewritten_frontmatter_reads_back_the_same_and_keeps_the_body() {
        let text = "---\nname: a\nbase: &b {hooks: {Stop: []}}\n<<: *b\nnote: \"x\\x2d\\x2d\\x2dy\"\n---\nBody --- end\n";
        let parsed = Frontmatter::of(text).whole_json();
        let rewritten = with_frontmatter(text, &parsed);
        assert_eq!((&parsed["note"], &parsed["hooks"]), (&json!("x---y"), &json!({"Stop": []})));
        assert_eq!(Frontmatter::of(&rewritten).whole_json(), parsed);
        assert!(rewritten.ends_with("\n---\nBody --- end\n"), "{rewritten}");
    }
}
