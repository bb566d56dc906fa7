//! What must be recorded and backed up before each kind of change.

use std::path::Path;

use super::file_op::FileOp;
use super::moved_tree::TreeMove;
use super::record::JournalRecord;
use super::state::PathHistory;
use super::writer::Journal;
use crate::stat::{FileStat, InodeKind, PathState, is_directory};

impl Journal {
    /// Saves what `op` would destroy, and then calls `make`, which makes the change.
    ///
    /// `make` is always called. See [`Self::take_not_saved`] for what could not be saved.
    pub fn around<T>(&mut self, op: FileOp, make: impl FnOnce() -> T) -> T {
        let _ = self.log.catch_up();
        let (path, found) = match op {
            FileOp::Touch(path) => (path, self.record_current(path).flatten()),
            FileOp::Write(path) => (path, self.before_write(path)),
            FileOp::Link { from, to } => (from, self.record_both_paths(from, to)),
            FileOp::Remove(path) => return self.around_removal(path, make),
            FileOp::Move { from, to, exchange: false } => {
                return self.around_rename(from, to, make);
            }
            FileOp::Move { from, to, exchange: true } => {
                self.before_exchange(from, to);
                self.before_exchange(to, from);
                return make();
            }
        };
        let result = make();
        found.inspect(|file| self.follow_copy_up(path, file));
        result
    }

    /// overlayfs copies a file up from its lower layer at the first change of any kind, which gives
    /// it another birth time and perhaps another inode number. `file` is what should be at `path`.
    pub(super) fn follow_copy_up(&mut self, path: &Path, file: &FileStat) {
        if self.log.state().lacks_backup(file.inode)
            && let Ok(Some(now)) = self.stat(path)
            && (&now.kind, now.size) == (&file.kind, file.size)
            && now.inode != file.inode
            && !self.log.state().lacks_backup(now.inode)
        {
            let record = JournalRecord::SameFile { inode: now.inode, old_inode: file.inode };
            let _ = self.log.append(vec![record]).map_err(|error| self.not_saved.add(path, error));
        }
    }

    fn before_write(&mut self, path: &Path) -> PathState {
        let was_changing = self.changing.contains_key(path);
        let file = self.record_current(path)??;
        // A file is backed up before the jail first opens it for writing, under any of its names.
        // So if it has no backup yet, a process that has it open is outside the jail.
        let jail_has_it_closed = self.log.state().needs_backup.contains_key(&file.inode)
            || (!was_changing && file.kind == InodeKind::File && !file.is_hard_linked());
        if jail_has_it_closed && self.is_open_for_writing(path) == Some(true) {
            self.record_external_writer(path, file.inode);
        }
        self.prepare_for_writing(path, &file);
        Some(file)
    }

    /// Backs up `file`, and records its other hard links, whose content changes with it.
    pub(super) fn prepare_for_writing(&mut self, path: &Path, file: &FileStat) {
        if file.is_hard_linked() {
            let is_link = |history: &PathHistory| {
                history.after().is_some_and(|after| after.inode == file.inode)
            };
            let links = self.log.state().paths.iter().filter(|(_, history)| is_link(history));
            let links: Vec<_> =
                links.map(|(link, _)| link.clone()).filter(|it| self.roots.contains(it)).collect();
            links.iter().for_each(|link| drop(self.record_current(link)));
        }
        self.back_up(path, file);
    }

    /// Records the old and the new path of one file, and returns what is at the old one.
    pub(super) fn record_both_paths(&mut self, from: &Path, to: &Path) -> PathState {
        let found = self.record_current(from).flatten();
        if self.record_current(to).is_none() {
            found.iter().for_each(|file| self.back_up(from, file));
        }
        found
    }

    fn around_rename<T>(&mut self, from: &Path, to: &Path, make: impl FnOnce() -> T) -> T {
        let found = self.record_both_paths(from, to);
        let is_large = is_directory(&found) && self.record_tree(from, to, TreeMove::Rename);
        let result = self.around_removal(to, make);
        let has_failed = || matches!(self.roots.stat(from), Ok(Some(_)));
        match found {
            Some(_) if is_large && has_failed() => _ = self.record_tree(from, to, TreeMove::Revert),
            Some(file) if self.log.state().lacks_backup(file.inode) => {
                self.follow_copy_up(if has_failed() { from } else { to }, &file);
            }
            _ => {}
        }
        result
    }

    /// After an exchange and a copy-up, nothing would tell the two files apart, so each is backed up.
    fn before_exchange(&mut self, from: &Path, to: &Path) {
        match self.record_both_paths(from, to) {
            Some(dir) if dir.kind == InodeKind::Folder => {
                _ = self.record_tree(from, to, TreeMove::Exchange)
            }
            Some(file) => self.back_up(from, &file),
            None => {}
        }
    }
}
