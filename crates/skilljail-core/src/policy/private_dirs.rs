//! The host paths of a jail's private directories, for a backend with no mount namespace, which
//! cannot put them at `/tmp` and the other usual paths.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::fs::FsPolicy;
use crate::path::CanonicalPath;
use crate::skill::sha256;
use crate::system::{DATA, PROVIDED, SHM, TMP};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PrivateDirs {
    pub tmp: CanonicalPath,
    pub shm: CanonicalPath,
    pub data: CanonicalPath,
    pub provided: CanonicalPath,
}

impl PrivateDirs {
    /// Each usual path with its host path. [`DATA`] is inside [`PROVIDED`], so it comes first.
    pub fn pairs(&self) -> [(&'static str, &CanonicalPath); 4] {
        [(TMP, &self.tmp), (SHM, &self.shm), (DATA, &self.data), (PROVIDED, &self.provided)]
    }

    /// Where Seatbelt's backend puts a symlink to the private directory `real`. A Unix socket's
    /// path has room for 103 bytes on macOS, which the real path can take up by itself.
    pub fn short_path(state: &Path, real: &Path) -> PathBuf {
        state.join("t").join(&sha256(real.as_os_str().as_encoded_bytes())[..12])
    }

    /// The host path for `path`, if that is below one of the usual paths.
    pub fn real_path(&self, path: &Path) -> Option<CanonicalPath> {
        let mut pairs = self.pairs().into_iter();
        pairs.find_map(|(usual, real)| Some(real.child(path.strip_prefix(usual).ok()?)))
    }

    /// `text`, such as an environment variable's value, with host paths for [`DATA`] and [`PROVIDED`].
    pub fn rewrite_paths(&self, text: &str) -> String {
        let [data, provided] = [&self.data, &self.provided].map(|real| real.to_string_lossy());
        let parts: Vec<_> =
            text.split(DATA).map(|part| part.replace(PROVIDED, &provided)).collect();
        parts.join(&data)
    }
}

impl FsPolicy {
    /// Moves the rules for the jail's private directories from their usual paths to `dirs`.
    pub fn relocate(&mut self, dirs: &PrivateDirs) {
        for rule in self.rules.iter_mut().chain(&mut self.deny) {
            rule.private |= rule.path.base().starts_with(PROVIDED);
            if let Some(real) = dirs.real_path(rule.path.base()).filter(|_| rule.private) {
                rule.path.rebase(real);
                rule.system = false;
            }
        }
        self.relocated = dirs.pairs().map(|(_, real)| real.clone()).into();
    }
}
