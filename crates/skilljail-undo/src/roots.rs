//! File access that is confined to a set of directory descriptors and never follows a symlink.
//!
//! Undo runs outside the jail, on paths that a skill chose and in directories that a skill can
//! write. A path is therefore refused unless it lies in one of the roots, and is then resolved from
//! that root's descriptor with `RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS`. A symlink that is swapped
//! in after the check (a TOCTOU race) makes the syscall fail.

use std::ffi::{CString, OsStr, OsString};
use std::fs::{File, Metadata};
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::FileTypeExt;
use std::path::{Component, Path, PathBuf};

use rustix::fs::{self, Dir, Mode, OFlags};
use rustix::io::Errno;

use crate::failure::Failure;
use crate::stat::{FileStat, InodeKind, PathState, RawPath};

/// The trees that undo may touch. Its methods take absolute paths.
#[derive(Default)]
pub struct RootDirs {
    roots: Vec<Root>,
    excluded: Vec<PathBuf>,
}

struct Root {
    /// Only this path, and what is below it, is in the root.
    scope: PathBuf,
    /// The directory that `fd` refers to: `scope` itself, or an ancestor.
    base: PathBuf,
    fd: OwnedFd,
}

/// Whether `path` is absolute and has no `..` in it.
pub(crate) fn is_normal(path: &Path) -> bool {
    path.is_absolute() && path.components().all(|part| part != Component::ParentDir)
}

/// Whether `error` means that no directory entry can be reached without following a symlink.
fn is_absent(error: &io::Error) -> bool {
    matches!(Errno::from_io_error(error), Some(Errno::NOENT | Errno::NOTDIR | Errno::LOOP))
}

impl Root {
    /// Opens the first of `bases` that is a directory. `/` is never opened.
    fn open<'a>(scope: &Path, bases: impl Iterator<Item = &'a Path>) -> io::Result<Option<Self>> {
        for base in bases.filter(|base| base.parent().is_some()) {
            match sys::open_base(base) {
                Ok(fd) => return Ok(Some(Self { scope: scope.into(), base: base.into(), fd })),
                Err(error) if is_absent(&error) => {}
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {}
                Err(error) => return Err(error),
            }
        }
        Ok(None)
    }
}

impl RootDirs {
    /// Opens a descriptor on each of `paths`, which are canonical.
    ///
    /// A single file, or a path that does not exist yet, is reached through the nearest directory
    /// above it, and the rest of that directory stays out of reach. A path for which that would be
    /// `/` is left out.
    pub fn open(paths: impl IntoIterator<Item = impl Into<PathBuf>>) -> io::Result<Self> {
        Self::open_each(paths, |scope| Root::open(scope, scope.ancestors()))
    }

    /// Like [`Self::open`], for roots that may themselves be removed or renamed, which a descriptor
    /// on the root would not notice. Each is reached through its parent, unless that is `/`.
    pub fn open_replaceable(
        paths: impl IntoIterator<Item = impl Into<PathBuf>>,
    ) -> io::Result<Self> {
        Self::open_each(paths, |scope| Root::open(scope, scope.ancestors().skip(1).chain([scope])))
    }

    fn open_each(
        paths: impl IntoIterator<Item = impl Into<PathBuf>>,
        open: impl Fn(&Path) -> io::Result<Option<Root>>,
    ) -> io::Result<Self> {
        let mut paths: Vec<PathBuf> = paths.into_iter().map(Into::into).collect();
        // Sorting puts a directory before what it contains, which then needs no root of its own.
        paths.sort();
        let mut dirs = Self::default();
        for path in paths.iter().filter(|path| is_normal(path)) {
            if !dirs.contains(path) {
                dirs.roots.extend(open(path)?);
            }
        }
        Ok(dirs)
    }

    /// The whole file system, for a caller that only needs symlinks not to be followed.
    pub fn whole_host() -> io::Result<Self> {
        File::open("/").map(|root| Self::from_host_root(root.into()))
    }

    /// Like [`Self::whole_host`], with a descriptor on `/` that the caller already has.
    pub fn from_host_root(fd: OwnedFd) -> Self {
        Self { roots: vec![Root { scope: "/".into(), base: "/".into(), fd }], excluded: Vec::new() }
    }

    /// The descriptor of the first root.
    pub fn into_first_fd(self) -> Option<OwnedFd> {
        self.roots.into_iter().next().map(|root| root.fd)
    }

    /// Puts `path`, and what is below it, out of reach.
    pub fn excluding(mut self, path: &Path) -> Self {
        self.excluded.push(path.into());
        self
    }

    /// The top of each root. None of them is inside another.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.roots.iter().map(|root| &*root.scope)
    }

    pub fn contains(&self, path: &Path) -> bool {
        self.locate(path).is_ok()
    }

    /// The root that holds `path`, and `path` relative to that root's descriptor.
    fn locate<'a>(&self, path: &'a Path) -> io::Result<(BorrowedFd<'_>, &'a Path)> {
        let is_allowed = is_normal(path) && !self.excluded.iter().any(|it| path.starts_with(it));
        let root = self.roots.iter().find(|root| is_allowed && path.starts_with(&root.scope));
        let found =
            root.and_then(|root| Some((root.fd.as_fd(), path.strip_prefix(&root.base).ok()?)));
        found.ok_or_else(|| Failure::OutsideRoots.into())
    }

    fn open_path(&self, path: &Path, flags: OFlags) -> io::Result<OwnedFd> {
        let (base, relative) = self.locate(path)?;
        open_beneath(base, relative, flags)
    }

    /// `lstat`. A path that can be reached only through a symlink counts as absent.
    pub fn stat(&self, path: &Path) -> io::Result<PathState> {
        let (metadata, target) = match sys::lstat(self, path) {
            Err(error) if is_absent(&error) => return Ok(None),
            other => other?,
        };
        let kind = match (metadata.file_type(), target) {
            (_, Some(target)) => {
                InodeKind::Link(RawPath(OsString::from_vec(target.into_bytes()).into()))
            }
            (kind, _) if kind.is_file() => InodeKind::File,
            (kind, _) if kind.is_dir() => InodeKind::Folder,
            (kind, _) if kind.is_fifo() => InodeKind::Fifo,
            _ => InodeKind::Other,
        };
        Ok(Some(FileStat::new(kind, &metadata)))
    }

    /// Opens a file for reading. `O_NONBLOCK` keeps a FIFO in its place from blocking the open.
    pub fn open_file(&self, path: &Path) -> io::Result<File> {
        Ok(self.open_path(path, OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY)?.into())
    }

    /// The names in a directory, without `.` and `..`.
    pub fn list(&self, dir: &Path) -> io::Result<Vec<OsString>> {
        let listing = Dir::new(self.open_path(dir, OFlags::RDONLY | OFlags::DIRECTORY)?)?;
        let names =
            listing.map(|entry| Ok(OsStr::from_bytes(entry?.file_name().to_bytes()).into()));
        let mut names = names.collect::<io::Result<Vec<OsString>>>()?;
        names.retain(|name| name != "." && name != "..");
        Ok(names)
    }

    /// The directory that holds `path`, and the name in it, for use with an `*at` syscall.
    pub fn parent<'a>(&self, path: &'a Path) -> io::Result<(OwnedFd, &'a OsStr)> {
        let (base, relative) = self.locate(path)?;
        let (dir, name) = relative.parent().zip(relative.file_name()).ok_or(Errno::INVAL)?;
        Ok((open_beneath(base, dir, sys::HANDLE | OFlags::DIRECTORY)?, name))
    }

    /// `chmod`, which fails or acts on the symlink itself if `path` is one.
    pub fn set_mode(&self, path: &Path, mode: u32) -> io::Result<()> {
        sys::chmod(self, path, mode)
    }
}

fn open_beneath(base: BorrowedFd, relative: &Path, flags: OFlags) -> io::Result<OwnedFd> {
    if !relative.as_os_str().is_empty() {
        sys::openat(base, relative, flags)
    } else if flags.contains(sys::HANDLE) && !sys::HANDLE.is_empty() {
        // Looking up `.` needs search permission, which the skill may have taken off the root.
        base.try_clone_to_owned()
    } else {
        sys::openat(base, Path::new("."), flags)
    }
}

/// A file's metadata and, for a symlink, its target.
type Lstat = io::Result<(Metadata, Option<CString>)>;

#[cfg(target_os = "linux")]
mod sys {
    use std::os::fd::AsRawFd;

    use rustix::fs::ResolveFlags;

    use super::*;

    /// Opens a file only to refer to it, which needs no permission on the file.
    pub const HANDLE: OFlags = OFlags::PATH;

    pub fn open_base(path: &Path) -> io::Result<OwnedFd> {
        let flags = HANDLE | OFlags::DIRECTORY | OFlags::CLOEXEC;
        Ok(fs::openat2(fs::CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)?)
    }

    pub fn openat(base: BorrowedFd, path: &Path, flags: OFlags) -> io::Result<OwnedFd> {
        let resolve = ResolveFlags::BENEATH | ResolveFlags::NO_SYMLINKS;
        Ok(fs::openat2(base, path, flags | OFlags::CLOEXEC, Mode::empty(), resolve)?)
    }

    pub fn lstat(roots: &RootDirs, path: &Path) -> Lstat {
        let handle = File::from(roots.open_path(path, HANDLE | OFlags::NOFOLLOW)?);
        let metadata = handle.metadata()?;
        let target = metadata.is_symlink().then(|| fs::readlinkat(&handle, "", Vec::new()));
        Ok((metadata, target.transpose()?))
    }

    pub fn chmod(roots: &RootDirs, path: &Path, mode: u32) -> io::Result<()> {
        // `fchmodat` follows symlinks, and `fchmod` refuses an `O_PATH` descriptor.
        let handle = roots.open_path(path, HANDLE)?;
        Ok(fs::chmod(format!("/proc/self/fd/{}", handle.as_raw_fd()), Mode::from(mode))?)
    }
}

/// Untested. `O_NOFOLLOW_ANY` stands in for `RESOLVE_NO_SYMLINKS`, and `..` is refused beforehand.
#[cfg(target_os = "macos")]
mod sys {
    use super::*;

    /// macOS has no `O_PATH`.
    pub const HANDLE: OFlags = OFlags::RDONLY;

    pub fn open_base(path: &Path) -> io::Result<OwnedFd> {
        openat(fs::CWD, path, HANDLE | OFlags::DIRECTORY)
    }

    pub fn openat(base: BorrowedFd, path: &Path, flags: OFlags) -> io::Result<OwnedFd> {
        Ok(fs::openat(base, path, flags | OFlags::CLOEXEC | OFlags::NOFOLLOW_ANY, Mode::empty())?)
    }

    /// The root's own descriptor, if `path` is the directory that it refers to.
    fn as_base(roots: &RootDirs, path: &Path) -> io::Result<Option<File>> {
        let (base, relative) = roots.locate(path)?;
        let is_base = relative.as_os_str().is_empty();
        is_base.then(|| base.try_clone_to_owned().map(File::from)).transpose()
    }

    pub fn lstat(roots: &RootDirs, path: &Path) -> Lstat {
        if let Some(base) = as_base(roots, path)? {
            return Ok((base.metadata()?, None));
        }
        let (parent, name) = roots.parent(path)?;
        let metadata = path.symlink_metadata()?;
        let target = metadata.is_symlink().then(|| fs::readlinkat(parent, name, Vec::new()));
        Ok((metadata, target.transpose()?))
    }

    pub fn chmod(roots: &RootDirs, path: &Path, mode: u32) -> io::Result<()> {
        let mode = Mode::from_bits_truncate(mode as _);
        if let Some(base) = as_base(roots, path)? {
            return Ok(fs::fchmod(base, mode)?);
        }
        let (parent, name) = roots.parent(path)?;
        Ok(fs::chmodat(parent, name, mode, fs::AtFlags::SYMLINK_NOFOLLOW)?)
    }
}
