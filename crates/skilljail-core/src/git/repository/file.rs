//! Bounded reads of a repository's files, and the ways in which reading a repository fails.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::OFlags;

use crate::text::printable;

pub type Result<T> = std::result::Result<T, ReadError>;

/// Why a repository could not be read. Object IDs are in hexadecimal.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReadError {
    #[error("cannot read {}: {}", printable(.0.display()), .1)]
    Io(PathBuf, io::Error),
    #[error("{} is damaged, or in a format that SkillJail does not read", printable(.0.display()))]
    Malformed(PathBuf),
    #[error("the repository has the format `{}`, which SkillJail does not read", printable(.0))]
    UnknownFormat(String),
    #[error("{} is past SkillJail's size limit", printable(.0))]
    TooLarge(String),
    /// Normal for the parents of a shallow clone's oldest commits, and for a partial clone's blobs.
    #[error("object {0} is missing")]
    MissingObject(String),
    #[error("object {0} is damaged or forged; run `git fsck`")]
    BadObject(String),
    #[error("object {0} has a replacement; see `git replace --list`")]
    Replaced(String),
    #[error("the ref {} is damaged, or points outside refs/", printable(.0))]
    BadRef(String),
    #[error("the repository's reftable has an index, which SkillJail cannot verify")]
    IndexedReftable,
}

/// An open regular file.
pub struct RepoFile {
    file: File,
    pub path: PathBuf,
    pub len: u64,
}

impl RepoFile {
    /// `None` if there is no file at `path`. `O_NONBLOCK` keeps a FIFO from blocking the `open`.
    pub fn open(path: &Path) -> Result<Option<Self>> {
        let failed = |error| ReadError::Io(path.into(), error);
        let flags = OFlags::NONBLOCK.bits().cast_signed();
        let file = match File::options().read(true).custom_flags(flags).open(path) {
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                return Ok(None);
            }
            file => file.map_err(failed)?,
        };
        match file.metadata().map_err(failed)? {
            found if found.is_file() => {
                Ok(Some(Self { file, path: path.into(), len: found.len() }))
            }
            found if found.is_dir() => Ok(None),
            _ => Err(ReadError::Malformed(path.into())),
        }
    }

    pub fn malformed(&self) -> ReadError {
        ReadError::Malformed(self.path.clone())
    }

    /// Exactly `count` bytes from `offset`.
    pub fn read_at(&self, offset: u64, count: usize) -> Result<Vec<u8>> {
        if offset.saturating_add(count as u64) > self.len {
            return Err(self.malformed());
        }
        let mut bytes = vec![0; count];
        let read = self.file.read_exact_at(&mut bytes, offset);
        read.map(|()| bytes).map_err(|error| ReadError::Io(self.path.clone(), error))
    }

    /// `count` bytes from `offset`, or as many as there are before the end of the file.
    pub fn read_up_to(&self, offset: u64, count: u64) -> Result<Vec<u8>> {
        self.read_at(offset, count.min(self.len.saturating_sub(offset)) as usize)
    }

    /// A big-endian number of `size` bytes.
    pub fn number_at(&self, offset: u64, size: usize) -> Result<u64> {
        self.read_at(offset, size).map(|bytes| big_endian(&bytes))
    }
}

pub fn big_endian(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

/// The whole of a file of at most `max_bytes`, or `None` if there is no file at `path`.
pub fn read_whole(path: &Path, max_bytes: u64) -> Result<Option<Vec<u8>>> {
    let Some(RepoFile { file, len, .. }) = RepoFile::open(path)? else { return Ok(None) };
    if len > max_bytes {
        return Err(ReadError::TooLarge(path.display().to_string()));
    }
    let mut bytes = Vec::new();
    file.take(len).read_to_end(&mut bytes).map_err(|error| ReadError::Io(path.into(), error))?;
    Ok(Some(bytes))
}
