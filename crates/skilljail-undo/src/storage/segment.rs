//! A segment: the file that holds one turn's records. A journal has one for each turn that wrote,
//! and more for a turn that changed thousands of files.
//!
//! Each segment is complete by itself: it has each path's state at the start of its turn, and its
//! own backups. So one turn is undone exactly as a one-turn activation is.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::{damage, files};
use crate::copy::stored_size;
use crate::error::{Result, UndoError};
use crate::journal::{
    FORMAT, Header, Journal, JournalFiles, JournalLog, JournalRecord, Room, Usage, append_records,
    is_build_backup, segment_of, segment_prefix,
};
use crate::roots::RootDirs;

pub const BACKUPS_DIR: &str = "copies";
/// Marks the backup of a version that undo replaced. It is kept for as long as the journal is.
pub const REPLACED_PREFIX: &str = "replaced-";
const JOURNAL_FILE: &str = "journal.jsonl";
const MAX_HEADER_BYTES: u64 = 1 << 20;

/// Where a segment's files are.
#[derive(Clone, PartialEq)]
pub struct SegmentPath {
    /// The journal's directory.
    pub dir: PathBuf,
    /// Counts up from 0.
    pub number: u32,
}

/// The first line of a segment.
#[derive(Clone, Serialize, Deserialize)]
pub struct SegmentHeader {
    /// `began` is the time of this segment's first change.
    #[serde(flatten)]
    pub journal: Header,
    /// The same for all the skills that write in one turn. `None` for a `skilljail run`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub turn: Option<i64>,
    /// The numbers of the later segments whose records and backups this one has taken over.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub merged: Vec<u32>,
    /// This segment belongs to the same turn as the one before it, and is undone only with that.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub continues: bool,
    /// The real header is lost, or a merge has taken over a damaged segment.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_damaged: bool,
}

impl SegmentHeader {
    pub fn new(journal: Header, turn: Option<i64>) -> Self {
        Self { journal, turn, merged: Vec::new(), continues: false, is_damaged: false }
    }
}

/// `segments`, in one group for each turn.
pub fn by_turn(segments: &[Segment]) -> impl DoubleEndedIterator<Item = &[Segment]> {
    segments.chunk_by(|_, next| next.header.continues)
}

/// The size of the files in `backups`.
pub fn measure_backups(backups: impl IntoIterator<Item = PathBuf>) -> Usage {
    let measure = |backup: PathBuf| {
        let bytes = backup.symlink_metadata().as_ref().map_or(0, stored_size);
        let build = if is_build_backup(&backup) { bytes } else { 0 };
        Usage { log: 0, source: bytes - build, build }
    };
    backups.into_iter().map(measure).sum()
}

#[derive(Clone)]
pub struct Segment {
    pub path: SegmentPath,
    pub header: SegmentHeader,
    /// The file's mtime, which an undo updates too.
    pub mtime: SystemTime,
}

/// A segment with its file, which is under an exclusive `flock`.
pub type LockedSegment = (Segment, File);

#[derive(Serialize, Deserialize)]
struct RecordedSize {
    /// The total, of which the other two are parts.
    bytes: u64,
    #[serde(default)]
    log_bytes: u64,
    #[serde(default)]
    build_bytes: u64,
}

/// Keeps a journal's position in the list of journals when an undo updates its mtime.
#[derive(Serialize, Deserialize)]
struct ListOrder {
    last_change: SystemTime,
}

pub fn is_replaced_version(backup: &Path) -> bool {
    backup.file_name().is_some_and(|name| name.to_string_lossy().contains(REPLACED_PREFIX))
}

impl SegmentPath {
    fn file(&self, name: &str) -> PathBuf {
        self.dir.join(segment_prefix(self.number) + name)
    }

    pub fn journal_file(&self) -> PathBuf {
        self.file(JOURNAL_FILE)
    }

    fn size_file(&self) -> PathBuf {
        self.file("weight.json")
    }

    fn order_file(&self) -> PathBuf {
        self.file("place.json")
    }

    pub fn backups_dir(&self) -> PathBuf {
        self.dir.join(BACKUPS_DIR)
    }

    /// Creates a segment that has no change in it yet.
    pub fn create(&self, header: &SegmentHeader) -> Result<()> {
        let write = || {
            let mut text = serde_json::to_string(header)? + "\n";
            if self.number > 0 {
                text += &serde_json::to_string(&JournalRecord::Segment { number: self.number })?;
                text += "\n";
            }
            let mut file = NamedTempFile::new_in(&self.dir)?;
            file.write_all(text.as_bytes())?;
            file.persist(self.journal_file()).map(drop).map_err(io::Error::from)
        };
        write().map_err(UndoError::io(&self.journal_file()))
    }

    pub fn open(&self) -> Result<File> {
        let path = self.journal_file();
        File::options().read(true).append(true).open(&path).map_err(UndoError::io(&path))
    }

    /// Opens the segment with a shared `flock`, which keeps undo and retention away.
    pub fn open_for_recording(&self) -> Result<JournalFiles> {
        let log = self.open()?;
        let open = || {
            log.try_lock_shared()?;
            Ok(JournalFiles { log: log.into(), backups: File::open(self.backups_dir())?.into() })
        };
        open().map_err(UndoError::io(&self.dir))
    }

    /// A writer for this segment's open `files`, with the room that the other segments leave.
    pub fn journal(&self, files: JournalFiles, roots: Arc<RootDirs>, max_bytes: u64) -> Journal {
        let mut journal = Journal::new(files, roots, max_bytes);
        journal.room = self.room(max_bytes);
        journal
    }

    pub fn room(&self, max_bytes: u64) -> Room {
        let segments = Segment::list(&self.dir);
        let mut others = Usage::default();
        for turn in by_turn(&segments) {
            let used: Usage = turn.iter().filter(|it| it.path != *self).map(Segment::usage).sum();
            let log = if turn.iter().any(|it| it.path == *self) { used.log } else { 0 };
            others = [others, Usage { log, ..used }].into_iter().sum();
        }
        Room::beside(others, max_bytes)
    }

    /// Tells the segment's recorders to move on to another.
    pub fn end(&self) {
        let _ = self.open().map(|file| {
            // Journals are listed by mtime, and ending one must not move it up the list.
            let mtime = file.metadata()?.modified()?;
            append_records(&file, &[JournalRecord::Ended])?;
            file.set_modified(mtime)
        });
    }

    /// The size of the segment and its backups. `None` unless it is known to hold a lasting change.
    pub fn recorded_usage(&self) -> Option<Usage> {
        let RecordedSize { bytes, log_bytes: log, build_bytes: build } =
            files::load(&self.size_file()).ok()??;
        Some(Usage { log, source: bytes.saturating_sub(log).saturating_sub(build), build })
    }

    /// Sets [`Self::recorded_usage`].
    pub fn record_usage(&self, usage: Option<Usage>) {
        let Some(usage) = usage else { return drop(fs::remove_file(self.size_file())) };
        let bytes = usage.log.saturating_add(usage.backups());
        let size = RecordedSize { bytes, log_bytes: usage.log, build_bytes: usage.build };
        let _ = files::save(&self.size_file(), &size);
    }

    /// Sets [`Segment::last_change`]. A failure is ignored, since a full disk must not stop an undo.
    pub fn record_last_change(&self, last_change: SystemTime) {
        let _ = files::save(&self.order_file(), &ListOrder { last_change });
    }

    /// Removes the segment, but not its backups.
    pub fn remove(&self) {
        for file in [self.size_file(), self.journal_file(), self.order_file()] {
            let _ = fs::remove_file(file);
        }
    }
}

impl Segment {
    /// The segments of the journal in `dir`, oldest first. Empty if `dir` is not a journal.
    pub fn list(dir: &Path) -> Vec<Self> {
        let numbers = files::list(dir).into_iter().filter_map(|file| {
            let path = SegmentPath { dir: dir.into(), number: segment_of(&file) };
            // A size with no journal file beside it shows that the file has been lost.
            [path.journal_file(), path.size_file()].contains(&file).then_some(path.number)
        });
        let mut numbers: BTreeSet<_> = numbers.collect();
        if !numbers.is_empty() || damage::has_backups(dir) {
            numbers.insert(0);
        }
        let at = |number| Self::at(SegmentPath { dir: dir.into(), number });
        let mut segments: Vec<_> = numbers.into_iter().filter_map(at).collect();
        // A merge that was killed can leave behind the segments that it has taken over.
        let merged: Vec<u32> = segments.iter().flat_map(|it| it.header.merged.clone()).collect();
        segments.retain(|segment| !merged.contains(&segment.path.number));
        if segments.first().is_some_and(|it| it.path.number == 0) { segments } else { Vec::new() }
    }

    /// `None` if the segment has just been removed.
    fn at(path: SegmentPath) -> Option<Self> {
        let (file, mut line) = (path.journal_file(), Vec::new());
        let is_lost = || path.size_file().exists() || path.number == 0;
        let found =
            file.metadata().ok().or_else(|| path.dir.metadata().ok().filter(|_| is_lost()))?;
        let read = |file: File| {
            BufReader::with_capacity(1024, file.take(MAX_HEADER_BYTES)).read_until(b'\n', &mut line)
        };
        let _ = File::open(file).and_then(read);
        let header =
            serde_json::from_slice(&line).unwrap_or_else(|_| damage::spare_header(&path.dir));
        Some(Self { header, path, mtime: found.modified().ok()? })
    }

    /// Opens the segment's file. One that has been lost is made again, empty.
    pub fn open(&self) -> Result<File> {
        if self.header.is_damaged {
            let _ =
                File::create_new(self.path.journal_file()).map(|it| it.set_modified(self.mtime));
        }
        self.path.open()
    }

    /// This segment's number, and those that it has taken over.
    pub fn numbers(&self) -> impl Iterator<Item = u32> {
        self.header.merged.iter().copied().chain([self.path.number])
    }

    /// `None` if one of the segments is in use, or has just been replaced by a merge.
    pub fn try_lock_all(segments: &[Self]) -> Option<Vec<LockedSegment>> {
        let lock = |segment: &Self| {
            let file = segment.open().ok().filter(|file| file.try_lock().is_ok())?;
            (file.metadata().ok()?.nlink() > 0).then(|| (segment.clone(), file))
        };
        segments.iter().map(lock).collect()
    }

    pub fn replay(&self) -> Result<JournalLog> {
        self.replay_file(&self.open()?)
    }

    /// Replays this segment's open `file`. The log shares that descriptor's `flock`.
    pub fn replay_file(&self, file: &File) -> Result<JournalLog> {
        let path = self.path.journal_file();
        if self.header.journal.format > FORMAT {
            return Err(UndoError::NewerFormat { path });
        }
        let mut log = JournalLog::new(file.try_clone().map_err(UndoError::io(&path))?);
        // This is read first, since a recorder may be adding to the file.
        let recorded_length = self.path.recorded_usage().map_or(0, |usage| usage.log);
        log.state.segment = self.path.number;
        log.catch_up().map_err(UndoError::io(&path))?;
        log.state.is_damaged |= self.header.is_damaged || log.length() < recorded_length;
        if log.state.is_damaged || log.state.has_torn_line {
            let dir = self.path.backups_dir();
            log.state.salvage_backups(|file| Some(dir.join(file).symlink_metadata().ok()?.len()));
        }
        Ok(log)
    }

    /// The size of the segment and its backups.
    pub fn usage(&self) -> Usage {
        let measure = || Some(Usage::of(&self.replay().ok()?));
        self.path.recorded_usage().or_else(measure).unwrap_or_default()
    }

    /// When the skill last wrote to this segment.
    pub fn last_change(&self) -> SystemTime {
        let order = files::load::<ListOrder>(&self.path.order_file()).ok().flatten();
        order.map_or(self.mtime, |order| order.last_change)
    }

    /// To be called before an undo appends to the segment.
    pub fn keep_list_order(&self) {
        self.path.record_last_change(self.last_change());
    }

    pub fn backups(&self) -> Vec<PathBuf> {
        let mut backups = files::list(&self.path.backups_dir());
        backups.retain(|backup| self.numbers().any(|number| number == segment_of(backup)));
        backups
    }

    /// Deletes this segment's backups but those to `keep`, records the size of what remains, and
    /// returns how many have gone. Those of a damaged `log` all stay, since it may not name them.
    pub fn delete_backups(
        &self,
        log: &JournalLog,
        keep: impl Fn(&PathBuf) -> bool,
    ) -> io::Result<u64> {
        let stays = |it: &PathBuf| log.state().is_damaged || keep(it) || is_replaced_version(it);
        let (kept, unused): (Vec<_>, Vec<_>) = self.backups().into_iter().partition(stays);
        unused.iter().try_for_each(fs::remove_file)?;
        // A truncated file is known only by the length that was recorded for it.
        let length = self.path.recorded_usage().map_or(0, |it| it.log).max(log.length());
        self.path.record_usage(Some(Usage { log: length, ..measure_backups(kept) }));
        Ok(unused.len() as u64)
    }
}
