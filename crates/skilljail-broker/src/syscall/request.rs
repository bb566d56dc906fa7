//! A decoded syscall. Nothing in it points into memory that the caller could still change.

use std::path::PathBuf;

use rustix::fs::{FileType, Mode, OFlags, RenameFlags, Timestamps};
use rustix::io::Errno;

use crate::protocol::Unsupported;

/// The `dirfd` and `path` of an `…at` syscall. With no path, it means the file of `dirfd` itself.
#[derive(Debug, PartialEq)]
pub struct PathArg {
    pub dirfd: i32,
    pub path: Option<PathBuf>,
}

impl PathArg {
    pub fn from_cwd(path: impl Into<PathBuf>) -> Self {
        Self { dirfd: libc::AT_FDCWD, path: Some(path.into()) }
    }
}

#[derive(Debug)]
pub enum NewEntry {
    Dir(Mode),
    Node(FileType, Mode),
    Symlink(PathBuf),
}

#[derive(Debug)]
pub enum Attribute {
    /// Unlike every other mode here, it may have the setuid and setgid bits.
    Mode(Mode),
    Owner(u32, u32),
    Times(Timestamps),
    Size(u64),
}

/// What a syscall wants to know of a file. `buffer` is the address at which it wants the answer.
#[derive(Clone, Copy, Debug)]
#[rustfmt::skip]
pub enum Lookup {
    Stat { follow: bool, buffer: u64 },
    Statx { follow: bool, mask: u32, buffer: u64 },
    Access { follow: bool, mode: u32 },
    Readlink { buffer: u64, size: i32 },
    /// Python calls `listxattr` on each file that it copies or moves.
    ListXattr,
    /// `chdir` and `O_PATH`, which no broker can do for another process.
    ByKernel { follow: bool },
}

impl Lookup {
    /// Whether a symlink in the last component is followed.
    pub fn follows_symlink(self) -> bool {
        match self {
            Self::Stat { follow, .. }
            | Self::Statx { follow, .. }
            | Self::Access { follow, .. }
            | Self::ByKernel { follow } => follow,
            Self::Readlink { .. } => false,
            Self::ListXattr => true,
        }
    }

    /// Whether this is an `access` with `W_OK`.
    pub fn tests_write_access(self) -> bool {
        matches!(self, Self::Access { mode, .. } if mode & libc::W_OK as u32 != 0)
    }
}

#[derive(Debug)]
#[rustfmt::skip]
pub enum Request {
    Open { at: PathArg, flags: OFlags, mode: Mode },
    Create { at: PathArg, entry: NewEntry },
    Remove { at: PathArg, is_dir: bool },
    Rename { from: PathArg, to: PathArg, flags: RenameFlags },
    Link { from: PathArg, to: PathArg, follow: bool },
    SetAttribute { at: PathArg, follow: bool, attribute: Attribute },
    Bind { socket: i32, address: Vec<u8> },
    Connect { socket: i32, address: Vec<u8> },
    Listen { socket: i32, backlog: i32 },
    /// `kill` or its like, on a PID, or on a process group given as a negative number.
    TargetPid(i32),
    /// Landlock and `noexec` mounts decide this. `at` is `None` if the path cannot be read, as
    /// when init, which is not dumpable, starts a command.
    Exec { at: Option<PathArg>, argv: u64 },
    Stat { at: Option<PathArg>, lookup: Lookup },
    /// `fstat` of [`CHECKOUT_FD`](super::CHECKOUT_FD).
    StatCheckoutFd { buffer: u64 },
    /// `flock` with `LOCK_NB`. The kernel makes it, once the broker has closed its own copies of the
    /// jail's descriptors: a lock that the jail has dropped by `close` lasts as long as such a copy.
    TryLock,
    /// `sigaction`, with the address of the new action.
    SetSignalAction { signal: i32, action: u64 },
    /// `getsockname`, with the addresses of its buffer and of that buffer's size.
    SocketName { socket: i32, buffer: u64, length: u64 },
    /// Any use of an extended attribute. `ls`, `cp` and `sed` try a system one, such as an ACL, in passing.
    ExtendedAttribute { is_system: bool },
    /// A syscall that is to fail with this error.
    Unsupported(Unsupported, Errno),
}

/// A request that changes nothing, so that several can be served at once.
#[rustfmt::skip]
pub(crate) enum Read<'a> {
    Open { at: &'a PathArg, flags: OFlags },
    Stat { at: &'a PathArg, lookup: Lookup },
}

/// Whether other requests may be served beside this one.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Sharing {
    Shared,
    Exclusive,
}

/// An `open` with none of these only reads. `O_TMPFILE` needs one of the first two.
pub const CHANGING_FLAGS: OFlags =
    OFlags::WRONLY.union(OFlags::RDWR).union(OFlags::CREATE).union(OFlags::TRUNC);

impl Request {
    pub(crate) fn as_read(&self) -> Option<Read<'_>> {
        match self {
            Self::Open { at, flags, .. } if !flags.intersects(CHANGING_FLAGS | OFlags::PATH) => {
                Some(Read::Open { at, flags: *flags })
            }
            Self::Stat { at: Some(at), lookup } => match *lookup {
                Lookup::ByKernel { .. } => None,
                lookup if lookup.tests_write_access() => None,
                lookup => Some(Read::Stat { at, lookup }),
            },
            _ => None,
        }
    }

    pub(crate) fn sharing(&self) -> Sharing {
        if self.as_read().is_some() { Sharing::Shared } else { Sharing::Exclusive }
    }

    /// The usual name of the syscall, for the debug log.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Open { .. } => "open",
            Self::Create { entry: NewEntry::Dir(_), .. } => "mkdir",
            Self::Create { entry: NewEntry::Node(..), .. } => "mknod",
            Self::Create { entry: NewEntry::Symlink(_), .. } => "symlink",
            Self::Remove { .. } => "unlink",
            Self::Rename { .. } => "rename",
            Self::Link { .. } => "link",
            Self::SetAttribute { .. } => "setattr",
            Self::Bind { .. } => "bind",
            Self::Connect { .. } => "connect",
            Self::Listen { .. } => "listen",
            Self::TargetPid(_) => "kill",
            Self::Exec { .. } => "execve",
            Self::Stat { .. } | Self::StatCheckoutFd { .. } => "stat",
            Self::TryLock => "flock",
            Self::SetSignalAction { .. } => "sigaction",
            Self::SocketName { .. } => "getsockname",
            Self::ExtendedAttribute { .. } => "xattr",
            Self::Unsupported(..) => "unsupported",
        }
    }
}
