//! The lines of a journal.

use std::ffi::OsString;
use std::fs::Metadata;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub const FORMAT: u32 = 1;
const NANOSECONDS: i64 = 1_000_000_000;

/// The first line.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Header {
    pub format: u32,
    pub skill: String,
    pub skill_id: String,
    pub project: Name,
    /// With none, the activation is one `run`.
    pub session: Option<String>,
    pub began: i64,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Record {
    /// What undo goes back to. The path is about to change.
    Was {
        path: Name,
        state: State,
        at: i64,
    },
    /// It is about to change again, or is still changing.
    Again {
        path: Name,
        at: i64,
    },
    Left {
        path: Name,
        state: State,
    },
    /// The content of this inode is now among the copies.
    Saved {
        inode: Inode,
        bytes: u64,
    },
    /// The removal that it was saved for did not happen.
    Spared {
        inode: Inode,
        copy: String,
    },
    Lost {
        inode: Inode,
        why: String,
    },
    /// A program outside the jail has this file open for writing.
    Contested {
        inode: Inode,
    },
    /// This file has stayed open for writing, so a write from outside would go unnoticed.
    Lingered {
        inode: Inode,
    },
    /// Another activation has begun, and writers must turn to its journal.
    Ended,
    /// Undo is about to work on this path, so finding it half done is no sign of the user.
    Undoing {
        path: Name,
        #[serde(default)]
        at: i64,
    },
    Undone {
        path: Name,
    },
    /// The undo of a later activation has put back what this one left, which had the inode `was`.
    Restored {
        path: Name,
        state: Stamp,
        was: Inode,
    },
    /// Undo keeps this folder open while it works. With no mode, the folder has been given its own.
    Owed {
        path: Name,
        mode: Option<u32>,
    },
}

/// A path in JSON: a string, or its bytes where it is not UTF-8.
#[derive(Clone, Debug, PartialEq)]
pub struct Name(pub PathBuf);

impl From<&Path> for Name {
    fn from(path: &Path) -> Self {
        Self(path.into())
    }
}

impl Serialize for Name {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self.0.to_str() {
            Some(text) => to.serialize_str(text),
            None => self.0.as_os_str().as_encoded_bytes().serialize(to),
        }
    }
}

impl<'de> Deserialize<'de> for Name {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Spelling {
            Text(String),
            Bytes(Vec<u8>),
        }
        Ok(Self(match Spelling::deserialize(from)? {
            Spelling::Text(text) => text.into(),
            Spelling::Bytes(bytes) => OsString::from_vec(bytes).into(),
        }))
    }
}

/// Device, number and time of birth, since the number of a deleted file is soon given to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Inode(u64, u64, i64);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    File,
    Folder,
    Link(Name),
    Fifo,
    /// A socket or a device, which only its own program can make.
    Other,
}

/// What is at a path; `None` for nothing.
pub type State = Option<Stamp>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stamp {
    pub kind: Kind,
    pub inode: Inode,
    pub mode: u32,
    pub owner: (u32, u32),
    pub size: u64,
    pub links: u64,
    /// Seconds and nanoseconds.
    pub modified: (i64, i64),
    /// The ctime, which no program can set.
    pub changed: i64,
}

/// Nanoseconds since 1970.
pub fn now() -> i64 {
    nanoseconds(SystemTime::now())
}

fn nanoseconds(time: SystemTime) -> i64 {
    time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, |since| since.as_nanos() as i64)
}

impl Stamp {
    pub(super) fn new(kind: Kind, file: &Metadata) -> Self {
        Self {
            kind,
            inode: Inode(file.dev(), file.ino(), file.created().map_or(0, nanoseconds)),
            mode: file.mode() & 0o7777,
            owner: (file.uid(), file.gid()),
            size: file.size(),
            links: file.nlink(),
            modified: (file.mtime(), file.mtime_nsec()),
            changed: file.ctime().saturating_mul(NANOSECONDS).saturating_add(file.ctime_nsec()),
        }
    }

    pub fn is_shared(&self) -> bool {
        self.kind == Kind::File && self.links > 1
    }

    /// The name of its saved content, which all the hard links to one file share.
    pub fn copy(&self) -> String {
        let (Inode(device, number, born), (seconds, nanoseconds)) = (self.inode, self.modified);
        format!("{device:x}-{number:x}-{born:x}-{:x}-{seconds:x}-{nanoseconds:x}", self.size)
    }

    /// Whether the two agree in all that undo restores, a file's content aside.
    pub fn looks_like(&self, other: &Self) -> bool {
        let dated = |file: &Self| (file.kind == Kind::File).then_some((file.size, file.modified));
        (&self.kind, self.mode, dated(self)) == (&other.kind, other.mode, dated(other))
    }

    /// Whether nobody has changed it since it was `earlier`.
    pub fn is_still(&self, earlier: &Self) -> bool {
        // Making or removing any other name of a file moves its ctime.
        let has_own_ctime = self.kind == Kind::File && !self.is_shared() && !earlier.is_shared();
        self.looks_like(earlier) && (!has_own_ctime || self.changed == earlier.changed)
    }
}
