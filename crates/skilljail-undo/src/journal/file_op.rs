//! The kinds of change that a journal records.

use std::path::Path;

/// A change to the file system that is about to be made.
#[derive(Clone, Copy)]
pub enum FileOp<'a> {
    /// Creates the path, or changes only its mode, owner or times.
    Touch(&'a Path),
    /// May change the file's content: an open for writing, or a `truncate`.
    Write(&'a Path),
    /// `unlink` or `rmdir`, or the replacement of the whole file.
    Remove(&'a Path),
    /// Makes a hard link.
    Link { from: &'a Path, to: &'a Path },
    /// `rename`. `exchange` is `RENAME_EXCHANGE`.
    Move { from: &'a Path, to: &'a Path, exchange: bool },
}

impl<'a> FileOp<'a> {
    /// The paths whose directory entry or content the change alters.
    pub fn changed_paths(self) -> impl Iterator<Item = &'a Path> {
        let (path, second) = match self {
            Self::Touch(path) | Self::Write(path) | Self::Remove(path) => (path, None),
            Self::Link { to, .. } => (to, None),
            Self::Move { from, to, .. } => (from, Some(to)),
        };
        [path].into_iter().chain(second)
    }
}
