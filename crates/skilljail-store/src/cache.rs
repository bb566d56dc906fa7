//! A cache, in `cache/`, for results that are slow to compute. Every failure counts as a miss.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Store, stored};

impl Store<'_> {
    pub fn cached<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        stored::load(&self.path(format!("cache/{name}.json")), "remove it").ok().flatten()
    }

    /// `None` removes the entry.
    pub fn cache(&self, name: &str, value: Option<&impl Serialize>) {
        let path = self.path(format!("cache/{name}.json"));
        let _ = match value {
            Some(value) => stored::save(&path, value),
            None => stored::remove(&path).map(drop),
        };
    }
}
