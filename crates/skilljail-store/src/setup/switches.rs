//! The `enabledPlugins` keys that turn a pinned copy on, and its original off.

use skilljail_core::client::originals::{Enabled, Original, key_of_copy};
use skilljail_core::client::{Plugin, Settings, paths};

use super::{PinnedPlugin, Plan};
use crate::Result;

impl Plan<'_> {
    /// Turns the original off wherever the copy is on. Only a person's `setup` changes a project's file.
    pub(super) fn switch_over(
        &mut self,
        original: &Original,
        name: &str,
        entry: &mut PinnedPlugin,
        is_asked: bool,
    ) -> Result<()> {
        let (host, project) = (self.store.machine, self.workspace.project().to_path_buf());
        let (user, [_, local]) = (paths::user_settings(host), paths::project_settings(&project));
        let copy_key = key_of_copy(name);
        let [theirs, ours] = [&*original.key, &copy_key].map(|key| ["enabledPlugins", key]);
        let is_new = !self.record.plugins.values().any(|it| it.origin == entry.origin);
        if original.enabled == Enabled::Everywhere {
            if entry.replaces {
                self.set(&user, &theirs, false.into())?;
            }
            // The user has turned the original on, and means the plugin.
            if self.file(&user)?.json()[ours[0]][ours[1]] == false && (is_new || entry.replaces) {
                self.set(&user, &ours, true.into())?;
            }
            entry.projects.clear();
        }
        if is_asked && original.enabled == Enabled::InThisProject {
            self.set(&local, &theirs, false.into())?;
            if is_new || !entry.projects.is_empty() {
                self.set(&user, &ours, false.into())?;
                self.set(&local, &ours, true.into())?;
                entry.projects.retain(|it| *it != project);
                entry.projects.push(project);
            }
        } else if is_asked && original.in_project == Some(true) && entry.replaces {
            self.set(&local, &theirs, false.into())?;
        } else if is_asked && original.in_project == Some(false) && !self.has_set(&local, &theirs) {
            self.set(&local, &ours, false.into())?;
        }
        let configs = self.file(&user)?.json()["pluginConfigs"].take();
        if configs[&original.key].is_object() && configs[&copy_key].is_null() {
            self.set(&user, &["pluginConfigs", &copy_key], configs[&original.key].clone())?;
        }
        Ok(())
    }

    /// Turns off here each copy whose original has been uninstalled from this project. Only the keys
    /// that `setup` wrote still name it.
    pub(super) fn leave_project(&mut self) -> Result<()> {
        let (host, project) = (self.store.machine, self.workspace.project().to_path_buf());
        let [_, shared, local] = Settings::all(host, &project);
        for (name, mut entry) in self.record.plugins.clone() {
            let is_on_locally = || {
                let mut edits =
                    self.record.files.get(&local.file).into_iter().flat_map(|it| &it.edits);
                let was_on =
                    edits.any(|it| it.path[1..] == [&*entry.key] && it.before == Some(true.into()));
                local.plugin_switch(&entry.key).is_some_and(|is_on| is_on || was_on)
            };
            if !entry.projects.contains(&project)
                || entry.origin.starts_with('@')
                || shared.plugin_switch(&entry.key) == Some(true)
                || is_on_locally()
                || Plugin::is_registered(host, &project, &entry.key)
            {
                continue;
            }
            self.put_back(&local.file, &["enabledPlugins", &key_of_copy(&name)])?;
            self.put_back(&local.file, &["enabledPlugins", &entry.key])?;
            entry.projects.retain(|it| *it != project);
            match entry.projects.is_empty() {
                true => self.remove(&name),
                false => _ = self.record.plugins.insert(name, entry),
            }
        }
        Ok(())
    }
}
