//! The files that a command appears to use. This finds a skill that is read or run with no loading.

use std::path::{Path, PathBuf};

use skilljail_core::input::entries;
use skilljail_core::path::{CanonicalPath, name_matches};
use skilljail_core::shell::{path_like_words, simple_command};

use crate::Call;

/// They manage a skill's files without reading them.
const BLIND: [&str; 12] =
    ["ls", "stat", "test", "du", "mkdir", "rm", "rmdir", "mv", "ln", "chmod", "touch", "skilljail"];
/// What follows one of these on the command line is the file that is run.
const INTERPRETERS: [&str; 12] =
    ["python", "node", "bash", "sh", "zsh", "perl", "ruby", "deno", "bun", "tsx", "uv", "php"];
const MAX_MATCHES: usize = 200;

pub struct Operands {
    /// What it may read.
    pub named: Vec<PathBuf>,
    /// The file that it runs, if that is all it does.
    pub run: Option<PathBuf>,
}

impl Operands {
    pub fn of(call: &Call, command: &str) -> Self {
        let words = simple_command(command);
        let is_blind = words
            .as_ref()
            .is_some_and(|words| BLIND.iter().any(|name| Path::new(&words[0]).ends_with(name)));
        let written = if is_blind { Vec::new() } else { path_like_words(command, call.machine()) };
        Self {
            named: written.iter().flat_map(|path| matches(&call.input.cwd.join(path))).collect(),
            run: words.and_then(|words| file_run_by(call, &words)),
        }
    }
}

/// Expands `*` below a folder of skills. Elsewhere that would slow down every ordinary command.
fn matches(pattern: &Path) -> Vec<PathBuf> {
    let mut found = vec![PathBuf::new()];
    for part in pattern {
        let wanted = part.to_string_lossy();
        if wanted.contains('*')
            && found
                .iter()
                .any(|path| path.iter().any(|name| name == ".claude" || name == "skills"))
        {
            let fits = |entry: &PathBuf| {
                name_matches(&wanted, &entry.file_name().unwrap_or_default().to_string_lossy())
            };
            found = found.iter().flat_map(entries).filter(fits).take(MAX_MATCHES).collect();
        } else {
            found.iter_mut().for_each(|path| path.push(part));
        }
    }
    found
}

/// The file that a simple command runs: the program itself, or an interpreter's script.
fn file_run_by(call: &Call, words: &[String]) -> Option<PathBuf> {
    let name = Path::new(&words[0])
        .file_name()?
        .to_str()?
        .trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    // An option could make the interpreter run other code, and only name the script.
    let file = match &words[1..] {
        _ if !INTERPRETERS.contains(&name) => words.first().filter(|program| program.contains('/')),
        [verb, script, ..] if verb == "run" => Some(script),
        rest => rest.first(),
    };
    Some(call.input.cwd.join(call.machine().expand(file?)))
        .filter(|file| CanonicalPath::resolve(file).is_ok_and(|file| file.is_file()))
}
