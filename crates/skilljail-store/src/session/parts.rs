//! The parts of a session's state that are each in a file of their own, with an `flock` of their own.

use std::path::PathBuf;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Session;
use crate::{Result, stored};

impl Session<'_> {
    fn part_file(&self, name: &str) -> PathBuf {
        self.dir.join(format!("{name}.json"))
    }

    pub(crate) fn load_part<P: DeserializeOwned + Default>(&self, name: &str) -> Result<P> {
        Ok(stored::load(&self.part_file(name), "remove it")?.unwrap_or_default())
    }

    pub(crate) fn update_part<P, T>(
        &self,
        name: &str,
        change: impl FnOnce(&mut P) -> T,
    ) -> Result<T>
    where
        P: Clone + Default + PartialEq + Serialize + DeserializeOwned,
    {
        let _lock = self.flock(name)?;
        let before: P = self.load_part(name)?;
        let mut part = before.clone();
        let outcome = change(&mut part);
        if part != before {
            stored::save(&self.part_file(name), &part)?;
        }
        Ok(outcome)
    }
}
