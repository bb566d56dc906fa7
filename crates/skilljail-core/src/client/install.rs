//! What `skilljail install` puts into the client's directory in place of the plugin: the hooks'
//! launcher, the `/skilljail` command, and the hooks' entries in the user's settings.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::host_env::HostEnv;

const LAUNCHER: &str = "hooks/launch";
const COMMAND: &str = "commands/skilljail.md";

pub struct InstallPaths {
    /// SkillJail's own directory, which is laid out like the plugin.
    pub root: PathBuf,
    pub launcher: PathBuf,
    pub command: PathBuf,
    /// A symlink to `command`, where the client looks for commands. By its target, the hooks tell
    /// SkillJail's own command from another of the same name.
    pub command_symlink: PathBuf,
}

impl InstallPaths {
    pub fn new(host: &HostEnv) -> Self {
        let root = host.standalone();
        Self {
            launcher: root.join(LAUNCHER),
            command: root.join(COMMAND),
            command_symlink: host.client_dir().join(COMMAND),
            root,
        }
    }

    /// Whether `command_symlink` is SkillJail's. It may lead into a home that has since been moved.
    pub fn owns_command_symlink(&self) -> bool {
        let ours = Path::new("skilljail").join(COMMAND);
        self.command_symlink.read_link().is_ok_and(|target| target.ends_with(ours))
    }
}

/// The hook groups of the plugin's `hooks.json`, by event. Each is changed to call `launcher`, and to
/// tell it that `skilljail` is in `binaries`.
pub fn hook_groups(hooks_json: &str, launcher: &str, binaries: &str) -> serde_json::Result<Value> {
    let mut events = serde_json::from_str::<Value>(hooks_json)?["hooks"].take();
    let lists = events.as_object_mut().into_iter().flat_map(|events| events.values_mut());
    let groups = lists.filter_map(Value::as_array_mut).flatten();
    for handler in groups.filter_map(|group| group["hooks"].as_array_mut()).flatten() {
        handler["command"] = launcher.into();
        handler["args"] = json!([handler["args"][0], binaries]);
    }
    Ok(events)
}
