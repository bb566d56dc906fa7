//! Skill folders inside parts of a project, which the client loads once it has read a file there.

use std::collections::{HashSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};

const MAX_FOLDERS: usize = 100_000;

pub struct Nested {
    /// The folders below the project that have skills of their own, nearest first.
    pub folders: Vec<PathBuf>,
    /// Otherwise there may be more, past the search's limit.
    pub is_complete: bool,
}

/// Leaves no folder out by its name, and follows a symlink out of the project, as the client does.
pub fn search(project: &Path) -> Nested {
    let (mut pending, mut folders) = (VecDeque::from([project.to_path_buf()]), Vec::new());
    let mut outside = HashSet::new();
    for _ in 0..MAX_FOLDERS {
        let Some(folder) = pending.pop_front() else { break };
        let listing = fs::read_dir(&folder);
        // A folder that can be entered and not listed still shows a name that is asked for.
        let mut has_config = listing.is_err();
        for entry in listing.into_iter().flatten().flatten() {
            let (name, Ok(kind)) = (entry.file_name(), entry.file_type()) else { continue };
            has_config |= name.eq_ignore_ascii_case(".claude");
            let mut leads_out = || {
                let real = entry.path().canonicalize().ok().filter(|real| real.is_dir());
                real.is_some_and(|real| !real.starts_with(project) && outside.insert(real))
            };
            if (kind.is_dir() && name != ".git") || (kind.is_symlink() && leads_out()) {
                pending.push_back(entry.path());
            }
        }
        if has_config && folder != project && folder.join(".claude/skills").is_dir() {
            folders.push(folder);
        }
    }
    Nested { folders, is_complete: pending.is_empty() }
}
