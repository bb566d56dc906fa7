//! Gets a file's content into the backup directory: by a hard link where that is safe, else a copy.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use rustix::fs::{self, AtFlags};

use super::record::{JournalRecord, is_build_backup};
use super::writer::Journal;
use crate::copy::{copy_file, stored_size};
use crate::failure::Failure;
use crate::stat::{FileStat, Inode, PathState};
use crate::xattrs::Xattrs;

/// A smaller file is charged its whole size, which saves asking about its holes.
const MIN_SPARSE_BYTES: u64 = 64 << 10;

/// A backup that is about to be made.
pub(super) struct NewBackup {
    name: String,
    /// Relative to the directory of backups.
    file: PathBuf,
    pub bytes: u64,
}

/// The record that keeps the attributes of a copied file, which its copy's file system may not.
pub(crate) fn xattrs_record(inode: Inode, file: &File) -> Option<JournalRecord> {
    let xattrs = Xattrs::to_record(file);
    (!xattrs.is_empty()).then_some(JournalRecord::HadXattrs { inode, xattrs })
}

impl Journal {
    /// `None` if `file` has a backup, or if this turn created it.
    fn needed_backup(&mut self, path: &Path, file: &FileStat) -> Option<NewBackup> {
        let name = self.log.state().needs_backup.get(&file.inode)?.clone();
        Some(self.new_backup(path, file, name))
    }

    pub(super) fn new_backup(&mut self, path: &Path, file: &FileStat, name: String) -> NewBackup {
        let state = self.log.state();
        // Source that has been moved into a build directory is still source.
        let was_here = state.paths.get(path).is_none_or(|history| {
            history.before.as_ref().is_some_and(|before| before.inode == file.inode)
        });
        let is_build_output = was_here && self.build_output.contains(&self.roots, path);
        let measure =
            || self.roots.open_file(path).ok()?.metadata().ok().filter(|it| it.len() == file.size);
        let measured = (file.size >= MIN_SPARSE_BYTES).then(measure).flatten();
        let bytes = measured.as_ref().map_or(file.size, stored_size);
        NewBackup { file: state.new_backup_file(&name, is_build_output), name, bytes }
    }

    /// Whether `backup` fits, beside `reserved` bytes that have no record yet.
    pub(super) fn check_room(&self, backup: &NewBackup, reserved: u64) -> Result<(), Failure> {
        let (used, needed) = (self.usage(), backup.bytes.saturating_add(reserved));
        let fits = |used: u64, room: u64| used.saturating_add(needed) <= room;
        if !is_build_backup(&backup.file) {
            return fits(used.source, self.room.source).then_some(()).ok_or(Failure::BackupsFull);
        }
        let has_room = fits(used.build, self.room.build) && fits(used.backups(), self.room.source);
        has_room.then_some(()).ok_or(Failure::BuildOutput)
    }

    pub(super) fn back_up(&mut self, path: &Path, file: &FileStat) {
        let Some(backup) = self.needed_backup(path, file) else { return };
        self.back_up_with(path, file, &backup, |journal| {
            let source = journal.roots.open_file(path)?;
            if !journal.early_copies.take_copy(file, &backup.file) {
                copy_file(&source, journal.backups.as_fd(), backup.file.as_ref())?;
            }
            journal.log.append(Vec::from_iter(xattrs_record(file.inode, &source)))
        });
    }

    /// Has `create` make the backup, if it fits, and records how that went.
    fn back_up_with(
        &mut self,
        path: &Path,
        file: &FileStat,
        backup: &NewBackup,
        create: impl FnOnce(&mut Self) -> io::Result<()>,
    ) {
        let (inode, bytes) = (file.inode, backup.bytes);
        let created = self.check_room(backup, 0).map_err(Into::into).and_then(|()| create(self));
        let record = match is_build_backup(&backup.file) {
            true => {
                JournalRecord::BackupAt { inode, bytes, file: backup.file.to_string_lossy().into() }
            }
            false => JournalRecord::BackedUp { inode, bytes },
        };
        if let Err(error) = created.and_then(|()| self.log.append(vec![record])) {
            let failure = Failure::from(error);
            let (why, cause) = (failure.to_string(), Some(failure.clone()));
            let _ = fs::unlinkat(&self.backups, &backup.file, AtFlags::empty());
            let _ = self.log.append(vec![JournalRecord::BackupFailed { inode, why, cause }]);
            self.not_saved.add(path, failure);
        }
    }

    /// Calls `remove`, which unlinks or replaces `path`.
    ///
    /// A file that is losing its only name is hard-linked into the backups, so nothing is copied.
    pub(super) fn around_removal<T>(&mut self, path: &Path, remove: impl FnOnce() -> T) -> T {
        let Some(Some(file)) = self.record_current(path) else { return remove() };
        let Some(backup) = self.needed_backup(path, &file) else { return remove() };
        let link = |journal: &Self| -> io::Result<()> {
            let (parent, name) = journal.roots.parent(path)?;
            Ok(fs::linkat(parent, name, &journal.backups, &backup.file, AtFlags::empty())?)
        };
        // If the file has another name, the jail could use that to change a linked backup.
        if file.is_hard_linked() || self.check_room(&backup, 0).is_err() || link(self).is_err() {
            self.back_up(path, &file);
            return remove();
        }
        self.back_up_with(path, &file, &backup, |_| Ok(()));
        let result = remove();
        // If the removal failed, the jail still has a name for the linked backup, which must go.
        let stat = fs::statat(&self.backups, &backup.file, AtFlags::SYMLINK_NOFOLLOW);
        if stat.is_ok_and(|stat| stat.st_nlink > 1) {
            let _ = fs::unlinkat(&self.backups, &backup.file, AtFlags::empty());
            let record = JournalRecord::BackupDropped { inode: file.inode, backup: backup.name };
            let _ = self.log.append(vec![record]);
            self.follow_copy_up(path, &file);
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
            Ok(Some(file)) => {
                let Some(backup) = self.needed_backup(path, &file) else { return };
                self.back_up_with(path, &file, &backup, |journal| {
                    let from = file.backup_name();
                    Ok(fs::renameat(snapshot_dir, from, &journal.backups, &backup.file)?)
                });
            }
        }
    }
}
