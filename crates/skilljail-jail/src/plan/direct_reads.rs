//! `jail.reads = "direct"`: covers the secrets with mounts, so that reads can be left to the kernel.
//!
//! Writes are brokered as ever. Where mounts cannot replace the broker, reads stay brokered too.

use std::os::unix::fs::MetadataExt;

use skilljail_core::git::history::{Entry, History};
use skilljail_core::host_env::HostEnv;
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::Access;

use super::layout::Plan;
use super::mask_scan::{Masking, add_mask_mounts};
use super::mounts::{Mount, Source};

/// Why a jail's reads stay brokered.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Obstacle {
    #[error("a directory is in view of which only some files are granted")]
    PartlyGranted,
    #[error("a secret is inside a private layer")]
    SecretInLayer,
    #[error("a secret has a stand-in")]
    StandIn,
    #[error("a secret has another hard link")]
    HardLink,
    #[error("git tracks a file with a secret's name")]
    Tracked,
    #[error("{0}")]
    TooManyFiles(String),
}

impl Plan {
    /// Changes nothing if it fails.
    pub(crate) fn use_direct_reads(&mut self, host: &HostEnv) -> Result<(), Obstacle> {
        let files = &self.files;
        let is_closed = |path: &CanonicalPath| files.decide(Access::Read, path).is_err();
        if self.mounts.iter().any(|mount| mount.source == Source::Host && is_closed(&mount.at)) {
            return Err(Obstacle::PartlyGranted);
        }
        let is_in_layer =
            |path: &CanonicalPath| self.layers.iter().any(|it| path.is_within(&it.at));
        if files.protected_paths().any(|path| is_in_layer(path) && is_closed(path)) {
            return Err(Obstacle::SecretInLayer);
        }
        let mut mounts = self.mounts.clone();
        add_mask_mounts(&mut mounts, files, Masking::Unreadable).map_err(Obstacle::TooManyFiles)?;

        let history = History::of(host);
        for Mount { at, .. } in
            mounts.iter().filter(|it| it.source == Source::Mask { is_folder: false })
        {
            if files.has_stand_in(at) {
                return Err(Obstacle::StandIn);
            } else if at.symlink_metadata().is_ok_and(|file| file.nlink() > 1) {
                return Err(Obstacle::HardLink);
            } else if files.in_workspace(at) && history.is_in_head(files, at, Entry::Anything) {
                return Err(Obstacle::Tracked);
            }
        }
        (self.mounts, self.has_direct_reads) = (mounts, true);
        Ok(())
    }
}
