//! [`Journal`], which one process uses to record changes, and the `Before` record that starts each.
//!
//! Its other methods are in `pre_state` (before a change), `backup` and `post_state` (after one).

use std::collections::HashMap;
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::early_copy::EarlyCopies;
use super::log::JournalLog;
use super::record::JournalRecord;
use super::state::JournalState;
use crate::build_output::BuildOutput;
use crate::failure::{Failure, NotSaved};
use crate::roots::RootDirs;
use crate::stat::{FileStat, HasWriter, Inode, InodeKind, PathState, now_nanos};
use crate::xattrs::Xattrs;

/// Beyond this size, a turn's journal takes no path that it does not already have.
const MAX_LOG_BYTES: u64 = 256 << 20;

/// The bytes on disk of one or more segments.
#[derive(Clone, Copy, Default)]
pub(crate) struct Usage {
    pub log: u64,
    /// The backups of all but build output.
    pub source: u64,
    pub build: u64,
}

impl Usage {
    pub fn of(log: &JournalLog) -> Self {
        let JournalState { backup_bytes, build_bytes, .. } = *log.state();
        Self {
            log: log.length(),
            source: backup_bytes.saturating_sub(build_bytes),
            build: build_bytes,
        }
    }

    pub fn backups(self) -> u64 {
        self.source.saturating_add(self.build)
    }
}

impl std::iter::Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |a, b| Self {
            log: a.log.saturating_add(b.log),
            source: a.source.saturating_add(b.source),
            build: a.build.saturating_add(b.build),
        })
    }
}

/// The most bytes that one segment may use, of each kind in [`Usage`].
#[derive(Clone, Copy)]
pub(crate) struct Room {
    pub log: u64,
    pub source: u64,
    pub build: u64,
}

impl Room {
    /// What the other segments leave. Build output gets half of `max_backup_bytes`, and takes nothing
    /// from source: retention deletes it as soon as the two do not fit together.
    pub fn beside(others: Usage, max_backup_bytes: u64) -> Self {
        Self {
            log: MAX_LOG_BYTES.saturating_sub(others.log),
            source: max_backup_bytes.saturating_sub(others.source),
            build: (max_backup_bytes / 2).saturating_sub(others.build),
        }
    }
}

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
    pub(crate) room: Room,
    pub(super) build_output: BuildOutput,
    pub(super) early_copies: EarlyCopies,
    /// `Moved` records may be left out of the state, to save memory. Whoever sets this must move to
    /// a new segment when [`Self::has_unreplayed_records`] is set.
    pub(crate) may_skip_replay: bool,
    /// The state lacks some of the file's records, so nothing more may be recorded here.
    pub(crate) has_unreplayed_records: bool,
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
            room: Room::beside(Usage::default(), max_backup_bytes),
            build_output: BuildOutput::default(),
            early_copies: EarlyCopies::default(),
            may_skip_replay: false,
            has_unreplayed_records: false,
            changing: HashMap::new(),
            has_writer: |_| None,
            not_saved: NotSaved::default(),
        }
    }

    /// For a jail that holds file descriptors: the journal must find out when they are closed.
    pub fn with_writer_check(self, has_writer: HasWriter) -> Self {
        Self { has_writer, ..self }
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

    /// Replays the file from its start, so that the state has every record again.
    pub(crate) fn replay_again(&mut self) {
        self.has_unreplayed_records = false;
        let _ = self.log.replay_again();
    }

    pub(crate) fn usage(&self) -> Usage {
        Usage::of(&self.log)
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
        let recorded = self.stat(path).and_then(|state| {
            if let Some(dir) = &state
                && !self.log.state().paths.contains_key(path)
            {
                self.log.append(Vec::from_iter(self.xattrs_of_dir(path, dir)))?;
            }
            self.record_before(path, state)
        });
        recorded.map_err(|error| self.not_saved.add(path, error)).ok()
    }

    /// The state of `path`, with the inode by which the records know its file.
    pub(super) fn stat(&self, path: &Path) -> io::Result<PathState> {
        Ok(self.roots.stat(path)?.map(|stat| self.log.state().remap_inode(stat)))
    }

    /// A directory has no backup, so this record is all that keeps its attributes.
    pub(super) fn xattrs_of_dir(&self, path: &Path, stat: &FileStat) -> Option<JournalRecord> {
        let dir = (stat.kind == InodeKind::Folder).then(|| self.roots.open_file(path))?.ok()?;
        Some(JournalRecord::HadXattrs { inode: stat.inode, xattrs: Xattrs::to_record(&dir) })
    }

    pub(super) fn record_before(&mut self, path: &Path, state: PathState) -> io::Result<PathState> {
        if self.changing.contains_key(path) {
            return Ok(state);
        }
        let record = match self.log.state().paths.get(path) {
            Some(history) if history.matches_after(&state) => {
                JournalRecord::Modified { path: path.into(), at: now_nanos() }
            }
            None if self.log.length() > self.room.log => return Err(Failure::JournalFull.into()),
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
