//! Reads a tool's settings file: lines of `key = value` under optional `[section]` lines, as in INI
//! and simple TOML. Each entry keeps its own text, so that it can be copied as it was written.

use std::path::Path;

use crate::input::read_optional;

pub struct Entry<'a> {
    pub section: &'a str,
    /// Empty for a section's own line.
    pub key: &'a str,
    /// With its continuation lines.
    pub text: String,
}

impl Entry<'_> {
    pub fn value(&self) -> &str {
        self.text.split_once('=').map_or("", |(_, value)| value.trim().trim_matches(['"', '\'']))
    }
}

pub fn entries(text: &str, separator: char) -> Vec<Entry<'_>> {
    let (mut entries, mut section, mut indent) = (Vec::<Entry>::new(), "", usize::MAX);
    for line in text.lines() {
        let trimmed = line.trim();
        if trimmed.is_empty() || trimmed.starts_with(['#', ';']) {
            continue;
        }
        // A comment at the end of a line can hold an old token.
        let line = [" #", " ;"].iter().fold(line, |line, it| line.split(it).next().unwrap_or(line));
        let own_indent = line.len() - line.trim_start().len();
        let key = line.split_once(separator).map(|(key, _)| key.trim().trim_matches('"'));
        // An indented `key = value` is a setting, which must pass the list by its own name.
        let is_value = |key: &str| key.contains("://") || key.starts_with(['{', '-', '"', '\'']);
        match key {
            None if trimmed.starts_with('[') && own_indent <= indent => {
                (section, indent) = (line.trim().trim_matches(['[', ']']), usize::MAX);
                entries.push(Entry { section, key: "", text: line.into() });
            }
            Some(key) if !key.is_empty() && !is_value(key) => {
                indent = own_indent;
                entries.push(Entry { section, key, text: line.into() });
            }
            _ if own_indent > indent || trimmed == "]" || trimmed.starts_with("- ") => {
                entries.last_mut().into_iter().for_each(|last| last.text.extend(["\n", line]))
            }
            _ => {}
        }
    }
    entries
}

/// The last value that `file` gives `key`, in any section.
pub fn value_in(file: &Path, key: &str) -> Option<String> {
    let text = read_optional(file)?;
    entries(&text, '=').iter().rfind(|entry| entry.key == key).map(|entry| entry.value().into())
}
