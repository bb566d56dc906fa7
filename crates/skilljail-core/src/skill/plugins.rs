//! The plugins that the client has installed, and the places in them that hold skills.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::input::consult_json;
use crate::machine::Machine;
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
        let root = CanonicalPath::resolve(folder).ok().filter(|root| root.is_dir())?;
        let own = consult_json(root.join(".claude-plugin/plugin.json"));
        let name = own["name"].as_str().or_else(|| root.file_name()?.to_str())?.to_owned();
        Some(Self { name, origin: None, root, descriptions: [own, Value::Null] })
    }

    /// Those installed for the user or for `project`.
    pub fn installed(machine: &Machine, project: &Path) -> Vec<Self> {
        let folder = machine
            .var("CLAUDE_CODE_PLUGIN_CACHE_DIR")
            .map_or_else(|| machine.claude.join("plugins"), PathBuf::from);
        let index = consult_json(folder.join("installed_plugins.json"));
        let Some(installs) = index["plugins"].as_object() else { return Vec::new() };
        let marketplaces = consult_json(folder.join("known_marketplaces.json"));
        let mut catalogues: Vec<(&str, Value)> = Vec::new();
        let mut plugins = Vec::new();
        for (full_name, copies) in installs {
            let Some((name, marketplace)) = full_name.rsplit_once('@') else { continue };
            let copies = copies.as_array().map_or(std::slice::from_ref(copies), Vec::as_slice);
            let for_project = |copy: &&Value| {
                copy["projectPath"].as_str().is_some_and(|path| project.starts_with(path))
            };
            let copy = copies
                .iter()
                .find(for_project)
                .or_else(|| copies.iter().find(|copy| copy["projectPath"].is_null()));
            let Some(cached) = copy.and_then(|copy| copy["installPath"].as_str()) else { continue };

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
                (Some("directory"), Some(source)) => location.join(source),
                _ => cached.into(),
            };
            if let Some(mut plugin) = Self::in_folder(&root) {
                if plugin.descriptions[0]["name"].is_null() {
                    plugin.name = name.into();
                }
                plugin.origin = Some(format!("{marketplace}/{name}"));
                plugin.descriptions[1] = entry;
                plugins.push(plugin);
            }
        }
        plugins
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
