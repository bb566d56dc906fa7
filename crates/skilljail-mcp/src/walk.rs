//! Walks a directory tree in name order. It skips what may not be read, and follows no symlink.

use std::fs::Metadata;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use rustix::fs::{Dir, OFlags};
use skilljail_core::path::CanonicalPath;

use crate::project::Project;
use crate::protocol::{Answer, MAX_TARGETS, Question, Target};

const MAX_DIRECTORY_ENTRIES: usize = 100_000;
const WALK_TIMEOUT: Duration = Duration::from_secs(20);
pub const MAX_DEPTH: usize = 64;
/// Listed, but entered only when asked for by name.
const NOT_ENTERED: [&str; 2] = [".git", "node_modules"];

pub struct WalkEntry {
    pub path: CanonicalPath,
    pub metadata: Metadata,
    /// 0 for a direct child of the starting directory.
    pub depth: usize,
}

/// Calls `visit` for each entry until it returns false. Returns whether every entry was visited.
pub fn walk(
    project: &mut Project,
    start: &CanonicalPath,
    levels: usize,
    mut visit: impl FnMut(&Project, &WalkEntry) -> bool,
) -> Result<bool> {
    let (began, mut pending) = (Instant::now(), readable_entries(project, start, 0)?);
    while let Some(entry) = pending.pop() {
        if began.elapsed() > WALK_TIMEOUT || !visit(project, &entry) {
            return Ok(false);
        }
        let is_entered = entry.metadata.is_dir()
            && entry.depth + 1 < levels
            && !NOT_ENTERED.iter().any(|name| entry.path.ends_with(name));
        if is_entered {
            // A subdirectory that cannot be listed is skipped, and the walk goes on.
            pending.extend(
                readable_entries(project, &entry.path, entry.depth + 1).unwrap_or_default(),
            );
        }
    }
    Ok(true)
}

/// The readable entries of `directory` in reverse name order, so that `pop` yields them in order.
fn readable_entries(
    project: &mut Project,
    directory: &CanonicalPath,
    depth: usize,
) -> Result<Vec<WalkEntry>> {
    let mut names = match project.ask(&Question::Ways(directory.to_path_buf()))? {
        Answer::Only(names) => names,
        _ => {
            let listing = Dir::new(project.open_nofollow(directory, OFlags::DIRECTORY)?)?;
            // Names that are not UTF-8 are left out, since a client could not send them back.
            let names = listing
                .map_while(Result::ok)
                .filter_map(|it| Some(it.file_name().to_str().ok()?.to_owned()));
            names
                .filter(|name| name != "." && name != "..")
                .take(MAX_DIRECTORY_ENTRIES + 1)
                .collect()
        }
    };
    if names.len() > MAX_DIRECTORY_ENTRIES {
        bail!("it has more than {MAX_DIRECTORY_ENTRIES} entries");
    }
    names.sort_by(|a, b| b.cmp(a));
    let mut readable = Vec::new();
    for names in names.chunks(MAX_TARGETS) {
        let stat = |name: &String| {
            let path = directory.child(name);
            Some(WalkEntry { metadata: path.symlink_metadata().ok()?, path, depth })
        };
        let entries: Vec<_> = names.iter().filter_map(stat).collect();
        let target = |it: &WalkEntry| Target {
            path: it.path.to_path_buf(),
            is_folder: it.metadata.is_dir(),
        };
        if let Answer::Each(answers) =
            project.ask(&Question::Which(entries.iter().map(target).collect()))?
        {
            readable
                .extend(entries.into_iter().zip(answers).filter_map(|(it, yes)| yes.then_some(it)));
        }
    }
    Ok(readable)
}
