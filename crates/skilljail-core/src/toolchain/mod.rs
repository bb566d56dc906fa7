//! The user's own set-up of a toolchain, as a [preset](crate::presets) describes it: the caches that
//! a jail may read, and the settings files of which it gets a copy with no credential.

mod cache;
mod ini;
mod settings;

use serde::Deserialize;

pub use cache::{Cache, CacheSpec};
pub use settings::{Registry, SettingsCopy, SettingsFile, SettingsSpec};

use crate::host_env::HostEnv;
use crate::programs::is_program;

/// A preset's `toolchain` key.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Toolchain {
    /// The tool's programs. A failed command that names one suggests the preset.
    pub commands: Vec<String>,
    pub caches: Vec<CacheSpec>,
    pub settings: Vec<SettingsSpec>,
    /// Environment variables that are passed while their values are no credentials.
    pub variables: Vec<String>,
    /// Project files that set environment variables. A draft passes those that are plain.
    pub variables_from: Vec<String>,
    /// Like a preset's `detects`, but only if the user [has set the tool up](Self::evidence).
    pub detects_if_set_up: Vec<String>,
    /// Files that show that a project uses another tool, so that `detects_if_set_up` does not count.
    pub unless: Vec<String>,
    /// Whether having one of `commands` on `PATH` counts as a set-up, even with no cache yet.
    pub installed_is_enough: bool,
}

impl Toolchain {
    /// What shows that the user has set this tool up, for people.
    pub fn evidence(&self, host: &HostEnv) -> Option<String> {
        let settings = self.settings.iter().filter_map(|spec| spec.find(host));
        let caches = self.caches.iter().filter_map(|spec| spec.find(host));
        let commands = self.commands.iter().filter(|_| self.installed_is_enough);
        let programs = commands
            .flat_map(|name| host.path_list("PATH").into_iter().map(move |dir| dir.join(name)))
            .filter(|path| is_program(path));
        let mut found = settings.chain(caches.filter(|dir| dir.is_dir())).chain(programs);
        found.next().map(|path| host.show(&path))
    }
}
