//! The user's settings, in `config.toml`. No project file can change them.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::PathBuf;

use serde::Deserialize;
use skilljail_core::backend::Backend;
use skilljail_core::input::{decode, read_bytes};

#[allow(deprecated)]
pub use crate::compat::config::*;
use crate::stored::FORMAT;
use crate::{Result, Store, StoreError};

/// What becomes of the loaded skills when a turn ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum AfterTurn {
    /// The skill's text is still in the model's context, so its jail stays.
    #[default]
    Hold,
    Release,
}

/// `jail.reads`: who opens the files that a jail reads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Reads {
    /// The broker, which keeps a secret closed even if it appears later.
    #[default]
    Brokered,
    /// The kernel, which is faster. Mounts cover the secrets that exist when the jail starts.
    Direct,
}

/// `[jail]`: how jails are built.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct JailConfig {
    /// By default, the strongest backend that works on this host.
    pub backend: Option<Backend>,
    /// The skills whose jail is put inside a container backend. `*` in a name is a wildcard.
    pub outer_wall: Vec<String>,
    /// The highest Landlock ABI version to use.
    pub landlock_abi: Option<NonZeroU32>,
}

/// `[hooks]`: the user's own hooks and status line.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HooksConfig {
    /// The commands that never run in a jail, as the client's settings have them.
    pub trusted: Vec<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    format: u32,
    pub after_turn: AfterTurn,
    /// Whatever the user would be asked about is refused, and the agent can request no grant.
    pub strict: bool,
    /// With no skill in play, the agent works in the project's jail.
    pub always_jail: bool,
    pub hooks: HooksConfig,
    pub audit_retention: crate::audit::Retention,
    pub jail: JailConfig,
    /// It is written under `[jail]`, but the released [`JailConfig`] can take no new field.
    #[serde(rename = "jail.reads")]
    reads: Reads,
    pub undo: skilljail_undo::UndoConfig,
    /// The highest limits that any skill gets, in place of the defaults.
    pub limits: skilljail_core::manifest::Limits,
    pub grace: crate::lifecycle::GracePeriod,
    /// Where to get the secrets that are not in environment variables, by name.
    pub secrets: BTreeMap<String, SecretSetting>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SecretSetting {
    /// A command that prints the value. It is split into words as by a shell, but no shell runs it.
    pub command: String,
}

impl Config {
    /// Strict mode keeps them brokered.
    pub fn reads(&self) -> Reads {
        if self.strict { Reads::Brokered } else { self.reads }
    }
}

impl Store<'_> {
    pub(crate) fn config_file(&self) -> PathBuf {
        self.path("config.toml")
    }

    pub fn config(&self) -> Result<Config> {
        let path = self.config_file();
        if !path.exists() {
            return Ok(Config::default());
        }
        let text = decode(&read_bytes(&path, 64 << 10).map_err(StoreError::io(&path))?);
        let config: Config = crate::config_text::parse(&path, &text)?;
        if config.format > FORMAT {
            return Err(StoreError::file(&path, "it is for a newer SkillJail", "update SkillJail"));
        }
        Ok(config)
    }
}
