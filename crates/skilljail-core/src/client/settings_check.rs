//! Finds the client's settings that get in SkillJail's way or run code, for `skilljail doctor`.

use std::path::Path;

use serde_json::json;

use super::catalog::Catalog;
use super::config_entries::{ConfigEntry, entries_in};
use super::managed::ManagedSettings;
use super::names::PRODUCT;
use super::plugin_code::{HOOKS_FILE, MCP_FILE, Program};
use super::settings::{Settings, is_launcher};
use super::wrapper::USER_HOOK;
use super::{paths, sandbox, state_file};
use crate::host_env::HostEnv;
use crate::input::read_optional_json;
use crate::text::printable;

/// Each setting that keeps SkillJail from working, as a message that names the fix.
pub fn problems(host: &HostEnv, project: &Path, managed: &ManagedSettings) -> Vec<String> {
    let all = Settings::all(host, project);
    let (users, mut problems) = (&all[0], Vec::new());
    let is_enforced = managed.enforcing_file().is_some();
    for settings in all.iter().filter(|_| !is_enforced) {
        if let Some(key) = settings.turns_off_skilljail() {
            let file = host.show(&settings.file);
            // With no entry in `enabledPlugins`, the plugin would stay off.
            let fix = match &*key {
                "enabledPlugins" => "set its entry there to true, or turn it on with /plugin",
                _ => "remove it",
            };
            problems.push(format!("`{key}` in {file} stops SkillJail from loading; {fix}"));
        }
    }
    if users.has_outdated_hooks() {
        let text =
            "the hooks in settings.json are from an older version; run `skilljail install` again";
        problems.push(text.into());
    }
    if users.has_installed_hooks() && all.iter().any(Settings::enables_plugin) {
        let text =
            "both the plugin and `skilljail install` add the hooks; run `skilljail uninstall`";
        problems.push(text.into());
    }
    if let Some(settings) = sandbox::enabled_by(host, project) {
        problems.push(format!("{} It is set in {}.", sandbox::CONFLICT, host.show(&settings.file)));
    }
    problems
}

/// A warning if no settings file has the client load SkillJail's hooks. That is no error, since
/// `skilljail run` and `--plugin-dir` need no setting.
pub fn not_installed(host: &HostEnv, project: &Path) -> Option<String> {
    let is_named = Settings::with_managed(host, project).iter().any(Settings::mentions_skilljail);
    (!is_named).then(|| format!(
        "no settings file has SkillJail's plugin or its hooks, so {PRODUCT} runs skills with no jail; install or enable the plugin with /plugin, or run `skilljail install`"
    ))
}

/// A warning for each hook on Bash calls that is not SkillJail's, in the settings or in a plugin.
pub fn other_bash_hooks(host: &HostEnv, project: &Path, catalog: &Catalog) -> Vec<String> {
    let plugins = catalog.plugins().iter().filter(|it| it.name != "skilljail" && !it.is_pinned());
    let of_plugins = plugins.map(|plugin| Settings::read(plugin.root.join(HOOKS_FILE)));
    let mut warnings = Vec::new();
    for settings in Settings::all(host, project).into_iter().chain(of_plugins) {
        warnings.extend(settings.bash_hooks().into_iter().map(|hook| {
            format!(
                "`{}` in {} also sees Bash calls. What it rewrites is still jailed.",
                printable(hook),
                host.show(&settings.file)
            )
        }));
    }
    warnings
}

/// A command that a settings file has the client run.
pub struct UserCommand {
    /// Such as `Stop hook` or `apiKeyHelper`.
    pub title: String,
    pub program: Program,
    /// Whether it is a hook, and not a status line or a helper.
    pub is_hook: bool,
    /// Whether it starts through the wrapper, once that is the shell prefix.
    pub is_wrapped: bool,
}

/// The hooks, status lines and helpers in one settings file, but for SkillJail's own.
pub fn user_commands(settings: &Settings) -> Vec<UserCommand> {
    let mut commands = Vec::new();
    for (key, value) in settings.json().as_object().into_iter().flatten() {
        let parts = match value.as_object() {
            Some(events) if key == "hooks" => {
                events.iter().map(|(event, it)| (format!("{event} hook"), it.clone())).collect()
            }
            _ => vec![(key.clone(), json!({key: value}))],
        };
        let is_hook = key == "hooks" && value.is_object();
        let takes_prefix = ["hooks", "statusLine"].contains(&&**key);
        for (title, json) in &parts {
            for (entry, _) in entries_in(json) {
                let owned =
                    |words: &[&str]| Program::Exec(words.iter().map(|it| (*it).into()).collect());
                let (program, is_wrapped) = match entry {
                    ConfigEntry::Shell(line) => (Program::Shell(line.into()), takes_prefix),
                    ConfigEntry::Exec(words) => match &words[..] {
                        [program, ..] if is_launcher(program) => continue,
                        [_, USER_HOOK, rest @ ..] => (owned(rest), true),
                        _ => (owned(&words), false),
                    },
                    _ => continue,
                };
                commands.push(UserCommand {
                    title: printable(title),
                    program,
                    is_hook,
                    is_wrapped,
                });
            }
        }
    }
    commands
}

/// The names of the user's and the project's own MCP servers that start a process.
pub fn user_servers(host: &HostEnv, project: &Path) -> Vec<String> {
    let states = paths::state_files(host).map(|file| state_file::read(&file));
    let own = read_optional_json(project.join(MCP_FILE));
    let lists = states.iter().flatten().flat_map(state_file::servers);
    let lists = lists.filter(|(of, _)| of.is_none_or(|it| Path::new(it) == project));
    let lists = lists.map(|(_, servers)| servers).chain([&own["mcpServers"]]);
    let servers = lists.filter_map(|servers| servers.as_object()).flatten();
    servers.filter(|(_, it)| it["command"].is_string()).map(|(name, _)| printable(name)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_servers_in_a_large_state_file_are_listed() {
        let home = tempfile::tempdir().unwrap();
        let env = [("HOME".into(), home.path().display().to_string())];
        let host = HostEnv::new(env.into(), "/".into()).unwrap();
        let state =
            json!({"history": "a".repeat(5 << 20), "mcpServers": {"db": {"command": "db"}}});
        std::fs::write(home.path().join(".claude.json"), state.to_string()).unwrap();
        assert_eq!(user_servers(&host, &home.path().join("project")), ["db"]);
    }
}
