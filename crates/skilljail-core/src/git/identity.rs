//! A deprecated type that a released version made public. SkillJail uses [`super::jail_config`].

#![allow(deprecated)]

use std::path::Path;

use super::harmless::is_harmless;
use super::jail_config::{ignored_secrets, set};
use super::user_config;
use crate::host_env::HostEnv;
use crate::input::read_optional;

/// A git config with only the user's name, email address and preferences.
#[deprecated(note = "use `jail_config::files`")]
pub struct Identity {
    pub config: String,
    /// The text of the ignore file that it names.
    pub ignore: String,
}

impl Identity {
    pub fn of(host: &HostEnv, git_directory: &Path, ignore_file: &str) -> Self {
        let mut config = String::new();
        let mut own = user_config::config_home(host).join("git/ignore");
        set(&mut config, "core", None, "excludesfile", ignore_file);
        set(&mut config, "gc", None, "autodetach", "false");
        let settings = user_config::settings(host, git_directory);
        for (_, it) in settings.iter().filter(|(dir, _)| !dir.starts_with(git_directory)) {
            if it.shape() == "core.excludesfile" {
                own = host.expand(&it.value);
            } else if is_harmless(it) && it.subsection.is_none() && it.key != "gpgsign" {
                set(&mut config, &it.section, None, &it.key, &it.value);
            }
        }
        Self { config, ignore: read_optional(own).unwrap_or_default() + &ignored_secrets() }
    }
}
