//! Finds one of the user's package caches.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::ini::value_in;
use crate::host_env::{Env, HostEnv};
use crate::path::CanonicalPath;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CacheSpec {
    /// Where it may be, in the tool's order of precedence: `$VARIABLE/rest`, `~/FILE#KEY` for a
    /// setting in one of the user's files, or `~/path`.
    from: Vec<String>,
    /// Entries that only such a cache has. A project's settings can set a variable, so a directory
    /// that one names must have one of these, or be empty. A distinctive `rest` needs none.
    #[serde(default)]
    holds: Vec<String>,
    /// Where the tool looks in a jail, below `$DATA`. Without it, that is the cache's own path.
    pub(crate) at: Option<String>,
    /// Environment variables, in which `$CACHE` is the cache's own path.
    #[serde(default)]
    pub(crate) set: Env,
    /// More of them, for a jail that has no private layer: the tool's own read-only fallback.
    #[serde(default)]
    pub(crate) without_layer: Env,
    /// A settings file for a jail with a layer, as its path and its text.
    pub(crate) file: Option<(String, String)>,
}

/// A cache on this host. A policy lets it be read; only a backend's private layer makes it writable.
#[derive(Clone, Debug, Serialize)]
pub struct Cache {
    /// It need not exist.
    pub dir: CanonicalPath,
    /// Where the layer goes in a jail.
    pub at: CanonicalPath,
    pub without_layer: Env,
    pub file: Option<(PathBuf, String)>,
}

impl CacheSpec {
    /// The directory that the tool would use outside a jail. It need not exist.
    pub fn find(&self, host: &HostEnv) -> Option<PathBuf> {
        let (defaults, moves): (Vec<_>, Vec<_>) =
            self.from.iter().partition(|it| it.starts_with('~') && !it.contains('#'));
        let moved = moves.into_iter().find_map(|source| self.moved_by(source, host));
        let mut defaults = defaults.into_iter().map(|path| host.expand(path));
        moved.or_else(|| defaults.clone().find(|dir| dir.is_dir())).or_else(|| defaults.next())
    }

    fn moved_by(&self, source: &str, host: &HostEnv) -> Option<PathBuf> {
        let dir = match source.split_once('#') {
            Some((file, key)) => host.expand(&value_in(&host.expand(file), key)?),
            None => {
                let (name, rest) = source.split_once('/').unwrap_or((source, ""));
                host.path_list(name.strip_prefix('$')?).first()?.join(rest)
            }
        };
        let is_cache = self.holds.iter().any(|entry| dir.join(entry).exists());
        let is_empty = || !dir.read_dir().is_ok_and(|mut entries| entries.next().is_some());
        (dir.is_absolute() && (self.holds.is_empty() || is_cache || is_empty())).then_some(dir)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_variable_or_setting_that_names_a_whole_cache_is_checked() {
        for (name, preset) in crate::presets::all() {
            for spec in &preset.toolchain.caches {
                let is_whole = spec.from.iter().any(|it| it.contains('#') || !it.contains('/'));
                assert!(!is_whole || !spec.holds.is_empty(), "{name}");
            }
        }
    }
}
