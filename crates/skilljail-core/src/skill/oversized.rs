//! The digest of a skill that is too large to hash at every load, which can only be trusted.
//!
//! It goes by each file's path, size and mtime. That notices an update, but not a forger, so no
//! jail's approval may rest on it.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use sha2::{Digest, Sha256};

use super::UNHASHED;
use crate::input::list_dir;

/// Entries beyond this many are left out. The walk is breadth first, so those are the deepest.
const MAX_ENTRIES: usize = 200_000;

pub fn hash_of_listing(root: &Path) -> String {
    let (mut paths, mut next, mut hasher) = (list_dir(root), 0, Sha256::new());
    while let Some(path) = paths.get(next).filter(|_| next < MAX_ENTRIES).cloned() {
        next += 1;
        let is_hashed = |_: &_| !UNHASHED.iter().any(|name| path.ends_with(name));
        let Some(found) = path.symlink_metadata().ok().filter(is_hashed) else { continue };
        hasher.update(path.strip_prefix(root).unwrap_or(&path).as_os_str().as_encoded_bytes());
        if !found.is_dir() {
            hasher.update(format!("\0{} {} {}", found.len(), found.mtime(), found.mtime_nsec()));
        } else if paths.len() < MAX_ENTRIES {
            paths.extend(list_dir(&path));
        }
        hasher.update("\0");
    }
    hex::encode(hasher.finalize())
}
