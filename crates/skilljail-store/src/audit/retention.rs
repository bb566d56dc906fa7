//! How long a log is kept after its last entry.

use std::time::{Duration, SystemTime};

use serde::Deserialize;
use skilljail_core::manifest::parse_duration;

use super::event::Event;
use super::files::{LogFiles, Part};
use super::head::{Head, LockedHead};
use crate::{Result, Store, stored};

/// `audit_retention` in `config.toml`. `None` keeps logs for ever.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Retention(Option<Duration>);

impl Default for Retention {
    /// Longer than a session is kept, so that a resumed session still has its log.
    fn default() -> Self {
        Self(Some(Duration::from_secs(90 * 24 * 60 * 60)))
    }
}

impl TryFrom<String> for Retention {
    type Error = &'static str;

    fn try_from(text: String) -> std::result::Result<Self, Self::Error> {
        match parse_duration(&text) {
            _ if text == "forever" => Ok(Self(None)),
            Some(kept) if !kept.is_zero() => Ok(Self(Some(kept))),
            _ => Err("write a time such as \"90d\", or \"forever\""),
        }
    }
}

impl Store<'_> {
    /// Removes the logs that are past their retention, logs that, and returns their names.
    pub fn expire_logs(&self) -> Result<Vec<String>> {
        let kept = self.config()?.audit_retention.0;
        let Some(limit) = kept.and_then(|kept| self.retention_clock().checked_sub(kept)) else {
            return Ok(Vec::new());
        };
        let is_old = |files: &LogFiles| {
            files.head().metadata().and_then(|head| head.modified()).is_ok_and(|at| at < limit)
        };
        let mut expired = Vec::new();
        for files in Part::HEAD.list(&self.machine.state).into_iter().filter(is_old) {
            if let Some(entries) = self.expire(&files, limit)? {
                self.audit(None).record("", Event::Expiry { log: files.name.clone(), entries })?;
                expired.push(files.name);
            }
        }
        Ok(expired)
    }

    /// Removes one log if it is due, and returns its number of entries. Only the time in the signed
    /// head counts, or `touch` could make SkillJail destroy the evidence.
    fn expire(&self, files: &LogFiles, limit: SystemTime) -> Result<Option<u64>> {
        let (lock, install) = (LockedHead::for_writing(files)?, self.install_key()?);
        let due = Head::self_signed(&lock.read()?).map(|(head, _)| head).filter(|head| {
            install.is_some_and(|install| head.is_certified(&files.name, &install))
                && humantime::parse_rfc3339(&head.ts).is_ok_and(|at| at < limit)
        });
        // The head is removed last, so that after a crash the next run finds it and finishes.
        for file in [files.key(), files.log(), files.head()].iter().filter(|_| due.is_some()) {
            stored::remove(file)?;
        }
        Ok(due.map(|head| head.entries))
    }
}
