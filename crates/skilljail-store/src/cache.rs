//! Results that are slow to find and safe to lose.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Store, stored};

impl Store<'_> {
    pub fn cached<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        stored::load(&self.path(format!("cache/{name}.json")), "remove it").ok().flatten()
    }

    /// With `None`, it is forgotten.
    pub fn cache(&self, name: &str, value: Option<&impl Serialize>) {
        let path = self.path(format!("cache/{name}.json"));
        let _ = match value {
            Some(value) => stored::save(&path, value),
            None => stored::remove(&path).map(drop),
        };
    }
}
