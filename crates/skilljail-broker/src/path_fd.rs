//! Opens canonical paths with `RESOLVE_NO_SYMLINKS`, so that what is opened is what was checked.

use std::ffi::OsStr;
use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::{self, CWD, FileType, Mode, OFlags, ResolveFlags, Stat};
use rustix::io::Errno;
use skilljail_core::policy::FileKind;

use crate::procfs;
use crate::reply::SyscallResult;

/// A device and an inode number.
pub type Inode = (u64, u64);

/// An existing file, held by an `O_PATH` descriptor.
pub struct PathFd {
    pub fd: OwnedFd,
    pub stat: Stat,
}

impl PathFd {
    pub fn new(fd: OwnedFd) -> SyscallResult<Self> {
        Ok(Self { stat: fs::fstat(&fd)?, fd })
    }

    /// What is at a canonical path, which may itself be a symlink. A symlink on the way is `ELOOP`.
    pub fn open(path: &Path) -> SyscallResult<Self> {
        Self::new(open_no_symlinks(path, OFlags::PATH | OFlags::NOFOLLOW, Mode::empty())?)
    }

    pub fn file_type(&self) -> FileType {
        FileType::from_raw_mode(self.stat.st_mode)
    }

    pub fn kind(&self) -> FileKind {
        kind_of(self.file_type())
    }

    pub fn inode(&self) -> Inode {
        (self.stat.st_dev, self.stat.st_ino)
    }

    pub fn permissions(&self) -> Mode {
        Mode::from(self.stat.st_mode & 0o777)
    }

    pub fn magic_link(&self) -> String {
        procfs::magic_link(&self.fd)
    }
}

pub fn kind_of(file_type: FileType) -> FileKind {
    match file_type {
        FileType::RegularFile => FileKind::File,
        FileType::Directory => FileKind::Folder,
        _ => FileKind::Special,
    }
}

pub fn inode_of(file: &OwnedFd) -> SyscallResult<Inode> {
    fs::fstat(file).map(|stat| (stat.st_dev, stat.st_ino))
}

pub fn open_no_symlinks(path: &Path, flags: OFlags, mode: Mode) -> SyscallResult<OwnedFd> {
    fs::openat2(CWD, path, flags | OFlags::CLOEXEC, mode, ResolveFlags::NO_SYMLINKS)
}

/// The directory that holds a canonical path, and the name in it.
pub fn open_parent(path: &Path) -> SyscallResult<(OwnedFd, &OsStr)> {
    let (parent, name) = path.parent().zip(path.file_name()).ok_or(Errno::BUSY)?;
    Ok((open_no_symlinks(parent, OFlags::PATH | OFlags::DIRECTORY, Mode::empty())?, name))
}
