//! The lines of a journal file. The `rename` attributes are the stored tags, which never change.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::failure::Failure;
use crate::stat::{FileStat, Inode, PathState, RawPath};

/// The version of the stored format.
pub const FORMAT: u32 = 1;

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
    /// This inode's earlier content is in the backup directory.
    #[serde(rename = "saved")]
    BackedUp { inode: Inode, bytes: u64 },
    /// As `BackedUp`, for a backup that a merged segment made under its own name.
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
    /// A merged segment had a `Recreated` record with these two inodes.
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
