//! A segment: the file that holds one turn's records. A journal has one for each turn that wrote.
//!
//! Each segment is complete by itself: it has each path's state at the start of its turn, and its
//! own backups. So one turn is undone exactly as a one-turn activation is.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::files;
use crate::error::{Result, UndoError};
use crate::journal::{
    FORMAT, Header, JournalFiles, JournalLog, JournalRecord, segment_of, segment_prefix,
};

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
    bytes: u64,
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

    /// Tells the segment's recorders to move on to another.
    pub fn end(&self) {
        let _ = self.open().map(|file| {
            // Journals are listed by mtime, and ending one must not move it up the list.
            let mtime = file.metadata()?.modified()?;
            JournalLog::new(file.try_clone()?).append(vec![JournalRecord::Ended])?;
            file.set_modified(mtime)
        });
    }

    /// The size of the segment and its backups. `None` unless it is known to hold a lasting change.
    pub fn recorded_size(&self) -> Option<u64> {
        Some(files::load::<RecordedSize>(&self.size_file()).ok()??.bytes)
    }

    /// Sets [`Self::recorded_size`].
    pub fn record_size(&self, bytes: Option<u64>) {
        match bytes {
            Some(bytes) => drop(files::save(&self.size_file(), &RecordedSize { bytes })),
            None => drop(fs::remove_file(self.size_file())),
        }
    }

    /// Sets [`Segment::last_change`]. A failure is ignored, since a full disk must not stop an undo.
    pub fn record_last_change(&self, last_change: SystemTime) {
        let _ = files::save(&self.order_file(), &ListOrder { last_change });
    }

    /// Removes the segment, but not its backups.
    pub fn remove(&self) {
        for file in [self.journal_file(), self.size_file(), self.order_file()] {
            let _ = fs::remove_file(file);
        }
    }
}

impl Segment {
    /// The segments of the journal in `dir`, oldest first. Empty if `dir` is not a journal.
    pub fn list(dir: &Path) -> Vec<Self> {
        let paths = files::list(dir).into_iter().filter_map(|file| {
            let path = SegmentPath { dir: dir.into(), number: segment_of(&file) };
            (path.journal_file() == file).then_some(path)
        });
        let mut segments: Vec<_> = paths.filter_map(Self::at).collect();
        segments.sort_by_key(|segment| segment.path.number);
        // A merge that was killed can leave behind the segments that it has taken over.
        let merged: Vec<u32> = segments.iter().flat_map(|it| it.header.merged.clone()).collect();
        segments.retain(|segment| !merged.contains(&segment.path.number));
        if segments.first().is_some_and(|it| it.path.number == 0) { segments } else { Vec::new() }
    }

    fn at(path: SegmentPath) -> Option<Self> {
        let (file, mut line) = (File::open(path.journal_file()).ok()?, String::new());
        BufReader::new((&file).take(MAX_HEADER_BYTES)).read_line(&mut line).ok()?;
        let mtime = file.metadata().and_then(|file| file.modified()).ok()?;
        Some(Self { header: serde_json::from_str(&line).ok()?, path, mtime })
    }

    /// This segment's number, and those that it has taken over.
    pub fn numbers(&self) -> impl Iterator<Item = u32> {
        self.header.merged.iter().copied().chain([self.path.number])
    }

    /// `None` if one of the segments is in use, or has just been replaced by a merge.
    pub fn try_lock_all(segments: &[Self]) -> Option<Vec<LockedSegment>> {
        let lock = |segment: &Self| {
            let file = segment.path.open().ok().filter(|file| file.try_lock().is_ok())?;
            (file.metadata().ok()?.nlink() > 0).then(|| (segment.clone(), file))
        };
        segments.iter().map(lock).collect()
    }

    pub fn replay(&self) -> Result<JournalLog> {
        self.replay_file(&self.path.open()?)
    }

    /// Replays this segment's open `file`. The log shares that descriptor's `flock`.
    pub fn replay_file(&self, file: &File) -> Result<JournalLog> {
        let path = self.path.journal_file();
        if self.header.journal.format > FORMAT {
            return Err(UndoError::NewerFormat { path });
        }
        let mut log = JournalLog::new(file.try_clone().map_err(UndoError::io(&path))?);
        log.catch_up().map_err(UndoError::io(&path))?;
        Ok(log)
    }

    /// The size of the segment and its backups.
    pub fn bytes(&self) -> u64 {
        let measure = |log: JournalLog| log.length().saturating_add(log.state().backup_bytes);
        self.path.recorded_size().unwrap_or_else(|| self.replay().map_or(0, measure))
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

    /// Deletes this segment's backups but those to `keep`, and returns the size of what remains.
    pub fn delete_backups(&self, keep: impl Fn(&PathBuf) -> bool) -> io::Result<u64> {
        let is_ours = |backup: &PathBuf| self.numbers().any(|number| number == segment_of(backup));
        let mut bytes = 0;
        for backup in files::list(&self.path.backups_dir()).into_iter().filter(is_ours) {
            if keep(&backup) || is_replaced_version(&backup) {
                bytes += backup.symlink_metadata()?.len();
            } else {
                fs::remove_file(backup)?;
            }
        }
        Ok(bytes)
    }
}
