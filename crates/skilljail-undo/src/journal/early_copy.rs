//! Copies a large file on a thread of its own, ahead of the change that needs the backup.
//!
//! The broker holds back only that change, and asks again until the copy is there. The copy becomes
//! the backup only if the file has not changed meanwhile.

use std::collections::HashMap;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::thread::{self, JoinHandle};

use rustix::fs::{self, AtFlags};

use super::file_op::FileOp;
use super::writer::Journal;
use crate::copy::copy_file;
use crate::stat::{FileStat, Inode, InodeKind};

/// The most copies that are made at once.
const MAX_THREADS: usize = 4;

#[derive(Default)]
pub(super) struct EarlyCopies(HashMap<Inode, EarlyCopy>);

struct EarlyCopy {
    /// The file, as it was when the copy began.
    of: FileStat,
    bytes: u64,
    thread: JoinHandle<io::Result<UnrecordedFile>>,
}

/// A file among the backups that no record names. It is removed when this is dropped.
struct UnrecordedFile {
    dir: OwnedFd,
    name: PathBuf,
}

impl Drop for UnrecordedFile {
    fn drop(&mut self) {
        let _ = fs::unlinkat(&self.dir, &self.name, AtFlags::empty());
    }
}

impl EarlyCopies {
    /// Renames the copy of `file` to `backup`. False if there is none that is up to date.
    pub fn take_copy(&mut self, file: &FileStat, backup: &Path) -> bool {
        let Some(copy) = self.0.remove(&file.inode) else { return false };
        let Ok(Ok(unrecorded)) = copy.thread.join() else { return false };
        file.is_unchanged_since(&copy.of)
            && fs::renameat(&unrecorded.dir, &unrecorded.name, &unrecorded.dir, backup).is_ok()
    }

    /// Deletes the finished copies whose changes never came, as when their process was killed.
    pub fn drop_finished(&mut self) {
        self.0.retain(|_, copy| !copy.thread.is_finished());
    }
}

impl Journal {
    /// Whether [`Self::around`] can deal with `op` without a long copy. If not, that copy is begun.
    pub fn is_ready_for(&mut self, op: FileOp) -> bool {
        let _ = self.log.catch_up();
        let (path, is_removal) = match op {
            FileOp::Write(path) => (path, false),
            FileOp::Remove(path) => (path, true),
            _ => return true,
        };
        let Ok(Some(file)) = self.stat(path) else { return true };
        if let Some(copy) = self.early_copies.0.get(&file.inode) {
            return copy.thread.is_finished();
        }
        if !self.will_need_backup(path, &file) || (is_removal && self.can_link(path, &file)) {
            return true;
        }
        let copies = || self.early_copies.0.values();
        let is_busy = copies().filter(|it| !it.thread.is_finished()).count() >= MAX_THREADS;
        let reserved = copies().map(|it| it.bytes).sum();
        let backup = self.new_backup(path, &file, file.backup_name());
        // If the copy cannot be begun, `around` makes it or reports why not.
        self.check_room(&backup, reserved).is_err()
            || (!is_busy && self.begin_copy(path, file, backup.bytes).is_err())
    }

    fn will_need_backup(&self, path: &Path, file: &FileStat) -> bool {
        let state = self.log.state();
        let is_skills = self.changing.contains_key(path)
            || state.paths.get(path).is_some_and(|it| it.matches_after(&Some(file.clone())));
        let is_new_version = !is_skills && !state.backups.contains_key(&file.backup_name());
        file.kind == InodeKind::File && (state.lacks_backup(file.inode) || is_new_version)
    }

    fn can_link(&self, path: &Path, file: &FileStat) -> bool {
        let mount = self.roots.parent(path).ok().and_then(|(dir, _)| mount_of(&dir));
        !file.is_hard_linked() && mount == mount_of(&self.backups)
    }

    fn begin_copy(&mut self, path: &Path, file: FileStat, bytes: u64) -> io::Result<()> {
        // Another jail of the same skill may be copying the same file.
        let unique = format!("staged-{}-{}", std::process::id(), file.backup_name());
        let (source, name) = (self.roots.open_file(path)?, self.log.state().backup_file(&unique));
        let unrecorded = UnrecordedFile { dir: self.backups.try_clone()?, name };
        let thread = thread::Builder::new().spawn(move || {
            copy_file(&source, unrecorded.dir.as_fd(), unrecorded.name.as_ref())
                .map(|()| unrecorded)
        })?;
        self.early_copies.0.insert(file.inode, EarlyCopy { of: file, bytes, thread });
        Ok(())
    }
}

/// A hard link cannot cross from one mount to another, even within a file system.
#[cfg(target_os = "linux")]
fn mount_of(dir: &OwnedFd) -> Option<u64> {
    Some(fs::statx(dir, "", AtFlags::EMPTY_PATH, fs::StatxFlags::MNT_ID).ok()?.stx_mnt_id)
}

#[cfg(not(target_os = "linux"))]
fn mount_of(dir: &OwnedFd) -> Option<u64> {
    Some(fs::fstat(dir).ok()?.st_dev as u64)
}
