//! The two entry points for a stored journal: preview an undo, and carry one out.

use std::fs::File;
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use super::chain::end_if_current;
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
use crate::storage::journal_store::StoredJournal;
use crate::storage::retention::record_size_and_prune;

/// How long a recorder whose jail has just ended may take to release the journal's `flock`.
const LOCK_TIMEOUT: Duration = Duration::from_secs(3);

/// What [`undo`] would do now. Changes no file.
pub fn preview(journal: &StoredJournal, has_writer: HasWriter) -> Result<Vec<PlanItem>> {
    let (log, backups_dir) = (journal.replay(journal.open()?)?, &journal.backups_dir());
    let (state, began) = (log.state(), journal.header.began);
    let roots = &open_roots(state, backups_dir).map_err(UndoError::io(&journal.dir))?;
    let mut items =
        plan(&PlanContext { state, roots, backups_dir, began, has_writer, is_preview: true });
    name_earlier_versions(&mut items, state, backups_dir);
    Ok(items)
}

/// Ends the activation, stops its jails, and puts back what it changed.
pub fn undo(
    env: &dyn UndoEnv,
    journal: &StoredJournal,
    has_writer: HasWriter,
) -> Result<Vec<PlanItem>> {
    let log = journal.replay(lock_exclusively(env, journal)?)?;
    journal.keep_list_order();
    let restore = || {
        let roots = open_roots(log.state(), &journal.backups_dir())?;
        Restorer::new(journal, log, roots, has_writer)?.run(env)
    };
    let (items, bytes) = restore().map_err(UndoError::io(&journal.dir))?;
    record_size_and_prune(env, &journal.dir, bytes);
    Ok(items)
}

fn lock_exclusively(env: &dyn UndoEnv, journal: &StoredJournal) -> Result<File> {
    let file = journal.open()?;
    if let Some(session) = &journal.header.session {
        if file.try_lock().is_err() {
            env.stop_jails(session, &journal.header.skill_id);
        }
        end_if_current(env, journal);
    }
    if holds_until(|| file.try_lock().is_err(), Instant::now() + LOCK_TIMEOUT) {
        return Err(UndoError::InUse { path: journal.dir.clone() });
    }
    Ok(file)
}

/// Opens the backups, and the deepest directory that holds every path in the journal. That is
/// usually the project, and is `/` only if the paths have no other directory in common.
fn open_roots(state: &JournalState, backups_dir: &Path) -> io::Result<RootDirs> {
    let paths = state.paths.keys().chain(state.pending_modes.keys());
    // Planning looks at the whole of a `.git` directory, and undo works in each path's parent.
    let dirs = paths.filter_map(|path| git_dir_of(path).unwrap_or(path).parent());
    let top = dirs.reduce(|top, dir| top.ancestors().find(|it| dir.starts_with(it)).unwrap_or(top));
    let roots = RootDirs::open(top.into_iter().chain([backups_dir]))?;
    if top.is_none_or(|top| roots.contains(top)) { Ok(roots) } else { RootDirs::whole_host() }
}
