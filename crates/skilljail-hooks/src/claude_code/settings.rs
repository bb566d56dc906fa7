//! Finds the changes to Claude Code's settings that would turn SkillJail off.

use std::path::Path;

use skilljail_core::client::Settings;
use skilljail_core::host_env::HostEnv;

use super::payload::Payload;

/// The key in `file` that would do so. `payload` is the `ConfigChange` event about that file.
pub fn disabling_key(host: &HostEnv, payload: &Payload, file: &Path) -> Option<String> {
    if !payload.source.ends_with("settings") {
        return None;
    }
    let settings = Settings::read(file.into());
    let other_key = match &*payload.source {
        // After `skilljail install` there is no plugin, and the hooks are in the user's settings.
        "user_settings" => {
            (host.plugin().is_none() && !settings.has_installed_hooks()).then_some("hooks")
        }
        "policy_settings" => None,
        _ => settings.moves_state().then_some("SKILLJAIL_HOME"),
    };
    settings.turns_off_skilljail().or(other_key.map(String::from))
}

/// A warning, if an older `skilljail install` left out a hook that this version needs.
pub fn outdated_hooks(host: &HostEnv) -> Option<String> {
    (host.plugin().is_none() && Settings::of_user(host).has_outdated_hooks()).then(|| {
        "its hooks in settings.json are from an older version, and one is missing. Run `skilljail install` again.".into()
    })
}
