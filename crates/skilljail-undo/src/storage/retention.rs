//! Deletes journals that are too old, too many for one skill, or over the size limit.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::env::UndoEnv;
use super::files;
use super::journal_store::{JOURNAL_FILE, SIZE_FILE, StoredJournal, list_journals};

/// For one skill in one project. With several, a small change does not evict a large one before it.
const MAX_JOURNALS: usize = 4;

#[derive(Serialize, Deserialize)]
struct RecordedSize {
    bytes: u64,
}

/// Marks the journal in `dir` as holding a lasting change, and makes room for its `bytes`.
pub fn record_size_and_prune(env: &dyn UndoEnv, dir: &Path, bytes: u64) {
    let _ = files::save(&dir.join(SIZE_FILE), &RecordedSize { bytes });
    prune_journals(env);
}

/// Applies the retention limits. The most recently written journal is deleted only for its age.
pub fn prune_journals(env: &dyn UndoEnv) {
    let Ok(config) = env.undo_config() else { return };
    let (mut journals, mut total, mut counts) = (list_journals(env), 0_u64, HashMap::new());
    // An undo updates the mtime, so the backups that its report has just named are kept longest.
    journals.sort_by_key(|journal| std::cmp::Reverse(journal.mtime));
    for (index, journal) in journals.iter().enumerate() {
        let (recorded, header) = (recorded_size(journal), &journal.header);
        let bytes = recorded.unwrap_or_else(|| measure(journal));
        let count = counts.entry((&header.skill_id, &header.project.0)).or_insert(0);
        *count += usize::from(recorded.is_some());
        if is_older_than(&journal.dir.join(JOURNAL_FILE), config.keep_days)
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
        if !is_journal && is_older_than(&dir, config.keep_days.max(1)) {
            let _ = fs::remove_dir_all(dir);
        }
    }
}

/// `None` for a journal that is not known to hold a lasting change.
fn recorded_size(journal: &StoredJournal) -> Option<u64> {
    Some(files::load::<RecordedSize>(&journal.dir.join(SIZE_FILE)).ok()??.bytes)
}

fn measure(journal: &StoredJournal) -> u64 {
    let files = files::list(&journal.backups_dir()).into_iter();
    let files = files.chain([journal.dir.join(JOURNAL_FILE)]);
    files.filter_map(|file| Some(file.symlink_metadata().ok()?.len())).sum()
}

fn delete_unless_in_use(journal: &StoredJournal) {
    if let Ok(file) = journal.open()
        && file.try_lock().is_ok()
    {
        // The journal file goes first, so that no journal is ever found with half its backups.
        let _ = fs::remove_file(journal.dir.join(JOURNAL_FILE));
        let _ = fs::remove_dir_all(&journal.dir);
    }
}

fn is_older_than(path: &Path, days: u32) -> bool {
    let age = path.metadata().ok().and_then(|file| file.modified().ok()?.elapsed().ok());
    age.is_some_and(|age| age.as_secs() > u64::from(days) * 24 * 60 * 60)
}
