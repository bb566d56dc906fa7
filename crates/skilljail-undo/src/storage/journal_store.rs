//! One stored journal: creating it, opening it, and listing it among the others.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::env::UndoEnv;
use super::files;
use crate::error::{Result, UndoError};
use crate::journal::{FORMAT, Header, JournalFiles, JournalLog};

pub const JOURNAL_FILE: &str = "journal.jsonl";
pub const BACKUPS_DIR: &str = "copies";
pub const SIZE_FILE: &str = "weight.json";
const ORDER_FILE: &str = "place.json";
const MAX_HEADER_BYTES: u64 = 64 << 10;

/// The journal of one activation, as found on disk.
#[derive(Clone)]
pub struct StoredJournal {
    pub header: Header,
    pub(crate) dir: PathBuf,
    /// The journal file's mtime, which an undo updates too.
    pub(crate) mtime: SystemTime,
}

/// Keeps a journal's position in [`list_journals`] when an undo updates its mtime.
#[derive(Serialize, Deserialize)]
struct ListOrder {
    last_change: SystemTime,
}

/// Creates an empty journal, and returns its ID, which is the name of its directory.
pub fn create_journal(env: &dyn UndoEnv, header: &Header) -> Result<String> {
    let (journals, mut random) = (env.journals_dir(), [0; 16]);
    getrandom::fill(&mut random).map_err(io::Error::other).map_err(UndoError::io(&journals))?;
    let id = hex::encode(random);
    files::create_private_dir(&journals.join(&id).join(BACKUPS_DIR))?;
    let path = journals.join(&id).join(JOURNAL_FILE);
    let write = || {
        let mut file = File::options().write(true).create_new(true).mode(0o600).open(&path)?;
        file.write_all((serde_json::to_string(header)? + "\n").as_bytes())
    };
    write().map_err(UndoError::io(&path))?;
    Ok(id)
}

pub fn open_journal_file(dir: &Path) -> Result<File> {
    let path = dir.join(JOURNAL_FILE);
    File::options().read(true).append(true).open(&path).map_err(UndoError::io(&path))
}

/// Opens a journal with a shared `flock`, which keeps undo and retention away while it is in use.
pub fn open_for_recording(dir: &Path) -> Result<JournalFiles> {
    let log = open_journal_file(dir)?;
    let open = || {
        log.try_lock_shared()?;
        Ok(JournalFiles { log: log.into(), backups: File::open(dir.join(BACKUPS_DIR))?.into() })
    };
    open().map_err(UndoError::io(dir))
}

/// Every journal, starting with the one that changed a file most recently.
pub fn list_journals(env: &dyn UndoEnv) -> Vec<StoredJournal> {
    let dirs = files::list(&env.journals_dir()).into_iter();
    let mut journals: Vec<_> = dirs.filter_map(StoredJournal::at).collect();
    journals.sort_by_cached_key(|journal| {
        let last_change = journal.list_order().map_or(journal.mtime, |order| order.last_change);
        std::cmp::Reverse((last_change, journal.header.began))
    });
    journals
}

impl StoredJournal {
    fn at(dir: PathBuf) -> Option<Self> {
        let (file, mut line) = (File::open(dir.join(JOURNAL_FILE)).ok()?, String::new());
        BufReader::new((&file).take(MAX_HEADER_BYTES)).read_line(&mut line).ok()?;
        let mtime = file.metadata().and_then(|file| file.modified()).ok()?;
        Some(Self { header: serde_json::from_str(&line).ok()?, dir, mtime })
    }

    pub(crate) fn open(&self) -> Result<File> {
        open_journal_file(&self.dir)
    }

    /// Replays `file`, which comes from [`Self::open`].
    pub(crate) fn replay(&self, file: File) -> Result<JournalLog> {
        let (path, mut log) = (self.dir.join(JOURNAL_FILE), JournalLog::new(file));
        if self.header.format > FORMAT {
            return Err(UndoError::NewerFormat { path });
        }
        log.catch_up().map_err(UndoError::io(&path))?;
        Ok(log)
    }

    pub(crate) fn backups_dir(&self) -> PathBuf {
        self.dir.join(BACKUPS_DIR)
    }

    fn list_order(&self) -> Option<ListOrder> {
        files::load(&self.dir.join(ORDER_FILE)).ok()?
    }

    /// To be called before an undo appends to the journal. A failure is ignored, since a full disk
    /// must not stop the undo.
    pub(crate) fn keep_list_order(&self) {
        if self.list_order().is_none() {
            let _ = files::save(&self.dir.join(ORDER_FILE), &ListOrder { last_change: self.mtime });
        }
    }

    /// False if every path ended as it began. Such a journal is not offered for undo.
    pub fn has_lasting_change(&self) -> Result<bool> {
        if self.dir.join(SIZE_FILE).exists() {
            return Ok(true);
        }
        let log = self.replay(self.open()?)?;
        Ok(log.state().undo_has_begun || log.state().has_changes())
    }

    /// The first eight characters of the journal's ID, which `--activation` takes.
    pub fn short_id(&self) -> String {
        self.dir.file_name().unwrap_or_default().to_string_lossy().chars().take(8).collect()
    }

    /// When the activation made its first change.
    pub fn began(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_nanos(self.header.began.max(0) as u64)
    }
}
