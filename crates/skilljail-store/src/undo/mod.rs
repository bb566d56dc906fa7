//! Undo: a journal and saved copies for each activation that changed a file, and putting them back.
//!
//! ```text
//! undo/ID/journal.jsonl   a header, and then the records of `skilljail_core::journal`
//! undo/ID/copies/         earlier contents
//! undo/ID/weight.json     its size, once it holds a lasting change
//! undo/ID/place.json      when it last changed a file, once an undo has written to its journal
//! ```

mod file_tools;
mod item;
mod keeper;
mod placing;
mod plan;
mod repositories;
mod restore;
mod retention;
mod snapshot;
mod succession;
mod writers;

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use skilljail_core::input::entries;
use skilljail_core::journal::{FORMAT, Header, Log};

pub use item::{Action, Item, Verdict};
pub use keeper::Keeper;
pub use snapshot::{NoUndo, Snapshot};

use crate::{Result, Store, StoreError, stored};

const JOURNAL: &str = "journal.jsonl";
const COPIES: &str = "copies";
const PLACE: &str = "place.json";
const MAX_HEADER_BYTES: u64 = 64 << 10;

/// The `[undo]` table of `config.toml`.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub enabled: bool,
    pub max_mb: u64,
    pub keep_days: u32,
}

impl Default for Settings {
    fn default() -> Self {
        Self { enabled: true, max_mb: 2048, keep_days: 7 }
    }
}

impl Settings {
    fn cap(&self) -> u64 {
        self.max_mb.saturating_mul(1 << 20)
    }
}

/// An activation that has a journal.
pub struct Activation {
    pub header: Header,
    folder: PathBuf,
    /// When its journal was last written, even by an undo.
    written: SystemTime,
}

#[derive(Serialize, Deserialize)]
struct Place {
    last_change: SystemTime,
}

fn open_journal(folder: &Path) -> Result<File> {
    let path = folder.join(JOURNAL);
    File::options().read(true).append(true).open(&path).map_err(StoreError::io(&path))
}

impl Activation {
    fn at(folder: PathBuf) -> Option<Self> {
        let (file, mut line) = (File::open(folder.join(JOURNAL)).ok()?, String::new());
        BufReader::new((&file).take(MAX_HEADER_BYTES)).read_line(&mut line).ok()?;
        let written = file.metadata().and_then(|file| file.modified()).ok()?;
        Some(Self { header: serde_json::from_str(&line).ok()?, folder, written })
    }

    fn read(&self, file: File) -> Result<Log> {
        let (path, mut log) = (self.folder.join(JOURNAL), Log::new(file));
        if self.header.format > FORMAT {
            return Err(StoreError::file(&path, "a newer SkillJail wrote it", "update SkillJail"));
        }
        log.catch_up().map_err(StoreError::io(&path))?;
        Ok(log)
    }

    fn place(&self) -> Option<Place> {
        stored::load(&self.folder.join(PLACE), "").ok()?
    }

    /// To be called before an undo writes to the journal. A full disk must not stop the undo.
    fn keep_place(&self) {
        if self.place().is_none() {
            let _ = stored::save(&self.folder.join(PLACE), &Place { last_change: self.written });
        }
    }

    /// False for one whose changes all came to nothing, which therefore displaces no other.
    pub fn counts(&self) -> Result<bool> {
        if self.folder.join(retention::WEIGHT).exists() {
            return Ok(true);
        }
        let story = self.read(open_journal(&self.folder)?)?.story;
        Ok(story.undo_has_begun || story.has_changes())
    }

    /// Enough of its folder's name to tell it from the others.
    pub fn id(&self) -> String {
        self.folder.file_name().unwrap_or_default().to_string_lossy().chars().take(8).collect()
    }

    /// When its first change was made, in UTC.
    pub fn began(&self) -> String {
        let since = std::time::Duration::from_nanos(self.header.began.max(0) as u64);
        humantime::format_rfc3339_seconds(SystemTime::UNIX_EPOCH + since).to_string()
    }
}

impl Store<'_> {
    /// The one that changed a file last comes first.
    pub fn activations(&self) -> Vec<Activation> {
        let mut found: Vec<_> =
            entries(self.path("undo")).into_iter().filter_map(Activation::at).collect();
        found.sort_by_cached_key(|one| {
            let last_change = one.place().map_or(one.written, |place| place.last_change);
            std::cmp::Reverse((last_change, one.header.began))
        });
        found
    }
}
