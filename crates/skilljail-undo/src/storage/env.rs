//! What undo needs from the rest of SkillJail.

use std::path::PathBuf;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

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

    /// The time against which a journal's age is measured. It leaves out a jump of the clock.
    fn retention_time(&self) -> SystemTime;

    /// Called after undo data has been deleted to keep within the limits.
    fn log_eviction(&self, eviction: Eviction);
}

#[derive(Clone, Debug, PartialEq)]
pub struct Eviction {
    /// The start of the journal's ID, as `--activation` takes it.
    pub journal: String,
    /// The skill's name. Empty if the journal no longer says.
    pub skill: String,
    /// How many backups were deleted.
    pub backups: u64,
    pub cause: EvictionCause,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum EvictionCause {
    /// The journal was older than `keep_days`.
    Age,
    /// Its skill had too many later journals in that project.
    Count,
    /// All backups together were over `max_mb`.
    Size,
    /// The same, but only its backups of build output had to go.
    BuildOutput,
    /// Its turns were merged, and only the versions between them went.
    Merge,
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
