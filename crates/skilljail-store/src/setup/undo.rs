//! Puts the client's settings back, when the user asks or when SkillJail has been removed.

use std::fs;

use serde_json::Value;
use skilljail_core::client::originals::{data_dir, key_of_copy};
use skilljail_core::client::settings_edit::{KeyEdit, SettingsText};
use skilljail_core::client::wrapper::SetupPaths;
use skilljail_core::client::{Settings, paths, vars};
use skilljail_core::input::read_optional;

use super::plan::left_as_it_is;
use super::{SettingsFile, Setup};
use crate::session_state::ClientInfo;
use crate::{Result, Store, StoreError};

impl Setup {
    /// Whether the user has taken SkillJail away without undoing this.
    pub fn is_orphaned(&self, store: &Store) -> bool {
        let user = Settings::of_user(store.machine);
        let is_gone = if self.was_in_settings {
            user.is_readable() && !user.mentions_skilljail()
        } else {
            !self.programs.join("skilljail").exists()
        };
        is_gone
            && !self.is_undone()
            && !Settings::managed().iter().any(Settings::mentions_skilljail)
    }

    /// Whether `edit` turned off a plugin whose copy the user has turned off since.
    /// In the user's own settings, the copy of a project's plugin is off from the start.
    fn stays_off(&self, edit: &KeyEdit, settings: &Value, is_users: bool) -> bool {
        self.plugins.iter().any(|(name, plugin)| {
            edit.path.last() == Some(&plugin.key)
                && (plugin.projects.is_empty() || !is_users)
                && settings["enabledPlugins"][key_of_copy(name)] == false
        })
    }
}

impl Store<'_> {
    /// Returns the files that were changed, or `None` if there was nothing to undo. `client` is the
    /// process of a client that is running, and that may have no session on record.
    pub fn undo_setup(&self, client: Option<i32>) -> Result<Option<Vec<String>>> {
        if self.setup()?.is_none() {
            self.remove_unused_setup();
            return Ok(None);
        }
        let _lock = self.lock_setup()?;
        self.revert_setup(client)
    }

    pub(super) fn revert_setup(&self, client: Option<i32>) -> Result<Option<Vec<String>>> {
        let Some(mut setup) = self.setup()? else { return Ok(None) };
        let plugins = SetupPaths::new(self.machine).plugins;
        let mut reverted = Vec::new();
        // A project may have been deleted.
        for (path, recorded) in setup.files.iter().filter(|(path, _)| path.exists()) {
            let file = SettingsFile::open(path).map_err(|it| left_as_it_is(path, it))?;
            let text = SettingsText::parse(&file.before).map_err(|it| left_as_it_is(path, it))?;
            let (now, is_users) = (text.json(), *path == paths::user_settings(self.machine));
            let edits =
                recorded.edits.iter().rev().filter(|edit| !setup.stays_off(edit, &now, is_users));
            edits.for_each(|edit| text.revert(edit));
            text.remove_from_list(&["env", vars::PLUGIN_DIRS], &plugins.to_string_lossy());
            text.unwrap_hooks();
            // If nothing else has changed, the file gets its very bytes back.
            let is_same =
                |old: &String| SettingsText::parse(old).is_ok_and(|it| it.json() == text.json());
            let backup = fs::read_to_string(self.backup_of(path)).ok().filter(is_same);
            let after = backup.unwrap_or_else(|| text.text());
            file.check(&after).map_err(|it| left_as_it_is(path, it))?;
            let is_unneeded = recorded.was_missing && text.json() == serde_json::json!({});
            reverted.push((file, after, is_unneeded));
        }
        for (file, after, is_unneeded) in &reverted {
            let written =
                if *is_unneeded { fs::remove_file(&file.path) } else { file.replace(after) };
            written.map_err(StoreError::io(&file.path))?;
        }
        if setup.turned_on_always_jail && read_optional(self.config_file()).is_some() {
            self.set_always_jail(false)?;
        }
        let states = self.sessions().into_iter().filter_map(|it| it.load_state().ok());
        let running = states.filter_map(|it| it.client().pid.filter(|_| it.client().is_running()));
        setup.undone_while = Some(running.chain(client).collect());
        self.save_setup(&setup)?;
        let _ = fs::remove_dir_all(self.backups());
        self.remove_unused_setup();
        Ok(Some(reverted.iter().map(|(file, ..)| self.machine.show(&file.path)).collect()))
    }

    /// Deletes the files of a setup that was undone, once no client can still need its wrapper.
    pub fn remove_unused_setup(&self) {
        let host = self.machine;
        let Ok(Some(Setup { undone_while: Some(clients), plugins, .. })) = self.setup_record()
        else {
            return;
        };
        if clients
            .iter()
            .any(|pid| ClientInfo { pid: Some(*pid), ..Default::default() }.is_running())
        {
            return;
        }
        let links = plugins.keys().map(|name| data_dir(host, &key_of_copy(name)));
        links.filter(|link| link.is_symlink()).for_each(|link| _ = fs::remove_file(link));
        let _ = fs::remove_dir_all(SetupPaths::new(host).root);
        let _ = fs::remove_dir(host.standalone());
    }
}
