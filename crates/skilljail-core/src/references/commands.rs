//! Finds the files and programs that a command names, such as a hook's or an MCP server's.
//!
//! The command is read as text and never run. A shell script that it names is read in turn. What a
//! program loads by itself, such as a module or a build file, is not found.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex_lite::{NoExpand, Regex};

use super::collector::{Collector, Origin};
use super::reference::{Relation, Source, Target};
use super::shell_words::simple_commands;
use crate::classes::Class;
use crate::client::config_entries::{OWN_DIR_REGEX, PROJECT_DIR_REGEX};
use crate::client::{Invocation, vars};
use crate::input::{decode, list_dir, read_prefix};
use crate::path::{CanonicalPath, PathPattern, split_glob};

// Placeholders for two directories while the text is split into words, since a real path may
// contain a space or a quote.
const PROJECT: &str = "\u{1}";
const OWN_DIR: &str = "\u{2}";

/// The shell expressions whose value is known, each with what replaces it.
static EXPRESSIONS: LazyLock<[(Regex, &str); 6]> = LazyLock::new(|| {
    [
        (PROJECT_DIR_REGEX, PROJECT),
        (r"(\$\(|`)git rev-parse --show-toplevel[^)`]*[)`]", PROJECT),
        (OWN_DIR_REGEX, OWN_DIR),
        (r#"\$\{0%/\*\}|\$\(dirname (-- )?"?\$\{?(0|BASH_SOURCE(\[0\])?)\}?"?\)"#, OWN_DIR),
        (r"\$\{PWD\}|\$PWD\b|\$\(pwd\)", "."),
        (r"\$\{HOME\}|\$HOME\b", "~"),
    ]
    .map(|(pattern, value)| (Regex::new(pattern).expect("the patterns are fixed"), value))
});

/// `$(cd DIR && pwd)`, the usual way for a script to make `DIR` absolute.
static CD_AND_PWD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"\$\(cd (-- )?"?([^"&;)]*)"?[^&;)]*(&&|;) *pwd[^)]*\)"#).expect("it is fixed")
});

/// Keywords and wrappers, which are followed by another command.
#[rustfmt::skip]
const PREFIXES: [&str; 21] = [
    "if", "then", "elif", "else", "while", "until", "do", "!", "{", "exec", "command", "env", "nohup", "nice", "time",
    "timeout", "xargs", "sudo", "npx", "bunx", "uvx",
];
const SHELLS: [&str; 7] = ["sh", "bash", "dash", "zsh", "ksh", "source", "."];
/// Programs that run the code in one of their operands.
#[rustfmt::skip]
const INTERPRETERS: [&str; 14] = [
    "python", "node", "deno", "bun", "tsx", "ts-node", "ruby", "perl", "php", "pwsh", "lua", "uv", "poetry", "fish",
];
/// Commands that neither run nor print the content of the files that they are given.
const IGNORE_CONTENT: [&str; 9] = ["test", "[", "[[", "echo", "printf", "ls", "stat", "wc", "case"];
/// How deep `sh -c '...'` and `"$(...)"` are followed.
const MAX_NESTING: usize = 3;
const MAX_SCRIPT_BYTES: u64 = 256 << 10;

/// Where a command is written, and what its relative paths mean.
#[derive(Clone, Copy)]
pub(super) struct CommandContext<'a> {
    pub origin: Origin<'a>,
    /// The directories that could be its project. It starts in one of them.
    pub projects: &'a [CanonicalPath],
    /// The directory of its plugin, skill or script.
    pub own_dir: &'a Path,
    /// It may instead start wherever the agent's last `cd` led, as a hook does.
    pub follows_cd: bool,
    /// It is a line of a script. A script's data files are not protected, since there are too many.
    pub in_script: bool,
}

impl<'a> CommandContext<'a> {
    pub fn new(source: Source<&'a Path>, projects: &'a [CanonicalPath]) -> Self {
        let origin = Origin { class: Class::AgentConfig, source, relation: Relation::Names };
        Self { origin, projects, own_dir: Path::new(""), follows_cd: false, in_script: false }
    }

    pub fn in_file(file: &'a Path, projects: &'a [CanonicalPath]) -> Self {
        Self { own_dir: file.parent().unwrap_or(file), ..Self::new(Source::Path(file), projects) }
    }
}

/// What the earlier commands of the same text have set.
#[derive(Default)]
struct ShellState {
    variables: Vec<(String, String)>,
    /// Directories that a `cd` or an option has named, which relative paths may also start from.
    dirs: Vec<PathBuf>,
    /// A `cd` has gone to a fixed directory, so the initial one no longer matters.
    has_left_cwd: bool,
}

impl ShellState {
    fn expand(&self, word: &str) -> String {
        self.variables.iter().rev().fold(word.into(), |word, (name, value)| {
            word.replace(&format!("${{{name}}}"), value)
                .replace(&format!("${name}/"), &format!("{value}/"))
        })
    }

    fn value_of(&self, word: &str) -> String {
        let whole = self.variables.iter().rfind(|(name, _)| word.strip_prefix('$') == Some(name));
        whole.map_or_else(|| self.expand(word), |(_, value)| value.clone())
    }
}

/// `python3.12` and `/usr/bin/python` are both `python`.
fn base_name(program: &str) -> &str {
    let name = program.rsplit('/').next().unwrap_or(program);
    if name == "." { name } else { name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') }
}

/// Whether `word` starts at a fixed directory, whatever the working directory is.
fn is_anchored(word: &str) -> bool {
    ["/", "~", PROJECT, OWN_DIR].iter().any(|start| word.starts_with(start))
}

fn substitute(text: &str) -> String {
    let text = EXPRESSIONS.iter().fold(text.to_owned(), |text, (pattern, value)| {
        pattern.replace_all(&text, NoExpand(value)).into_owned()
    });
    CD_AND_PWD.replace_all(&text, "$2").into_owned()
}

impl Collector<'_> {
    /// Adds a command line that a shell will interpret.
    pub(super) fn add_shell_text(&mut self, text: &str, command: &CommandContext) {
        self.add_commands(&substitute(text), command, &mut ShellState::default(), 0);
    }

    /// Adds a program and its arguments, which no shell will split.
    pub(super) fn add_argv(&mut self, words: &[&str], command: &CommandContext) {
        let words: Vec<_> = words.iter().map(|word| substitute(word)).collect();
        self.add_command(&words, command, &mut ShellState::default(), 0);
    }

    fn add_commands(
        &mut self,
        text: &str,
        command: &CommandContext,
        state: &mut ShellState,
        nesting: usize,
    ) {
        for words in simple_commands(text) {
            self.add_command(&words, command, state, nesting);
        }
    }

    fn add_command(
        &mut self,
        words: &[String],
        command: &CommandContext,
        state: &mut ShellState,
        nesting: usize,
    ) {
        // `program` is set once assignments and prefixes are past. `awaits_code` is set while the
        // operand that an interpreter will run is still to come.
        let (mut program, mut awaits_code) = (None::<String>, false);
        for (index, word) in words.iter().enumerate() {
            let word = &state.value_of(word);
            let before = index.checked_sub(1).map_or("", |index| &words[index]);
            let is_shell_text = before.starts_with('-') && before.ends_with('c');
            let is_shell_text =
                is_shell_text && program.as_deref().is_some_and(|it| SHELLS.contains(&it));
            if nesting < MAX_NESTING && (is_shell_text || word.contains("$(") || word.contains('`'))
            {
                let inner = if is_shell_text { 0 } else { word.find(['(', '`']).unwrap_or(0) };
                self.add_commands(&word[inner..], command, state, nesting + 1);
                awaits_code = false;
                continue;
            }
            match (program.as_deref(), word.split_once('=')) {
                _ if matches!(&**word, "<" | ">") => {}
                _ if before == ">" && self.context.is_for_hooks => {
                    let origin = Origin { relation: Relation::WritesTo, ..command.origin };
                    self.add_data(word, &CommandContext { origin, ..*command }, state)
                }
                _ if matches!(before, "<" | ">") => self.add_data(word, command, state),
                (None | Some("export" | "local" | "readonly"), Some((name, value))) => {
                    self.add_variable(name, value, command);
                    state.variables.push((name.into(), value.into()));
                }
                (None, _)
                    if word.starts_with('-') || word.starts_with(|c: char| c.is_ascii_digit()) => {}
                (None, _) => {
                    self.add_program(word, command, state);
                    let name = base_name(word);
                    program = (!PREFIXES.contains(&name)).then(|| name.into());
                    awaits_code = SHELLS.contains(&name) || INTERPRETERS.contains(&name);
                }
                (Some(name), _) if IGNORE_CONTENT.contains(&name) => {}
                (Some("cd"), _) => {
                    state.has_left_cwd |= is_anchored(word);
                    state.dirs.extend(self.paths_of(word, command, state));
                }
                (Some("for"), _) if word.contains('/') => {
                    self.add_code(word, command, state, false)
                }
                (Some(_), Some((_, value))) if word.starts_with('-') => {
                    self.add_data(value, command, state)
                }
                (Some(_), _) if word.starts_with('-') => {}
                (Some(_), _) if matches!(before, "--directory" | "--project" | "--cwd" | "-C") => {
                    state.dirs.extend(self.paths_of(word, command, state));
                }
                (Some(_), _) if awaits_code && before == "-m" => {
                    let module = word.replace('.', "/");
                    for file in [".py", "/__init__.py", "/__main__.py"] {
                        self.add_code(&format!("{module}{file}"), command, state, false);
                    }
                    awaits_code = false;
                }
                (Some(_), _) if awaits_code && matches!(before, "-c" | "-e" | "-p") => {
                    awaits_code = false
                }
                (Some(name), _)
                    if awaits_code && (SHELLS.contains(&name) || word.contains(['/', '.'])) =>
                {
                    self.add_code(word, command, state, SHELLS.contains(&name));
                    // In `node -r ./a.js b.js`, the main script comes after the preloaded one.
                    awaits_code = matches!(before, "-r" | "--require" | "--import");
                }
                // As in `uv run pytest`, or `node server`.
                (Some(_), _) if awaits_code => {
                    self.programs.insert(word.clone());
                    self.add_data(word, command, state);
                }
                (Some(_), _) => self.add_data(word, command, state),
            }
        }
    }

    /// Adds an environment variable, if it is one that chooses code for other programs to run.
    pub(super) fn add_variable(&mut self, name: &str, value: &str, command: &CommandContext) {
        if !Invocation::CODE_VARIABLES.contains(&name) {
            return;
        }
        let value = &substitute(value);
        match name {
            "PATH" => self.search_paths.push(value.replace(PROJECT, ".")),
            // Many projects set this to a word such as `production`.
            "ENV" if !value.contains('/') => {}
            "BASH_ENV" | "ENV" => self.add_code(value, command, &ShellState::default(), true),
            vars::SHELL | vars::SHELL_PREFIX => self.add_shell_text(value, command),
            _ => {
                for word in value.split([' ', ':', '=']).filter(|word| word.contains('/')) {
                    self.add_code(word, command, &ShellState::default(), false);
                }
            }
        }
    }

    fn add_program(&mut self, word: &str, command: &CommandContext, state: &ShellState) {
        if word.contains('/') {
            self.add_code(word, command, state, false);
        } else {
            self.programs.insert(word.into());
        }
    }

    /// The paths that `word` may mean. There are none if only a running shell could expand it.
    fn paths_of(&self, word: &str, command: &CommandContext, state: &ShellState) -> Vec<PathBuf> {
        let below = |dir: &Path, rest: &str| dir.join(rest.trim_start_matches('/'));
        if word.contains(['$', '\n']) || word.contains("://") {
            Vec::new()
        } else if let Some(rest) = word.strip_prefix(PROJECT) {
            command.projects.iter().map(|project| below(project, rest)).collect()
        } else if let Some(rest) = word.strip_prefix(OWN_DIR) {
            vec![below(command.own_dir, rest)]
        } else {
            let starts =
                command.projects.iter().map(|it| &**it).chain(state.dirs.iter().map(|it| &**it));
            let mut paths: Vec<_> =
                starts.map(|it| it.join(self.context.host.expand(word))).collect();
            paths.dedup();
            paths
        }
    }

    /// Adds a file that is run. `is_shell` means that a shell reads it, whatever its first line says.
    fn add_code(
        &mut self,
        word: &str,
        command: &CommandContext,
        state: &ShellState,
        is_shell: bool,
    ) {
        let (literal, glob) = if word.contains('*') { split_glob(word) } else { (word, None) };
        for path in self.paths_of(literal, command, state) {
            if glob.is_none() {
                self.add(&path, Target::Tree, command.origin);
                self.add_script(&path, is_shell, command);
            } else if let Ok(base) = CanonicalPath::resolve(&path)
                && let Ok(pattern) = PathPattern::new(base, glob)
            {
                let scripts = list_dir(pattern.base()).into_iter().map(CanonicalPath::lexical);
                scripts
                    .filter(|it| pattern.covers(it))
                    .for_each(|it| self.add_script(&it, is_shell, command));
                self.push(Target::Glob(pattern), command.origin);
            }
        }
        let is_relative = !is_anchored(word) && !word.contains('$');
        if is_relative && command.follows_cd && !state.has_left_cwd {
            let name = CanonicalPath::lexical(word).to_string_lossy()[1..].to_owned();
            if !name.is_empty() {
                self.push(Target::Relative(name), command.origin);
            }
        }
    }

    /// Adds any other operand, if it is an existing file or looks like a path.
    fn add_data(&mut self, word: &str, command: &CommandContext, state: &ShellState) {
        if command.in_script {
            return;
        }
        let is_spelled_as_file = word.contains(['/', '.']) && !word.contains([' ', '*', '{', '|']);
        for path in self.paths_of(word, command, state) {
            if path.is_file() || (is_spelled_as_file && !path.is_dir()) {
                self.add(&path, Target::File, command.origin);
            }
        }
    }

    /// Reads the file at `path` for further commands, if it is a script.
    pub(super) fn add_script(&mut self, path: &Path, is_shell: bool, command: &CommandContext) {
        let Ok(path) = CanonicalPath::resolve(path) else { return };
        if path.is_file()
            && self.read_scripts.insert(path.to_path_buf())
            && let Ok(start) = read_prefix(&path, 2)
            && (is_shell || start == b"#!" || path.extension().is_some_and(|it| it == "sh"))
            && let Ok(bytes) = read_prefix(&path, MAX_SCRIPT_BYTES)
        {
            self.add_script_text(&path, &decode(&bytes), command);
        }
    }

    /// Adds the interpreter on the `#!` line, and for a shell script its commands too. A script with
    /// no `#!` line is a shell script.
    pub(super) fn add_script_text(&mut self, path: &Path, text: &str, caller: &CommandContext) {
        let origin = Origin { class: caller.origin.class, ..Origin::agent(path, Relation::Names) };
        let own_dir = path.parent().unwrap_or(path);
        let command = CommandContext { origin, own_dir, in_script: true, ..*caller };
        let first_line = text.lines().next().and_then(|line| line.strip_prefix("#!"));
        self.add_shell_text(first_line.unwrap_or_default(), &command);
        if first_line
            .is_none_or(|line| line.split(' ').any(|word| SHELLS.contains(&base_name(word))))
        {
            self.add_shell_text(text, &command);
        }
    }
}
