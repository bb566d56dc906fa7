//! The directory in SkillJail's state that holds one [`TrustRecord`] for each repository.

use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use super::record::TrustRecord;
use crate::directory::create_private_dir;
use crate::input::list_dir;
use crate::record::{load, save};

/// Identifies a repository by its git directory's inode and birth time. A path would not do: a jail
/// could rename the repository, and have its own commits trusted as the history of a new one.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct RepositoryKey(String);

impl RepositoryKey {
    pub fn of(git_dir: &Path) -> io::Result<Self> {
        let dir = git_dir.symlink_metadata()?;
        let created = dir.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        let generation = created.map_or(dir.dev().into(), |created| created.as_nanos());
        Ok(Self(format!("{}-{generation}", dir.ino())))
    }
}

pub struct RecordDir(pub(super) PathBuf);

impl RecordDir {
    /// An exclusive `flock` on all records, which lasts until the file is dropped.
    pub(super) fn lock(&self) -> io::Result<File> {
        create_private_dir(&self.0)?;
        let lock = File::create(self.0.join("lock"))?;
        lock.lock().map(|()| lock)
    }

    /// A shared `flock`, which every jail that may be writing the repository holds.
    pub(super) fn lock_as_writer(&self, key: &RepositoryKey) -> io::Result<File> {
        let lock = File::create(self.0.join(format!("{}.writers", key.0)))?;
        lock.lock_shared().map(|()| lock)
    }

    /// `None` for a repository that has no record. A damaged record reads as one that trusts nothing.
    pub(super) fn load(&self, key: &RepositoryKey) -> Option<TrustRecord> {
        load(&self.file(key)).unwrap_or_else(|_| Some(TrustRecord::default()))
    }

    pub(super) fn load_all(&self) -> impl Iterator<Item = TrustRecord> {
        list_dir(&self.0).into_iter().filter_map(|file| load(&file).ok()?)
    }

    pub(super) fn save(&self, key: &RepositoryKey, record: &TrustRecord) -> io::Result<()> {
        save(&self.file(key), record)
    }

    fn file(&self, key: &RepositoryKey) -> PathBuf {
        self.0.join(format!("{}.json", key.0))
    }
}
