//! Finds the skills in subdirectories of a project. The client loads those once it has read a file in
//! that subdirectory.

use std::collections::{HashSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};

use super::names::{CONFIG_DIR, SKILLS_DIR};

const MAX_DIRS: usize = 100_000;

pub struct NestedSkills {
    /// The directories below the project that have skills of their own, nearest first.
    pub dirs: Vec<PathBuf>,
    /// `false` if the search stopped at its limit, so that there may be more.
    pub is_complete: bool,
}

/// Like the client, this searches ignored directories too, and follows symlinks out of the project.
pub fn search(project: &Path) -> NestedSkills {
    let (mut pending, mut dirs) = (VecDeque::from([project.to_path_buf()]), Vec::new());
    let mut outside = HashSet::new();
    for _ in 0..MAX_DIRS {
        let Some(dir) = pending.pop_front() else { break };
        let listing = fs::read_dir(&dir);
        // A directory with search permission but no read permission can still hold skills.
        let mut has_config = listing.is_err();
        for entry in listing.into_iter().flatten().flatten() {
            let (name, Ok(kind)) = (entry.file_name(), entry.file_type()) else { continue };
            has_config |= name.eq_ignore_ascii_case(CONFIG_DIR);
            let mut leads_out = || {
                let real = entry.path().canonicalize().ok().filter(|real| real.is_dir());
                real.is_some_and(|real| !real.starts_with(project) && outside.insert(real))
            };
            if (kind.is_dir() && name != ".git") || (kind.is_symlink() && leads_out()) {
                pending.push_back(entry.path());
            }
        }
        if has_config && dir != project && dir.join(SKILLS_DIR).is_dir() {
            dirs.push(dir);
        }
    }
    NestedSkills { dirs, is_complete: pending.is_empty() }
}
