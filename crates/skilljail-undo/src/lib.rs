//! Undo: records what a skill changes on disk, and puts it back.
//!
//! | Module | Job |
//! |---|---|
//! | `roots` | [`RootDirs`], the directory descriptors beneath which every user file is reached |
//! | [`journal`] | the journal's format, its replay, and the writer that backs files up |
//! | `storage` | where journals are kept, which one is current, and when they are deleted |
//! | `recording` | the three sources of changes: a broker, a client's file tool, a snapshot |
//! | `restore` | [`plan`] decides what can be put back, and [`undo`] does it |
//!
//! This crate knows no policy and starts no program. It gets its directories and limits from an
//! [`UndoEnv`], and returns typed results, which the caller must escape before showing them.

#![forbid(unsafe_code)]

mod build_output;
mod compat;
mod copy;
mod error;
mod failure;
pub mod journal;
mod recording;
mod restore;
mod roots;
mod stat;
mod storage;
mod xattrs;

pub use copy::{clone_file, copy_file};
pub use error::{Result, UndoError};
pub use failure::{Failure, NotSaved};
pub use recording::file_tool::{FileToolWrite, after_file_tool, before_file_tool};
pub use recording::recorder::Recorder;
pub use recording::snapshot::{SnapshotError, TreeSnapshot};
pub use restore::apply::{preview, preview_all, undo};
pub use restore::context::PlanContext;
pub use restore::git::git_dir_of;
pub use restore::item::{Action, Outcome, PlanItem, Reason};
pub use restore::plan::plan;
pub use roots::RootDirs;
pub use stat::{FileStat, HasWriter, Inode, InodeKind, PathState, RawPath, now_nanos};
pub use storage::current::{CurrentJournal, JournalOwner, end_activation, end_turn};
pub use storage::damage::Damage;
pub use storage::env::{Eviction, EvictionCause, UndoConfig, UndoEnv};
pub use storage::journal_store::{StoredJournal, latest_turn, list_journals};
pub use storage::retention::prune_journals;
pub use xattrs::Xattrs;
