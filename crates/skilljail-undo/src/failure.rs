//! Why one file could not be backed up or restored. Such a failure never stops a skill's change.

use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// The most paths that [`NotSaved`] names.
const MAX_NAMED: usize = 3;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Failure {
    #[error("the saved copies are at their cap; raise max_mb under [undo] in config.toml")]
    BackupsFull,
    #[error("it is build output, which gives way to other files under max_mb in config.toml")]
    BuildOutput,
    #[error("the journal has reached its limit of 256 MiB")]
    JournalFull,
    #[error("it is outside the directories that undo was given")]
    OutsideRoots,
    #[error("it was changed while undo ran")]
    ChangedDuringUndo,
    #[error("it is a FIFO; make it again with mkfifo")]
    FifoUnsupported,
    /// A syscall failed with this errno.
    #[error("{}", io::Error::from_raw_os_error(*.0))]
    Os(i32),
    /// The message of any other error. It is only ever shown.
    #[error("{0}")]
    Other(String),
}

impl From<Failure> for io::Error {
    fn from(failure: Failure) -> Self {
        Self::other(failure)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.raw_os_error() {
            Some(errno) => Self::Os(errno),
            None => error.downcast().unwrap_or_else(|error| Self::Other(error.to_string())),
        }
    }
}

/// Changes that went ahead although undo will not be able to reverse them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NotSaved {
    /// How many paths are affected.
    pub count: usize,
    /// The first few of those paths.
    pub first: Vec<PathBuf>,
    /// The first path's failure. `None` when everything was saved.
    pub cause: Option<Failure>,
}

impl NotSaved {
    pub(crate) fn add(&mut self, path: &Path, cause: impl Into<Failure>) {
        self.cause.get_or_insert_with(|| cause.into());
        if !self.first.iter().any(|named| named == path) {
            self.count += 1;
            self.first.extend((self.first.len() < MAX_NAMED).then(|| path.into()));
        }
    }

    pub(crate) fn merge(&mut self, other: Self) {
        let Some(cause) = other.cause else { return };
        other.first.iter().for_each(|path| self.add(path, cause.clone()));
        self.count += other.count - other.first.len();
    }
}
