//! Skill folders inside parts of a project, which the client loads once it has read a file there.

use std::collections::VecDeque;
use std::fs;
use std::path::{Path, PathBuf};

const MAX_FOLDERS: usize = 20_000;
const PRUNED: [&str; 5] = [".git", ".claude", "node_modules", "target", ".venv"];

/// The folders below `project` that have skills of their own, nearest first.
pub fn folders_with_skills(project: &Path) -> Vec<PathBuf> {
    let (mut pending, mut found) = (VecDeque::from([project.to_path_buf()]), Vec::new());
    for _ in 0..MAX_FOLDERS {
        let Some(folder) = pending.pop_front() else { break };
        for entry in fs::read_dir(&folder).into_iter().flatten().flatten() {
            let name = entry.file_name();
            if name == ".claude" && folder != project && entry.path().join("skills").is_dir() {
                found.push(folder.clone());
            } else if entry.file_type().is_ok_and(|kind| kind.is_dir())
                && !PRUNED.iter().any(|pruned| name == *pruned)
            {
                pending.push_back(entry.path());
            }
        }
    }
    found
}
