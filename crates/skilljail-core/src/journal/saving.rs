//! Gets a file's content among the copies, by the cheapest way that is safe.

use std::io;
use std::os::fd::AsFd;
use std::path::Path;

use rustix::fs::{self, AtFlags};

use super::record::{Record, Stamp, State};
use super::{Journal, copy_file};

const OVER_CAP: &str =
    "the saved copies are at their cap; raise max_mb under [undo] in config.toml";

impl Journal {
    /// The name to save `file` under, unless it is saved already, or is the activation's own.
    fn wanted_copy(&self, file: &Stamp) -> Option<String> {
        self.log.story.unsaved.get(&file.inode).cloned()
    }

    fn has_room_for(&self, file: &Stamp) -> bool {
        self.log.story.saved_bytes.saturating_add(file.size) <= self.cap
    }

    pub(super) fn save(&mut self, path: &Path, file: &Stamp) {
        self.save_with(path, file, |journal, copy| {
            copy_file(&journal.tree.read(path)?, journal.copies.as_fd(), copy.as_ref())
        });
    }

    fn save_with(
        &mut self,
        path: &Path,
        file: &Stamp,
        make: impl FnOnce(&Self, &str) -> io::Result<()>,
    ) {
        let Some(copy) = self.wanted_copy(file) else { return };
        let made = if self.has_room_for(file) {
            make(self, &copy)
        } else {
            Err(io::Error::other(OVER_CAP))
        };
        let saved = Record::Saved { inode: file.inode, bytes: file.size };
        if let Err(error) = made.and_then(|()| self.log.append(vec![saved])) {
            let _ = fs::unlinkat(&self.copies, &copy, AtFlags::empty());
            let _ =
                self.log.append(vec![Record::Lost { inode: file.inode, why: error.to_string() }]);
            self.missed.add(path, error);
        }
    }

    /// A file that is losing its only name is given one among the copies, and so is never read.
    pub(super) fn removing<T>(&mut self, path: &Path, act: impl FnOnce() -> T) -> T {
        let Some(Some(file)) = self.touch(path) else { return act() };
        let Some(copy) = self.wanted_copy(&file) else { return act() };
        let link = |journal: &Self| -> io::Result<()> {
            let (parent, name) = journal.tree.parent(path)?;
            Ok(fs::linkat(parent, name, &journal.copies, &copy, AtFlags::empty())?)
        };
        // Through another name, the jail could go on to change what was saved.
        if file.is_shared() || !self.has_room_for(&file) || link(self).is_err() {
            self.save(path, &file);
            return act();
        }
        self.save_with(path, &file, |_, _| Ok(()));
        let outcome = act();
        if fs::statat(&self.copies, &copy, AtFlags::SYMLINK_NOFOLLOW)
            .is_ok_and(|kept| kept.st_nlink > 1)
        {
            let _ = fs::unlinkat(&self.copies, &copy, AtFlags::empty());
            let _ = self.log.append(vec![Record::Spared { inode: file.inode, copy }]);
        }
        outcome
    }

    /// Records a change after the fact. A file's content was kept in `folder`, under its copy's name.
    pub fn adopt(&mut self, path: &Path, before: State, folder: impl AsFd) {
        let _ = self.log.catch_up();
        match self.record(path, before) {
            Err(error) => self.missed.add(path, error),
            Ok(None) => {}
            Ok(Some(file)) => self.save_with(path, &file, |journal, copy| {
                Ok(fs::renameat(folder, file.copy(), &journal.copies, copy)?)
            }),
        }
    }
}
