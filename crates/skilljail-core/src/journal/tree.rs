//! The host's files, reached by absolute paths in which no link is ever followed.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use rustix::fs::{self, Dir, Mode, OFlags};
use rustix::io::Errno;

use super::record::{Kind, Name, Stamp, State};

pub struct Tree(OwnedFd);

impl From<OwnedFd> for Tree {
    fn from(root: OwnedFd) -> Self {
        Self(root)
    }
}

impl Tree {
    pub fn host() -> io::Result<Self> {
        File::open("/").map(|root| Self(root.into()))
    }

    pub fn into_root(self) -> OwnedFd {
        self.0
    }

    /// A path that only a link leads to has nothing at it.
    pub fn look(&self, path: &Path) -> io::Result<State> {
        let (file, target) = match self.inspect(path) {
            Err(error)
                if matches!(
                    Errno::from_io_error(&error),
                    Some(Errno::NOENT | Errno::NOTDIR | Errno::LOOP)
                ) =>
            {
                return Ok(None);
            }
            other => other?,
        };
        let kind = match (file.file_type(), target) {
            (_, Some(target)) => Kind::Link(Name(OsString::from_vec(target.into_bytes()).into())),
            (kind, _) if kind.is_file() => Kind::File,
            (kind, _) if kind.is_dir() => Kind::Folder,
            (kind, _) if kind.is_fifo() => Kind::Fifo,
            _ => Kind::Other,
        };
        Ok(Some(Stamp::new(kind, &file)))
    }

    pub fn read(&self, path: &Path) -> io::Result<File> {
        Ok(self.open(path, OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY)?.into())
    }

    pub fn list(&self, folder: &Path) -> io::Result<Vec<OsString>> {
        let listing = Dir::new(self.open(folder, OFlags::RDONLY | OFlags::DIRECTORY)?)?;
        let names =
            listing.map(|entry| Ok(OsStr::from_bytes(entry?.file_name().to_bytes()).into()));
        let mut names = names.collect::<io::Result<Vec<OsString>>>()?;
        names.retain(|name| name != "." && name != "..");
        Ok(names)
    }

    /// The folder that holds `path`, and the name in it.
    pub fn parent<'a>(&self, path: &'a Path) -> io::Result<(OwnedFd, &'a OsStr)> {
        let (folder, name) = path.parent().zip(path.file_name()).ok_or(Errno::INVAL)?;
        Ok((self.open(folder, HANDLE | OFlags::DIRECTORY)?, name))
    }
}

fn from_root(path: &Path) -> &Path {
    path.strip_prefix("/")
        .ok()
        .filter(|rest| rest.iter().next().is_some())
        .unwrap_or(Path::new("."))
}

type Inspected = io::Result<(std::fs::Metadata, Option<std::ffi::CString>)>;

#[cfg(target_os = "linux")]
const HANDLE: OFlags = OFlags::PATH;

#[cfg(target_os = "linux")]
impl Tree {
    fn open(&self, path: &Path, flags: OFlags) -> Result<OwnedFd, Errno> {
        let no_links = fs::ResolveFlags::NO_SYMLINKS;
        fs::openat2(&self.0, from_root(path), flags | OFlags::CLOEXEC, Mode::empty(), no_links)
    }

    fn inspect(&self, path: &Path) -> Inspected {
        let handle = File::from(self.open(path, HANDLE | OFlags::NOFOLLOW)?);
        let file = handle.metadata()?;
        let target = file.is_symlink().then(|| fs::readlinkat(&handle, "", Vec::new()));
        Ok((file, target.transpose()?))
    }

    pub fn set_mode(&self, path: &Path, mode: u32) -> io::Result<()> {
        use std::os::fd::AsRawFd;
        // `fchmodat` follows a link, and `fchmod` needs the right to read.
        let handle = self.open(path, HANDLE)?;
        Ok(fs::chmod(format!("/proc/self/fd/{}", handle.as_raw_fd()), Mode::from(mode))?)
    }
}

#[cfg(target_os = "macos")]
const HANDLE: OFlags = OFlags::RDONLY;

#[cfg(target_os = "macos")]
impl Tree {
    fn open(&self, path: &Path, flags: OFlags) -> Result<OwnedFd, Errno> {
        let flags = flags | OFlags::CLOEXEC | OFlags::NOFOLLOW_ANY;
        fs::openat(&self.0, from_root(path), flags, Mode::empty())
    }

    fn inspect(&self, path: &Path) -> Inspected {
        let (parent, name) = self.parent(path)?;
        let file = path.symlink_metadata()?;
        let target = file.is_symlink().then(|| fs::readlinkat(parent, name, Vec::new()));
        Ok((file, target.transpose()?))
    }

    pub fn set_mode(&self, path: &Path, mode: u32) -> io::Result<()> {
        let ((parent, name), mode) = (self.parent(path)?, Mode::from_bits_truncate(mode as _));
        Ok(fs::chmodat(parent, name, mode, fs::AtFlags::SYMLINK_NOFOLLOW)?)
    }
}
