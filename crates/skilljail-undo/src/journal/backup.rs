//! Gets a file's content into the backup directory: by a hard link where that is safe, else a copy.

use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use rustix::fs::{self, AtFlags};

use super::record::JournalRecord;
use super::writer::Journal;
use crate::copy::copy_file;
use crate::failure::Failure;
use crate::stat::{FileStat, PathState};

impl Journal {
    /// The name and the file for `file`'s backup. `None` if it has one, or if this turn created it.
    fn needed_backup(&self, file: &FileStat) -> Option<(String, PathBuf)> {
        let name = self.log.state().needs_backup.get(&file.inode)?;
        Some((name.clone(), self.log.state().backup_file(name)))
    }

    fn has_room_for(&self, file: &FileStat) -> bool {
        self.log.state().backup_bytes.saturating_add(file.size) <= self.max_backup_bytes
    }

    pub(super) fn back_up(&mut self, path: &Path, file: &FileStat) {
        self.back_up_with(path, file, |journal, name| {
            copy_file(&journal.roots.open_file(path)?, journal.backups.as_fd(), name.as_ref())
        });
    }

    /// Has `create` make the backup, if one is needed and fits, and records how that went.
    fn back_up_with(
        &mut self,
        path: &Path,
        file: &FileStat,
        create: impl FnOnce(&Self, &Path) -> io::Result<()>,
    ) {
        let Some((_, name)) = self.needed_backup(file) else { return };
        let inode = file.inode;
        let created = if self.has_room_for(file) {
            create(self, &name)
        } else {
            Err(Failure::BackupsFull.into())
        };
        let record = JournalRecord::BackedUp { inode, bytes: file.size };
        if let Err(error) = created.and_then(|()| self.log.append(vec![record])) {
            let failure = Failure::from(error);
            let (why, cause) = (failure.to_string(), Some(failure.clone()));
            let _ = fs::unlinkat(&self.backups, &name, AtFlags::empty());
            let _ = self.log.append(vec![JournalRecord::BackupFailed { inode, why, cause }]);
            self.not_saved.add(path, failure);
        }
    }

    /// Calls `remove`, which unlinks or replaces `path`.
    ///
    /// A file that is losing its only name is hard-linked into the backups, so nothing is copied.
    pub(super) fn around_removal<T>(&mut self, path: &Path, remove: impl FnOnce() -> T) -> T {
        let Some(Some(file)) = self.record_current(path) else { return remove() };
        let Some((name, backup)) = self.needed_backup(&file) else { return remove() };
        let link = |journal: &Self| -> io::Result<()> {
            let (parent, name) = journal.roots.parent(path)?;
            Ok(fs::linkat(parent, name, &journal.backups, &backup, AtFlags::empty())?)
        };
        // If the file has another name, the jail could use that to change a linked backup.
        if file.is_hard_linked() || !self.has_room_for(&file) || link(self).is_err() {
            self.back_up(path, &file);
            return remove();
        }
        self.back_up_with(path, &file, |_, _| Ok(()));
        let result = remove();
        // The same holds if the removal failed, so the backup must go.
        let stat = fs::statat(&self.backups, &backup, AtFlags::SYMLINK_NOFOLLOW);
        if stat.is_ok_and(|stat| stat.st_nlink > 1) {
            let _ = fs::unlinkat(&self.backups, &backup, AtFlags::empty());
            let record = JournalRecord::BackupDropped { inode: file.inode, backup: name };
            let _ = self.log.append(vec![record]);
        }
        result
    }

    /// Records a change that has already been made. If `before` is a regular file, its content is
    /// moved from `snapshot_dir`, where it is under its [`FileStat::backup_name`].
    pub fn record_past_change(&mut self, path: &Path, before: PathState, snapshot_dir: impl AsFd) {
        let _ = self.log.catch_up();
        if !self.roots.contains(path) {
            return self.not_saved.add(path, Failure::OutsideRoots);
        }
        match self.record_before(path, before) {
            Err(error) => self.not_saved.add(path, error),
            Ok(None) => {}
            Ok(Some(file)) => self.back_up_with(path, &file, |journal, name| {
                Ok(fs::renameat(snapshot_dir, file.backup_name(), &journal.backups, name)?)
            }),
        }
    }
}
