//! Lets several turns or activations that changed the same file be undone one after the other.
//!
//! A file that undo puts back has a new ctime, and often a new inode. The earlier segment that
//! had left the file in that state gets a `Recreated` record. Without one, undoing that segment
//! would mistake the restored file for a change by the user.

use std::io;
use std::path::PathBuf;

use super::context::PlanContext;
use crate::journal::{Header, JournalLog, JournalRecord};
use crate::roots::RootDirs;
use crate::stat::FileStat;
use crate::storage::current::{end_activation, end_turn, session_segment};
use crate::storage::env::UndoEnv;
use crate::storage::journal_store::{Extent, list_journals};
use crate::storage::segment::Segment;

/// An earlier segment, and the files that have just been put back as it left them.
pub(super) struct Predecessor {
    segment: Segment,
    log: JournalLog,
    files: Vec<(PathBuf, FileStat)>,
}

/// Finds the predecessors of `undone`, and ends their turns or activations, as `extent` says.
///
/// A segment that cannot be opened is skipped, so undoing it later leaves those files alone.
pub(super) fn predecessors(
    env: &dyn UndoEnv,
    undone: &Segment,
    extent: Extent,
    context: &PlanContext,
) -> Vec<Predecessor> {
    let as_predecessor = |segment: Segment| {
        let log = segment.replay().ok()?;
        let files = context.state.paths.iter().filter_map(|(path, ours)| {
            let theirs = log.state().paths.get(path)?;
            let came_before = theirs.after().is_some() || theirs.since <= ours.since;
            (came_before && theirs.matches_after(&ours.before) && context.was_restored(path, ours))
                .then(|| Some((path.clone(), ours.before.clone()?)))?
        });
        let files: Vec<_> = files.collect();
        let is_predecessor = !files.is_empty() && stop_recording(env, &segment, extent);
        is_predecessor.then_some(Predecessor { segment, log, files })
    };
    let is_earlier =
        |it: &Segment| it.path.dir != undone.path.dir || it.path.number < undone.path.number;
    let segments = list_journals(env).into_iter().flat_map(|journal| journal.segments);
    segments.filter(is_earlier).filter_map(as_predecessor).collect()
}

/// Makes sure that nothing more is recorded in `segment`, whose recorders know the files by their
/// old inodes. False if that is not possible, as for a `skilljail run` that is still going.
fn stop_recording(env: &dyn UndoEnv, segment: &Segment, extent: Extent) -> bool {
    match &segment.header.journal.session {
        Some(id) => env.session_dir(id).map(|_| end_recording(env, segment, extent)).is_ok(),
        None => segment.path.open().is_ok_and(|file| file.try_lock().is_ok()),
    }
}

/// Ends the turn or the activation, if the skill is still writing `segment`'s journal in its session.
pub(super) fn end_recording(env: &dyn UndoEnv, segment: &Segment, extent: Extent) {
    let Header { session: Some(session), skill_id, .. } = &segment.header.journal else { return };
    match (session_segment(env, session, skill_id).filter(|it| it.dir == segment.path.dir), extent)
    {
        (None, _) => {}
        (Some(_), Extent::Activation) => end_activation(env, session, skill_id),
        (Some(current), Extent::Turn) => {
            end_turn(env, session);
            // A released version's segment has no turn, so `end_turn` has passed it over.
            current.end();
        }
    }
}

impl Predecessor {
    /// Appends a `Recreated` record with the current state of each restored file.
    pub fn record_recreated(&mut self, roots: &RootDirs) -> io::Result<()> {
        let records = self.files.iter().filter_map(|(path, before)| {
            let state = roots.stat(path).ok()?.filter(|now| now.has_same_metadata(before))?;
            Some(JournalRecord::Recreated {
                path: path.as_path().into(),
                state,
                old_inode: before.inode,
            })
        });
        self.segment.keep_list_order();
        self.log.append(records.collect())?;
        // Retention goes by mtime, and these records must not extend the journal's life.
        self.segment.path.open().map_err(io::Error::other)?.set_modified(self.segment.mtime)
    }
}
