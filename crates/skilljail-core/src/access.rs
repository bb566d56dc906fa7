//! The terms of a question to the filesystem policy: which access, to what kind of file.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Write access includes read access, so `Read < Write`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Access {
    Read,
    Write,
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(if *self == Self::Read { "read" } else { "write" })
    }
}

/// What a write creates or changes. Directories and symlinks have checks of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    /// A regular file.
    File,
    /// A directory.
    Folder,
    /// A symlink, FIFO or socket.
    Special,
}
