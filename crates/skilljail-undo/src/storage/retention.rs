//! Deletes journals that are too old, too many for one skill, or over the size limit, and logs each.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::time::SystemTime;

use super::env::{Eviction, EvictionCause, UndoEnv};
use super::files;
use super::journal_store::{StoredJournal, delete_journal, is_half_deleted, list_journals};
use super::segment::{Segment, SegmentPath, measure_backups};
use crate::journal::{Usage, is_build_backup};

/// For one skill in one project. With several, a small change does not evict a large one before it.
const MAX_JOURNALS: usize = 4;

/// Marks `segment` as holding a lasting change, and makes room for its `usage`.
pub fn record_usage_and_prune(env: &dyn UndoEnv, segment: &SegmentPath, usage: Usage) {
    segment.record_usage(Some(usage));
    prune_journals(env);
}

/// Applies the retention limits. The most recently written journal is deleted only for its age.
pub fn prune_journals(env: &dyn UndoEnv) {
    let Ok(config) = env.undo_config() else { return };
    let (mut journals, now) = (list_journals(env), env.retention_time());
    // An undo updates the mtime, so the backups that its report has just named are kept longest.
    journals.sort_by_key(|journal| std::cmp::Reverse(journal.mtime()));
    let (mut kept, mut counts) = (Vec::new(), HashMap::new());
    for journal in &journals {
        let (recorded, header) = (recorded_usage(journal), &journal.header);
        let count = counts.entry((&header.skill_id, &header.project.0)).or_insert(0);
        *count += usize::from(recorded.is_some());
        if is_older_than(journal.mtime(), config.keep_days, now) {
            evict(env, journal, EvictionCause::Age);
        } else if *count > MAX_JOURNALS {
            evict(env, journal, EvictionCause::Count);
        } else {
            let measure = || measure_backups(files::list(&journal.backups_dir()));
            kept.push((journal, recorded.unwrap_or_else(measure)));
        }
    }
    fit_backups(env, kept, config.max_bytes());

    // A process that was killed can leave a directory half created or half deleted.
    for dir in files::list(&env.journals_dir()) {
        let is_journal = journals.iter().any(|journal| journal.dir == dir);
        let mtime = || dir.metadata().and_then(|it| it.modified());
        let is_old = || mtime().is_ok_and(|it| is_older_than(it, config.keep_days.max(1), now));
        if !is_journal && (is_half_deleted(&dir) || is_old()) {
            let _ = fs::remove_dir_all(dir);
        }
    }
}

/// Brings the backups of `journals`, the latest first, within `max_bytes`. All build output goes
/// before any source does, and then the oldest journal of the project that takes the most.
fn fit_backups(env: &dyn UndoEnv, mut journals: Vec<(&StoredJournal, Usage)>, max_bytes: u64) {
    let used_by = |journals: &[(&StoredJournal, Usage)], project: Option<&Path>| {
        let counts = |it: &StoredJournal| project.is_none_or(|path| it.header.project.0 == path);
        journals
            .iter()
            .filter(|(it, _)| counts(it))
            .map(|(_, usage)| *usage)
            .sum::<Usage>()
            .backups()
    };
    for index in (0..journals.len()).rev() {
        if journals[index].1.build > 0 && used_by(&journals, None) > max_bytes {
            evict_build_output(env, journals[index].0);
            journals[index].1.build = 0;
        }
    }
    while used_by(&journals, None) > max_bytes {
        let candidates = (1..journals.len()).filter(|&index| journals[index].1.source > 0);
        let share = |&index: &usize| used_by(&journals, Some(&journals[index].0.header.project.0));
        // Of equals, `max_by_key` takes the last, which is the oldest.
        let Some(index) = candidates.max_by_key(share) else { return };
        evict(env, journals.remove(index).0, EvictionCause::Size);
    }
}

/// `None` for a journal that is not known to hold a lasting change.
fn recorded_usage(journal: &StoredJournal) -> Option<Usage> {
    let is_known = journal.segments.iter().any(|it| it.path.recorded_usage().is_some());
    is_known.then(|| journal.segments.iter().map(Segment::usage).sum())
}

fn log(env: &dyn UndoEnv, journal: &StoredJournal, backups: usize, cause: EvictionCause) {
    let (journal, skill) = (journal.short_id(), journal.header.skill.clone());
    env.log_eviction(Eviction { journal, skill, backups: backups as u64, cause });
}

/// Deletes the whole journal, unless it is in use.
fn evict(env: &dyn UndoEnv, journal: &StoredJournal, cause: EvictionCause) {
    if let Some(_flocks) = Segment::try_lock_all(&journal.segments) {
        let backups = files::list(&journal.backups_dir()).len();
        if delete_journal(&journal.dir).is_ok() {
            log(env, journal, backups, cause);
        }
    }
}

/// A recorder may go on meanwhile, and an undo may not: a backup can be a file's only name then.
fn evict_build_output(env: &dyn UndoEnv, journal: &StoredJournal) {
    let Ok(_flock) = journal.segments[0].path.open_for_recording() else { return };
    let backups = files::list(&journal.backups_dir()).into_iter().filter(|it| is_build_backup(it));
    let count = backups.filter(|backup| fs::remove_file(backup).is_ok()).count();
    for Segment { path, .. } in &journal.segments {
        if let Some(usage) = path.recorded_usage().filter(|usage| usage.build > 0) {
            path.record_usage(Some(Usage { build: 0, ..usage }));
        }
    }
    if count > 0 {
        log(env, journal, count, EvictionCause::BuildOutput);
    }
}

fn is_older_than(mtime: SystemTime, days: u32, now: SystemTime) -> bool {
    now.duration_since(mtime).is_ok_and(|age| age.as_secs() > u64::from(days) * 24 * 60 * 60)
}
