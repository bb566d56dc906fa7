//! The files that a shell command appears to use, judging by its text. This is how a skill that is
//! read or run without being loaded is noticed.

use std::path::{Path, PathBuf};

use skilljail_core::input::list_dir;
use skilljail_core::path::{CanonicalPath, name_matches};
use skilljail_core::shell::{path_like_words, simple_command};

use crate::decide::context::HookContext;

/// These programs handle a skill's files without showing their content.
const NON_READING: [&str; 12] =
    ["ls", "stat", "test", "du", "mkdir", "rm", "rmdir", "mv", "ln", "chmod", "touch", "skilljail"];
/// These programs run the script that is their first argument.
const INTERPRETERS: [&str; 12] =
    ["python", "node", "bash", "sh", "zsh", "perl", "ruby", "deno", "bun", "tsx", "uv", "php"];
const MAX_GLOB_MATCHES: usize = 200;

pub struct Operands {
    /// The paths that the command may read.
    pub paths: Vec<PathBuf>,
    /// The file that the command runs, if that is all it does.
    pub script: Option<PathBuf>,
}

impl Operands {
    pub fn of(context: &HookContext, command: &str) -> Self {
        let words = simple_command(command);
        let reads_nothing = words.as_ref().is_some_and(|words| {
            NON_READING.iter().any(|program| Path::new(&words[0]).ends_with(program))
        });
        let named =
            if reads_nothing { Vec::new() } else { path_like_words(command, context.host()) };
        let patterns = named.iter().map(|path| context.origin.cwd.join(path));
        Self {
            paths: patterns.flat_map(|pattern| expand(context, &pattern)).collect(),
            script: words.and_then(|words| script_of(context, &words)),
        }
    }
}

/// Expands `*`, but only where skills may be kept. Elsewhere it would slow down ordinary commands.
fn expand(context: &HookContext, pattern: &Path) -> Vec<PathBuf> {
    let mut found = vec![PathBuf::new()];
    for part in pattern {
        let glob = part.to_string_lossy();
        if glob.contains('*') && found.iter().any(|path| context.adapter.may_hold_skills(path)) {
            let matches = |entry: &PathBuf| {
                name_matches(&glob, &entry.file_name().unwrap_or_default().to_string_lossy())
            };
            found =
                found.iter().flat_map(list_dir).filter(matches).take(MAX_GLOB_MATCHES).collect();
        } else {
            found.iter_mut().for_each(|path| path.push(part));
        }
    }
    found
}

/// The file that a simple command runs: the program itself, or an interpreter's script.
fn script_of(context: &HookContext, words: &[String]) -> Option<PathBuf> {
    let program = Path::new(&words[0]).file_name()?.to_str()?;
    let unversioned = program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    // Options are not skipped: one such as `-c` runs other code, which may only name the script.
    let script = match &words[1..] {
        _ if !INTERPRETERS.contains(&unversioned) => words.first().filter(|it| it.contains('/')),
        [subcommand, script, ..] if subcommand == "run" => Some(script),
        arguments => arguments.first(),
    };
    Some(context.origin.cwd.join(context.host().expand(script?)))
        .filter(|path| CanonicalPath::resolve(path).is_ok_and(|path| path.is_file()))
}
