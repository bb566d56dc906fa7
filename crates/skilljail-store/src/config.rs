//! The user's settings, in `config.toml`. No project file can change them.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use serde::Deserialize;
use skilljail_core::backend::Backend;
use skilljail_core::input::{decode, read_bytes};

#[allow(deprecated)]
pub use crate::compat::config::*;
use crate::stored::FORMAT;
use crate::{Result, Store, StoreError};

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum AfterTurn {
    /// The skill's text is still in the model's context, so its jail stays.
    #[default]
    Hold,
    Release,
}

/// `[jail]`: how jails are built.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct JailConfig {
    /// With none, the strongest that works here.
    pub backend: Option<Backend>,
    /// Names of the skills that get an outer wall. `*` in one stands for any text.
    pub outer_wall: Vec<String>,
    /// Use no more of Landlock than this version has.
    pub landlock_abi: Option<NonZeroU32>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    format: u32,
    pub after_turn: AfterTurn,
    /// Whatever would be asked is refused, and the agent can request no grant.
    pub strict: bool,
    pub audit_retention: crate::audit::Retention,
    pub jail: JailConfig,
    pub undo: crate::undo::Settings,
    /// The ceiling for every skill, in place of the defaults.
    pub limits: skilljail_core::manifest::Limits,
    pub grace: crate::lifecycle::GracePeriod,
    /// By name, for secrets that are not in the environment.
    pub secrets: BTreeMap<String, SecretSetting>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SecretSetting {
    /// It prints the value. Its words are split as a shell would, but no shell runs it.
    pub command: String,
}

impl Store<'_> {
    pub fn config(&self) -> Result<Config> {
        let path = self.path("config.toml");
        if !path.exists() {
            return Ok(Config::default());
        }
        let text = decode(&read_bytes(&path, 64 << 10).map_err(StoreError::io(&path))?);
        let config: Config = toml::from_str(&text).map_err(|error| {
            let line = error.span().map_or(1, |span| text[..span.start].matches('\n').count() + 1);
            StoreError::file(
                &path,
                format!("line {line}: {}", error.message().trim()),
                "correct or remove that line",
            )
        })?;
        if config.format > FORMAT {
            return Err(StoreError::file(&path, "it is for a newer SkillJail", "update SkillJail"));
        }
        Ok(config)
    }
}
