//! The client's plugin registry, and the layout of a plugin.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::names::{MARKETPLACE_MANIFEST, PLUGIN_MANIFEST};
use super::originals::{key_of_copy, switch_in};
use super::pinned::CopyRecord;
use super::plugin_code::LSP_FILE;
use super::wrapper::SetupPaths;
use super::{Settings, vars};
use crate::host_env::HostEnv;
use crate::input::{list_dir, read_optional_json};
use crate::path::CanonicalPath;
use crate::skill::Skill;

const INSTALLED: &str = "installed_plugins.json";

/// What the client loads from a plugin: its default path, and the manifest key that lists more.
#[rustfmt::skip]
const COMPONENTS: [(&str, &str); 11] = [
    ("skills", "skills"), ("commands", "commands"), ("agents", "agents"), ("output-styles", "outputStyles"),
    ("workflows", "workflows"), ("hooks", "hooks"), ("monitors", "monitors"), (".mcp.json", "mcpServers"),
    (".lsp.json", "lspServers"), ("settings.json", "settings"), ("bin", ""),
];

/// A file or a directory that the client loads from a plugin.
pub(crate) struct Component {
    pub path: PathBuf,
    /// The JSON files of it that can hold commands.
    pub json_files: Vec<PathBuf>,
}

#[derive(Clone, Debug)]
pub struct Plugin {
    pub name: String,
    /// `MARKETPLACE/PLUGIN`, or `None` for a plugin that is loaded straight from a directory.
    pub origin: Option<String>,
    pub root: CanonicalPath,
    /// Its `plugin.json`.
    manifest: Value,
    /// Its entry in `marketplace.json`, which can have the same keys.
    marketplace_entry: Value,
    is_pinned: bool,
}

/// A JSON value that is either one item or an array of them.
pub(super) fn one_or_many(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

impl Plugin {
    /// A plugin given by `--plugin-dir`, or a skill directory that is also a plugin.
    pub fn in_dir(dir: &Path) -> Option<Self> {
        let root = CanonicalPath::resolve(dir).ok()?;
        Self::with_default_name(dir, &root.file_name()?.to_string_lossy())
    }

    /// `name` is used if `plugin.json` gives none.
    pub(super) fn with_default_name(dir: &Path, name: &str) -> Option<Self> {
        let root = CanonicalPath::resolve(dir).ok().filter(|root| root.is_dir())?;
        let manifest = read_optional_json(root.join(PLUGIN_MANIFEST));
        let name = manifest["name"].as_str().unwrap_or(name).to_owned();
        Some(Self {
            name,
            origin: None,
            root,
            manifest,
            marketplace_entry: Value::Null,
            is_pinned: false,
        })
    }

    /// SkillJail's [copy](super::pinned) of the plugin `name`.
    pub fn pinned(host: &HostEnv, name: &str) -> Option<Self> {
        let plugin = Self::with_default_name(&SetupPaths::new(host).plugins.join(name), name)?;
        Some(Self {
            origin: Some(CopyRecord::in_dir(&plugin.root)?.origin),
            is_pinned: true,
            ..plugin
        })
    }

    pub fn is_pinned(&self) -> bool {
        self.is_pinned
    }

    pub fn has_language_server(&self) -> bool {
        self.root.join(LSP_FILE).exists()
            || self.manifests().iter().any(|it| !it["lspServers"].is_null())
    }

    /// False only if the settings turn it off.
    pub fn may_be_on(&self, host: &HostEnv, project: &Path) -> bool {
        switch_in(host, project, &self.setting_key(host)) != Some(false)
    }

    /// The same plugin, with its files read from `dir`.
    pub(super) fn moved_to(&self, dir: &Path) -> Option<Self> {
        let Self { root, manifest, .. } = Self::with_default_name(dir, &self.name)?;
        Some(Self { root, manifest, ..self.clone() })
    }

    /// Its hooks and servers, as something that can be approved.
    pub fn code(&self) -> Skill {
        let origin = self.origin.clone().unwrap_or_else(|| self.root.to_string_lossy().into());
        Skill::code_of_plugin(&self.name, &origin, self.root.clone())
    }

    /// Where the client keeps the plugins that it installs.
    pub(super) fn registry(host: &HostEnv) -> PathBuf {
        let moved = host.var(vars::PLUGIN_CACHE_DIR).map(PathBuf::from);
        moved.unwrap_or_else(|| host.client_dir().join("plugins"))
    }

    pub(super) fn with_marketplace_entry(self, marketplace_entry: Value) -> Self {
        Self { marketplace_entry, ..self }
    }

    /// The plugins that are installed for the user or for `project`.
    pub fn installed(host: &HostEnv, project: &Path) -> Vec<Self> {
        let registries =
            [Self::registry(host)].into_iter().chain(host.path_list(vars::PLUGIN_SEED_DIRS));
        registries.flat_map(|registry| Self::installed_in(&registry, host, project)).collect()
    }

    /// Whether the client's registry has an install of the plugin with this key for `project`.
    pub fn is_registered(host: &HostEnv, project: &Path, key: &str) -> bool {
        let registry = read_optional_json(Self::registry_file(host));
        registry["plugins"]
            .get(key)
            .is_some_and(|it| install_for(project, one_or_many(it)).is_some())
    }

    /// The file in which the client lists what is installed.
    pub fn registry_file(host: &HostEnv) -> PathBuf {
        Self::registry(host).join(INSTALLED)
    }

    fn installed_in(registry: &Path, host: &HostEnv, project: &Path) -> Vec<Self> {
        let marketplaces = read_optional_json(registry.join("known_marketplaces.json"));
        let is_local = |marketplace: &Value| marketplace["source"]["source"] == "directory";
        let mut installed = read_optional_json(registry.join(INSTALLED));
        let mut installed = match installed["plugins"].take() {
            Value::Object(installed) => installed,
            _ => Default::default(),
        };
        // A plugin in a local marketplace needs no install: a setting that enables it is enough.
        if marketplaces.as_object().is_some_and(|all| all.values().any(is_local)) {
            for id in Settings::all(host, project).iter().flat_map(Settings::named_plugins) {
                installed.entry(id).or_insert(Value::Null);
            }
        }
        let (mut plugins, mut listings) = (Vec::new(), HashMap::new());
        for (id, installs) in &installed {
            let Some((name, marketplace_name)) = id.rsplit_once('@') else { continue };
            let Some(install) = install_for(project, one_or_many(installs)) else { continue };
            let marketplace = &marketplaces[marketplace_name];
            let location =
                Path::new(marketplace["installLocation"].as_str().unwrap_or("/nonexistent"));
            let listing = listings
                .entry(marketplace_name)
                .or_insert_with(|| read_optional_json(location.join(MARKETPLACE_MANIFEST)));
            let mut entries = listing["plugins"].as_array().into_iter().flatten();
            let entry = entries.find(|entry| entry["name"] == name).cloned().unwrap_or_default();
            // From a local marketplace, the client loads the source and not the installed copy.
            let root = match entry["source"].as_str() {
                Some(source) if is_local(marketplace) => Some(location.join(source)),
                _ => install["installPath"].as_str().map(PathBuf::from),
            };
            if let Some(plugin) = root.and_then(|root| Self::with_default_name(&root, name)) {
                let origin = Some(format!("{marketplace_name}/{name}"));
                plugins.push(Self { origin, marketplace_entry: entry, ..plugin });
            }
        }
        plugins
    }

    /// Whether it has only the skills that its marketplace entry lists, and not all of `skills/`.
    /// That is so for plugins that share their marketplace's root directory.
    pub(super) fn has_only_listed_skills(&self) -> bool {
        let entry = &self.marketplace_entry;
        matches!(entry["source"].as_str(), Some("." | "./"))
            && !self.listed_paths("skills").is_empty()
            && !entry["skills"].is_null()
    }

    /// Its key in the `enabledPlugins` setting.
    pub(super) fn setting_key(&self, host: &HostEnv) -> String {
        let is_in = |dir: &str| self.root.starts_with(host.client_dir().join(dir));
        match self.origin.as_ref().and_then(|origin| origin.split_once('/')) {
            _ if self.is_pinned => key_of_copy(&self.name),
            Some((marketplace, name)) => format!("{name}@{marketplace}"),
            None if is_in("plugins/synced") => format!("{}@synced", self.name),
            None if is_in("skills") => format!("{}@skills-dir", self.name),
            None => format!("{}@inline", self.name),
        }
    }

    /// Its `plugin.json` and its marketplace entry.
    pub(crate) fn manifests(&self) -> [&Value; 2] {
        [&self.manifest, &self.marketplace_entry]
    }

    /// The default directory for `kind` (`skills`, `commands` or `agents`), then any listed paths.
    pub fn component_paths(&self, kind: &str) -> Vec<PathBuf> {
        [self.root.join(kind)].into_iter().chain(self.listed_paths(kind)).collect()
    }

    /// The paths that its manifests list under `key`.
    pub(super) fn listed_paths(&self, key: &str) -> Vec<PathBuf> {
        let listed = self.manifests().into_iter().flat_map(|manifest| one_or_many(&manifest[key]));
        let paths = listed.filter_map(Value::as_str).map(|path| self.root.join(path));
        paths.map(|path| CanonicalPath::lexical(path).to_path_buf()).collect()
    }

    /// Everything that the client would load from it, whether or not it exists.
    pub(crate) fn loaded_components(&self) -> Vec<Component> {
        let mut components = Vec::new();
        for (default, key) in COMPONENTS {
            for path in self.listed_paths(key).into_iter().chain([self.root.join(default)]) {
                let has_json_dir = matches!(default, "hooks" | "monitors");
                let mut json_files = if has_json_dir { list_dir(&path) } else { Vec::new() };
                json_files.push(path.clone());
                json_files.retain(|file| file.extension().is_some_and(|it| it == "json"));
                components.push(Component { path, json_files });
            }
        }
        components
    }
}

/// Of one plugin's installs, the one for `project`, or else the user's.
fn install_for<'a>(project: &Path, installs: &'a [Value]) -> Option<&'a Value> {
    let is_projects = |install: &&Value| {
        install["projectPath"].as_str().is_some_and(|it| project.starts_with(it))
    };
    let is_users = |install: &&Value| install["projectPath"].is_null();
    installs.iter().find(is_projects).or_else(|| installs.iter().find(is_users))
}
