//! What the jailed server of the file tools asks its supervisor, one JSON line at a time.
//!
//! ```text
//! MCP client <-- stdin, stdout --> file-tools (in the jail) <-- stderr --> skilljail mcp
//! ```
//!
//! The answers give the limits, the log and good refusals. The jail holds without them.

#![forbid(unsafe_code)]

#[cfg(target_os = "linux")]
mod filter;
mod program;
mod project;
mod server;
mod streams;
mod tools;
mod walk;

pub use program::main;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use skilljail_core::policy::Access;

/// The server's executable, which stands beside `skilljail`.
pub const PROGRAM: &str = "file-tools";
pub const MAX_FILE_BYTES: u64 = 10 << 20;
/// Room for [`MAX_TARGETS`] of the longest paths, with every byte escaped.
pub const MAX_QUESTION_BYTES: u64 = 8 << 20;
pub const MAX_TARGETS: usize = 256;

#[derive(Serialize, Deserialize)]
pub struct Target {
    /// Absolute, with its links resolved.
    pub path: PathBuf,
    pub is_folder: bool,
}

#[derive(Serialize, Deserialize)]
pub enum Question {
    /// Begins a tool call, which would move this many bytes.
    May { access: Access, target: Target, bytes: u64 },
    /// That call's file is open. It goes on once that is in the log.
    Opened,
    /// Whether a folder can be listed, or has [`Answer::Only`] some ways through it.
    Ways(PathBuf),
    /// Which of these may be read. Passing over the rest is no refusal.
    Which(Vec<Target>),
}

#[derive(Serialize, Deserialize)]
pub enum Answer {
    Yes,
    No(String),
    Only(Vec<String>),
    Each(Vec<bool>),
}
