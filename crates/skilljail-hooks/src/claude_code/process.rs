//! What the running Claude Code process shows of itself, in its environment and its command line.
//!
//! No payload has the flags that it was started with, and only the user can have given them.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::{Map, Value};
use skilljail_core::client::originals::pinned_in;
use skilljail_core::client::{Catalog, Invocation, Settings, vars, wrapper};
use skilljail_core::host_env::HostEnv;
use skilljail_core::path::CanonicalPath;
use skilljail_store::session_state::ClientInfo;

use super::payload::Payload;

pub fn pid(host: &HostEnv) -> Option<i32> {
    host.var(vars::PID)?.parse().ok()
}

/// The client's process, project, and the directories that it loads skills from.
pub fn describe(host: &HostEnv, payload: &Payload) -> ClientInfo {
    let project = host.var(vars::PROJECT_DIR).map_or_else(|| payload.cwd.clone(), PathBuf::from);
    let project = CanonicalPath::resolve(&project).map_or(project, |it| it.to_path_buf());
    let command_line = CommandLine::of(host, pid(host));
    let directories = |flag, arity| -> Vec<PathBuf> {
        let named = command_line.values(flag, arity).into_iter();
        named.map(|it| project.join(it)).filter(|it| it.is_dir()).collect()
    };
    let plugin_folders = directories("--plugin-dir", Arity::One);
    let mut added = directories("--add-dir", Arity::Many);
    added.extend(Settings::of_user(host).additional_directories(host));

    let pinned =
        if wrapper::client_loads_copies(host) { pinned_in(host, &project) } else { Vec::new() };
    let catalog = Catalog::new(host, &project).with_added_dirs(&added);
    let catalog = catalog.with_plugin_dirs(&plugin_folders).with_pinned(&pinned);
    let skills = catalog.all().into_iter().filter(|skill| !skill.is_skilljails_own(host));
    let agents = command_line.values("--agents", Arity::One);
    ClientInfo {
        pid: pid(host),
        transcript: payload.transcript_path.clone(),
        preloads: agents.into_iter().flat_map(preloads).collect(),
        skill_roots: skills.map(|skill| skill.root.to_path_buf()).collect(),
        project,
        added,
        plugin_folders,
        ..ClientInfo::default()
    }
    .with_pinned(host, &pinned)
}

pub fn invocation(host: &HostEnv, client: &ClientInfo) -> Invocation {
    let command_line = CommandLine::of(host, client.pid);
    let single = |flag| command_line.values(flag, Arity::One);
    let configs = [
        single("--settings"),
        single("--agents"),
        command_line.values("--mcp-config", Arity::Many),
    ];
    let prompts = [single("--system-prompt-file"), single("--append-system-prompt-file")];

    let mut invocation = Invocation::default();
    invocation.configs = configs.into_iter().flatten().map(without_credentials).collect();
    invocation.prompts = prompts.into_iter().flatten().map(|it| client.project.join(it)).collect();
    invocation.plugin_folders = client.plugins_from_flags(host);
    invocation.search_path = host.var("PATH").unwrap_or_default().into();
    invocation.has_unseen_plugins = !single("--plugin-url").is_empty();
    invocation
}

/// A flag's value may be inline JSON with tokens in it, which must not be stored. This drops its
/// headers, and all environment variables but those that make a program load code.
fn without_credentials(config: &str) -> String {
    fn strip(json: &mut Value) {
        let Some(fields) = json.as_object_mut() else { return };
        fields.remove("headers");
        if let Some(env) = fields.get_mut("env").and_then(Value::as_object_mut) {
            env.retain(|name, _| Invocation::CODE_VARIABLES.contains(&&**name));
        }
        fields.values_mut().for_each(strip);
    }
    let Ok(mut json) = serde_json::from_str(config) else { return config.into() };
    strip(&mut json);
    json.to_string()
}

/// Each agent in the JSON of `--agents`, with the skills that it preloads.
fn preloads(agents: &str) -> Vec<(String, Vec<String>)> {
    let agents: Map<String, Value> = serde_json::from_str(agents).unwrap_or_default();
    let skills = |agent: &Value| Vec::deserialize(&agent["skills"]).unwrap_or_default();
    agents.iter().map(|(name, agent)| (name.clone(), skills(agent))).collect()
}

/// A process's arguments, each ended by a NUL byte. Empty if they cannot be read.
struct CommandLine(String);

#[derive(Clone, Copy, PartialEq)]
enum Arity {
    One,
    /// The flag takes every argument up to the next flag.
    Many,
}

impl CommandLine {
    fn of(host: &HostEnv, pid: Option<i32>) -> Self {
        let bytes = pid.and_then(|pid| Self::read(host, pid)).unwrap_or_default();
        Self(String::from_utf8_lossy(&bytes).into_owned())
    }

    fn read(host: &HostEnv, pid: i32) -> Option<Vec<u8>> {
        if !cfg!(target_os = "macos") {
            return std::fs::read(format!("/proc/{pid}/cmdline")).ok();
        }
        // `ps` joins arguments with spaces, so `--add-dir /` inside a prompt would look like a flag.
        let mut reader = std::process::Command::new(host.install.join("skilljail"));
        Some(reader.args(["--command-line-of", &pid.to_string()]).output().ok()?.stdout)
    }

    /// The values of `flag`, written as `--flag value` or `--flag=value`.
    fn values(&self, flag: &str, arity: Arity) -> Vec<&str> {
        let (mut values, mut is_value) = (Vec::new(), false);
        for argument in self.0.split('\0').take_while(|argument| *argument != "--") {
            if argument.starts_with('-') || argument.is_empty() {
                is_value = argument == flag;
                values.extend(argument.strip_prefix(flag).and_then(|rest| rest.strip_prefix('=')));
            } else if is_value {
                values.push(argument);
                is_value = arity == Arity::Many;
            }
        }
        values
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flag_takes_its_values_in_either_spelling_and_no_others() {
        let line = CommandLine(
            "claude --add-dir a b -p c --add-dir=d e -- --add-dir f".replace(' ', "\0"),
        );
        assert_eq!(line.values("--add-dir", Arity::Many), ["a", "b", "d"]);
        assert_eq!(line.values("--add-dir", Arity::One), ["a", "d"]);
    }

    #[test]
    fn inline_configuration_loses_its_headers_and_tokens() {
        let config = r#"{"s": {"command": "x", "headers": {"a": "b"}, "env": {"TOKEN": "c"}}}"#;
        assert_eq!(without_credentials(config), r#"{"s":{"command":"x","env":{}}}"#);
        assert_eq!(without_credentials("settings.json"), "settings.json");
    }
}
