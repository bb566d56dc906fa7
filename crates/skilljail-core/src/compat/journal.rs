//! The released journal API, as aliases of and wrappers around the `skilljail-undo` crate.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::mem::swap;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
pub use skilljail_undo::journal::{
    Checkpoint as Moment, FORMAT, FileOp as Step, Header, OpenFile as StillOpen,
    PathHistory as Entry,
};
use skilljail_undo::journal::{JournalFiles, JournalLog, JournalState};
pub use skilljail_undo::{
    FileStat as Stamp, HasWriter, Inode, InodeKind as Kind, PathState as State, RawPath as Name,
    clone_file, copy_file, now_nanos as now,
};
use skilljail_undo::{NotSaved, RootDirs};

use crate::text::{listed, printable};

/// `JournalRecord` under the released variant names. The two have the same JSON.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Record {
    Was {
        path: Name,
        state: State,
        at: i64,
    },
    Again {
        path: Name,
        at: i64,
    },
    Left {
        path: Name,
        state: State,
    },
    Saved {
        inode: Inode,
        bytes: u64,
    },
    Spared {
        inode: Inode,
        copy: String,
    },
    Lost {
        inode: Inode,
        why: String,
    },
    Contested {
        inode: Inode,
    },
    Lingered {
        inode: Inode,
    },
    Ended,
    Undoing {
        path: Name,
        #[serde(default)]
        at: i64,
    },
    Undone {
        path: Name,
    },
    Restored {
        path: Name,
        state: Stamp,
        was: Inode,
    },
    Owed {
        path: Name,
        mode: Option<u32>,
    },
}

/// A `JournalState`, under the released field names.
#[derive(Debug, Default)]
pub struct Story {
    pub entries: HashMap<PathBuf, Entry>,
    pub saved: HashMap<String, u64>,
    pub saved_bytes: u64,
    pub lost: HashMap<String, String>,
    pub contested: HashSet<Inode>,
    pub lingered: HashSet<Inode>,
    pub owed: BTreeMap<PathBuf, u32>,
    pub has_ended: bool,
    pub undo_has_begun: bool,
    /// The fields that are not above.
    state: JournalState,
    holds_state: bool,
}

impl Story {
    /// Moves `state` in. Copying it for each call would make recording take quadratic time.
    fn borrow_from(&mut self, state: &mut JournalState) {
        self.swap(state);
        let lost = self.state.failed_backups.iter();
        self.lost = lost.map(|(name, cause)| (name.clone(), cause.to_string())).collect();
        self.saved_bytes = self.state.backup_bytes;
        (self.has_ended, self.undo_has_begun) = (self.state.has_ended, self.state.undo_has_begun);
    }

    /// Moves the state back, if [`Self::borrow_from`] has taken it.
    fn give_back(&mut self, state: &mut JournalState) {
        if self.holds_state {
            self.swap(state);
        }
    }

    fn swap(&mut self, state: &mut JournalState) {
        if self.holds_state {
            swap(&mut self.state, state);
        }
        swap(&mut self.entries, &mut state.paths);
        swap(&mut self.saved, &mut state.backups);
        swap(&mut self.contested, &mut state.external_writers);
        swap(&mut self.lingered, &mut state.long_open);
        swap(&mut self.owed, &mut state.pending_modes);
        if !self.holds_state {
            swap(&mut self.state, state);
        }
        self.holds_state = !self.holds_state;
    }

    pub fn recognise(&self, found: Stamp) -> Stamp {
        self.state.remap_inode(found)
    }

    pub fn is_in_place(&self, file: &Stamp) -> bool {
        self.state.is_in_place(file)
    }

    pub fn is_same(&self, before: &State, now: &State) -> bool {
        self.state.is_same(before, now)
    }

    pub fn has_changed(&self, entry: &Entry) -> bool {
        self.state.has_changed(entry)
    }

    pub fn has_changes(&self) -> bool {
        self.entries.values().any(|entry| self.has_changed(entry))
    }
}

/// Wraps a `JournalLog`.
pub struct Log {
    log: JournalLog,
    pub story: Story,
}

impl Log {
    pub fn new(file: File) -> Self {
        Self { log: JournalLog::new(file), story: Story::default() }
    }

    pub fn length(&self) -> u64 {
        self.log.length()
    }

    fn with<T>(&mut self, call: impl FnOnce(&mut JournalLog) -> T) -> T {
        self.story.give_back(self.log.state_mut());
        let result = call(&mut self.log);
        self.story.borrow_from(self.log.state_mut());
        result
    }

    pub fn catch_up(&mut self) -> io::Result<()> {
        self.with(JournalLog::catch_up)
    }

    pub fn append(&mut self, records: Vec<Record>) -> io::Result<()> {
        let records = serde_json::from_slice(&serde_json::to_vec(&records)?)?;
        self.with(|log| log.append(records))
    }
}

/// Wraps a `RootDirs` whose one root is `/`.
pub struct Tree(RootDirs);

impl From<OwnedFd> for Tree {
    fn from(root: OwnedFd) -> Self {
        Self(RootDirs::from_host_root(root))
    }
}

impl Tree {
    pub fn host() -> io::Result<Self> {
        RootDirs::whole_host().map(Self)
    }

    pub fn into_root(self) -> OwnedFd {
        self.0.into_first_fd().expect("a `Tree` is always made with one root")
    }

    pub fn look(&self, path: &Path) -> io::Result<State> {
        self.0.stat(path)
    }

    pub fn read(&self, path: &Path) -> io::Result<File> {
        self.0.open_file(path)
    }

    pub fn list(&self, folder: &Path) -> io::Result<Vec<OsString>> {
        self.0.list(folder)
    }

    pub fn parent<'a>(&self, path: &'a Path) -> io::Result<(OwnedFd, &'a OsStr)> {
        self.0.parent(path)
    }

    pub fn set_mode(&self, path: &Path, mode: u32) -> io::Result<()> {
        self.0.set_mode(path, mode)
    }
}

/// `JournalFiles`, with a descriptor on `/`.
pub struct Handles {
    pub root: OwnedFd,
    pub log: OwnedFd,
    pub copies: OwnedFd,
}

/// `NotSaved`, as text.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Missed {
    count: usize,
    first: Vec<String>,
    reason: String,
}

impl From<NotSaved> for Missed {
    fn from(not_saved: NotSaved) -> Self {
        let mut missed = Self::default();
        missed.merge(not_saved);
        missed
    }
}

impl Missed {
    fn merge(&mut self, not_saved: NotSaved) {
        let Some(cause) = not_saved.cause else { return };
        not_saved.first.iter().for_each(|path| self.add(path, &cause));
        self.count += not_saved.count - not_saved.first.len();
    }

    pub fn add(&mut self, path: &Path, reason: impl ToString) {
        let name = printable(path.display());
        if self.count == 0 {
            self.reason = printable(reason.to_string());
        }
        if !self.first.contains(&name) {
            self.count += 1;
            self.first.extend((self.first.len() < 3).then_some(name));
        }
    }

    pub fn note(&self) -> Option<String> {
        let rest = match self.count - self.first.len() {
            0 => String::new(),
            rest => format!(" and {rest} more"),
        };
        let names = listed(&self.first, self.first.len());
        (self.count > 0).then(|| {
            format!(
                "skilljail: not saved, so undo cannot bring back {names}{rest}: {}",
                self.reason
            )
        })
    }
}

/// Wraps the `Journal` of `skilljail-undo`.
pub struct Journal {
    journal: skilljail_undo::journal::Journal,
    story: Story,
    pub missed: Missed,
}

impl Journal {
    pub fn new(Handles { root, log, copies }: Handles, cap: u64) -> Self {
        let (files, roots) =
            (JournalFiles { log, backups: copies }, RootDirs::from_host_root(root));
        let journal = skilljail_undo::journal::Journal::new(files, Arc::new(roots), cap);
        Self { journal, story: Story::default(), missed: Missed::default() }
    }

    fn with<T>(&mut self, call: impl FnOnce(&mut skilljail_undo::journal::Journal) -> T) -> T {
        self.story.give_back(self.journal.state_mut());
        let result = call(&mut self.journal);
        self.missed.merge(self.journal.take_not_saved());
        result
    }

    pub fn asking(self, has_writer: HasWriter) -> Self {
        Self { journal: self.journal.with_writer_check(has_writer), ..self }
    }

    pub fn only_for(self, paths: &[PathBuf]) -> Self {
        Self { journal: self.journal.only_for(paths), ..self }
    }

    pub fn story(&mut self) -> &Story {
        self.with(|journal| _ = journal.state());
        self.story.borrow_from(self.journal.state_mut());
        &self.story
    }

    pub fn bytes(&self) -> u64 {
        // Whichever of the two does not hold the state counts no backups.
        self.journal.bytes() + self.story.state.backup_bytes
    }

    pub fn is_settled(&self) -> bool {
        !self.journal.needs_checkpoint()
    }

    pub fn around<T>(&mut self, step: Step, act: impl FnOnce() -> T) -> T {
        self.with(|journal| journal.around(step, act))
    }

    pub fn adopt(&mut self, path: &Path, before: State, folder: impl AsFd) {
        self.with(|journal| journal.record_past_change(path, before, folder));
    }

    pub fn settle(&mut self, moment: Moment) {
        self.with(|journal| journal.checkpoint(moment));
    }

    pub fn settle_announced(&mut self, paths: &[PathBuf]) {
        self.with(|journal| journal.checkpoint_paths(paths));
    }

    pub fn put_down(&mut self) -> Vec<StillOpen> {
        self.with(|journal| journal.close())
    }

    pub fn take_on(&mut self, files: Vec<StillOpen>) {
        self.with(|journal| journal.adopt_open_files(files));
    }
}
