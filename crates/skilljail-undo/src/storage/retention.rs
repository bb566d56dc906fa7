//! Deletes journals that are too old, too many for one skill, or over the size limit.

use std::collections::HashMap;
use std::fs;
use std::time::SystemTime;

use super::env::UndoEnv;
use super::files;
use super::journal_store::{StoredJournal, list_journals};
use super::segment::{Segment, SegmentPath};

/// For one skill in one project. With several, a small change does not evict a large one before it.
const MAX_JOURNALS: usize = 4;

/// Marks `segment` as holding a lasting change, and makes room for its `bytes`.
pub fn record_size_and_prune(env: &dyn UndoEnv, segment: &SegmentPath, bytes: u64) {
    segment.record_size(Some(bytes));
    prune_journals(env);
}

/// Applies the retention limits. The most recently written journal is deleted only for its age.
pub fn prune_journals(env: &dyn UndoEnv) {
    let Ok(config) = env.undo_config() else { return };
    let (mut journals, mut total, mut counts) = (list_journals(env), 0_u64, HashMap::new());
    // An undo updates the mtime, so the backups that its report has just named are kept longest.
    journals.sort_by_key(|journal| std::cmp::Reverse(journal.mtime()));
    for (index, journal) in journals.iter().enumerate() {
        let (recorded, header) = (recorded_size(journal), &journal.header);
        let bytes = recorded.unwrap_or_else(|| measure(journal));
        let count = counts.entry((&header.skill_id, &header.project.0)).or_insert(0);
        *count += usize::from(recorded.is_some());
        if is_older_than(journal.mtime(), config.keep_days)
            || *count > MAX_JOURNALS
            || (index > 0 && total.saturating_add(bytes) > config.max_bytes())
        {
            delete_unless_in_use(journal);
        } else {
            total = total.saturating_add(bytes);
        }
    }
    // A process that was killed can leave a directory half created or half deleted.
    for dir in files::list(&env.journals_dir()) {
        let is_journal = journals.iter().any(|journal| journal.dir == dir);
        let mtime = || dir.metadata().and_then(|it| it.modified());
        if !is_journal && mtime().is_ok_and(|it| is_older_than(it, config.keep_days.max(1))) {
            let _ = fs::remove_dir_all(dir);
        }
    }
}

/// `None` for a journal that is not known to hold a lasting change.
fn recorded_size(journal: &StoredJournal) -> Option<u64> {
    let is_known = journal.segments.iter().any(|it| it.path.recorded_size().is_some());
    is_known.then(|| journal.segments.iter().map(Segment::bytes).fold(0, u64::saturating_add))
}

fn measure(journal: &StoredJournal) -> u64 {
    let files = files::list(&journal.backups_dir()).into_iter();
    let files = files.chain(journal.segments.iter().map(|it| it.path.journal_file()));
    files.filter_map(|file| Some(file.symlink_metadata().ok()?.len())).sum()
}

fn delete_unless_in_use(journal: &StoredJournal) {
    if let Some(_flocks) = Segment::try_lock_all(&journal.segments) {
        // The first segment goes first, so that no journal is ever found with half its backups.
        journal.segments[0].path.remove();
        let _ = fs::remove_dir_all(&journal.dir);
    }
}

fn is_older_than(mtime: SystemTime, days: u32) -> bool {
    mtime.elapsed().is_ok_and(|age| age.as_secs() > u64::from(days) * 24 * 60 * 60)
}
