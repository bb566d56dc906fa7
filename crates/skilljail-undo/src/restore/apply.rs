//! The two entry points for a stored journal: preview an undo, and carry one out.

use std::io;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::chain::end_recording;
use super::context::PlanContext;
use super::external_writers::holds_until;
use super::git::git_dir_of;
use super::item::PlanItem;
use super::plan::plan;
use super::restorer::{Restorer, name_earlier_versions};
use crate::error::{Result, UndoError};
use crate::journal::JournalState;
use crate::roots::RootDirs;
use crate::stat::HasWriter;
use crate::storage::env::UndoEnv;
use crate::storage::journal_store::{Extent, StoredJournal};
use crate::storage::merge::merge;
use crate::storage::retention::prune_journals;
use crate::storage::segment::{LockedSegment, Segment};

/// How long a recorder whose jail has just ended may take to release the journal's `flock`.
const LOCK_TIMEOUT: Duration = Duration::from_secs(3);

/// What [`undo`] would do now. Changes no file.
pub fn preview(journal: &StoredJournal, has_writer: HasWriter) -> Result<Vec<PlanItem>> {
    preview_all(std::slice::from_ref(journal), has_writer)
}

/// What calling [`undo`] on each of `journals`, in their order, would do now.
pub fn preview_all(journals: &[StoredJournal], has_writer: HasWriter) -> Result<Vec<PlanItem>> {
    let Some((oldest, later)) = journals.split_last() else { return Ok(Vec::new()) };
    let mut state = oldest.replay()?;
    for journal in later.iter().rev() {
        state.absorb(&journal.replay()?, Some(&journal.backups_dir()));
    }
    let (state, backups_dir) = (&state, &oldest.backups_dir());
    let began = journals.iter().map(|it| it.header.began).min().unwrap_or_default();
    let roots = open_roots(state, journals.iter().map(StoredJournal::backups_dir));
    let roots = &roots.map_err(UndoError::io(&oldest.dir))?;
    let mut items =
        plan(&PlanContext { state, roots, backups_dir, began, has_writer, is_preview: true });
    name_earlier_versions(&mut items, state, backups_dir);
    Ok(items)
}

/// Stops the activation's jails, and puts back what it changed. That ends the activation, unless
/// `journal` is only one turn of it.
pub fn undo(
    env: &dyn UndoEnv,
    journal: &StoredJournal,
    has_writer: HasWriter,
) -> Result<Vec<PlanItem>> {
    let is_chosen = |(segment, _): &LockedSegment| {
        journal.extent == Extent::Activation
            || journal.segments.iter().any(|it| it.path == segment.path)
    };
    let (chosen, others): (Vec<_>, Vec<_>) =
        lock_exclusively(env, journal)?.into_iter().partition(is_chosen);
    // Another process has merged the turn into an earlier one since it was listed.
    let (first, later) =
        chosen.split_first().ok_or_else(|| UndoError::InUse { path: journal.dir.clone() })?;
    // Only a turn's own segment can make sense of the files that its interrupted undo has left.
    for locked @ (segment, file) in later.iter().rev() {
        let state = segment.replay_file(file)?.state;
        if (state.undo_has_begun && !state.undo_has_finished) || !state.pending_modes.is_empty() {
            restore(env, locked, journal.extent, has_writer)?;
        }
    }
    let items = restore(env, &merge(first, later)?, journal.extent, has_writer)?;
    drop((chosen, others));
    prune_journals(env);
    Ok(items)
}

fn restore(
    env: &dyn UndoEnv,
    (segment, file): &LockedSegment,
    extent: Extent,
    has_writer: HasWriter,
) -> Result<Vec<PlanItem>> {
    let log = segment.replay_file(file)?;
    segment.keep_list_order();
    let restore = || {
        let roots = open_roots(log.state(), [segment.path.backups_dir()])?;
        Restorer::new(segment, log, roots, has_writer)?.run(env, extent)
    };
    restore().map_err(UndoError::io(&segment.path.dir))
}

/// Locks every segment that the activation has by now.
fn lock_exclusively(env: &dyn UndoEnv, journal: &StoredJournal) -> Result<Vec<LockedSegment>> {
    journal.segments[0].open()?;
    let try_lock = || Segment::try_lock_all(&Segment::list(&journal.dir));
    if let Some(session) = &journal.header.session {
        if try_lock().is_none() {
            env.stop_jails(session, &journal.header.skill_id);
        }
        end_recording(env, &journal.segments[0], journal.extent);
    }
    let mut locked = None;
    let is_in_use = || {
        locked = try_lock();
        locked.is_none()
    };
    holds_until(is_in_use, Instant::now() + LOCK_TIMEOUT);
    locked.ok_or_else(|| UndoError::InUse { path: journal.dir.clone() })
}

/// Opens the backups, and the deepest directory that holds every path in the journal. That is
/// usually the project, and is `/` only if the paths have no other directory in common.
fn open_roots(
    state: &JournalState,
    backups_dirs: impl IntoIterator<Item = PathBuf>,
) -> io::Result<RootDirs> {
    let paths = state.paths.keys().chain(state.pending_modes.keys());
    // Planning looks at the whole of a `.git` directory, and undo works in each path's parent.
    let dirs = paths.filter_map(|path| git_dir_of(path).unwrap_or(path).parent());
    let top = dirs.reduce(|top, dir| top.ancestors().find(|it| dir.starts_with(it)).unwrap_or(top));
    let roots = RootDirs::open(top.map(PathBuf::from).into_iter().chain(backups_dirs))?;
    if top.is_none_or(|top| roots.contains(top)) { Ok(roots) } else { RootDirs::whole_host() }
}
