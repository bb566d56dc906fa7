//! The file that holds a session's [pins](skilljail_core::pins), which hooks and brokers share.

use std::path::PathBuf;

use skilljail_core::pins::{Pin, Pins};

use super::Session;
use crate::{Result, StoreError, create_private_dir};

impl Session<'_> {
    /// Lists the paths that the client is about to open, which no jail may turn into symlinks.
    pub fn pins_file(&self) -> PathBuf {
        self.dir.join("pins")
    }

    /// [`Self::pins_file`], for a jail that may start before the session's first hook has ended.
    pub fn prepare_pins_file(&self) -> Result<PathBuf> {
        create_private_dir(&self.dir).map(|()| self.pins_file())
    }

    /// Runs `change` under the `flock` that a broker takes to create or move a symlink, so that no
    /// symlink can appear between a hook's check of a path and its pin (TOCTOU).
    pub fn update_pins<T>(&self, change: impl FnOnce(&mut Vec<Pin>) -> T) -> Result<T> {
        let path = self.pins_file();
        create_private_dir(&self.dir)?;
        let pins = Pins::open(&path).map(Pins::from);
        pins.and_then(|pins| pins.update(change)).map_err(StoreError::io(&path))
    }
}
