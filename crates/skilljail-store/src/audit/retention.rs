//! How long a log is kept after its last entry.

use std::time::{Duration, SystemTime};

use serde::Deserialize;
use skilljail_core::input::list_dir;
use skilljail_core::manifest::parse_duration;

use super::head::{Head, Locked};
use super::{Event, PARTS, Place};
use crate::{Result, Store, stored};

/// `None` is for ever.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Retention(Option<Duration>);

impl Default for Retention {
    /// Longer than a session can be resumed.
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
        let Some(limit) = kept.and_then(|kept| SystemTime::now().checked_sub(kept)) else {
            return Ok(Vec::new());
        };
        let (folder, extension) = PARTS[1];
        let mut expired = Vec::new();
        for file in list_dir(self.path(folder)) {
            let is_old =
                file.metadata().and_then(|file| file.modified()).is_ok_and(|at| at < limit);
            let name = file.file_name().and_then(|name| name.to_str()?.strip_suffix(extension));
            let Some(name) = name.filter(|_| is_old) else { continue };
            let place = Place { state: self.machine.state.to_path_buf(), name: name.into() };
            if let Some(entries) = self.expire(&place, limit)? {
                self.audit(None).record("", Event::Expiry { log: name.into(), entries })?;
                expired.push(place.name);
            }
        }
        Ok(expired)
    }

    /// Only the signed time counts, or `touch` could have SkillJail destroy the evidence.
    fn expire(&self, place: &Place, limit: SystemTime) -> Result<Option<u64>> {
        let (lock, install) = (Locked::for_writing(place)?, self.install_key()?);
        let due = Head::self_signed(&lock.read()?).map(|(head, _)| head).filter(|head| {
            install.is_some_and(|install| head.is_certified(&place.name, &install))
                && humantime::parse_rfc3339(&head.ts).is_ok_and(|at| at < limit)
        });
        // The head goes last, so that the next run finishes what a crash has left.
        for file in [place.key(), place.log(), place.head()].iter().filter(|_| due.is_some()) {
            stored::remove(file)?;
        }
        Ok(due.map(|head| head.entries))
    }
}
