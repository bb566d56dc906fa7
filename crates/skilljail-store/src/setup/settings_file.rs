//! One of the client's settings files, read once and replaced atomically.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use skilljail_core::input::read_bytes;
use skilljail_core::path::CanonicalPath;

const MAX_BYTES: u64 = 4 << 20;

pub struct SettingsFile {
    /// With symlinks resolved, so that a symlinked settings file stays a symlink.
    pub path: PathBuf,
    /// Empty if the file is missing.
    pub before: String,
}

impl SettingsFile {
    pub fn open(named: &Path) -> io::Result<Self> {
        let path = CanonicalPath::resolve(named)?.to_path_buf();
        Ok(Self { before: read(&path)?, path })
    }

    /// Refuses if [`Self::replace`] would, for a reason that can be known beforehand.
    pub fn check(&self, after: &str) -> io::Result<()> {
        if after == self.before {
            Ok(())
        } else if self.path.metadata().is_ok_and(|file| file.permissions().readonly()) {
            Err(io::Error::other("it is read-only; make it writable"))
        } else if read(&self.path)? != self.before {
            Err(io::Error::other("it has just changed; try again"))
        } else {
            Ok(())
        }
    }

    pub fn replace(&self, after: &str) -> io::Result<()> {
        self.check(after)?;
        if after == self.before {
            return Ok(());
        }
        write_atomically(&self.path, after, self.path.metadata().map_or(0o600, |file| file.mode()))
    }
}

fn read(file: &Path) -> io::Result<String> {
    match read_bytes(file, MAX_BYTES) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
        bytes => String::from_utf8(bytes?)
            .map_err(|_| io::Error::other("it is not UTF-8; save it as that")),
    }
}

/// Writes a temp file and renames it, so that a reader finds either the old text or the new.
pub fn write_atomically(file: &Path, text: &str, mode: u32) -> io::Result<()> {
    let directory = file.parent().unwrap_or(file);
    fs::create_dir_all(directory)?;
    let mut temp = tempfile::NamedTempFile::new_in(directory)?;
    temp.write_all(text.as_bytes())?;
    if let Ok(old) = file.metadata() {
        fchown(temp.as_file(), Some(old.uid()), Some(old.gid()))?;
    }
    temp.as_file().set_permissions(Permissions::from_mode(mode))?;
    temp.as_file().sync_all()?;
    // The file is closed first: Linux refuses to execute one that is open for writing.
    temp.into_temp_path().persist(file).map_err(|error| error.error)
}
