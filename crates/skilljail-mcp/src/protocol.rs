//! The messages between the jailed server and its supervisor: one JSON line each, over a socket
//! that is the server's standard error.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use skilljail_core::policy::Access;

/// The largest file that a tool reads or writes.
pub const MAX_FILE_BYTES: u64 = 10 << 20;
/// The longest line of a [`Question`]: [`MAX_TARGETS`] of the longest paths, with every byte
/// escaped.
pub const MAX_QUESTION_BYTES: u64 = 8 << 20;
/// The most paths in one [`Question::Which`].
pub const MAX_TARGETS: usize = 256;

/// A file or directory that the server wants to access.
#[derive(Serialize, Deserialize)]
pub struct Target {
    /// Absolute, with its symlinks resolved.
    pub path: PathBuf,
    pub is_folder: bool,
}

/// From the server to the supervisor.
#[derive(Serialize, Deserialize)]
pub enum Question {
    /// Asks to start a tool call that would read or write this many bytes.
    May { access: Access, target: Target, bytes: u64 },
    /// Reports that the call's file is open. The answer comes once that is in the audit log.
    Opened,
    /// Asks whether a directory may be listed: [`Answer::Yes`] or [`Answer::Only`].
    Ways(PathBuf),
    /// Asks which entries of a listing may be read. The rest are left out, and not logged as
    /// refusals.
    Which(Vec<Target>),
}

/// From the supervisor to the server.
#[derive(Serialize, Deserialize)]
pub enum Answer {
    Yes,
    /// A refusal, with the message for the MCP client.
    No(String),
    /// The directory may not be listed, but these names in it lead to granted paths.
    Only(Vec<String>),
    /// One decision for each target of a [`Question::Which`].
    Each(Vec<bool>),
}
