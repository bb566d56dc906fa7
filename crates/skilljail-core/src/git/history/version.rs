//! Compares a version of a file with what git has stored.

use std::path::Path;

use gix_hash::ObjectId;

use crate::git::Entry;
use crate::git::repository::{Mode, blob_id};
use crate::input::read_bytes;

const MAX_FILE_BYTES: u64 = 16 << 20;

/// A file or a symlink, with the content that git stores for it as a blob.
#[derive(PartialEq)]
pub struct Version {
    pub mode: Mode,
    pub content: Vec<u8>,
}

impl Version {
    /// What is at `path` in the file system. `None` for a directory, or if it cannot be read.
    pub fn at(path: &Path) -> Option<Self> {
        let (mode, content) = match path.read_link() {
            Ok(target) => (Mode::Symlink, target.into_os_string().into_encoded_bytes()),
            Err(_) => (Mode::File, read_bytes(path, MAX_FILE_BYTES).ok()?),
        };
        Some(Self { mode, content })
    }

    pub fn as_entry(&self) -> Entry<'_> {
        match self.mode {
            Mode::Symlink => Entry::Link(&self.content),
            _ => Entry::File(&self.content),
        }
    }

    /// Its SHA-256 blob ID, whichever hash its repository uses.
    pub fn id(&self) -> Option<ObjectId> {
        blob_id(gix_hash::Kind::Sha256, &self.content)
    }
}

/// Whether the tree entry with `mode` and `id` is the version `wanted`.
pub fn matches(wanted: Entry, mode: Mode, id: ObjectId) -> bool {
    let is_blob = |content: &[u8]| blob_id(id.kind(), content) == Some(id);
    // With `core.autocrlf`, a checkout has CRLF where its blob has LF.
    let is_blob_with_lf = |content| {
        str::from_utf8(content).is_ok_and(|text| is_blob(text.replace("\r\n", "\n").as_bytes()))
    };
    match wanted {
        Entry::Anything => true,
        Entry::Link(target) => mode == Mode::Symlink && is_blob(target),
        Entry::File(content) => {
            mode == Mode::File && (is_blob(content) || is_blob_with_lf(content))
        }
    }
}
