//! Deprecated names that released versions made public. No other code in this workspace uses them.

#![allow(deprecated)]

pub(crate) mod policy;

// The host environment, the client and skills.

/// Use [`crate::host_env`].
pub mod machine {
    #[deprecated(note = "use `host_env::HostEnvError`")]
    pub use crate::host_env::HostEnvError as MachineError;
    #[deprecated(note = "use `host_env`")]
    pub use crate::host_env::{BINARIES, Env};

    #[deprecated(note = "use `host_env::HostEnv`")]
    pub type Machine = crate::host_env::HostEnv;
}

/// Use [`crate::client::settings`].
pub mod settings {
    #[deprecated(note = "use `client::settings`")]
    pub use crate::client::settings::{holds_launcher, is_launcher};

    #[deprecated(note = "use `client::Settings`")]
    pub type Settings = crate::client::Settings;
}

#[deprecated(note = "use `client::Catalog`")]
pub type Catalog<'a> = crate::client::Catalog<'a>;

#[deprecated(note = "use `client::Plugin`")]
pub type Plugin = crate::client::Plugin;

#[deprecated(note = "use `skill::ManifestFile`")]
pub type Written = crate::skill::ManifestFile;

impl crate::client::Catalog<'_> {
    #[deprecated(note = "use `with_plugin_dirs`")]
    pub fn with_plugin_folders(self, folders: &[std::path::PathBuf]) -> Self {
        self.with_plugin_dirs(folders)
    }

    #[deprecated(note = "use `with_added_dirs`")]
    pub fn with_folders(self, folders: &[std::path::PathBuf]) -> Self {
        self.with_added_dirs(folders)
    }
}

impl crate::client::Plugin {
    #[deprecated(note = "use `in_dir`")]
    pub fn in_folder(folder: &std::path::Path) -> Option<Self> {
        Self::in_dir(folder)
    }

    #[deprecated(note = "use `component_paths`")]
    pub fn places(&self, kind: &str) -> Vec<std::path::PathBuf> {
        self.component_paths(kind)
    }
}

impl crate::client::Settings {
    #[deprecated(note = "use `authorize::check_project_does_not_move_state`")]
    pub fn project_moving_state(
        host: &crate::host_env::HostEnv,
        project: &std::path::Path,
    ) -> Option<String> {
        crate::authorize::check_project_does_not_move_state(host, project)
            .err()
            .map(|it| it.to_string())
    }
}

#[deprecated(note = "use `client::mentions`")]
pub fn mentions(text: &str) -> impl Iterator<Item = &str> {
    crate::client::mentions(text)
}

impl crate::skill::Skill {
    #[deprecated(note = "use `load_effects`")]
    pub fn acts_outside(
        &self,
        host: &crate::host_env::HostEnv,
        project: &std::path::Path,
        cwd: &std::path::Path,
        policy: impl FnOnce() -> Option<crate::policy::Policy>,
    ) -> Result<Vec<String>, crate::skill::SkillError> {
        let effects = self.load_effects(host, project, cwd, policy)?;
        let mut stored: Vec<_> = effects.iter().map(|effect| effect.to_stored()).collect();
        stored.sort();
        Ok(stored)
    }
}

impl crate::git::checked::Checked {
    #[deprecated(note = "use `validate`")]
    pub fn accept(
        self,
        files: &crate::policy::Files,
        net: &crate::net::NetPolicy,
        old: &[u8],
        new: &[u8],
    ) -> Result<(), String> {
        self.validate(files, net, old, new).map_err(|rejection| rejection.to_string())
    }
}

impl crate::skill::Digest {
    #[deprecated(note = "use `diff`")]
    pub fn changes_since(&self, before: &Self) -> Vec<String> {
        self.diff(before).iter().map(ToString::to_string).collect()
    }
}

// Undo.

#[deprecated(note = "use the `skilljail-undo` crate")]
pub mod journal;
