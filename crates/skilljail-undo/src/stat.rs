//! What the journal knows about one file: its `stat` fields, in the form in which they are stored.

use std::ffi::OsString;
use std::fs::{File, Metadata};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Whether any process has this file open for writing, or `None` if the kernel cannot say.
///
/// The caller supplies this function because it takes a lease (`F_SETLEASE`), which needs `unsafe`.
pub type HasWriter = fn(&File) -> Option<bool>;

/// A path that survives JSON: a string, or an array of bytes if it is not UTF-8.
#[derive(Clone, Debug, PartialEq)]
pub struct RawPath(pub PathBuf);

impl From<&Path> for RawPath {
    fn from(path: &Path) -> Self {
        Self(path.into())
    }
}

impl Serialize for RawPath {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self.0.to_str() {
            Some(text) => to.serialize_str(text),
            None => self.0.as_os_str().as_encoded_bytes().serialize(to),
        }
    }
}

impl<'de> Deserialize<'de> for RawPath {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Encoded {
            Text(String),
            Bytes(Vec<u8>),
        }
        Ok(Self(match Encoded::deserialize(from)? {
            Encoded::Text(text) => text.into(),
            Encoded::Bytes(bytes) => OsString::from_vec(bytes).into(),
        }))
    }
}

/// A file's identity: device, inode number and birth time.
///
/// The birth time is included because file systems reuse the inode number of a deleted file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Inode(u64, u64, i64);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum InodeKind {
    /// A regular file.
    File,
    /// A directory.
    Folder,
    /// A symlink, with its target.
    Link(RawPath),
    Fifo,
    /// A socket or a device node. Undo does not recreate these.
    Other,
}

/// What is at a path, or `None` if the path does not exist.
pub type PathState = Option<FileStat>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileStat {
    pub kind: InodeKind,
    pub inode: Inode,
    /// The permission bits, with setuid, setgid and sticky.
    pub mode: u32,
    /// The uid and the gid.
    pub owner: (u32, u32),
    pub size: u64,
    /// The number of hard links.
    pub links: u64,
    /// The mtime, as seconds and nanoseconds.
    pub modified: (i64, i64),
    /// The ctime, in nanoseconds. Unlike the mtime, no program can set it.
    pub changed: i64,
}

/// Nanoseconds since the Unix epoch.
pub fn now_nanos() -> i64 {
    epoch_nanos(SystemTime::now())
}

pub(crate) fn epoch_nanos(time: SystemTime) -> i64 {
    time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, |since| since.as_nanos() as i64)
}

pub(crate) fn to_nanos((seconds, nanoseconds): (i64, i64)) -> i64 {
    seconds.saturating_mul(1_000_000_000).saturating_add(nanoseconds)
}

pub(crate) fn is_directory(state: &PathState) -> bool {
    state.as_ref().is_some_and(|stat| stat.kind == InodeKind::Folder)
}

impl FileStat {
    pub(crate) fn new(kind: InodeKind, file: &Metadata) -> Self {
        Self {
            kind,
            inode: Inode(file.dev(), file.ino(), file.created().map_or(0, epoch_nanos)),
            mode: file.mode() & 0o7777,
            owner: (file.uid(), file.gid()),
            size: file.size(),
            links: file.nlink(),
            modified: (file.mtime(), file.mtime_nsec()),
            changed: to_nanos((file.ctime(), file.ctime_nsec())),
        }
    }

    /// Whether this is a regular file with more than one name.
    pub fn is_hard_linked(&self) -> bool {
        self.kind == InodeKind::File && self.links > 1
    }

    /// The file name of this version's backup. All hard links to one file share a backup.
    pub fn backup_name(&self) -> String {
        let (Inode(device, number, born), (seconds, nanoseconds)) = (self.inode, self.modified);
        format!("{device:x}-{number:x}-{born:x}-{:x}-{seconds:x}-{nanoseconds:x}", self.size)
    }

    /// Whether the two have the same type and mode and, for regular files, size and mtime.
    pub fn has_same_metadata(&self, other: &Self) -> bool {
        let size_and_mtime =
            |stat: &Self| (stat.kind == InodeKind::File).then_some((stat.size, stat.modified));
        (&self.kind, self.mode, size_and_mtime(self))
            == (&other.kind, other.mode, size_and_mtime(other))
    }

    /// Whether nothing has changed this file since `earlier` was read from it.
    pub fn is_unchanged_since(&self, earlier: &Self) -> bool {
        // Adding or removing any hard link updates the ctime, so with several it proves nothing.
        let ctime_counts =
            self.kind == InodeKind::File && !self.is_hard_linked() && !earlier.is_hard_linked();
        self.has_same_metadata(earlier) && (!ctime_counts || self.changed == earlier.changed)
    }
}
