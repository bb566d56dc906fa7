//! The directories that a jail has changed. A formatter or an interpreter that starts in one may
//! load what was written there, so the user's own hooks are jailed in it from then on.

use std::fs::File;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::{Result, Store, StoreError, create_private_dir};

/// Each path ends with a NUL byte.
const FILE: &str = "changed-projects";

impl Store<'_> {
    fn changed_paths(&self) -> std::io::Result<Vec<PathBuf>> {
        let bytes = match std::fs::read(self.path(FILE)) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Vec::new(),
            other => other?,
        };
        let paths = bytes.split(|byte| *byte == 0).filter(|path| !path.is_empty());
        Ok(paths.map(|path| std::ffi::OsStr::from_bytes(path).into()).collect())
    }

    /// Records that a jail changes `path`. Call it before the change, so that no hook finds the
    /// change with no record of it.
    pub fn mark_changed(&self, path: &Path) -> Result<()> {
        let (host, file) = (self.machine, self.path(FILE));
        // No project is in these, and most have a new name in each session.
        let is_clients = path.starts_with(host.client_dir())
            || path.starts_with(&host.state)
            || (path.iter().any(|name| name == "scratchpad") && !path.starts_with(&host.home));
        let known = self.changed_paths().map_err(StoreError::io(&file))?;
        if is_clients || known.iter().any(|it| path.starts_with(it)) {
            return Ok(());
        }
        create_private_dir(&host.state)?;
        let record = [path.as_os_str().as_bytes(), b"\0"].concat();
        let opened = File::options().append(true).create(true).open(&file);
        opened.and_then(|mut it| it.write_all(&record)).map_err(StoreError::io(&file))
    }

    /// Whether a jail has changed something in, or around, one of `directories`. True if unknown.
    pub fn has_changed(&self, directories: &[&Path]) -> bool {
        let overlaps = |changed: &PathBuf| {
            directories.iter().any(|it| it.starts_with(changed) || changed.starts_with(it))
        };
        self.changed_paths().map_or(true, |changed| changed.iter().any(overlaps))
    }
}
