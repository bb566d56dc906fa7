//! The plugins that the client has installed, and the places in them that hold skills.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::Settings;
use crate::host_env::HostEnv;
use crate::input::consult_json;
use crate::path::CanonicalPath;

#[derive(Clone, Debug)]
pub struct Plugin {
    pub name: String,
    /// `MARKETPLACE/PLUGIN`; `None` for one that is loaded straight from a folder.
    pub origin: Option<String>,
    pub root: CanonicalPath,
    /// Its `plugin.json`, and its entry in the marketplace. Either may list more places.
    descriptions: [Value; 2],
}

impl Plugin {
    /// A plugin given by `--plugin-dir`, or a skill folder that is one too.
    pub fn in_folder(folder: &Path) -> Option<Self> {
        let root = CanonicalPath::resolve(folder).ok()?;
        Self::named_by_default(folder, &root.file_name()?.to_string_lossy())
    }

    /// `name` is for one whose `plugin.json` gives none.
    pub(super) fn named_by_default(folder: &Path, name: &str) -> Option<Self> {
        let root = CanonicalPath::resolve(folder).ok().filter(|root| root.is_dir())?;
        let own = consult_json(root.join(".claude-plugin/plugin.json"));
        let name = own["name"].as_str().unwrap_or(name).to_owned();
        Some(Self { name, origin: None, root, descriptions: [own, Value::Null] })
    }

    /// Those installed for the user or for `project`.
    pub fn installed(host: &HostEnv, project: &Path) -> Vec<Self> {
        let folder = host
            .var("CLAUDE_CODE_PLUGIN_CACHE_DIR")
            .map_or_else(|| host.client_dir().join("plugins"), PathBuf::from);
        let folders = [folder].into_iter().chain(host.path_list("CLAUDE_CODE_PLUGIN_SEED_DIR"));
        folders.flat_map(|folder| Self::installed_in(&folder, host, project)).collect()
    }

    fn installed_in(folder: &Path, host: &HostEnv, project: &Path) -> Vec<Self> {
        let marketplaces = consult_json(folder.join("known_marketplaces.json"));
        let mut installs =
            match consult_json(folder.join("installed_plugins.json"))["plugins"].take() {
                Value::Object(installs) => installs,
                _ => Default::default(),
            };
        // From a marketplace that is a local folder, a setting alone loads a plugin.
        let mut sources = marketplaces.as_object().into_iter().flatten();
        if sources.any(|(_, known)| known["source"]["source"] == "directory") {
            for full_name in Settings::all(host, project).iter().flat_map(Settings::enabled_plugins)
            {
                installs.entry(full_name).or_insert(Value::Null);
            }
        }
        let mut catalogues: Vec<(&str, Value)> = Vec::new();
        let mut plugins = Vec::new();
        for (full_name, copies) in &installs {
            let Some((name, marketplace)) = full_name.rsplit_once('@') else { continue };
            let copies = copies.as_array().map_or(std::slice::from_ref(copies), Vec::as_slice);
            let for_project = |copy: &&Value| {
                copy["projectPath"].as_str().is_some_and(|path| project.starts_with(path))
            };
            let copy = copies
                .iter()
                .find(for_project)
                .or_else(|| copies.iter().find(|copy| copy["projectPath"].is_null()));
            let Some(copy) = copy else { continue };

            let known = &marketplaces[marketplace];
            let location = Path::new(known["installLocation"].as_str().unwrap_or("/nonexistent"));
            if !catalogues.iter().any(|(seen, _)| *seen == marketplace) {
                catalogues.push((
                    marketplace,
                    consult_json(location.join(".claude-plugin/marketplace.json")),
                ));
            }
            let listed = catalogues
                .iter()
                .filter(|(seen, _)| *seen == marketplace)
                .filter_map(|(_, all)| all["plugins"].as_array());
            let entry =
                listed.flatten().find(|entry| entry["name"] == name).cloned().unwrap_or_default();
            // From a marketplace that is a local folder, the client loads the source and not its copy.
            let root = match (known["source"]["source"].as_str(), entry["source"].as_str()) {
                (Some("directory"), Some(source)) => Some(location.join(source)),
                _ => copy["installPath"].as_str().map(PathBuf::from),
            };
            if let Some(mut plugin) = root.and_then(|root| Self::named_by_default(&root, name)) {
                plugin.origin = Some(format!("{marketplace}/{name}"));
                plugin.descriptions[1] = entry;
                plugins.push(plugin);
            }
        }
        plugins
    }

    /// Plugins that share their marketplace's root each have only the skills that their entry lists.
    pub(super) fn lists_all_its_skills(&self) -> bool {
        let entry = &self.descriptions[1];
        matches!(entry["source"].as_str(), Some("." | "./"))
            && self.places("skills").len() > 1
            && !entry["skills"].is_null()
    }

    /// Its key in the `enabledPlugins` setting.
    pub(super) fn setting_key(&self, host: &HostEnv) -> String {
        let is_in = |folder: &str| self.root.starts_with(host.client_dir().join(folder));
        match self.origin.as_ref().and_then(|origin| origin.split_once('/')) {
            Some((marketplace, name)) => format!("{name}@{marketplace}"),
            None if is_in("plugins/synced") => format!("{}@synced", self.name),
            None if is_in("skills") => format!("{}@skills-dir", self.name),
            None => format!("{}@inline", self.name),
        }
    }

    pub(crate) fn descriptions(&self) -> &[Value] {
        &self.descriptions
    }

    /// The default folder for `kind` (`skills`, `commands` or `agents`), and any that are listed.
    pub fn places(&self, kind: &str) -> Vec<PathBuf> {
        let mut places = vec![self.root.join(kind)];
        for description in &self.descriptions {
            let listed = description[kind]
                .as_array()
                .map_or(std::slice::from_ref(&description[kind]), Vec::as_slice);
            places.extend(
                listed
                    .iter()
                    .filter_map(Value::as_str)
                    .map(|place| CanonicalPath::assume(self.root.join(place)).to_path_buf()),
            );
        }
        places
    }
}
