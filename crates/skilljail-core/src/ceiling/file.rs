//! Reads the ceiling's file, if only root can have written it.

use std::fs::Metadata;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::input::{decode, read_bytes};
use crate::path::CanonicalPath;
use crate::text::printable;

const MAX_BYTES: u64 = 1 << 20;
const WRITABLE_BY_GROUP_OR_OTHERS: u32 = 0o022;
const STICKY: u32 = 0o1000;

/// Why the ceiling cannot be used. No skill runs until an administrator has fixed it.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{} cannot be used, so no skill runs: {problem}", super::NAME)]
pub struct CeilingError {
    problem: Problem,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(super) enum Problem {
    #[error("{0}; ask an administrator to make it a file that everyone can read")]
    Unreadable(String),
    #[error("{0} is not owned by root; ask an administrator to run `chown root {0}`")]
    NotRoots(String),
    #[error("others than root can write {0}; ask an administrator to run `chmod go-w {0}`")]
    Writable(String),
    #[error("line {line}: {message}; ask an administrator to correct it")]
    Invalid { line: usize, message: String },
}

impl From<Problem> for CeilingError {
    fn from(problem: Problem) -> Self {
        Self { problem }
    }
}

fn unreadable(error: std::io::Error) -> Problem {
    Problem::Unreadable(printable(error))
}

/// The text of `file`, or `None` if an administrator has put none there.
pub(super) fn read(file: &Path) -> Result<Option<String>, Problem> {
    let is_absent =
        |path: &Path| path.symlink_metadata().is_err_and(|it| it.kind() == ErrorKind::NotFound);
    let directory = file.parent().unwrap_or(file);
    if is_absent(directory) {
        return Ok(None);
    }
    // Whoever can write the directory may have removed the file.
    check_only_root_writes(directory)?;
    if is_absent(file) {
        return Ok(None);
    }
    check_only_root_writes(file)?;
    Ok(Some(decode(&read_bytes(file, MAX_BYTES).map_err(unreadable)?)))
}

/// Checks `path`, each symlink on the way to it, and every directory above those.
fn check_only_root_writes(path: &Path) -> Result<(), Problem> {
    let (resolved, symlinks) = CanonicalPath::resolve_with_symlinks(path).map_err(unreadable)?;
    for end in symlinks.iter().map(|symlink| symlink.at.as_path()).chain([&*resolved]) {
        for step in end.ancestors() {
            let metadata = step.symlink_metadata().map_err(unreadable)?;
            if !is_owned_by_root(&metadata) {
                return Err(Problem::NotRoots(printable(step.display())));
            }
            // In a sticky directory, such as /nix/store, only root can replace an entry of root's.
            let is_sticky_parent = step != end && metadata.mode() & STICKY != 0;
            let is_writable = metadata.mode() & WRITABLE_BY_GROUP_OR_OTHERS != 0;
            if is_writable && !metadata.is_symlink() && !is_sticky_parent {
                return Err(Problem::Writable(printable(step.display())));
            }
        }
    }
    Ok(())
}

fn is_owned_by_root(metadata: &Metadata) -> bool {
    metadata.uid() == 0 || is_unmapped(metadata.uid())
}

/// Whether `uid` is outside this process's user namespace. A namespace that does not map the host's
/// root shows root's files with the overflow UID. No user inside it can own such a file.
fn is_unmapped(uid: u32) -> bool {
    let maps = |line: &str| {
        let numbers: Vec<u64> = line.split_whitespace().filter_map(|it| it.parse().ok()).collect();
        matches!(numbers[..], [first, _, count] if (first..first + count).contains(&uid.into()))
    };
    std::fs::read_to_string("/proc/self/uid_map").is_ok_and(|map| !map.lines().any(maps))
}
