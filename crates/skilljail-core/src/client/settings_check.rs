//! Finds the client's settings that get in SkillJail's way, for `skilljail doctor`.

use std::path::Path;

use super::catalog::Catalog;
use super::managed::ManagedSettings;
use super::sandbox;
use super::settings::Settings;
use crate::host_env::HostEnv;
use crate::text::printable;

/// Each setting that keeps SkillJail from working, as a message that names the fix.
pub fn problems(host: &HostEnv, project: &Path) -> Vec<String> {
    let all = Settings::all(host, project);
    let (users, mut problems) = (&all[0], Vec::new());
    let is_enforced = ManagedSettings::read(host).enforcing_file().is_some();
    for settings in all.iter().filter(|_| !is_enforced) {
        if let Some(key) = settings.turns_off_skilljail() {
            let file = host.show(&settings.file);
            problems.push(format!("`{key}` in {file} stops SkillJail from loading; remove it"));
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
    // The last file that has the key overrides the others.
    let deciding = all.iter().rfind(|settings| settings.sandbox_enabled().is_some());
    if let Some(settings) = deciding.filter(|settings| settings.sandbox_enabled() == Some(true)) {
        problems.push(format!("{} It is set in {}.", sandbox::CONFLICT, host.show(&settings.file)));
    }
    problems
}

/// A warning for each hook on Bash calls that is not SkillJail's, in the settings or in a plugin.
pub fn other_bash_hooks(host: &HostEnv, project: &Path, catalog: &Catalog) -> Vec<String> {
    let plugins = catalog.plugins().iter().filter(|plugin| plugin.name != "skilljail");
    let of_plugins = plugins.map(|plugin| Settings::read(plugin.root.join("hooks/hooks.json")));
    let mut warnings = Vec::new();
    for settings in Settings::all(host, project).into_iter().chain(of_plugins) {
        warnings.extend(settings.bash_hooks().into_iter().map(|hook| {
            format!(
                "`{}` in {} also sees Bash calls. What it rewrites is still jailed; the hook itself is not.",
                printable(hook),
                host.show(&settings.file)
            )
        }));
    }
    warnings
}
