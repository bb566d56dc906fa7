//! What must be recorded and backed up before each kind of change.

use std::path::Path;

use super::file_op::FileOp;
use super::state::PathHistory;
use super::writer::Journal;
use crate::stat::{FileStat, InodeKind};

impl Journal {
    /// Saves what `op` would destroy, and then calls `make`, which makes the change.
    ///
    /// `make` is always called. See [`Self::take_not_saved`] for what could not be saved.
    pub fn around<T>(&mut self, op: FileOp, make: impl FnOnce() -> T) -> T {
        let _ = self.log.catch_up();
        match op {
            FileOp::Touch(path) => drop(self.record_current(path)),
            FileOp::Write(path) => self.before_write(path),
            FileOp::Link { from, to } => drop([from, to].map(|path| self.record_current(path))),
            FileOp::Remove(path) => return self.around_removal(path, make),
            FileOp::Move { from, to, exchange } => {
                self.before_rename(from, to);
                if !exchange {
                    return self.around_removal(to, make);
                }
                self.before_rename(to, from);
            }
        }
        make()
    }

    fn before_write(&mut self, path: &Path) {
        let was_changing = self.changing.contains_key(path);
        let Some(Some(file)) = self.record_current(path) else { return };
        // A file is backed up before the jail first opens it for writing, under any of its names.
        // So if it has no backup yet, a process that has it open is outside the jail.
        let jail_has_it_closed = self.log.state().needs_backup.contains_key(&file.inode)
            || (!was_changing && file.kind == InodeKind::File && !file.is_hard_linked());
        if jail_has_it_closed && self.is_open_for_writing(path) == Some(true) {
            self.record_external_writer(path, file.inode);
        }
        self.prepare_for_writing(path, &file);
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

    /// Records both names of everything that moves. Undo finds each file again by its inode, so a
    /// backup is needed only when the new name could not be recorded.
    fn before_rename(&mut self, from: &Path, to: &Path) {
        let mut pending = vec![(from.to_owned(), to.to_owned())];
        while let Some((from, to)) = pending.pop() {
            let moved = self.record_current(&from).flatten();
            let is_tracked = self.record_current(&to).is_some();
            match moved {
                Some(dir) if dir.kind == InodeKind::Folder => match self.roots.list(&from) {
                    Ok(names) => {
                        pending.extend(names.iter().map(|name| (from.join(name), to.join(name))));
                    }
                    Err(error) => self.not_saved.add(&from, error),
                },
                Some(file) if !is_tracked => self.back_up(&from, &file),
                _ => {}
            }
        }
    }
}
