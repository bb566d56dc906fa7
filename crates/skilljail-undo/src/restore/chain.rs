//! Lets several activations that changed the same file be undone one after the other.
//!
//! A file that undo puts back has a new ctime, and often a new inode. The earlier activation that
//! had left the file in that state gets a `Recreated` record. Without one, undoing that activation
//! would mistake the restored file for a change by the user.

use std::io;
use std::path::PathBuf;

use super::context::PlanContext;
use crate::journal::{JournalLog, JournalRecord};
use crate::roots::RootDirs;
use crate::stat::FileStat;
use crate::storage::current::{end_activation, session_journal};
use crate::storage::env::UndoEnv;
use crate::storage::journal_store::{StoredJournal, list_journals};

/// An earlier activation, and the files that have just been put back as it left them.
pub(super) struct Predecessor {
    journal: StoredJournal,
    log: JournalLog,
    files: Vec<(PathBuf, FileStat)>,
}

/// Finds the predecessors of `undone`, and ends their activations.
///
/// A journal that cannot be opened is skipped, so undoing it later leaves those files alone.
pub(super) fn predecessors(
    env: &dyn UndoEnv,
    undone: &StoredJournal,
    context: &PlanContext,
) -> Vec<Predecessor> {
    let as_predecessor = |journal: StoredJournal| {
        let log = journal.replay(journal.open().ok()?).ok()?;
        let files = context.state.paths.iter().filter_map(|(path, ours)| {
            let theirs = log.state().paths.get(path)?;
            let came_before = theirs.after().is_some() || theirs.since <= ours.since;
            (came_before && theirs.matches_after(&ours.before) && context.was_restored(path, ours))
                .then(|| Some((path.clone(), ours.before.clone()?)))?
        });
        let files: Vec<_> = files.collect();
        (!files.is_empty() && stop_recording(env, &journal)).then_some(Predecessor {
            journal,
            log,
            files,
        })
    };
    let others = list_journals(env).into_iter().filter(|other| other.dir != undone.dir);
    others.filter_map(as_predecessor).collect()
}

/// Makes sure that nothing more is recorded in `journal`, whose recorders know the files by their
/// old inodes. False if that is not possible, as for a `skilljail run` that is still going.
fn stop_recording(env: &dyn UndoEnv, journal: &StoredJournal) -> bool {
    match &journal.header.session {
        Some(session) => env.session_dir(session).map(|_| end_if_current(env, journal)).is_ok(),
        None => journal.open().is_ok_and(|file| file.try_lock().is_ok()),
    }
}

/// Ends the activation, if `journal` is the one that its skill is writing in its session.
pub(super) fn end_if_current(env: &dyn UndoEnv, journal: &StoredJournal) {
    let (Some(session), skill_id) = (&journal.header.session, &journal.header.skill_id) else {
        return;
    };
    if session_journal(env, session, skill_id).as_ref() == Some(&journal.dir) {
        end_activation(env, session, skill_id);
    }
}

impl Predecessor {
    /// Appends a `Recreated` record with the current state of each restored file.
    pub fn record_recreated(&mut self, roots: &RootDirs) -> io::Result<()> {
        let records = self.files.iter().filter_map(|(path, before)| {
            let state = roots.stat(path).ok()?.filter(|now| now.has_same_metadata(before))?;
            Some(JournalRecord::Recreated {
                path: (&**path).into(),
                state,
                old_inode: before.inode,
            })
        });
        self.journal.keep_list_order();
        self.log.append(records.collect())?;
        // Retention goes by mtime, and these records must not extend the journal's life.
        self.journal.open().map_err(io::Error::other)?.set_modified(self.journal.mtime)
    }
}
