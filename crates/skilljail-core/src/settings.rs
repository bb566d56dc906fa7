//! The client's settings files, for the few keys that bear on the jail.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::input::consult_json;
use crate::machine::Machine;

pub struct Settings {
    pub file: PathBuf,
    json: Value,
}

impl Settings {
    pub fn read(file: PathBuf) -> Self {
        Self { json: consult_json(&file), file }
    }

    pub fn of_user(machine: &Machine) -> Self {
        Self::read(machine.claude.join("settings.json"))
    }

    /// The user's, then the project's. A later one wins.
    pub fn all(machine: &Machine, project: &Path) -> [Self; 3] {
        let of_project = |name: &str| Self::read(project.join(".claude").join(name));
        [Self::of_user(machine), of_project("settings.json"), of_project("settings.local.json")]
    }

    /// The key by which this file stops SkillJail's hooks, if it does.
    pub fn turns_off_skilljail(&self) -> Option<String> {
        if self.json["disableAllHooks"] == true {
            return Some("disableAllHooks".into());
        }
        let mut plugins = self.json["enabledPlugins"].as_object()?.iter();
        plugins
            .any(|(name, on)| name.starts_with("skilljail@") && *on == false)
            .then(|| "enabledPlugins".into())
    }

    pub fn sandbox_enabled(&self) -> Option<bool> {
        self.json["sandbox"]["enabled"].as_bool()
    }

    pub fn additional_directories(&self, machine: &Machine) -> Vec<PathBuf> {
        let listed =
            self.json["permissions"]["additionalDirectories"].as_array().into_iter().flatten();
        listed
            .filter_map(Value::as_str)
            .map(|folder| machine.expand(folder))
            .filter(|folder| folder.is_absolute())
            .collect()
    }

    /// The commands of hooks that see Bash calls first, and so may rewrite them.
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
            .collect()
    }
}
