//! A bounded listing of the files of a skill, a shared directory or a plugin.

use std::fs;
use std::path::{Path, PathBuf};

use super::UNHASHED;
use crate::path::CanonicalPath;

const MAX_ENTRIES: usize = 5_000;

/// Whether a search for a skill's own files skips `path`: it is [`UNHASHED`], or `node_modules`.
pub(crate) fn is_left_out_of_searches(path: &Path) -> bool {
    UNHASHED.iter().chain(&["node_modules"]).any(|name| path.ends_with(name))
}

/// The regular files and the symlinks below a directory.
#[derive(Default)]
pub(crate) struct Listing {
    pub files: Vec<CanonicalPath>,
    pub symlinks: Vec<PathBuf>,
}

impl Listing {
    /// Follows no symlink, and leaves out installed packages. The shallowest entries come first.
    pub fn of(top: &CanonicalPath) -> Self {
        let (mut dirs, mut next, mut listing) = (vec![top.clone()], 0, Self::default());
        while let Some(dir) = dirs.get(next).cloned() {
            next += 1;
            let mut entries: Vec<_> = fs::read_dir(&dir).into_iter().flatten().flatten().collect();
            entries.sort_by_cached_key(fs::DirEntry::file_name);
            for entry in entries {
                let path = dir.child(entry.file_name());
                match entry.file_type() {
                    _ if is_left_out_of_searches(&path) => {}
                    Ok(kind) if kind.is_dir() => dirs.push(path),
                    Ok(kind) if kind.is_file() => listing.files.push(path),
                    Ok(kind) if kind.is_symlink() => listing.symlinks.push(path.to_path_buf()),
                    _ => {}
                }
            }
            if dirs.len() + listing.files.len() + listing.symlinks.len() > MAX_ENTRIES {
                break;
            }
        }
        listing
    }
}
