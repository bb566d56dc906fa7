//! [`Journal`], which one process uses to record changes, and the `Before` record that starts each.
//!
//! Its other methods are in `pre_state` (before a change), `backup` and `post_state` (after one).

use std::collections::HashMap;
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::log::JournalLog;
use super::record::JournalRecord;
use super::state::JournalState;
use crate::failure::{Failure, NotSaved};
use crate::roots::RootDirs;
use crate::stat::{HasWriter, Inode, PathState, now_nanos};

/// Beyond this size, a journal takes no path that it does not already have.
const MAX_LOG_BYTES: u64 = 256 << 20;

/// The descriptors of one stored journal.
pub struct JournalFiles {
    /// The journal file, open for reading and with `O_APPEND`.
    pub log: OwnedFd,
    /// The directory of backups.
    pub backups: OwnedFd,
}

/// A path that may still be changing, so that it has no `After` record yet.
#[derive(Default)]
pub(super) struct ChangingPath {
    pub last_seen: PathState,
    /// A checkpoint has found the file open for writing.
    pub had_writer: bool,
}

pub struct Journal {
    pub(super) roots: Arc<RootDirs>,
    pub(crate) log: JournalLog,
    pub(super) backups: OwnedFd,
    pub(super) max_backup_bytes: u64,
    pub(super) changing: HashMap<PathBuf, ChangingPath>,
    pub(super) has_writer: HasWriter,
    pub(super) not_saved: NotSaved,
}

impl Journal {
    /// No path outside `roots` is read or recorded.
    pub fn new(files: JournalFiles, roots: Arc<RootDirs>, max_backup_bytes: u64) -> Self {
        Self {
            roots,
            log: JournalLog::new(files.log.into()),
            backups: files.backups,
            max_backup_bytes,
            changing: HashMap::new(),
            has_writer: |_| None,
            not_saved: NotSaved::default(),
        }
    }

    /// For a jail that holds file descriptors: the journal must find out when they are closed.
    pub fn with_writer_check(self, has_writer: HasWriter) -> Self {
        Self { has_writer, ..self }
    }

    /// Replays only the records about `paths`, so that a hook which records one file does not have
    /// to parse the records of a whole `npm install`.
    pub fn only_for(mut self, paths: &[PathBuf]) -> Self {
        let inodes = paths.iter().filter_map(|path| Some(self.roots.stat(path).ok()??.inode));
        self.log.replay_only(paths, inodes);
        self
    }

    /// The replayed state, including what other processes have appended.
    pub fn state(&mut self) -> &JournalState {
        let _ = self.log.catch_up();
        self.log.state()
    }

    /// The size of the journal file and its backups.
    pub fn bytes(&self) -> u64 {
        self.log.length().saturating_add(self.log.state().backup_bytes)
    }

    /// Whether some path still waits for its `After` record.
    pub fn needs_checkpoint(&self) -> bool {
        !self.changing.is_empty()
    }

    /// What could not be saved since the last call.
    pub fn take_not_saved(&mut self) -> NotSaved {
        std::mem::take(&mut self.not_saved)
    }

    /// Records that `path` is about to change, and returns its state. `None` if that failed.
    pub(super) fn record_current(&mut self, path: &Path) -> Option<PathState> {
        let recorded = self.roots.stat(path).and_then(|state| self.record_before(path, state));
        recorded.map_err(|error| self.not_saved.add(path, error)).ok()
    }

    pub(super) fn record_before(&mut self, path: &Path, state: PathState) -> io::Result<PathState> {
        if self.changing.contains_key(path) {
            return Ok(state);
        }
        let record = match self.log.state().paths.get(path) {
            Some(history) if history.matches_after(&state) => {
                JournalRecord::Modified { path: path.into(), at: now_nanos() }
            }
            None if self.log.length() > MAX_LOG_BYTES => return Err(Failure::JournalFull.into()),
            // If the user has changed the path since the skill did, undo goes back to their version.
            _ => JournalRecord::Before { path: path.into(), state: state.clone(), at: now_nanos() },
        };
        self.log.append(vec![record])?;
        let changing = ChangingPath { last_seen: state.clone(), had_writer: false };
        self.changing.insert(path.into(), changing);
        Ok(state)
    }

    /// Whether any process has `path` open for writing, or `None` if the kernel cannot say.
    pub(super) fn is_open_for_writing(&self, path: &Path) -> Option<bool> {
        self.roots.open_file(path).ok().as_ref().and_then(self.has_writer)
    }

    pub(super) fn record_external_writer(&mut self, path: &Path, inode: Inode) {
        if let Err(error) = self.log.append(vec![JournalRecord::ExternalWriter { inode }]) {
            self.not_saved.add(path, error);
        }
    }
}
