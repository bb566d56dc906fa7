//! Paths that the client opens outside the jail, and that no jail may therefore redirect.
//!
//! The client opens a file only after a hook has checked its path, which is a TOCTOU race. It also
//! rereads a file that it wrote whenever that changes, with no hook at all. If a jail put a symlink
//! on such a path, the client would read or write any file of the user's.
//!
//! So the hook pins the path as it resolves it, and the broker refuses to create or move a symlink
//! onto a pinned path. Each holds a `flock` on the session's pin file while it works.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::client::atomic_write;

/// Past this many pins, the oldest are dropped. The client watches far fewer files.
const MAX_PINS: usize = 2000;
/// The file is a little-endian version counter, followed by the pins as JSON.
const HEADER_BYTES: usize = 8;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Pin {
    /// The ID of the tool call that the pin lasts for. `None` means the rest of the session.
    pub call: Option<String>,
    /// Every path that was visited in resolving the pinned one, in the jail's view and the host's.
    pub steps: Vec<PathBuf>,
    /// The steps that were symlinks.
    pub links: Vec<PathBuf>,
}

impl Pin {
    /// Whether a symlink at `path` could change where the pinned path leads.
    pub fn is_redirected_by(&self, path: &Path) -> bool {
        let path = atomic_write::final_name(path).unwrap_or(path);
        self.steps.iter().any(|step| step == path)
            || self.links.iter().any(|link| path.starts_with(link))
    }
}

/// A session's pin file, with a cache of its content.
pub struct Pins {
    file: File,
    version: u64,
    pins: Vec<Pin>,
}

impl From<OwnedFd> for Pins {
    fn from(file: OwnedFd) -> Self {
        Self { file: file.into(), version: 0, pins: Vec::new() }
    }
}

impl Pins {
    pub fn open(path: &Path) -> io::Result<OwnedFd> {
        File::options()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .open(path)
            .map(Into::into)
    }

    /// Takes a shared `flock` and returns the pins, which cannot change until [`Self::release`].
    pub fn hold(&mut self) -> io::Result<&[Pin]> {
        self.file.lock_shared()?;
        self.refresh().map(|()| &*self.pins)
    }

    pub fn release(&self) {
        let _ = self.file.unlock();
    }

    /// Runs `change` under an exclusive `flock`, so that no broker is creating or moving a symlink.
    pub fn update<T>(mut self, change: impl FnOnce(&mut Vec<Pin>) -> T) -> io::Result<T> {
        self.file.lock()?;
        // A file that a crash left half-written is replaced.
        let is_intact = self.refresh().is_ok();
        // The counter goes on even then, or a broker could mistake the new pins for a version that it
        // has cached.
        let version = self.stored_version()?.unwrap_or(0).wrapping_add(1);
        let mut pins = self.pins.clone();
        let outcome = change(&mut pins);
        pins.drain(..pins.len().saturating_sub(MAX_PINS));
        if pins != self.pins || !is_intact {
            let bytes = [&version.to_le_bytes()[..], &serde_json::to_vec(&pins)?].concat();
            self.file.write_all_at(&bytes, 0)?;
            self.file.set_len(bytes.len() as u64)?;
        }
        Ok(outcome)
    }

    /// `None` if nothing has been pinned yet.
    fn stored_version(&self) -> io::Result<Option<u64>> {
        let mut header = [0; HEADER_BYTES];
        let count = self.file.read_at(&mut header, 0)?;
        Ok((count == HEADER_BYTES).then(|| u64::from_le_bytes(header)))
    }

    fn refresh(&mut self) -> io::Result<()> {
        if let Some(version) = self.stored_version()?.filter(|it| *it != self.version) {
            let mut json =
                vec![0; (self.file.metadata()?.len() as usize).saturating_sub(HEADER_BYTES)];
            self.file.read_exact_at(&mut json, HEADER_BYTES as u64)?;
            (self.pins, self.version) = (serde_json::from_slice(&json)?, version);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reader_sees_the_pins_that_replace_a_half_written_file() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let open = || Pins::from(Pins::open(file.path()).unwrap());
        let pin = |path: &str| Pin { steps: vec![path.into()], ..Pin::default() };
        let mut reader = open();
        open().update(|pins| pins.push(pin("/old"))).unwrap();
        assert_eq!(reader.hold().unwrap(), [pin("/old")]);
        reader.release();

        open().update(|pins| pins.push(pin("/lost"))).unwrap();
        file.as_file().set_len(HEADER_BYTES as u64 + 1).unwrap();
        open().update(|pins| pins.push(pin("/new"))).unwrap();
        assert_eq!(reader.hold().unwrap(), [pin("/new")]);
    }
}
