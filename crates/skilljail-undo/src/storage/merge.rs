//! Rewrites several segments as one, to undo them together or to free the backups between them.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Write};

use tempfile::NamedTempFile;

use super::segment::{LockedSegment, Segment};
use crate::error::{Result, UndoError};
use crate::journal::JournalRecord;

/// A journal that has this many segments merges its older half.
const MAX_SEGMENTS: usize = 40;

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

/// Merges a journal's oldest `segments` if there are too many, and all of them if they take half of
/// `max_bytes`. The versions between turns must not crowd out those from before the activation.
///
/// A failure is ignored: the next turn tries again.
pub fn make_room(segments: &[Segment], max_bytes: u64) {
    let count = if segments.iter().map(Segment::bytes).sum::<u64>() > max_bytes / 2 {
        segments.len()
    } else if segments.len() >= MAX_SEGMENTS {
        MAX_SEGMENTS / 2
    } else {
        return;
    };
    if let Some([first, later @ ..]) = Segment::try_lock_all(&segments[..count]).as_deref()
        && !later.is_empty()
        && let Ok((segment, file)) = merge(first, later)
        && let Ok(log) = segment.replay_file(&file)
    {
        let (state, dir) = (log.state(), segment.path.backups_dir());
        let used: HashSet<_> =
            state.backups.keys().map(|name| dir.join(state.backup_file(name))).collect();
        if let Ok(bytes) = segment.delete_backups(|backup| used.contains(backup)) {
            segment.path.record_size(Some(bytes.saturating_add(log.length())));
        }
    }
}
