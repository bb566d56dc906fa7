//! Prompts that the model scheduled while a skill governed it.
//!
//! Such a prompt can fire after a release, or in a later session, and must still run under that skill.
//! It then looks like any other prompt, so it is recognised by the hash of its text and its project.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use skilljail_core::input::list_dir;
use skilljail_core::skill::{Skill, sha256};

use crate::{Result, Store, stored};

/// A cron expression names no year, so no job waits longer than this.
const RETENTION_DAYS: u64 = 400;

#[derive(Serialize, Deserialize)]
struct Scheduled {
    skill: Skill,
}

impl Store<'_> {
    fn scheduled_file(&self, project: &Path, prompt: &str) -> PathBuf {
        let name = sha256(format!("{}\0{}", project.display(), prompt.trim()).as_bytes());
        self.path("scheduled").join(name + ".json")
    }

    /// Records that `prompt` was scheduled under `skill`.
    pub fn schedule(&self, project: &Path, prompt: &str, skill: &Skill) -> Result<()> {
        let now = self.retention_clock();
        for old in list_dir(self.path("scheduled"))
            .iter()
            .filter(|file| stored::is_older_than_days(file, RETENTION_DAYS, now))
        {
            stored::remove(old)?;
        }
        stored::save(&self.scheduled_file(project, prompt), &Scheduled { skill: skill.clone() })
    }

    /// The skill under which this prompt was scheduled, if it was.
    pub fn scheduled_by(&self, project: &Path, prompt: &str) -> Result<Option<Skill>> {
        let scheduled: Option<Scheduled> =
            stored::load(&self.scheduled_file(project, prompt), "remove that file")?;
        Ok(scheduled.map(|scheduled| scheduled.skill))
    }
}
