//! Where a jail's own folders really are, for a backend that cannot mount them at their usual paths.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::FsPolicy;
use super::system::{DATA, PROVIDED, SHM, TMP};
use crate::path::CanonicalPath;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PrivateDirs {
    pub tmp: CanonicalPath,
    pub shm: CanonicalPath,
    pub data: CanonicalPath,
    pub provided: CanonicalPath,
}

impl PrivateDirs {
    /// Each usual path with the real one. `$DATA` lies inside the provided folder, so it comes first.
    pub fn pairs(&self) -> [(&'static str, &CanonicalPath); 4] {
        [(TMP, &self.tmp), (SHM, &self.shm), (DATA, &self.data), (PROVIDED, &self.provided)]
    }

    /// The real path behind `path`, if that is in one of the jail's own folders.
    pub fn real_path(&self, path: &Path) -> Option<CanonicalPath> {
        self.pairs().into_iter().find_map(|(usual, real)| {
            Some(CanonicalPath::assume(real.join(path.strip_prefix(usual).ok()?)))
        })
    }

    /// `text`, such as a variable's value, with `$DATA` and the provided files at their real paths.
    pub fn rewrite_paths(&self, text: &str) -> String {
        let [data, provided] = [&self.data, &self.provided].map(|real| real.to_string_lossy());
        let parts: Vec<_> =
            text.split(DATA).map(|part| part.replace(PROVIDED, &provided)).collect();
        parts.join(&data)
    }
}

impl FsPolicy {
    /// Makes the rules for the jail's own folders speak of the real ones, and no longer of `/tmp`.
    pub fn relocate(&mut self, places: &PrivateDirs) {
        for rule in self.rules.iter_mut().chain(&mut self.deny) {
            rule.private |= rule.path.base().starts_with(PROVIDED);
            if let Some(real) = places.real_path(rule.path.base()).filter(|_| rule.private) {
                rule.path.rebase(real);
                rule.system = false;
            }
        }
        self.relocated = places.pairs().map(|(_, real)| real.clone()).into();
    }
}
