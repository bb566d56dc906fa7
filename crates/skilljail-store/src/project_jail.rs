//! The project's jail: `workspace` and the project's profile, with no skill.
//!
//! A session is held in it under `always_jail`, and once a plugin's hook has put text into the
//! conversation. It is loaded like a held skill, so tickets, requests and undo work as under one.

use std::fs::File;
use std::path::Path;

use skilljail_core::ceiling::Ceiling;
use skilljail_core::client::Settings;
use skilljail_core::client::sandbox::Import;
use skilljail_core::input::read_optional;
use skilljail_core::manifest::{Entry, Manifest};
use skilljail_core::skill::Skill;

use crate::session::Session;
use crate::{Result, Store, StoreError, stored};

/// Exists from when a plugin's hook has written to the model until a jail holds the session.
const TEXT_FLAG: &str = "third-party-text";

impl Store<'_> {
    /// Whether the user or the ceiling has turned `always_jail` on. A `config.toml` that cannot be
    /// parsed is an error if it names that key, and is otherwise ignored.
    pub fn always_jails(&self) -> Result<bool> {
        let names_key =
            |file: &Path| read_optional(file).is_some_and(|it| it.contains("always_jail"));
        let by_user = match self.config() {
            Err(error) if names_key(&self.config_file()) => return Err(error),
            config => config.is_ok_and(|config| config.always_jail),
        };
        Ok(by_user || Ceiling::load().map_or(true, |ceiling| ceiling.always_jail()))
    }

    /// `workspace`, with the rules that `setup` took over from the client's sandbox.
    pub(crate) fn project_jail_manifest(&self, project: &Path) -> Result<Manifest> {
        let mut manifest = Manifest::workspace_only();
        self.setup()?
            .iter()
            .flat_map(|it| it.sandbox_rules(project))
            .for_each(|it| manifest.merge(it));
        Ok(manifest)
    }

    /// What the client's sandbox would deny in `project`, if SkillJail has taken its place. It is
    /// closed to every jail.
    pub(crate) fn sandbox_denials(&self, project: &Path) -> Vec<Entry> {
        if self.setup().is_ok_and(|setup| setup.is_none_or(|it| !it.has_replaced_sandbox())) {
            return Vec::new();
        }
        let files = Settings::all(self.machine, project);
        files.iter().flat_map(|settings| Import::of(self.machine, settings).rules.fs.deny).collect()
    }
}

impl Session<'_> {
    /// `owner`'s hook is about to write to the model. If the user has released the session since
    /// its first text, it stays released.
    pub fn note_third_party_text(&self, owner: &Skill) -> Result<()> {
        let _lock = self.flock(TEXT_FLAG)?;
        if self.client_state()?.has_had_text_from(&owner.id) {
            return Ok(());
        }
        let flag = self.dir.join(TEXT_FLAG);
        File::create(&flag).map_err(StoreError::io(&flag))?;
        self.update_client_state(|client| client.record_text_from(owner.id.clone()))
    }

    pub fn has_unheld_text(&self) -> bool {
        self.dir.join(TEXT_FLAG).exists()
    }

    pub fn mark_text_held(&self) -> Result<()> {
        stored::remove(&self.dir.join(TEXT_FLAG)).map(drop)
    }
}
