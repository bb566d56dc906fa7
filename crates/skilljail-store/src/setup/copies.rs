//! Makes a plugin's pinned copy in a staging directory, and later puts it in place.

use std::fs;
use std::path::Path;

use rustix::fs::{CWD, RenameFlags, renameat_with};
use skilljail_core::client::originals::{Original, data_dir, key_of_copy};
use skilljail_core::client::pinned::{CopyRecord, Keep, make_copy};
use skilljail_core::client::wrapper::SetupPaths;
use skilljail_core::path::CanonicalPath;
use skilljail_core::skill::Skill;
use tempfile::TempDir;

use super::Plan;
use crate::lock::Lock;
use crate::{Result, StoreError, create_private_dir};

/// A copy that has been made, and is not yet in place.
pub(super) struct StagedCopy {
    pub name: String,
    pub dir: TempDir,
    pub pin: CopyRecord,
    /// The approval to save with it.
    pub lock: Option<Lock>,
}

impl StagedCopy {
    pub(super) fn code_in(&self, dir: &Path) -> Skill {
        let root = CanonicalPath::resolve(dir).unwrap_or_else(|_| CanonicalPath::lexical(dir));
        Skill::code_of_plugin(&self.name, &self.pin.origin, root)
    }
}

impl Plan<'_> {
    pub(super) fn stage(&self, original: &Original, keep: Keep) -> Result<StagedCopy> {
        let host = self.store.machine;
        let staging = SetupPaths::new(host).staging;
        create_private_dir(&staging)?;
        let dir = tempfile::tempdir_in(&staging).map_err(StoreError::io(&staging))?;
        let hint = "to run it as it is, add its key to [hooks] trusted in config.toml";
        let pin = make_copy(host, original, keep, dir.path())
            .map_err(|error| StoreError::file(&original.plugin.root, error, hint))?;
        Ok(StagedCopy { name: original.plugin.name.clone(), dir, pin, lock: None })
    }

    /// Puts each staged copy in place by one rename, and saves its approval.
    pub(super) fn install_copies(&mut self, session: Option<&str>) -> Result<()> {
        let host = self.store.machine;
        let plugins = SetupPaths::new(host).plugins;
        for name in &self.removed {
            let _ = fs::remove_dir_all(plugins.join(name));
        }
        for copy in &self.staged {
            let (from, to) = (copy.dir.path(), plugins.join(&copy.name));
            create_private_dir(&to)?;
            let exchanged = renameat_with(CWD, from, CWD, &to, RenameFlags::EXCHANGE);
            // Some filesystems, such as NFS, cannot exchange two names.
            let replaced =
                exchanged.or_else(|_| fs::remove_dir_all(&to).and_then(|()| fs::rename(from, &to)));
            replaced.map_err(StoreError::io(&to))?;
            if let Some(lock) = &copy.lock {
                self.store.approve(session, &copy.code_in(&to), lock)?;
            }
            // The client gives the copy a data directory of its own, and the plugin's data is in the original's.
            let Some(entry) = self.record.plugins.get(&copy.name) else { continue };
            let data = data_dir(host, &entry.key);
            create_private_dir(&data)?;
            let _ = std::os::unix::fs::symlink(data, data_dir(host, &key_of_copy(&copy.name)));
        }
        Ok(())
    }
}
