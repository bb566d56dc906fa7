//! Adds a later turn's changes to a replayed state, as if one segment had recorded both turns.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::record::JournalRecord;
use super::state::{GRACE_NANOS, JournalState, PathHistory, PostState};
use crate::stat::{FileStat, Inode, InodeKind, PathState};

impl JournalState {
    /// Takes over what `later` says, and returns the records that have the same effect.
    ///
    /// `backups_dir` is where `later`'s backups are, if they are another journal's. The records
    /// cannot then be stored, since a stored record names only its own journal's backups.
    pub(crate) fn absorb(
        &mut self,
        later: &Self,
        backups_dir: Option<&Path>,
    ) -> Vec<JournalRecord> {
        let deleted = if self.undo_has_begun { self.unused_backups() } else { HashSet::new() };
        let mut hard_links: HashMap<Inode, Vec<PathBuf>> = HashMap::new();
        for (path, history) in &self.paths {
            if let Some(file) = history.after().filter(|file| file.is_hard_linked()) {
                hard_links.entry(file.inode).or_default().push(path.clone());
            }
        }
        let mut merge =
            Merge { state: self, later, backups_dir, deleted, hard_links, records: Vec::new() };
        let mut paths: Vec<_> = later.paths.iter().collect();
        paths.sort_by_key(|(path, history)| (history.since, *path));
        // An inode's backup can have been made under any of its paths, so all paths come first.
        let taken: Vec<_> = paths.into_iter().filter(|(path, it)| merge.path(path, it)).collect();
        for (path, history) in taken {
            history.versions().flatten().for_each(|file| merge.backup(file));
            merge.other_hard_links(path, history);
        }
        merge.inodes();
        merge.state.undo_has_begun |= later.undo_has_begun;
        merge.state.is_damaged |= later.is_damaged;
        merge.records
    }

    fn unused_backups(&self) -> HashSet<String> {
        let versions = self.paths.values().flat_map(PathHistory::versions).flatten();
        let in_use: HashSet<_> = versions.map(FileStat::backup_name).collect();
        self.backups.keys().filter(|name| !in_use.contains(*name)).cloned().collect()
    }
}

struct Merge<'a> {
    state: &'a mut JournalState,
    later: &'a JournalState,
    backups_dir: Option<&'a Path>,
    /// The names of backups that an undo has already used, and deleted.
    deleted: HashSet<String>,
    /// The paths at which the earlier turns left each hard-linked file.
    hard_links: HashMap<Inode, Vec<PathBuf>>,
    records: Vec<JournalRecord>,
}

impl Merge<'_> {
    fn push(&mut self, record: JournalRecord) {
        self.state.apply(record.clone());
        self.records.push(record);
    }

    /// The later turn knows a file that an undo recreated by its new inode.
    fn translate(&self, state: &PathState) -> PathState {
        state.clone().map(|stat| self.state.remap_inode(stat))
    }

    /// Whether the later turn found `path` as the earlier ones left it. It looked at time `at`.
    fn continues(&self, path: &Path, found: &PathState, at: i64) -> bool {
        let Some(earlier) = self.state.paths.get(path) else { return false };
        // A background process can write between one segment's last record and the next one's first.
        let stayed_open = earlier.after().zip(found.as_ref()).is_some_and(|(left, found)| {
            left.inode == found.inode
                && self.state.long_open.contains(&left.inode)
                && found.changed >= at.saturating_sub(GRACE_NANOS)
        });
        earlier.matches_after(found) || stayed_open
    }

    /// Returns false if the later turn says nothing of use about `path`.
    fn path(&mut self, path: &Path, history: &PathHistory) -> bool {
        let found = self.translate(history.first.as_ref().unwrap_or(&history.before));
        let continues = self.continues(path, &found, history.since);
        let is_unchanged = history.first.is_none() && !self.later.has_changed(history);
        if !continues && is_unchanged && self.state.paths.contains_key(path) {
            return false;
        }
        for (index, version) in history.versions().enumerate() {
            if index > 0 || !continues {
                self.start_history(path, self.translate(version), history.since);
            } else {
                self.push(JournalRecord::Modified { path: path.into(), at: history.since });
            }
            // The first version's backup must be claimed before the user's version takes its inode.
            version.iter().filter(|_| history.first.is_some()).for_each(|file| self.backup(file));
        }
        self.push(match &history.after {
            PostState::Known(state) => {
                JournalRecord::After { path: path.into(), state: self.translate(state) }
            }
            PostState::Changing(at) => JournalRecord::Modified { path: path.into(), at: *at },
        });
        true
    }

    fn start_history(&mut self, path: &Path, state: PathState, at: i64) {
        if let Some(file) = state.as_ref().filter(|file| self.deleted.remove(&file.backup_name())) {
            self.push(JournalRecord::BackupDropped {
                inode: file.inode,
                backup: file.backup_name(),
            });
        }
        self.push(JournalRecord::Before { path: path.into(), state, at });
    }

    /// Uses the later turn's backup of `file`, if the earlier content was until then in its inode.
    fn backup(&mut self, file: &FileStat) {
        let (name, inode) = (file.backup_name(), self.state.remapped(file.inode));
        if file.kind != InodeKind::File || !self.state.needs_backup.contains_key(&inode) {
            return;
        }
        if let Some(&bytes) = self.later.backups.get(&name) {
            let file = self.later.backup_file(&name);
            match self.backups_dir {
                Some(dir) => self.state.add_backup(inode, bytes, Some(dir.join(file))),
                None => {
                    let file = file.to_string_lossy().into();
                    self.push(JournalRecord::BackupAt { inode, bytes, file });
                }
            }
        } else if let Some(cause) = self.later.failed_backups.get(&name) {
            let (why, cause) = (cause.to_string(), Some(cause.clone()));
            self.push(JournalRecord::BackupFailed { inode, why, cause });
        }
    }

    /// A write to `path` also changed the file's other names, which the later turn did not know of.
    fn other_hard_links(&mut self, path: &Path, history: &PathHistory) {
        let (found, left) = (self.translate(&history.before), history.after().cloned());
        let Some(left) = self.translate(&left) else { return };
        for link in self.hard_links.remove(&left.inode).unwrap_or_default() {
            if link != path
                && !self.later.paths.contains_key(&link)
                && self.continues(&link, &found, history.since)
            {
                self.push(JournalRecord::After {
                    path: link.as_path().into(),
                    state: Some(left.clone()),
                });
            }
        }
    }

    /// Takes over what the later turn says about inodes, whatever their paths.
    fn inodes(&mut self) {
        let later = self.later;
        for &inode in &later.external_writers {
            self.push(JournalRecord::ExternalWriter { inode: self.state.remapped(inode) });
        }
        for &inode in &later.long_open {
            self.push(JournalRecord::LongOpen { inode: self.state.remapped(inode) });
        }
        for (&inode, xattrs) in &later.xattrs {
            let (inode, xattrs) = (self.state.remapped(inode), xattrs.clone());
            if !self.state.xattrs.contains_key(&inode) {
                self.push(JournalRecord::HadXattrs { inode, xattrs });
            }
        }
        for (&inode, &old_inode) in &later.inode_remap {
            self.push(JournalRecord::SameFile { inode, old_inode });
        }
    }
}
