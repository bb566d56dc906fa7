//! The client's settings files, for the few keys that bear on the jail.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::paths;
use crate::host_env::HostEnv;
use crate::input::read_optional_json;

/// Starts SkillJail's own key in `enabledPlugins`. The name of a marketplace follows.
pub(super) const OWN_PLUGIN_KEY_PREFIX: &str = "skilljail@";

/// One settings file. A missing or invalid file reads as empty.
pub struct Settings {
    pub file: PathBuf,
    json: Value,
}

impl Settings {
    pub fn read(file: PathBuf) -> Self {
        Self { json: read_optional_json(&file), file }
    }

    pub fn of_user(host: &HostEnv) -> Self {
        Self::read(paths::user_settings(host))
    }

    /// The user's settings, then the project's shared and local ones. A later one overrides.
    pub fn all(host: &HostEnv, project: &Path) -> [Self; 3] {
        let [shared, local] = paths::project_settings(project);
        [paths::user_settings(host), shared, local].map(Self::read)
    }

    /// The organisation's settings, which override all others. A later one overrides an earlier.
    pub fn managed() -> Vec<Self> {
        paths::managed_settings_files().into_iter().map(Self::read).collect()
    }

    /// [`Self::all`], and then [`Self::managed`].
    pub(super) fn with_managed(host: &HostEnv, project: &Path) -> Vec<Self> {
        Self::all(host, project).into_iter().chain(Self::managed()).collect()
    }

    pub(super) fn json(&self) -> &Value {
        &self.json
    }

    /// Whether the file was there, and was valid.
    pub fn is_readable(&self) -> bool {
        self.json.is_object()
    }

    /// Whether this file turns the plugin with this key on or off.
    pub fn plugin_switch(&self, key: &str) -> Option<bool> {
        self.json["enabledPlugins"].get(key).map(|switch| *switch == true)
    }

    /// Whether this file has SkillJail's hooks or its plugin, even one that is turned off.
    pub fn mentions_skilljail(&self) -> bool {
        self.sets_plugin(true) || self.sets_plugin(false) || self.has_installed_hooks()
    }

    /// The value that this file gives an environment variable.
    pub fn variable(&self, name: &str) -> Option<&str> {
        self.json["env"][name].as_str()
    }

    /// The key with which this file disables SkillJail's hooks, if it does.
    pub fn turns_off_skilljail(&self) -> Option<String> {
        if self.json["disableAllHooks"] == true {
            return Some("disableAllHooks".into());
        }
        (self.sets_plugin(false) && !self.has_installed_hooks()).then(|| "enabledPlugins".into())
    }

    /// Whether this file sets `SKILLJAIL_HOME`. The client passes that variable to hooks even from
    /// a project's settings, which would let a project bring its own approvals.
    pub fn moves_state(&self) -> bool {
        !self.json["env"]["SKILLJAIL_HOME"].is_null()
    }

    /// Whether this file enables the SkillJail plugin.
    pub fn enables_plugin(&self) -> bool {
        self.sets_plugin(true)
    }

    /// The keys of the plugins that this file turns on or off.
    pub(crate) fn named_plugins(&self) -> impl Iterator<Item = &String> {
        self.json["enabledPlugins"].as_object().into_iter().flat_map(|plugins| plugins.keys())
    }

    /// Whether the hooks that `skilljail install` added lack `PostToolBatch`, which this version needs.
    pub fn has_outdated_hooks(&self) -> bool {
        self.has_installed_hooks() && !runs_launcher_at(&self.json, "PostToolBatch")
    }

    fn sets_plugin(&self, on: bool) -> bool {
        let mut plugins = self.json["enabledPlugins"].as_object().into_iter().flatten();
        plugins.any(|(name, set)| name.starts_with(OWN_PLUGIN_KEY_PREFIX) && *set == on)
    }

    /// Whether the hooks that `skilljail install` adds are here.
    pub fn has_installed_hooks(&self) -> bool {
        runs_launcher_at(&self.json, "PreToolUse")
    }

    /// Whether this file moves the agent's memory from its default directory.
    pub fn moves_memory(&self) -> bool {
        self.json["autoMemoryDirectory"].is_string()
    }

    /// Whether this file turns the client's own sandbox on or off.
    pub fn sandbox_enabled(&self) -> Option<bool> {
        self.json["sandbox"]["enabled"].as_bool()
    }

    pub fn additional_directories(&self, host: &HostEnv) -> Vec<PathBuf> {
        let listed =
            self.json["permissions"]["additionalDirectories"].as_array().into_iter().flatten();
        listed
            .filter_map(Value::as_str)
            .map(|dir| host.expand(dir))
            .filter(|dir| dir.is_absolute())
            .collect()
    }

    /// The commands of other hooks that see Bash calls first, and so may rewrite them.
    pub fn bash_hooks(&self) -> Vec<&str> {
        let sees_bash = |group: &&Value| {
            group["matcher"].as_str().is_none_or(|matcher| {
                matches!(matcher, "" | "*" | ".*") || matcher.contains("Bash")
            })
        };
        let groups =
            self.json["hooks"]["PreToolUse"].as_array().into_iter().flatten().filter(sees_bash);
        groups
            .filter_map(|group| group["hooks"].as_array())
            .flatten()
            .filter_map(|hook| hook["command"].as_str())
            .filter(|command| !is_launcher(command))
            .collect()
    }
}

/// Whether a hook's command is the launcher that `skilljail install` copies, in any home directory.
pub fn is_launcher(command: &str) -> bool {
    command.ends_with("/skilljail/hooks/launch")
}

/// Whether a matcher group in the `hooks` setting runs that launcher.
pub fn holds_launcher(group: &Value) -> bool {
    let mut handlers = group["hooks"].as_array().into_iter().flatten();
    handlers.any(|handler| handler["command"].as_str().is_some_and(is_launcher))
}

/// Whether `settings` have a hook for `event` that runs that launcher.
pub(super) fn runs_launcher_at(settings: &Value, event: &str) -> bool {
    settings["hooks"][event].as_array().into_iter().flatten().any(holds_launcher)
}
