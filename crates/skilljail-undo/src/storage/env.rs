//! What undo needs from the rest of SkillJail.

use std::path::PathBuf;

use serde::Deserialize;

use crate::error::Result;

pub trait UndoEnv {
    /// The canonical path of the directory of journals. No jail may be able to reach it.
    fn journals_dir(&self) -> PathBuf;

    /// The private directory of a client session. It need not exist yet.
    fn session_dir(&self, session: &str) -> Result<PathBuf>;

    /// The current limits. They are read again for each journal.
    fn undo_config(&self) -> Result<UndoConfig>;

    /// Stops a skill's jails in a session, so that their journal can be undone.
    fn stop_jails(&self, session: &str, skill_id: &str);
}

/// The `[undo]` table of `config.toml`.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct UndoConfig {
    pub enabled: bool,
    pub max_mb: u64,
    pub keep_days: u32,
}

impl Default for UndoConfig {
    fn default() -> Self {
        Self { enabled: true, max_mb: 2048, keep_days: 7 }
    }
}

impl UndoConfig {
    pub(crate) fn max_bytes(&self) -> u64 {
        self.max_mb.saturating_mul(1 << 20)
    }
}
