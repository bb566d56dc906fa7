//! Goes through a folder in the order of names, past what may not be read and never through a link.

use std::fs::Metadata;
use std::time::{Duration, Instant};

use crate::{Answer, MAX_TARGETS, Question, Target};
use anyhow::{Result, bail};
use rustix::fs::{Dir, OFlags};
use skilljail_core::path::CanonicalPath;

use crate::project::Project;

const MAX_IN_FOLDER: usize = 100_000;
const MAX_TIME: Duration = Duration::from_secs(20);
pub const MAX_DEPTH: usize = 64;
/// Listed, but entered only when asked for by name.
const NOT_ENTERED: [&str; 2] = [".git", "node_modules"];

pub struct Found {
    pub path: CanonicalPath,
    pub metadata: Metadata,
    /// 0 directly inside the start.
    pub depth: usize,
}

/// `visit` returns whether to go on, and this whether the end was reached.
pub fn walk(
    project: &mut Project,
    start: &CanonicalPath,
    levels: usize,
    mut visit: impl FnMut(&Project, &Found) -> bool,
) -> Result<bool> {
    let (began, mut pending) = (Instant::now(), entries(project, start, 0)?);
    while let Some(found) = pending.pop() {
        if began.elapsed() > MAX_TIME || !visit(project, &found) {
            return Ok(false);
        }
        let is_entered = found.metadata.is_dir()
            && found.depth + 1 < levels
            && !NOT_ENTERED.iter().any(|name| found.path.ends_with(name));
        if is_entered {
            // One folder that its owner has closed does not spoil the rest.
            pending.extend(entries(project, &found.path, found.depth + 1).unwrap_or_default());
        }
    }
    Ok(true)
}

/// The last name comes first.
fn entries(project: &mut Project, folder: &CanonicalPath, depth: usize) -> Result<Vec<Found>> {
    let mut names = match project.ask(&Question::Ways(folder.to_path_buf()))? {
        Answer::Only(names) => names,
        _ => {
            let listing = Dir::new(project.open_plainly(folder, OFlags::DIRECTORY)?)?;
            // A client can give no name that is not UTF-8.
            let names = listing
                .map_while(Result::ok)
                .filter_map(|it| Some(it.file_name().to_str().ok()?.to_owned()));
            names.filter(|name| name != "." && name != "..").take(MAX_IN_FOLDER + 1).collect()
        }
    };
    if names.len() > MAX_IN_FOLDER {
        bail!("it has more than {MAX_IN_FOLDER} entries");
    }
    names.sort_by(|a, b| b.cmp(a));
    let mut readable = Vec::new();
    for names in names.chunks(MAX_TARGETS) {
        let look = |name: &String| {
            let path = CanonicalPath::assume(folder.join(name));
            Some(Found { metadata: path.symlink_metadata().ok()?, path, depth })
        };
        let found: Vec<_> = names.iter().filter_map(look).collect();
        let target =
            |it: &Found| Target { path: it.path.to_path_buf(), is_folder: it.metadata.is_dir() };
        if let Answer::Each(answers) =
            project.ask(&Question::Which(found.iter().map(target).collect()))?
        {
            readable
                .extend(found.into_iter().zip(answers).filter_map(|(it, yes)| yes.then_some(it)));
        }
    }
    Ok(readable)
}
