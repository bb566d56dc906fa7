//! The plugins as the user installed them, from which [pinned copies](super::pinned) are made.

use std::fs;
use std::io;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use serde_json::json;

use super::settings::OWN_PLUGIN_KEY_PREFIX;
use super::wrapper::SetupPaths;
use super::{Catalog, Plugin, Settings, paths, synced};
use crate::host_env::HostEnv;
use crate::input::list_dir;
use crate::path::CanonicalPath;
use crate::skill::{UNHASHED, sha256};

/// The client's own bookkeeping in a plugin's directory.
const CLIENT_MARKS: [&str; 2] = [".in_use", ".orphaned_at"];
const MAX_ENTRIES: usize = 20_000;
const MAX_BYTES: u64 = 512 << 20;

/// Where the settings turn a plugin on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Enabled {
    Nowhere,
    Everywhere,
    InThisProject,
    /// By managed settings, which neither a user's setting nor a copy overrides.
    ByPolicy,
    /// Managed settings turn it off, and a copy must not bring it back.
    Forbidden,
}

#[derive(Clone, Debug)]
pub struct Original {
    pub plugin: Plugin,
    /// Its key in the `enabledPlugins` setting.
    pub key: String,
    /// `MARKETPLACE/PLUGIN`. A plugin with no marketplace has a made-up one that stands for its place.
    pub origin: String,
    pub enabled: Enabled,
    /// What the project's own settings say of `key`.
    pub in_project: Option<bool>,
}

impl Catalog<'_> {
    /// Every installed plugin, on or off, but for SkillJail and those given by `--plugin-dir`.
    pub fn originals(&self) -> Vec<Original> {
        let host = self.host;
        let [user, shared, local] = Settings::all(host, &self.project);
        let (managed, is_home) = (Settings::managed(), shared.file == user.file);
        let describe = |plugin: Plugin, key: String, origin: String, default: Enabled| {
            let in_project = local.plugin_switch(&key).or(shared.plugin_switch(&key));
            let in_project = in_project.filter(|_| !is_home);
            let by_policy = managed.iter().rev().find_map(|it| it.plugin_switch(&key));
            let enabled = match (by_policy, user.plugin_switch(&key), in_project) {
                (Some(true), ..) => Enabled::ByPolicy,
                (Some(false), ..) => Enabled::Forbidden,
                (_, Some(true), _) if default != Enabled::InThisProject => Enabled::Everywhere,
                (_, None, _) if default == Enabled::Everywhere => default,
                (.., Some(true)) => Enabled::InThisProject,
                (_, None | Some(true), None) => default,
                _ => Enabled::Nowhere,
            };
            Original { plugin, key, origin, enabled, in_project }
        };
        let mut originals = Vec::new();
        for plugin in Plugin::installed(host, &self.project) {
            let (key, origin) = (plugin.setting_key(host), plugin.origin.clone());
            originals.push(describe(plugin, key, origin.unwrap_or_default(), Enabled::Nowhere));
        }
        for dir in self.skills_that_are_plugins() {
            let Some(plugin) = Plugin::in_dir(&dir) else { continue };
            let place = &sha256(dir.as_os_str().as_encoded_bytes())[..12];
            let (key, origin) = (format!("{}@skills-dir", plugin.name), format!("@skills/{place}"));
            let is_users = dir.parent() == Some(&paths::user_skills(host));
            let default = if is_users { Enabled::Everywhere } else { Enabled::InThisProject };
            originals.push(describe(plugin, key, origin, default));
        }
        for (name, dir) in synced::dirs(host, "plugins") {
            let Some(plugin) = Plugin::with_default_name(&dir, &name) else { continue };
            let (key, origin) = (format!("{}@synced", plugin.name), format!("@synced/{name}"));
            originals.push(describe(plugin, key, origin, Enabled::Everywhere));
        }
        originals.retain(|it| !it.key.starts_with(OWN_PLUGIN_KEY_PREFIX));
        originals
    }
}

/// The key in `enabledPlugins` of the pinned copy of the plugin `name`.
pub fn key_of_copy(name: &str) -> String {
    format!("{name}@inline")
}

/// Whether the settings leave the plugin with this key on in `project`. `None` if none names it.
pub fn switch_in(host: &HostEnv, project: &Path, key: &str) -> Option<bool> {
    Settings::with_managed(host, project)
        .iter()
        .rev()
        .find_map(|settings| settings.plugin_switch(key))
}

/// The names of the pinned copies that a client started in `project` loads.
pub fn pinned_in(host: &HostEnv, project: &Path) -> Vec<String> {
    let dirs = list_dir(SetupPaths::new(host).plugins);
    let mut names: Vec<String> =
        dirs.iter().filter_map(|dir| Some(dir.file_name()?.to_str()?.into())).collect();
    if !names.is_empty() {
        let all = Settings::with_managed(host, project);
        let switch =
            |name: &str| all.iter().rev().find_map(|it| it.plugin_switch(&key_of_copy(name)));
        names.retain(|name| switch(name) != Some(false));
    }
    names
}

/// `CLAUDE_PLUGIN_DATA` for the plugin with this key in `enabledPlugins`.
pub fn data_dir(host: &HostEnv, key: &str) -> PathBuf {
    let name = key.replace(|c: char| !c.is_ascii_alphanumeric() && !"-_".contains(c), "-");
    Plugin::registry(host).join("data").join(name)
}

impl Original {
    /// `None` for a plugin that is in no marketplace.
    pub fn marketplace(&self) -> Option<&str> {
        Some(self.plugin.origin.as_ref()?.split_once('/')?.0)
    }

    /// Whether its name can be a directory's, and a word of a command line.
    pub fn has_plain_name(&self) -> bool {
        let name = &self.plugin.name;
        (1..=100).contains(&name.len())
            && name != "skilljail"
            && name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
    }

    /// Whether it has options that the client keeps in its credential store, under the plugin's key.
    pub fn has_secret_options(&self) -> bool {
        let manifests = self.plugin.manifests().into_iter();
        let mut options = manifests.filter_map(|it| it["userConfig"].as_object()).flatten();
        options.any(|(_, option)| option["sensitive"] == true)
    }

    /// A hash that changes whenever one of its files may have changed. It goes by `lstat` alone, so
    /// it is cheap enough for the start of every session.
    pub fn fingerprint(&self) -> String {
        let mut text =
            json!([self.plugin.root.to_string_lossy(), self.plugin.manifests()]).to_string();
        let _ = self.walk(&mut |_, relative, found| {
            let times = (found.ctime(), found.ctime_nsec(), found.len());
            if !found.is_dir() {
                text += &format!("{relative:?}{times:?}");
            }
            Ok(!relative.ends_with("node_modules"))
        });
        sha256(text.as_bytes())
    }

    /// Copies its files into the directory `to`.
    pub(super) fn copy_files(&self, to: &Path) -> io::Result<()> {
        let mut bytes = 0;
        self.walk(&mut |source, relative, found| {
            bytes += found.len();
            let target = to.join(relative);
            if bytes > MAX_BYTES {
                return Err(io::Error::other("it is past the limit of 512 MiB"));
            } else if found.is_dir() {
                fs::create_dir(target)?;
            } else if found.is_file() {
                fs::copy(source, target)?;
            } else if found.is_symlink() {
                let up = PathBuf::from_iter(relative.iter().skip(1).map(|_| ".."));
                let end = source.strip_prefix(&self.plugin.root).map_err(io::Error::other)?;
                symlink(Path::new(".").join(up).join(end), target)?;
            }
            Ok(true)
        })
    }

    /// Calls `visit` with each entry's resolved path, its path in the plugin, and its metadata. For a
    /// directory, `visit` returns whether to enter it.
    ///
    /// As when the client installs a plugin, a symlink to elsewhere in its marketplace counts as
    /// what it leads to, and one that leads any further is left out.
    fn walk(
        &self,
        visit: &mut dyn FnMut(&Path, &Path, &fs::Metadata) -> io::Result<bool>,
    ) -> io::Result<()> {
        let root = &self.plugin.root;
        let is_marketplace = |dir: &CanonicalPath| {
            self.marketplace().is_some() && dir.join(super::names::MARKETPLACE_MANIFEST).exists()
        };
        let marketplace = root.self_and_ancestors().find(is_marketplace).unwrap_or(root.clone());
        let (mut pending, mut count) = (vec![(root.to_path_buf(), PathBuf::new())], 0);
        while let Some((dir, prefix)) = pending.pop() {
            for mut path in list_dir(dir) {
                let relative = prefix.join(path.file_name().unwrap_or_default());
                if UNHASHED.iter().chain(&CLIENT_MARKS).any(|name| path.ends_with(name)) {
                    continue;
                }
                count += 1;
                if count > MAX_ENTRIES {
                    return Err(io::Error::other("it is past the limit of 20,000 files"));
                }
                let mut found = path.symlink_metadata()?;
                if found.is_symlink() {
                    let end = CanonicalPath::resolve(&path).ok().filter(|it| it.exists());
                    let end = end.filter(|it| it.is_within(&marketplace) && !root.is_within(it));
                    let Some(end) = end else { continue };
                    if !end.is_within(root) {
                        found = end.metadata()?;
                    }
                    path = end.to_path_buf();
                }
                if visit(&path, &relative, &found)? && found.is_dir() {
                    pending.push((path, relative));
                }
            }
        }
        Ok(())
    }
}
