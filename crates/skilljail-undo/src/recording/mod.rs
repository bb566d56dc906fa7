//! The three ways in which a skill's changes reach a journal.

pub mod file_tool;
pub mod recorder;
pub mod snapshot;
mod written_paths;
