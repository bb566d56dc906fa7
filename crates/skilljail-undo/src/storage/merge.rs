//! Rewrites several segments as one, to undo them together or to free the backups between them.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Write};

use tempfile::NamedTempFile;

use super::env::{Eviction, EvictionCause, UndoEnv};
use super::journal_store::short_id;
use super::segment::{LockedSegment, Segment, by_turn};
use crate::error::{Result, UndoError};
use crate::journal::{JournalRecord, Usage};

/// A journal that has this many turns merges half as many of the older ones.
const MAX_TURNS: usize = 40;
/// A longer turn is not merged for that reason, since a hook would wait while it is replayed.
const MAX_MERGED_TURN_BYTES: u64 = 4 << 20;

/// Merges the `later` segments into the first. Being killed leaves all of them merged, or none.
pub fn merge((first, file): &LockedSegment, later: &[LockedSegment]) -> Result<LockedSegment> {
    let (mut merged, path) = (first.clone(), first.path.journal_file());
    if later.is_empty() {
        return Ok((merged, file.try_clone().map_err(UndoError::io(&path))?));
    }
    let (mut state, mut records) = (first.replay_file(file)?.state, Vec::new());
    let mut last_change = first.last_change();
    for (segment, file) in later {
        records.extend(state.absorb(segment.replay_file(file)?.state(), None));
        merged.header.merged.extend(segment.numbers());
        merged.mtime = merged.mtime.max(segment.mtime);
        last_change = last_change.max(segment.last_change());
    }
    merged.header.is_damaged = state.is_damaged;
    let file = rewrite(&merged, &records).map_err(UndoError::io(&path))?;
    merged.path.record_last_change(last_change);
    later.iter().for_each(|(segment, _)| segment.path.remove());
    Ok((merged, file))
}

/// Replaces the segment's file with one that has the new header, and `records` at its end.
fn rewrite(segment: &Segment, records: &[JournalRecord]) -> io::Result<File> {
    let temp = NamedTempFile::new_in(&segment.path.dir)?;
    let file = File::options().read(true).append(true).open(temp.path())?;
    file.lock()?;

    let mut old = BufReader::new(File::open(segment.path.journal_file())?);
    old.skip_until(b'\n')?;
    let mut new = BufWriter::new(&file);
    writeln!(new, "{}", serde_json::to_string(&segment.header)?)?;
    io::copy(&mut old, &mut new)?;
    // This newline ends any truncated line.
    writeln!(new)?;
    for record in records {
        writeln!(new, "{}", serde_json::to_string(record)?)?;
    }
    new.into_inner().map_err(io::Error::from)?.set_modified(segment.mtime)?;
    temp.persist(segment.path.journal_file())?;
    Ok(file)
}

fn usage(segments: &[Segment]) -> Usage {
    segments.iter().map(Segment::usage).sum()
}

/// Merges a journal's oldest turns if there are too many, and all of them if their backups take half
/// of `max_bytes`. The versions between turns must not crowd out those from before the activation.
pub fn make_room(env: &dyn UndoEnv, segments: &[Segment], max_bytes: u64) {
    let turns: Vec<_> = by_turn(segments).collect();
    if usage(segments).source > max_bytes / 2 {
        merge_and_free(env, segments);
    } else if turns.len() >= MAX_TURNS {
        let is_short = |turn: &&[Segment]| usage(turn).log <= MAX_MERGED_TURN_BYTES;
        let mut older = turns[..turns.len() - MAX_TURNS / 4].windows(MAX_TURNS / 2);
        if let Some(run) = older.find(|run| run.iter().all(is_short)) {
            merge_and_free(env, &run.concat());
        }
    }
}

/// As [`make_room`], for the current turn: merges its segments, except the last, which is in use.
pub fn make_room_in_turn(env: &dyn UndoEnv, segments: &[Segment], max_bytes: u64) {
    if let Some([closed @ .., _]) = by_turn(segments).next_back()
        && let [_, later @ ..] = closed
        && usage(later).source > max_bytes / 4
    {
        merge_and_free(env, closed);
    }
}

/// A failure is ignored: the next segment tries again.
fn merge_and_free(env: &dyn UndoEnv, segments: &[Segment]) {
    if let Some([first, later @ ..]) = Segment::try_lock_all(segments).as_deref()
        && !later.is_empty()
        && let Ok((segment, file)) = merge(first, later)
        && let Ok(log) = segment.replay_file(&file)
    {
        let used = log.state().backup_paths(&segment.path.backups_dir());
        if let Ok(backups @ 1..) = segment.delete_backups(&log, |backup| used.contains(backup)) {
            let (journal, skill) = (short_id(&segment.path.dir), segment.header.journal.skill);
            env.log_eviction(Eviction { journal, skill, backups, cause: EvictionCause::Merge });
        }
    }
}
