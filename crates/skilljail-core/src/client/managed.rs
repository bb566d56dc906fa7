//! The settings that an organisation gives the client, for the keys that turn SkillJail on or off.
//! They override the user's and the project's.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::settings::{OWN_PLUGIN_KEY_PREFIX, Settings, runs_launcher_at};
use super::{names, paths};
use crate::host_env::HostEnv;
use crate::input::{read_optional, read_optional_json};
use crate::text::printable;

/// The files that exist, in order. A later one overrides.
pub struct ManagedSettings<'a> {
    host: &'a HostEnv,
    /// `None` for one that is unreadable, or is not a JSON object.
    files: Vec<(PathBuf, Option<Value>)>,
    missing_marketplace: OnceCell<Option<String>>,
}

impl<'a> ManagedSettings<'a> {
    pub fn read(host: &'a HostEnv) -> Self {
        // The client's copy of the settings that its server delivers.
        let remote = host.client_dir().join("remote-settings.json");
        let all = [paths::managed_settings_files(), vec![remote]].concat();
        let parse = |file: &Path| match read_optional(file)?.trim() {
            "" => Some(serde_json::json!({})),
            text => serde_json::from_str(text).ok().filter(Value::is_object),
        };
        let files = all.into_iter().filter(|file| file.exists()).map(|file| {
            let json = parse(&file);
            (file, json)
        });
        Self { host, files: files.collect(), missing_marketplace: OnceCell::new() }
    }

    /// The last file in which `find` finds something, as it is shown, and what it found.
    fn last<T>(&self, find: impl Fn(&Value) -> Option<T>) -> Option<(String, T)> {
        let found = |(file, json): &(PathBuf, Option<Value>)| {
            Some((self.host.show(file), find(json.as_ref()?)?))
        };
        self.files.iter().rev().find_map(found)
    }

    /// The last file that sets `key`, if it sets it to `true`.
    fn turning_on(&self, key: &str) -> Option<String> {
        self.last(|json| json[key].as_bool()).filter(|(_, on)| *on).map(|(file, _)| file)
    }

    fn plugin_switch(&self) -> Option<(String, bool)> {
        self.last(|json| {
            let plugins = json["enabledPlugins"].as_object()?.iter();
            let ours = plugins.filter(|(name, _)| name.starts_with(OWN_PLUGIN_KEY_PREFIX));
            ours.filter_map(|(_, on)| on.as_bool()).max()
        })
    }

    /// Why the client will not find SkillJail where these settings enable it, if that is so.
    fn missing_marketplace(&self) -> Option<String> {
        self.missing_marketplace.get_or_init(|| self.check_marketplace()).clone()
    }

    fn check_marketplace(&self) -> Option<String> {
        let (file, name) = self.last(|json| {
            let mut enabled =
                json["enabledPlugins"].as_object()?.iter().filter(|(_, on)| **on == true);
            enabled.find_map(|(id, _)| id.strip_prefix(OWN_PLUGIN_KEY_PREFIX)).map(String::from)
        })?;
        let known = self.host.client_dir().join("plugins/known_marketplaces.json");
        let source = |all: &Value| all[&name].get("source").cloned();
        let declared = self.last(|json| source(&json["extraKnownMarketplaces"]));
        let cause = match declared.map(|(_, it)| it).or_else(|| source(&read_optional_json(known)))
        {
            None => "no marketplace has that name".into(),
            Some(source) => {
                let dir = source["path"].as_str().filter(|_| source["source"] == "directory")?;
                let listing = Path::new(dir).join(names::MARKETPLACE_MANIFEST);
                (read_optional_json(listing)["name"] != name.as_str())
                    .then(|| format!("{} does not hold that marketplace", printable(dir)))?
            }
        };
        Some(format!(
            "{file} enables SkillJail from `{}`, but {cause}, so no skill is jailed; ask an administrator to correct `extraKnownMarketplaces` or `enabledPlugins`",
            printable(name)
        ))
    }

    /// The file that makes the client run SkillJail's hooks, whatever a user or a project sets.
    pub fn enforcing_file(&self) -> Option<String> {
        let by_hooks = || self.last(|json| runs_launcher_at(json, "PreToolUse").then_some(()));
        let is_found = self.missing_marketplace().is_none();
        let by_plugin =
            self.plugin_switch().filter(|(_, on)| *on && is_found).map(|(file, _)| file);
        let file = by_plugin.or_else(|| by_hooks().map(|(file, ())| file));
        file.filter(|_| self.turning_on("disableAllHooks").is_none())
    }

    /// The file under which the client refuses to start if it is given a directory of plugins.
    pub fn forbidding_plugin_dirs(&self) -> Option<String> {
        self.turning_on("disableSideloadFlags")
    }

    /// Each setting that keeps SkillJail from loading, as a message that names the fix.
    pub fn problems(&self) -> Vec<String> {
        let damaged = self.files.iter().filter(|(_, json)| json.is_none());
        let mut problems = Vec::from_iter(damaged.map(|(file, _)| {
            format!(
                "{} cannot be read as JSON; ask an administrator to correct it",
                self.host.show(file)
            )
        }));
        let mut add = |key: &str, file: Option<String>, fix: &str| {
            problems.extend(file.map(|file| {
                format!("`{key}` in {file} stops SkillJail from loading, so no skill is jailed; ask an administrator to {fix}")
            }))
        };
        add("disableAllHooks", self.turning_on("disableAllHooks"), "remove it");
        if self.enforcing_file().is_some() {
            return problems;
        }
        if let Some(problem) = self.missing_marketplace() {
            return [problems, vec![problem]].concat();
        }
        let enable = "set \"skilljail@skilljail\": true in `enabledPlugins` there";
        add("allowManagedHooksOnly", self.turning_on("allowManagedHooksOnly"), enable);
        if Settings::of_user(self.host).has_installed_hooks() {
            let key = "strictPluginOnlyCustomization";
            let covers_hooks = |json: &Value| match &json[key] {
                Value::Array(kinds) => Some(kinds.iter().any(|kind| kind == "hooks")),
                other => other.as_bool(),
            };
            add(key, self.last(covers_hooks).filter(|(_, on)| *on).map(|(file, _)| file), enable);
        } else {
            let off = self.plugin_switch().filter(|(_, on)| !on);
            add("enabledPlugins", off.map(|(file, _)| file), enable);
        }
        problems
    }
}
