//! Resolves a syscall's path as the kernel would for its caller, to a canonical path and its file.

use std::ffi::OsStr;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use rustix::io::Errno;
use skilljail_core::path::{CanonicalPath, WalkStep};
use skilljail_core::policy::FileKind;
use skilljail_core::policy::system::PROVIDED;

use crate::host::view::HostView;
use crate::path_fd::PathFd;
use crate::reply::SyscallResult;
use crate::syscall::PathArg;

/// The files in `/etc` for which the jail gets its own, from [`PROVIDED`].
const PROVIDED_FILES: [&str; 4] = ["hosts", "nsswitch.conf", "resolv.conf", "ssh/ssh_config"];

/// What path resolution needs to know of the process that made the syscall.
pub trait Process {
    /// The path that a descriptor, or `AT_FDCWD`, claims to have.
    fn path_of(&self, fd: i32) -> SyscallResult<PathBuf>;
    /// An `O_PATH` descriptor for whatever file a descriptor, or `AT_FDCWD`, refers to.
    fn open_path_fd(&self, fd: i32) -> SyscallResult<OwnedFd>;
    /// Its process and thread ids in the jail's PID namespace.
    fn ids_in_jail(&self) -> SyscallResult<(&str, &str)>;
}

pub struct Resolved {
    pub path: CanonicalPath,
    /// What is at `path`, or why nothing is.
    pub file: SyscallResult<PathFd>,
    /// The caller named this descriptor of its own, as with `/dev/stdout`.
    pub descriptor: Option<i32>,
    /// That descriptor is a pipe, a deleted file or a file out of view, so `path` is not its path.
    pub is_pathless: bool,
    /// The path, or the target of a symlink at its end, ended in a slash or in `/.`.
    pub must_be_dir: bool,
    /// The last path on the way that the [`HostView`] redirected into the jail's private directories.
    pub redirected: Option<PathBuf>,
}

/// Whether the last component is `.` or `..`, which can be neither removed nor renamed.
pub(crate) fn ends_in_dots(at: &PathArg) -> bool {
    let bytes = at.path.as_ref().map_or(&[][..], |path| path.as_os_str().as_bytes());
    matches!(bytes.rsplit(|&byte| byte == b'/').find(|name| !name.is_empty()), Some(b"." | b".."))
}

fn ends_as_dir(path: &Path) -> bool {
    let bytes = path.as_os_str().as_bytes();
    bytes.ends_with(b"/") || bytes.ends_with(b"/.")
}

pub struct Resolver<'a> {
    pub process: &'a dyn Process,
    pub view: Option<&'a HostView>,
}

impl Resolver<'_> {
    /// For syscalls that act on a file, and follow a symlink in the last component if `follow`.
    pub fn file(&self, at: &PathArg, follow: bool) -> SyscallResult<Resolved> {
        match &at.path {
            None => self.descriptor(at.dirfd),
            Some(path) => self.path(at.dirfd, path, follow || ends_as_dir(path)),
        }
    }

    /// For syscalls that create, remove or rename the last component itself.
    pub fn entry(&self, at: &PathArg) -> SyscallResult<Resolved> {
        self.path(at.dirfd, at.path.as_deref().ok_or(Errno::NOENT)?, false)
    }

    fn path(&self, dirfd: i32, given: &Path, follow: bool) -> SyscallResult<Resolved> {
        if given.as_os_str().is_empty() {
            return Err(Errno::NOENT);
        }
        let absolute = match given.is_absolute() {
            true => given.into(),
            false => self.process.path_of(dirfd)?.join(given),
        };
        // A pipe or a socket claims a name such as `pipe:[7]`.
        if !absolute.is_absolute() {
            return Err(Errno::NOTDIR);
        }
        let resolved = match self.without_symlinks(&absolute, follow) {
            Some(resolved) => resolved,
            None => self.walk(&absolute, follow)?,
        };
        if resolved.descriptor.is_some() {
            return Ok(resolved);
        }
        let path = resolved.path.with_long_names();
        let must_be_dir = resolved.must_be_dir || ends_as_dir(given);
        let file = match resolved.file {
            _ if self.is_hidden(&path) => Err(Errno::NOENT),
            Ok(file) if must_be_dir && file.kind() != FileKind::Folder => Err(Errno::NOTDIR),
            file => file,
        };
        Ok(Resolved { path, file, must_be_dir, ..resolved })
    }

    /// Most paths hold no symlink and no `..`, and one `openat2` shows that.
    fn without_symlinks(&self, absolute: &Path, follow: bool) -> Option<Resolved> {
        let has_dot_dot = absolute.components().any(|part| part == Component::ParentDir);
        if has_dot_dot || provided_instead(absolute).is_some() {
            return None;
        }
        let path = CanonicalPath::assume(absolute);
        let resolved = match self.redirect(&path) {
            Some(real) => open(real, Some(path.to_path_buf())),
            None => open(path, None),
        };
        match &resolved.file {
            Err(Errno::LOOP) => None,
            Ok(file) if follow && file.file_type().is_symlink() => None,
            _ => Some(resolved),
        }
    }

    /// Goes through the path one component at a time, and expands each symlink as text.
    fn walk(&self, absolute: &Path, follow: bool) -> SyscallResult<Resolved> {
        let (mut descriptor, mut redirected, mut must_be_dir) = (None, None, false);
        let walked = CanonicalPath::walk(absolute, |step| {
            // `/tmp` itself is not redirected in mid-path: the next component may be `..`, or an
            // entry that stays the host's because a granted path is in it.
            let is_below_top = step.path.parent().is_some_and(|up| up.parent().is_some());
            if let Some(real) = self.redirect(step.path).filter(|_| step.last || is_below_top) {
                redirected = Some(step.path.into());
                return Ok(Some(real.to_path_buf()));
            }
            if step.last && !follow {
                return Ok(None);
            }
            descriptor = self.own_descriptor(step.path).filter(|_| step.last);
            let target = if descriptor.is_some() { None } else { self.symlink_target(&step)? };
            must_be_dir |= step.last && target.as_deref().is_some_and(ends_as_dir);
            Ok(target)
        });
        let path = walked.map_err(|error| Errno::from_io_error(&error).unwrap_or(Errno::NOENT))?;
        match descriptor {
            Some(fd) => self.descriptor(fd).map_err(|_| Errno::NOENT),
            None => Ok(Resolved { must_be_dir, ..open(path, redirected) }),
        }
    }

    fn symlink_target(&self, step: &WalkStep) -> io::Result<Option<PathBuf>> {
        // Read by the broker, these two would lead to the broker itself, or nowhere.
        match step.path.as_os_str().as_bytes() {
            b"/proc/self" => return Ok(Some(self.process.ids_in_jail()?.0.into())),
            b"/proc/thread-self" => {
                let (pid, tid) = self.process.ids_in_jail()?;
                return Ok(Some(format!("{pid}/task/{tid}").into()));
            }
            _ => {}
        }
        match provided_instead(step.path).map_or_else(|| step.path.read_link(), Ok) {
            Ok(target) => Ok(Some(target)),
            Err(_) if step.before_parent && !step.path.metadata()?.is_dir() => {
                Err(Errno::NOTDIR.into())
            }
            // Whatever else is wrong shows when the whole path is opened.
            Err(_) => Ok(None),
        }
    }

    /// The `N` of `/proc/PID/fd/N`, when `PID` is the caller.
    fn own_descriptor(&self, path: &Path) -> Option<i32> {
        let parts: Vec<&str> = path.to_str()?.strip_prefix("/proc/")?.split('/').collect();
        let ([pid, "fd", number] | [pid, "task", _, "fd", number]) = parts[..] else { return None };
        let is_own = self.process.ids_in_jail().ok()?.0 == pid;
        number.parse().ok().filter(|fd| is_own && *fd >= 0)
    }

    fn descriptor(&self, fd: i32) -> SyscallResult<Resolved> {
        let file = PathFd::new(self.process.open_path_fd(fd)?)?;
        let claimed = self.process.path_of(fd)?;
        // A file that was passed in claims a host path, which in the jail may be another file.
        let find_at = |path: &Path| {
            let path = CanonicalPath::assume(path).with_long_names();
            let there = PathFd::open(&path).ok().filter(|there| there.inode() == file.inode())?;
            (!self.is_hidden(&path)).then_some((path, there))
        };
        // In a casefolded directory, the kernel calls a file deleted that has only just been created.
        let unmarked = claimed.as_os_str().as_bytes().strip_suffix(b" (deleted)");
        let found = find_at(&claimed).or_else(|| find_at(OsStr::from_bytes(unmarked?).as_ref()));
        let is_pathless = found.is_none();
        let (path, file) = found.unwrap_or_else(|| (CanonicalPath::assume(claimed), file));
        Ok(Resolved {
            is_pathless,
            file: Ok(file),
            path,
            descriptor: Some(fd),
            must_be_dir: false,
            redirected: None,
        })
    }

    fn redirect(&self, path: &Path) -> Option<CanonicalPath> {
        self.view?.real_path(path)
    }

    fn is_hidden(&self, path: &CanonicalPath) -> bool {
        self.view.is_some_and(|view| view.hides(path))
    }
}

fn open(path: CanonicalPath, redirected: Option<PathBuf>) -> Resolved {
    let file = PathFd::open(&path);
    Resolved { path, file, descriptor: None, is_pathless: false, must_be_dir: false, redirected }
}

fn provided_instead(path: &Path) -> Option<PathBuf> {
    let name = path.as_os_str().as_bytes().strip_prefix(b"/etc/")?;
    let known = PROVIDED_FILES.iter().find(|known| known.as_bytes() == name)?;
    Some(Path::new(PROVIDED).join(known))
}
