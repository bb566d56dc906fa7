//! Records the changes that a jail's broker announces, each before the broker makes it.
//!
//! The recorder runs in the supervisor, and does not trust the broker: it reads each path's state
//! itself, and only beneath the descriptors of the jail's writable directories.

use std::path::PathBuf;
use std::sync::Arc;

use super::written_paths::WrittenPaths;
use crate::failure::{Failure, NotSaved};
use crate::journal::{Checkpoint, FileOp, Journal};
use crate::roots::RootDirs;
use crate::stat::HasWriter;
use crate::storage::current::CurrentJournal;
use crate::storage::env::UndoEnv;

/// A segment that grows by this much is continued in a new one. That bounds the recorder's memory,
/// and what a hook has to replay to record one write.
const MAX_SEGMENT_BYTES: u64 = 4 << 20;
/// The lower limit that applies at the end of a session's command, when hooks are about to follow.
const MAX_IDLE_SEGMENT_BYTES: u64 = 128 << 10;

enum JournalSlot {
    /// The journal is opened at the first change, so that a read-only command stores nothing.
    NotOpened,
    /// Undo is turned off. The next command checks again.
    Disabled,
    /// The journal could not be opened. The next command tries again.
    Failed(Failure),
    Open(Box<Journal>),
}

/// The recorder of one jail. It has no thread and reads no clock: the caller drives it.
pub struct Recorder {
    current: CurrentJournal,
    roots: Arc<RootDirs>,
    has_writer: HasWriter,
    slot: JournalSlot,
    /// The length from which the open segment's growth is counted.
    base_length: u64,
    /// A change has been announced since the last command ended.
    command_had_changes: bool,
    not_saved: NotSaved,
    written: WrittenPaths,
}

impl Recorder {
    /// `roots` are the host directories that the jail can write.
    pub fn new(current: CurrentJournal, roots: RootDirs, has_writer: HasWriter) -> Self {
        Self {
            current,
            roots: Arc::new(roots),
            has_writer,
            slot: JournalSlot::NotOpened,
            base_length: 0,
            command_had_changes: false,
            not_saved: NotSaved::default(),
            written: WrittenPaths::default(),
        }
    }

    /// Whether [`Self::around`] can deal with `op` without a long copy. If not, that copy is begun
    /// on another thread, and other changes can be made until this returns true.
    pub fn is_ready_for(&mut self, env: &dyn UndoEnv, op: FileOp) -> bool {
        if !op.changed_paths().any(|path| self.roots.contains(path)) {
            return true;
        }
        self.command_had_changes = true;
        self.open_current_journal(env);
        let JournalSlot::Open(journal) = &mut self.slot else { return true };
        journal.is_ready_for(op)
    }

    /// Saves what `op` would destroy, and calls `make`, which returns whether the change succeeded.
    ///
    /// `make` is called exactly once, even if nothing can be saved.
    pub fn around(&mut self, env: &dyn UndoEnv, op: FileOp, make: impl FnOnce() -> bool) {
        self.command_had_changes = true;
        let is_in_roots = op.changed_paths().any(|path| self.roots.contains(path));
        if is_in_roots {
            self.open_current_journal(env);
        }
        let (succeeded, failure) = match &mut self.slot {
            _ if !is_in_roots => (make(), Some(Failure::OutsideRoots)),
            JournalSlot::Open(journal) => (journal.around(op, make), None),
            JournalSlot::Failed(failure) => (make(), Some(failure.clone())),
            JournalSlot::NotOpened | JournalSlot::Disabled => (make(), None),
        };
        if succeeded {
            op.changed_paths().for_each(|path| self.written.add(path));
            if let Some((path, failure)) = op.changed_paths().next().zip(failure) {
                self.not_saved.add(path, failure);
            }
        }
        self.split_segment(env, MAX_SEGMENT_BYTES);
    }

    /// Continues the turn in a new segment, if the open one has grown by more than `max_growth`.
    fn split_segment(&mut self, env: &dyn UndoEnv, max_growth: u64) {
        let JournalSlot::Open(journal) = &mut self.slot else { return };
        let length = journal.usage().log;
        // Files that stay open are carried into each segment, so their share must stay small.
        let is_long = length > max_growth + 2 * self.base_length && length <= journal.room.log;
        if !is_long && !journal.has_unreplayed_records {
            return;
        }
        self.base_length = length;
        if let Ok(Some(next)) = self.current.continue_turn(env, journal, &self.roots) {
            let mut next = next.with_writer_check(self.has_writer);
            next.may_skip_replay = true;
            journal.hand_over(&mut next);
            self.base_length = next.usage().log;
            **journal = next;
        } else if journal.has_unreplayed_records {
            journal.replay_again();
        }
    }

    /// Opens the journal, or moves to its next segment if the open one has ended.
    fn open_current_journal(&mut self, env: &dyn UndoEnv) {
        let open_files = match &mut self.slot {
            JournalSlot::NotOpened => Vec::new(),
            JournalSlot::Disabled | JournalSlot::Failed(_) => return,
            JournalSlot::Open(journal) => {
                if !journal.state().has_ended {
                    return;
                }
                let open_files = journal.close();
                self.not_saved.merge(journal.take_not_saved());
                open_files
            }
        };
        // This releases the old segment's `flock`, so that it can be merged to make room.
        self.slot = JournalSlot::NotOpened;
        self.base_length = 0;
        self.slot = match self.current.open_journal(env, &self.roots) {
            Ok(None) => JournalSlot::Disabled,
            Err(error) => JournalSlot::Failed(Failure::Other(error.to_string())),
            Ok(Some(journal)) => {
                let mut journal = journal.with_writer_check(self.has_writer);
                journal.may_skip_replay = true;
                journal.adopt_open_files(open_files);
                JournalSlot::Open(Box::new(journal))
            }
        };
    }

    /// Records the state of files that the jail has closed, so that a later change counts as the
    /// user's. Call it about every 250 ms after a change, for as long as it returns true.
    pub fn tick(&mut self) -> bool {
        self.written.flush();
        let JournalSlot::Open(journal) = &mut self.slot else { return false };
        journal.checkpoint(Checkpoint::InCommand);
        journal.needs_checkpoint()
    }

    /// To be called when a command has ended. Returns what could not be saved during it.
    pub fn end_command(&mut self, env: &dyn UndoEnv) -> NotSaved {
        let not_saved = self.finish(env, Checkpoint::AfterCommand);
        if self.current.is_in_session() {
            self.split_segment(env, MAX_IDLE_SEGMENT_BYTES);
        }
        not_saved
    }

    /// To be called when every process in the jail has ended. Releases the journal for undo.
    pub fn end_jail(&mut self, env: &dyn UndoEnv) -> NotSaved {
        let not_saved = self.finish(env, Checkpoint::AfterJail);
        self.slot = JournalSlot::NotOpened;
        not_saved
    }

    fn finish(&mut self, env: &dyn UndoEnv, checkpoint: Checkpoint) -> NotSaved {
        let had_changes = std::mem::take(&mut self.command_had_changes);
        let mut stays_open = false;
        if let JournalSlot::Open(journal) = &mut self.slot {
            journal.checkpoint(checkpoint);
            self.not_saved.merge(journal.take_not_saved());
            let was_deleted = had_changes && {
                let usage = journal.state().has_changes().then(|| journal.usage());
                self.current.record_usage(env, usage)
            };
            stays_open = !was_deleted;
        }
        if !stays_open {
            self.slot = JournalSlot::NotOpened;
        }
        self.written.end_command();
        std::mem::take(&mut self.not_saved)
    }

    /// The modified paths that are due for the audit log. Call it after each of the other methods.
    pub fn take_written(&mut self) -> Vec<PathBuf> {
        self.written.take_ready()
    }
}
