//! Private layers: overlayfs mounts that show one of the user's caches, and keep each write to themselves.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use skilljail_core::path::CanonicalPath;

use super::layout::Plan;
use super::mounts::{Mount, Source};

/// The `source` of each overlayfs mount, as `/proc/PID/mountinfo` shows it.
pub const LAYER_SOURCE: &str = "skilljail-layer";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Layer {
    /// In the jail.
    pub at: CanonicalPath,
    /// The user's cache, which need not exist.
    pub lower: CanonicalPath,
    /// overlayfs's `upperdir` and `workdir`. No other running jail may have them.
    pub upper: PathBuf,
    pub work: PathBuf,
}

impl Plan {
    /// Puts a read-only file at `path`, unless the jail sees something of the user's there.
    pub(crate) fn add_settings_file(&mut self, path: PathBuf, text: String) {
        let at = CanonicalPath::lexical(&path);
        let nearest = self.mounts.iter().rfind(|mount| at.is_within(&mount.at));
        if nearest.is_none_or(|mount| mount.source == Source::Memory && !mount.writable)
            && self.symlinks.iter().all(|symlink| !path.starts_with(&symlink.at))
        {
            self.files.add_layer(&at);
            self.provided.push((path, text));
        }
    }

    pub(crate) fn add_layer(&mut self, layer: Layer) {
        let at = layer.at.clone();
        let parent = self.mounts.iter().rfind(|mount| at.is_within(&mount.at));
        // No mount point is ever created in a directory of the user's.
        if parent.is_some_and(|parent| parent.source == Source::Host) && !at.is_dir() {
            return;
        }
        let executable = self.programs.project;
        self.mounts.retain(|mount| !mount.at.is_within(&at));
        self.symlinks.retain(|symlink| !symlink.at.starts_with(&at));
        self.files.add_layer(&at);
        self.programs.runnable.extend(executable.then(|| at.clone()));
        let source = Source::Private(layer.upper.clone());
        self.mounts.push(Mount { at, source, writable: true, executable });
        self.mounts.sort_by(|a, b| a.at.cmp(&b.at));
        self.layers.push(layer);
    }
}
