//! Takes away what the skill left at one path, and puts there what was there before.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use rustix::fs::{self, AtFlags, Gid, Mode, RenameFlags, Timespec, Timestamps, Uid};
use rustix::io::Errno;
use skilljail_core::journal::{Kind, Stamp, Story, Tree, copy_file};

use super::item::{Item, is};

/// Where a file is put together beside its place, when the copies are on another file system.
pub const PARTIAL: &str = ".skilljail-undo";
/// How the broker sees every user and group but its own.
const UNKNOWN_ID: u32 = 65534;

pub struct Placer<'a> {
    tree: &'a Tree,
    copies: &'a Path,
    /// Where each copy has been put, so that hard links come back as one file.
    placed: HashMap<String, PathBuf>,
}

impl<'a> Placer<'a> {
    pub fn new(tree: &'a Tree, copies: &'a Path, story: &Story, items: &[Item]) -> Self {
        // An undo that was cut short may have put back some of a file's names.
        let open: HashSet<_> = items.iter().map(|item| &item.path).collect();
        let done =
            story.entries.iter().filter(|(path, entry)| entry.is_claimed && !open.contains(path));
        let placed = done.filter_map(|(path, entry)| {
            Some((entry.before.as_ref().filter(|file| file.is_shared())?.copy(), path.clone()))
        });
        Self { tree, copies, placed: placed.collect() }
    }

    /// Takes away what the skill left at a path, unless only its mode or times are wrong.
    pub fn clear(&self, item: &Item, at: usize) -> io::Result<()> {
        let Some(planned) = &item.now else { return Ok(()) };
        let is_folder = planned.kind == Kind::Folder;
        if item.holder == Some(at) || (is_folder && is(Kind::Folder, &item.before)) {
            return Ok(());
        }
        let Some(now) = self.tree.look(&item.path)? else { return Ok(()) };
        if !is_folder && !now.is_still(planned) {
            return Err(io::Error::other("it was changed while undo ran"));
        }
        let (folder, name) = self.tree.parent(&item.path)?;
        Ok(fs::unlinkat(
            folder,
            name,
            if is_folder { AtFlags::REMOVEDIR } else { AtFlags::empty() },
        )?)
    }

    pub fn place(&mut self, item: &Item, at: usize) -> io::Result<()> {
        let (path, Some(before)) = (&item.path, &item.before) else { return Ok(()) };
        let (folder, name) = self.tree.parent(path)?;
        match &before.kind {
            Kind::File if item.holder == Some(at) => return self.dress(path, before),
            Kind::File => return self.place_file(item, before),
            Kind::Folder if is(Kind::Folder, &item.now) => return Ok(()),
            Kind::Other => return Ok(()),
            Kind::Folder => fs::mkdirat(&folder, name, Mode::RWXU)?,
            Kind::Link(target) => fs::symlinkat(&target.0, &folder, name)?,
            #[cfg(target_os = "linux")]
            Kind::Fifo => {
                fs::mkfifoat(&folder, name, Mode::from(before.mode))?;
                self.tree.set_mode(path, before.mode)?;
            }
            #[cfg(not(target_os = "linux"))]
            Kind::Fifo => return Err(io::Error::other("it is a FIFO; make it again with mkfifo")),
        }
        give_owner(&folder, name, before.owner);
        Ok(())
    }

    fn place_file(&mut self, item: &Item, before: &Stamp) -> io::Result<()> {
        let (path, copy) = (&item.path, before.copy());
        let (saved, (folder, name)) = (self.copies.join(&copy), self.tree.parent(path)?);
        // The file itself knows its owner better than the broker did.
        let same = item.now.as_ref().filter(|now| now.inode == before.inode);
        let before = &Stamp { owner: same.unwrap_or(before).owner, ..before.clone() };
        let source = self.placed.get(&copy).unwrap_or(&saved);
        self.dress(source, before)?;
        let (source_folder, source_name) = self.tree.parent(source)?;
        match fs::linkat(source_folder, source_name, &folder, name, AtFlags::empty()) {
            Ok(()) => {}
            Err(Errno::EXIST) => return Err(Errno::EXIST.into()),
            Err(_) => {
                self.tree.set_mode(&saved, before.mode & 0o777 | 0o400)?;
                let copied = copy_file(&self.tree.read(&saved)?, folder.as_fd(), PARTIAL.as_ref())
                    .and_then(|()| self.dress(&path.with_file_name(PARTIAL), before))
                    .and_then(|()| rename_to_free_name(&folder, name));
                copied.inspect_err(|_| _ = fs::unlinkat(&folder, PARTIAL, AtFlags::empty()))?;
            }
        }
        if before.is_shared() {
            self.placed.insert(copy, path.clone());
        }
        Ok(())
    }

    /// Gives the file at `path` the owner, mode and date of `before`.
    fn dress(&self, path: &Path, before: &Stamp) -> io::Result<()> {
        let (now, (folder, name)) =
            (self.tree.look(path)?.ok_or(Errno::NOENT)?, self.tree.parent(path)?);
        let is_owners = now.owner == before.owner || give_owner(&folder, name, before.owner);
        let mode =
            if is_owners || now.inode == before.inode { before.mode } else { before.mode & 0o1777 };
        if (now.mode, now.owner) != (mode, before.owner) {
            self.tree.set_mode(path, mode)?;
        }
        if now.modified != before.modified {
            let times = Timestamps {
                last_access: Timespec { tv_sec: 0, tv_nsec: fs::UTIME_OMIT },
                last_modification: Timespec {
                    tv_sec: before.modified.0,
                    tv_nsec: before.modified.1 as _,
                },
            };
            fs::utimensat(folder, name, &times, AtFlags::SYMLINK_NOFOLLOW)?;
        }
        Ok(())
    }
}

/// Whether both the user and the group are now as they were.
fn give_owner(folder: impl AsFd, name: &OsStr, (user, group): (u32, u32)) -> bool {
    let known = |id| (id != UNKNOWN_ID).then_some(id);
    let (user, group) = (known(user).map(Uid::from_raw), known(group).map(Gid::from_raw));
    fs::chownat(folder, name, user, group, AtFlags::SYMLINK_NOFOLLOW).is_ok()
        && user.and(group).is_some()
}

fn rename_to_free_name(folder: impl AsFd, name: &OsStr) -> io::Result<()> {
    match fs::renameat_with(&folder, PARTIAL, &folder, name, RenameFlags::NOREPLACE) {
        // Network file systems lack the flag.
        Err(Errno::INVAL | Errno::NOTSUP) => Ok(fs::renameat(&folder, PARTIAL, &folder, name)?),
        other => Ok(other?),
    }
}
