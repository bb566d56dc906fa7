//! The lines of a journal file. The `rename` attributes are the stored tags, which never change.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::failure::Failure;
use crate::stat::{FileStat, Inode, InodeKind, PathState, RawPath};
use crate::xattrs::Xattrs;

/// The version of the stored format.
pub const FORMAT: u32 = 1;

/// Marks the backup of build output, which retention may delete by itself.
pub(super) const BUILD_PREFIX: &str = "build-";

pub(crate) fn is_build_backup(file: &Path) -> bool {
    file.file_name().is_some_and(|name| name.to_string_lossy().contains(BUILD_PREFIX))
}

/// What the name of each of a segment's files starts with, its backups included.
pub(crate) fn segment_prefix(number: u32) -> String {
    if number == 0 { String::new() } else { format!("turn-{number}-") }
}

/// The number of the segment that `file` is named for.
pub(crate) fn segment_of(file: &Path) -> u32 {
    let rest = file.file_name().and_then(|name| name.to_str()?.strip_prefix("turn-"));
    rest.and_then(|rest| rest.split_once('-')?.0.parse().ok()).unwrap_or(0)
}

/// The first line of a journal.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Header {
    pub format: u32,
    pub skill: String,
    pub skill_id: String,
    pub project: RawPath,
    /// `None` when the activation is one `skilljail run`.
    pub session: Option<String>,
    /// When the first change was made, in nanoseconds since the Unix epoch.
    pub began: i64,
}

/// A name and its [`FileStat`], whose fields are stored without their names.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MovedEntry(RawPath, InodeKind, Inode, u32, (u32, u32), u64, u64, (i64, i64), i64);

impl MovedEntry {
    pub(super) fn new(name: RawPath, stat: FileStat) -> Self {
        let FileStat { kind, inode, mode, owner, size, links, modified, changed } = stat;
        Self(name, kind, inode, mode, owner, size, links, modified, changed)
    }

    pub(super) fn into_parts(self) -> (RawPath, FileStat) {
        let Self(name, kind, inode, mode, owner, size, links, modified, changed) = self;
        (name, FileStat { kind, inode, mode, owner, size, links, modified, changed })
    }
}

/// Every later line. `at` is a time in nanoseconds since the Unix epoch.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub enum JournalRecord {
    /// This file is the segment for a later turn, and its backups' names have that segment's prefix.
    #[serde(rename = "segment")]
    Segment { number: u32 },
    /// The path is about to change, and `state` is what undo goes back to.
    #[serde(rename = "was")]
    Before { path: RawPath, state: PathState, at: i64 },
    /// The path is about to change again, or is still being written.
    #[serde(rename = "again")]
    Modified { path: RawPath, at: i64 },
    /// The skill has finished changing the path, and left it in `state`.
    #[serde(rename = "left")]
    After { path: RawPath, state: PathState },
    /// These entries of the directory `from` are about to be in `to`, and otherwise unchanged. It
    /// stands for a `Before` and an `After` under each of an entry's two paths.
    #[serde(rename = "moved")]
    Moved { from: RawPath, to: RawPath, at: i64, entries: Vec<MovedEntry> },
    /// The extended attributes that this inode had.
    #[serde(rename = "xattrs")]
    HadXattrs { inode: Inode, xattrs: Xattrs },
    /// This inode needs no backup, since an earlier segment of the same turn has dealt with it.
    #[serde(rename = "carried")]
    CarriedOver { inode: Inode },
    /// This inode's earlier content is in the backup directory.
    #[serde(rename = "saved")]
    BackedUp { inode: Inode, bytes: u64 },
    /// As `BackedUp`, for build output, and for a backup that a merged segment made.
    #[serde(rename = "saved_as")]
    BackupAt { inode: Inode, bytes: u64, file: String },
    /// The removal that this backup was made for failed, so the backup was deleted.
    #[serde(rename = "spared")]
    BackupDropped {
        inode: Inode,
        #[serde(rename = "copy")]
        backup: String,
    },
    /// This inode's earlier content could not be backed up.
    #[serde(rename = "lost")]
    BackupFailed {
        inode: Inode,
        /// `cause` as text. It is shown only for a journal that has no `cause`.
        why: String,
        #[serde(default)]
        cause: Option<Failure>,
    },
    /// A process outside the jail has this file open for writing.
    #[serde(rename = "contested")]
    ExternalWriter { inode: Inode },
    /// This file stayed open for writing, so a write from outside the jail could go unnoticed.
    #[serde(rename = "lingered")]
    LongOpen { inode: Inode },
    /// The turn or the activation is over, and writers must move to the next segment.
    #[serde(rename = "ended")]
    Ended,
    /// Undo is about to work on this path. If a second run finds the path half restored, that is
    /// the first run's doing and not a change by the user.
    #[serde(rename = "undoing")]
    Undoing {
        path: RawPath,
        #[serde(default)]
        at: i64,
    },
    /// Undo has finished with this path.
    #[serde(rename = "undone")]
    Undone { path: RawPath },
    /// An undo has done all that it can with this segment, so `--turn` goes on to the one before.
    #[serde(rename = "finished")]
    UndoFinished,
    /// The file that the records know as `old_inode` has become `inode`: by overlayfs's copy-up, or
    /// by a merged segment's `Recreated`.
    #[serde(rename = "same_file")]
    SameFile { inode: Inode, old_inode: Inode },
    /// Undoing a later turn or activation has recreated the file that this one left.
    #[serde(rename = "restored")]
    Recreated {
        path: RawPath,
        state: FileStat,
        #[serde(rename = "was")]
        old_inode: Inode,
    },
    /// Undo keeps this directory at `u+rwx` while it works, and must give it `mode` at the end.
    /// `None` says that it has done so.
    #[serde(rename = "owed")]
    PendingMode { path: RawPath, mode: Option<u32> },
}
