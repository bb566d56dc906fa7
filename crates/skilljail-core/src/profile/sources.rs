//! A bounded read of a project's source files, and the environment variables that they mention.

use std::collections::VecDeque;
use std::path::PathBuf;

use crate::classes::TEMPLATES;
use crate::input::{decode, list_dir, read_bytes};
use crate::path::{CanonicalPath, name_matches_any};

/// The search is breadth-first, and ends at the first of these limits.
const MAX_ENTRIES: usize = 2_000;
const MAX_TOTAL_BYTES: usize = 4 << 20;
const MAX_FILE_BYTES: u64 = 256 << 10;

/// Other people's code, and build output. Hidden directories are skipped too.
#[rustfmt::skip]
const SKIPPED_DIRS: [&str; 9] =
    ["node_modules", "site-packages", "vendor", "venv", "target", "dist", "build", "coverage", "__pycache__"];

/// Prose, data and media, which read no variable.
#[rustfmt::skip]
const SKIPPED_EXTENSIONS: [&str; 16] =
    ["md", "rst", "txt", "log", "lock", "csv", "svg", "png", "jpg", "jpeg", "gif", "ico", "pdf", "zip", "map", "woff2"];

/// Each file's path below the project, and its text. A skill can have written any of them.
pub struct Sources(pub Vec<(PathBuf, String)>);

impl Sources {
    /// Follows no symlink, and reads only what `may_read` allows.
    pub fn read(project: &CanonicalPath, may_read: impl Fn(&CanonicalPath) -> bool) -> Self {
        let (mut files, mut bytes) = (Vec::new(), 0);
        let mut queue = VecDeque::from(list_dir(project));
        for _ in 0..MAX_ENTRIES {
            let Some(path) = queue.pop_front().filter(|_| bytes < MAX_TOTAL_BYTES) else { break };
            let (path, kind) = (CanonicalPath::assume(&path), path.symlink_metadata());
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let is_hidden = name.starts_with('.') && !name_matches_any(&TEMPLATES, &name);
            let Some(kind) = kind.ok().filter(|_| !is_hidden && may_read(&path)) else { continue };
            if kind.is_dir() && !SKIPPED_DIRS.contains(&&*name) && queue.len() < MAX_ENTRIES {
                queue.extend(list_dir(&path));
            } else if kind.is_file()
                && !path
                    .extension()
                    .is_some_and(|it| SKIPPED_EXTENSIONS.iter().any(|skip| it == *skip))
                && let Ok(content) = read_bytes(&path, MAX_FILE_BYTES)
            {
                bytes += content.len();
                files.push((path.below(project).unwrap_or(&path).into(), decode(&content)));
            }
        }
        Self(files)
    }

    /// Each of `names` that a file mentions, with the first such file.
    pub fn mentions<'a>(&self, names: &[&'a str]) -> Vec<(&'a str, &PathBuf)> {
        let mut found = Vec::new();
        for (path, text) in &self.0 {
            let new =
                variables_in(text, names).filter(|name| found.iter().all(|(it, _)| it != name));
            let new: Vec<_> = new.map(|name| (name, path)).collect();
            found.extend(new);
        }
        found
    }
}

/// Those of `names` that `text` uses as a variable is used: `$NAME`, `${NAME}`, `env.NAME`,
/// `getenv("NAME")`, `printenv NAME`, `{ NAME } = process.env`, or `NAME=` at the start of a line.
pub fn variables_in<'a>(text: &str, names: &[&'a str]) -> impl Iterator<Item = &'a str> {
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    names.iter().copied().filter(move |name| {
        text.match_indices(name).any(|(at, _)| {
            let (before, after) = (&text[..at], &text[at + name.len()..]);
            let starts_line = before.is_empty() || before.ends_with('\n');
            let line = after.lines().next().unwrap_or_default();
            let is_used = before.ends_with(['$', '{', '(', '.', '"', '\''])
                || before.ends_with("printenv ")
                || (starts_line && after.starts_with('='))
                || (!before.ends_with(is_word) && line.contains("} = process.env"));
            is_used && !after.starts_with(is_word)
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variable_is_found_as_each_language_reads_it_and_not_in_prose() {
        let is_found = |text: &str| variables_in(text, &["STAGE"]).count() == 1;
        for text in [
            "echo $STAGE",
            "${STAGE:?}",
            "$(STAGE)",
            "process.env.STAGE",
            "const { A, STAGE } = process.env",
            "os.environ['STAGE']",
            "A=1\nSTAGE=\n",
        ] {
            assert!(is_found(text), "{text}");
        }
        for text in ["the STAGE is set", "$STAGES", "$MY_STAGE", "STAGE"] {
            assert!(!is_found(text), "{text}");
        }
    }
}
