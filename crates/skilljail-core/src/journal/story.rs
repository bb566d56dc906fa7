//! What a journal's records add up to.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;

use super::record::{Inode, Kind, Record, Stamp, State};

/// When a writer was killed, a change this soon after its last record is taken for the skill's.
const GRACE_NANOSECONDS: i64 = 2_000_000_000;

#[derive(Debug)]
enum Left {
    As(State),
    /// It was changing at this time.
    Unsettled(i64),
}

#[derive(Debug)]
pub struct Entry {
    pub before: State,
    left: Left,
    /// When it stopped being `before`, or when an undo last began on it.
    pub since: i64,
    /// What it was at first, if the user changed it between two changes of the skill's.
    pub first: Option<State>,
    /// An undo has begun on it.
    pub is_claimed: bool,
}

impl Entry {
    /// What the skill left there, if that is known and was anything.
    pub fn left(&self) -> Option<&Stamp> {
        match &self.left {
            Left::As(state) => state.as_ref(),
            Left::Unsettled(_) => None,
        }
    }

    /// False if its writer was still at work, or was killed.
    pub fn is_settled(&self) -> bool {
        matches!(self.left, Left::As(_))
    }

    pub fn is_as_left(&self, now: &State) -> bool {
        match (&self.left, now) {
            (Left::As(Some(left)), Some(now)) => now.is_still(left),
            (Left::As(left), now) => left.is_none() && now.is_none(),
            (Left::Unsettled(at), Some(now)) if now.kind != Kind::Folder => {
                now.changed <= at + GRACE_NANOSECONDS
            }
            (Left::Unsettled(_), _) => true,
        }
    }
}

#[derive(Debug, Default)]
pub struct Story {
    pub entries: HashMap<PathBuf, Entry>,
    /// Files that still hold their earlier content themselves, each with the name for its copy.
    pub(super) unsaved: HashMap<Inode, String>,
    /// The size of each copy.
    pub saved: HashMap<String, u64>,
    pub saved_bytes: u64,
    /// Why each copy that was needed is missing.
    pub lost: HashMap<String, String>,
    /// Files that a program outside the jail has had open for writing.
    pub contested: HashSet<Inode>,
    /// Files that stayed open for long enough that one could have come and gone.
    pub lingered: HashSet<Inode>,
    /// For each file that an undo has made anew, the inode by which the journal knows it.
    heirs: HashMap<Inode, Inode>,
    pub owed: BTreeMap<PathBuf, u32>,
    pub has_ended: bool,
    pub undo_has_begun: bool,
}

impl Story {
    pub(super) fn apply(&mut self, record: Record) {
        match record {
            Record::Was { path, state, at } => {
                let earlier = self.entries.remove(&path.0).filter(|entry| self.has_changed(entry));
                let first = earlier.map(|entry| entry.first.unwrap_or(entry.before));
                if let Some(file) = state.as_ref().filter(|found| found.kind == Kind::File) {
                    let copy = Some(file.copy()).filter(|copy| !self.saved.contains_key(copy));
                    self.unsaved.extend(copy.map(|copy| (file.inode, copy)));
                }
                let left = Left::Unsettled(at);
                self.entries.insert(
                    path.0,
                    Entry { before: state, left, since: at, first, is_claimed: false },
                );
            }
            Record::Again { path, at } => {
                self.change(&path.0, |entry| entry.left = Left::Unsettled(at))
            }
            Record::Left { path, state } => {
                self.change(&path.0, |entry| entry.left = Left::As(state))
            }
            Record::Saved { inode, bytes } => {
                self.saved_bytes += bytes;
                self.saved.extend(self.unsaved.remove(&inode).map(|copy| (copy, bytes)));
            }
            Record::Spared { inode, copy } => {
                self.saved_bytes -= self.saved.remove(&copy).unwrap_or(0);
                self.unsaved.insert(inode, copy);
            }
            Record::Lost { inode, why } => {
                self.lost.extend(self.unsaved.remove(&inode).map(|copy| (copy, why)));
            }
            Record::Contested { inode } => drop(self.contested.insert(inode)),
            Record::Lingered { inode } => drop(self.lingered.insert(inode)),
            Record::Ended => self.has_ended = true,
            Record::Undoing { path, at } => {
                self.undo_has_begun = true;
                self.change(&path.0, |entry| (entry.is_claimed, entry.since) = (true, at));
            }
            Record::Undone { path } => drop(self.entries.remove(&path.0)),
            Record::Restored { path, state, was } => {
                self.heirs.insert(state.inode, self.heirs.get(&was).copied().unwrap_or(was));
                let left = Left::As(Some(self.recognise(state)));
                self.change(&path.0, |entry| entry.left = left);
            }
            Record::Owed { path, mode: Some(mode) } => drop(self.owed.insert(path.0, mode)),
            Record::Owed { path, mode: None } => drop(self.owed.remove(&path.0)),
        }
    }

    fn change(&mut self, path: &PathBuf, change: impl FnOnce(&mut Entry)) {
        self.entries.get_mut(path).map(change);
    }

    /// `found`, with the inode by which the journal knows it.
    pub fn recognise(&self, found: Stamp) -> Stamp {
        Stamp { inode: self.heirs.get(&found.inode).copied().unwrap_or(found.inode), ..found }
    }

    /// Whether the content that `file` had is still in its own inode, under whatever name.
    pub fn is_in_place(&self, file: &Stamp) -> bool {
        self.unsaved.get(&file.inode).is_some_and(|copy| *copy == file.copy())
    }

    /// Whether `now` is known to be `before`, with no need to read it.
    pub fn is_same(&self, before: &State, now: &State) -> bool {
        let (Some(before), Some(now)) = (before, now) else { return before == now };
        // The jail can set a file's size and mtime back, so they alone prove nothing.
        let has_content = || {
            before.inode == now.inode && (before.changed == now.changed || self.is_in_place(before))
        };
        before.looks_like(now) && (before.kind != Kind::File || has_content())
    }

    /// False for a lock file that came and went, and for a change that was refused.
    pub fn has_changed(&self, entry: &Entry) -> bool {
        !matches!(&entry.left, Left::As(left) if self.is_same(&entry.before, left))
    }

    pub fn has_changes(&self) -> bool {
        self.entries.values().any(|entry| self.has_changed(entry))
    }
}
