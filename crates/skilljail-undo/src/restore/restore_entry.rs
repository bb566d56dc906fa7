//! Restores one directory entry: removes what the skill left, and creates what was there before.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use rustix::fs::{self, AtFlags, Gid, Mode, RenameFlags, Timespec, Timestamps, Uid};
use rustix::io::Errno;

use super::item::PlanItem;
use crate::copy::copy_file;
use crate::failure::Failure;
use crate::journal::JournalState;
use crate::roots::RootDirs;
use crate::stat::{FileStat, InodeKind, is_directory};

/// A backup on another file system is copied to this name beside its destination, and then renamed.
pub const TEMP_NAME: &str = ".skilljail-undo";
/// The kernel's overflow uid and gid. A journal that was recorded inside a user namespace has it
/// for every unmapped owner, so it does not say who the owner really was.
const OVERFLOW_ID: u32 = 65534;

pub struct EntryRestorer<'a> {
    roots: &'a RootDirs,
    backups_dir: &'a Path,
    state: &'a JournalState,
    /// Where each backup has been restored to, so that hard links come back as one file.
    restored: HashMap<String, PathBuf>,
}

impl<'a> EntryRestorer<'a> {
    pub fn new(
        roots: &'a RootDirs,
        backups_dir: &'a Path,
        state: &'a JournalState,
        items: &[PlanItem],
    ) -> Self {
        // An interrupted undo may already have restored some of a file's hard links.
        let planned: HashSet<_> = items.iter().map(|item| &item.path).collect();
        let done = state.paths.iter().filter(|(path, it)| it.is_claimed && !planned.contains(path));
        let restored = done.filter_map(|(path, history)| {
            let file = history.before.as_ref().filter(|file| file.is_hard_linked())?;
            Some((file.backup_name(), path.clone()))
        });
        Self { roots, backups_dir, state, restored: restored.collect() }
    }

    /// Removes what the skill left at the item's path, unless only its metadata needs restoring.
    /// `index` is the item's position in the plan.
    pub fn remove_current(&self, item: &PlanItem, index: usize) -> io::Result<()> {
        let Some(planned) = &item.now else { return Ok(()) };
        let is_dir = planned.kind == InodeKind::Folder;
        if item.content_at == Some(index) || (is_dir && is_directory(&item.before)) {
            return Ok(());
        }
        let Some(now) = self.roots.stat(&item.path)? else { return Ok(()) };
        if !is_dir && !now.is_unchanged_since(planned) {
            return Err(Failure::ChangedDuringUndo.into());
        }
        let (dir, name) = self.roots.parent(&item.path)?;
        Ok(fs::unlinkat(dir, name, if is_dir { AtFlags::REMOVEDIR } else { AtFlags::empty() })?)
    }

    /// Creates what was at the item's path. A directory gets its mode later, when it has been filled.
    pub fn restore(&mut self, item: &PlanItem, index: usize) -> io::Result<()> {
        let (path, Some(before)) = (&item.path, &item.before) else { return Ok(()) };
        let (dir, name) = self.roots.parent(path)?;
        match &before.kind {
            InodeKind::File if item.content_at == Some(index) => {
                return self.restore_metadata(path, before);
            }
            InodeKind::File => return self.restore_file(item, before),
            InodeKind::Folder if is_directory(&item.now) => return Ok(()),
            InodeKind::Other => return Ok(()),
            InodeKind::Folder => fs::mkdirat(&dir, name, Mode::RWXU)?,
            InodeKind::Link(target) => fs::symlinkat(&target.0, &dir, name)?,
            #[cfg(target_os = "linux")]
            InodeKind::Fifo => {
                fs::mkfifoat(&dir, name, Mode::from(before.mode))?;
                self.roots.set_mode(path, before.mode)?;
            }
            #[cfg(not(target_os = "linux"))]
            InodeKind::Fifo => return Err(Failure::FifoUnsupported.into()),
        }
        try_chown(&dir, name, before.owner);
        Ok(())
    }

    /// Hard-links the backup into place, or copies it if it is on another file system. A damaged
    /// journal's is copied too, since it is kept, and must not change with the restored file.
    fn restore_file(&mut self, item: &PlanItem, before: &FileStat) -> io::Result<()> {
        let (path, backup_name) = (&item.path, before.backup_name());
        let backup = self.backups_dir.join(self.state.backup_file(&backup_name));
        let (dir, name) = self.roots.parent(path)?;
        // If the inode is still there, its owner is more reliable than a recorded `OVERFLOW_ID`.
        let same_inode = item.now.as_ref().filter(|now| now.inode == before.inode);
        let before = &FileStat { owner: same_inode.unwrap_or(before).owner, ..before.clone() };
        let source = self.restored.get(&backup_name).unwrap_or(&backup);
        self.restore_metadata(source, before)?;
        let (source_dir, source_name) = self.roots.parent(source)?;
        let may_link = !self.state.is_damaged || *source != backup;
        match may_link.then(|| fs::linkat(source_dir, source_name, &dir, name, AtFlags::empty())) {
            Some(Ok(())) => {}
            Some(Err(Errno::EXIST)) => return Err(Errno::EXIST.into()),
            Some(Err(_)) | None => {
                self.roots.set_mode(&backup, before.mode & 0o777 | 0o400)?;
                let temp = path.with_file_name(TEMP_NAME);
                let copied =
                    copy_file(&self.roots.open_file(&backup)?, dir.as_fd(), TEMP_NAME.as_ref())
                        .and_then(|()| self.restore_xattrs(&temp, before))
                        .and_then(|()| self.restore_metadata(&temp, before))
                        .and_then(|()| rename_temp_noreplace(&dir, name));
                copied.inspect_err(|_| _ = fs::unlinkat(&dir, TEMP_NAME, AtFlags::empty()))?;
            }
        }
        if before.is_hard_linked() {
            self.restored.insert(backup_name, path.clone());
        }
        Ok(())
    }

    /// Gives a new copy the recorded attributes, which the backup's file system may not have kept.
    fn restore_xattrs(&self, copy: &Path, before: &FileStat) -> io::Result<()> {
        let Some(xattrs) = self.state.xattrs.get(&before.inode) else { return Ok(()) };
        self.roots.set_mode(copy, 0o600)?;
        xattrs.apply_to(&self.roots.open_file(copy)?);
        Ok(())
    }

    /// Gives the file at `path` the owner, mode and mtime of `before`.
    fn restore_metadata(&self, path: &Path, before: &FileStat) -> io::Result<()> {
        let now = self.roots.stat(path)?.ok_or(Errno::NOENT)?;
        let (dir, name) = self.roots.parent(path)?;
        let has_owner = now.owner == before.owner || try_chown(&dir, name, before.owner);
        // A copy with a different owner must not become setuid or setgid.
        let mode =
            if has_owner || now.inode == before.inode { before.mode } else { before.mode & 0o1777 };
        if (now.mode, now.owner) != (mode, before.owner) {
            self.roots.set_mode(path, mode)?;
        }
        if now.modified != before.modified {
            let times = Timestamps {
                last_access: Timespec { tv_sec: 0, tv_nsec: fs::UTIME_OMIT },
                last_modification: Timespec {
                    tv_sec: before.modified.0,
                    tv_nsec: before.modified.1 as _,
                },
            };
            fs::utimensat(dir, name, &times, AtFlags::SYMLINK_NOFOLLOW)?;
        }
        Ok(())
    }
}

/// Returns whether both the uid and the gid were set.
fn try_chown(dir: impl AsFd, name: &OsStr, (uid, gid): (u32, u32)) -> bool {
    // To `chown`, -1 means "leave unchanged", so no file can have had it as an owner.
    let known = |id| (id != OVERFLOW_ID && id != u32::MAX).then_some(id);
    let (uid, gid) = (known(uid).map(Uid::from_raw), known(gid).map(Gid::from_raw));
    fs::chownat(dir, name, uid, gid, AtFlags::SYMLINK_NOFOLLOW).is_ok() && uid.and(gid).is_some()
}

fn rename_temp_noreplace(dir: impl AsFd, name: &OsStr) -> io::Result<()> {
    match fs::renameat_with(&dir, TEMP_NAME, &dir, name, RenameFlags::NOREPLACE) {
        // Network file systems do not support `RENAME_NOREPLACE`.
        Err(Errno::INVAL | Errno::NOTSUP) => Ok(fs::renameat(&dir, TEMP_NAME, &dir, name)?),
        other => Ok(other?),
    }
}
