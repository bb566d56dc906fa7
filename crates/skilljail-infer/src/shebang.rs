//! Reads the `#!` line of a script.

/// The programs of a `#!` line: `env`, if it is used, and then the interpreter.
pub fn interpreters(text: &str) -> Vec<&str> {
    let line = text.strip_prefix("#!").and_then(|rest| rest.lines().next()).unwrap_or_default();
    let mut words = line.split_whitespace().filter(|it| !it.starts_with('-') && !it.contains('='));
    let mut name = || words.next().and_then(|path| path.rsplit('/').next());
    match name() {
        Some("env") => ["env"].into_iter().chain(name()).collect(),
        other => Vec::from_iter(other),
    }
}
