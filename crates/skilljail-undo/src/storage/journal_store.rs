//! One stored journal: creating it, listing it among the others, and picking one turn from it.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{fs, io};

use super::env::UndoEnv;
use super::segment::{BACKUPS_DIR, Segment, SegmentHeader, SegmentPath, by_turn};
use super::{damage, files};
use crate::error::{Result, UndoError};
use crate::journal::{Header, JournalState};

const DELETED_EXTENSION: &str = "deleted";

/// How much of its activation a [`StoredJournal`] stands for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Extent {
    Activation,
    Turn,
}

/// The journal of one activation as found on disk, or one turn of it.
#[derive(Clone)]
pub struct StoredJournal {
    pub header: Header,
    pub(crate) dir: PathBuf,
    /// Oldest first, and never empty.
    pub(crate) segments: Vec<Segment>,
    pub(crate) extent: Extent,
}

/// Creates an empty journal, whose ID is the name of its directory, and returns its first segment.
pub fn create_journal(env: &dyn UndoEnv, header: &SegmentHeader) -> Result<SegmentPath> {
    let (journals, mut random) = (env.journals_dir(), [0; 16]);
    getrandom::fill(&mut random).map_err(io::Error::other).map_err(UndoError::io(&journals))?;
    let segment = SegmentPath { dir: journals.join(hex::encode(random)), number: 0 };
    files::create_private_dir(&segment.backups_dir())?;
    segment.create(header)?;
    damage::save_spare_header(&segment.dir, &header.journal);
    Ok(segment)
}

/// Renames the directory first, so that no journal is ever found with half its files.
pub fn delete_journal(dir: &Path) -> io::Result<()> {
    let renamed = dir.with_extension(DELETED_EXTENSION);
    // A full disk may have no room for the new name.
    fs::remove_dir_all(if fs::rename(dir, &renamed).is_ok() { &renamed } else { dir })
}

pub fn is_half_deleted(dir: &Path) -> bool {
    dir.extension().is_some_and(|it| it == DELETED_EXTENSION)
}

/// The start of the ID of the journal in `dir`.
pub fn short_id(dir: &Path) -> String {
    dir.file_name().unwrap_or_default().to_string_lossy().chars().take(8).collect()
}

/// What `segments`, which are not empty, say together.
fn replay_all(segments: &[Segment]) -> Result<JournalState> {
    let mut state = segments[0].replay()?.state;
    for segment in &segments[1..] {
        state.absorb(segment.replay()?.state(), None);
    }
    Ok(state)
}

/// Every journal, starting with the one that changed a file most recently.
pub fn list_journals(env: &dyn UndoEnv) -> Vec<StoredJournal> {
    let dirs = files::list(&env.journals_dir()).into_iter().filter(|dir| !is_half_deleted(dir));
    let mut journals: Vec<_> =
        dirs.filter_map(|dir| StoredJournal::of(Segment::list(&dir), Extent::Activation)).collect();
    sort_latest_first(&mut journals);
    journals
}

/// The latest turn in `journals` that is still to be undone, with one entry for each skill that
/// changed a file in it. They are in the order in which to undo them.
pub fn latest_turn(journals: &[StoredJournal]) -> Result<Vec<StoredJournal>> {
    let mut turns = Vec::new();
    for journal in journals {
        turns.extend(journal.turns().next().transpose()?);
    }
    let Some(latest) = turns.iter().max_by_key(|turn| turn.header.began).cloned() else {
        return Ok(turns);
    };
    let id = |it: &StoredJournal| it.header.session.clone().zip(it.segments[0].header.turn);
    turns.retain(|turn| turn.dir == latest.dir || (id(turn).is_some() && id(turn) == id(&latest)));
    sort_latest_first(&mut turns);
    Ok(turns)
}

fn sort_latest_first(journals: &mut [StoredJournal]) {
    journals.sort_by_cached_key(|journal| {
        Reverse((journal.segments.iter().map(Segment::last_change).max(), journal.header.began))
    });
}

impl StoredJournal {
    fn of(segments: Vec<Segment>, extent: Extent) -> Option<Self> {
        let first = segments.first()?;
        let (header, dir) = (first.header.journal.clone(), first.path.dir.clone());
        Some(Self { header, dir, segments, extent })
    }

    /// The turns that changed a file and have not been undone, latest first.
    pub fn turns(&self) -> impl Iterator<Item = Result<Self>> {
        // A later turn that left every path as it was can still have updated a file's ctime. It goes
        // with the turn before it, or else that would take the new ctime for a change by the user.
        let mut segments = Vec::new();
        by_turn(&self.segments).rev().filter_map(move |turn| {
            let state = match replay_all(turn) {
                Ok(state) if state.undo_has_finished => return None,
                Ok(state) => state,
                Err(error) => return Some(Err(error)),
            };
            segments.splice(..0, turn.iter().cloned());
            let has_work =
                state.has_changes() || !state.pending_modes.is_empty() || state.is_damaged;
            has_work.then(|| Self::of(std::mem::take(&mut segments), Extent::Turn))?.map(Ok)
        })
    }

    /// What all of the segments say together.
    pub(crate) fn replay(&self) -> Result<JournalState> {
        replay_all(&self.segments)
    }

    pub(crate) fn backups_dir(&self) -> PathBuf {
        self.dir.join(BACKUPS_DIR)
    }

    /// When the journal was last written, by a recorder or by an undo.
    pub(crate) fn mtime(&self) -> SystemTime {
        self.segments.iter().map(|it| it.mtime).max().unwrap_or(SystemTime::UNIX_EPOCH)
    }

    /// False if every path ended as it began. Such a journal is not offered for undo.
    pub fn has_lasting_change(&self) -> Result<bool> {
        if matches!(&self.segments[..], [only] if only.path.recorded_usage().is_some()) {
            return Ok(true);
        }
        let state = self.replay()?;
        Ok(state.undo_has_begun || state.has_changes() || state.is_damaged)
    }

    /// The first eight characters of the journal's ID, which `--activation` takes.
    pub fn short_id(&self) -> String {
        short_id(&self.dir)
    }

    /// When the activation, or the turn, made its first change.
    pub fn began(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_nanos(self.header.began.max(0) as u64)
    }
}
