//! Tells build output from source. When room is short, backups of build output are deleted first.
//!
//! A skill can edit a `.gitignore`, so the answer only ever lowers a backup's priority.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::io::Read;
use std::path::{Path, PathBuf};

use gix_ignore::glob::pattern::Case;
use gix_ignore::glob::{Pattern, wildmatch};

use crate::roots::RootDirs;

/// Directories that only a tool fills, whatever the ignore files say.
const TOOL_DIRS: [&str; 3] = ["node_modules", "__pycache__", ".venv"];
/// Directories that count where there is no ignore file to go by.
const USUAL_DIRS: [&str; 3] = ["target", "build", "dist"];
/// An ignored file outside an ignored directory may be a database or a `.env`, unless it ends so.
const OBJECT_EXTENSIONS: [&str; 8] = ["a", "class", "dylib", "o", "obj", "pyc", "rlib", "so"];
/// In the order in which their patterns apply.
const IGNORE_FILES: [&str; 2] = [".git/info/exclude", ".gitignore"];
/// Marks a directory whose content can be made again; see <https://bford.info/cachedir/>.
const CACHE_TAG: &str = "CACHEDIR.TAG";
const MAX_IGNORE_FILE_BYTES: u64 = 64 << 10;

/// Remembers each directory as it first found it, since `rm -r` removes the ignore files too.
#[derive(Default)]
pub(crate) struct BuildOutput {
    dirs: HashMap<PathBuf, Dir>,
}

enum Dir {
    Output,
    /// With the patterns of its own ignore files.
    Source(Vec<Pattern>),
}

impl BuildOutput {
    pub fn contains(&mut self, roots: &RootDirs, file: &Path) -> bool {
        file.parent().is_some_and(|dir| self.is_within_output(roots, dir))
            || (is_one_of(file.extension(), &OBJECT_EXTENSIONS) && self.is_ignored(file, false))
    }

    /// Whether `dir`, or a directory above it, holds build output. The top of a root never does.
    fn is_within_output(&mut self, roots: &RootDirs, dir: &Path) -> bool {
        if let Some(known) = self.dirs.get(dir) {
            return matches!(known, Dir::Output);
        }
        if !roots.contains(dir) {
            return false;
        }
        let parent = dir.parent().filter(|parent| roots.contains(parent));
        let is_output = parent.is_some_and(|parent| {
            self.is_within_output(roots, parent) || self.is_output_dir(roots, dir)
        });
        let found = if is_output { Dir::Output } else { Dir::Source(read_patterns(roots, dir)) };
        self.dirs.insert(dir.into(), found);
        is_output
    }

    fn is_output_dir(&self, roots: &RootDirs, dir: &Path) -> bool {
        let has_no_patterns = || self.patterns_above(dir).next().is_none();
        !dir.iter().any(|name| name == ".git")
            && (is_one_of(dir.file_name(), &TOOL_DIRS)
                || (is_one_of(dir.file_name(), &USUAL_DIRS) && has_no_patterns())
                || self.is_ignored(dir, true)
                || matches!(roots.stat(&dir.join(CACHE_TAG)), Ok(Some(_))))
    }

    /// The patterns that apply to `path`, each with its directory, the one that wins first.
    fn patterns_above<'a>(
        &'a self,
        path: &'a Path,
    ) -> impl Iterator<Item = (&'a Path, &'a Pattern)> {
        path.ancestors().skip(1).flat_map(|dir| {
            let patterns = match self.dirs.get(dir) {
                Some(Dir::Source(patterns)) => &patterns[..],
                _ => &[],
            };
            patterns.iter().rev().map(move |pattern| (dir, pattern))
        })
    }

    fn is_ignored(&self, path: &Path, is_dir: bool) -> bool {
        let matches = |(dir, pattern): &(&Path, &Pattern)| {
            let relative = path.strip_prefix(dir).unwrap_or(path).as_os_str().as_encoded_bytes();
            let name_start = relative.iter().rposition(|&byte| byte == b'/').map(|at| at + 1);
            let (case, mode) = (Case::Sensitive, wildmatch::Mode::NO_MATCH_SLASH_LITERAL);
            pattern.matches_repo_relative_path(
                relative.into(),
                name_start,
                Some(is_dir),
                case,
                mode,
            )
        };
        self.patterns_above(path).find(matches).is_some_and(|(_, it)| !it.is_negative())
    }
}

fn is_one_of(name: Option<&OsStr>, names: &[&str]) -> bool {
    name.is_some_and(|name| names.iter().any(|it| name == *it))
}

fn read_patterns(roots: &RootDirs, dir: &Path) -> Vec<Pattern> {
    let mut patterns = Vec::new();
    for file in IGNORE_FILES.iter().filter_map(|name| roots.open_file(&dir.join(name)).ok()) {
        let mut text = Vec::new();
        let _ = file.take(MAX_IGNORE_FILE_BYTES).read_to_end(&mut text);
        patterns.extend(gix_ignore::parse(&text, false).map(|(pattern, ..)| pattern));
    }
    patterns
}
