//! Finds the files and hosts among a command's arguments.

use skilljail_core::manifest::GrantKind::{Read, Write};

use crate::findings::Findings;
use crate::programs::{self, Role};
use crate::value::{UNKNOWN, Value};
use crate::{hosts, places};

pub struct Operands<'a> {
    program: &'a str,
    /// The arguments that are neither options nor the values of options.
    pub words: Vec<&'a Value>,
    /// Each option with its value, which is empty if it takes none.
    options: Vec<(&'a str, &'a str)>,
}

impl<'a> Operands<'a> {
    pub fn of(program: &'a str, arguments: &'a [Value]) -> Self {
        let mut found = Self { program, words: Vec::new(), options: Vec::new() };
        let mut rest = arguments.iter();
        while let Some(word) = rest.next() {
            let text = word.text.as_str();
            if program == "find" && text.starts_with(['-', '(', '\\', '!']) {
                // The rest is an expression.
                break;
            } else if !text.starts_with('-') {
                found.words.push(word);
            } else if let Some(pair) = text.split_once('=') {
                found.options.push(pair);
            } else if programs::takes_value(program, text) || programs::names_output(program, text)
            {
                found.options.push((text, rest.next().map_or("", |value| &value.text)));
            } else {
                found.options.push((text, ""));
            }
        }
        found
    }

    pub fn decodes(&self) -> bool {
        ["-d", "-D", "--decode", "-r"].iter().any(|option| self.option(option).is_some())
    }

    /// The files that options tell the command to write.
    pub fn outputs(&self) -> Vec<&'a str> {
        let named = self.options.iter().filter(|(it, _)| programs::names_output(self.program, it));
        let mut outputs: Vec<&str> = named.map(|(_, value)| *value).collect();
        if (self.program == "wget" && outputs.is_empty()) || self.option("-O") == Some("") {
            let urls = self.words.iter().filter(|word| word.text.contains("://"));
            outputs.extend(urls.filter_map(|url| url.text.rsplit('/').next()));
        }
        // `-o json` chooses a format, and `-O -` is the standard output.
        let transfers = programs::role(self.program) == Some(Role::Transfers);
        outputs.retain(|path| path.contains(['.', '/', UNKNOWN]) || (transfers && *path != "-"));
        outputs
    }

    pub fn note(&self, role: Role, out: &mut Findings) {
        if matches!(role, Role::Builtin | Role::Text | Role::Wrapper) {
            return;
        }
        self.outputs().iter().for_each(|path| out.path(Write, path));
        for (option, value) in &self.options {
            match value.split_once('@').filter(|(key, _)| key.is_empty() || key.ends_with('=')) {
                Some((_, file)) if role == Role::Transfers => out.path(Read, file),
                _ if matches!(*option, "-T" | "--upload-file" | "--post-file") => {
                    out.path(Read, value)
                }
                _ => out.mention(value),
            }
        }
        let words: Vec<&str> = self.words.iter().map(|word| word.text.as_str()).collect();
        let after_first = words.get(1..).unwrap_or_default();
        let mut files = |kind, paths: &[&str]| {
            // A number is the value of some option, and a space more often means text than a name.
            let is_path = |path: &&&str| {
                path.parse::<i64>().is_err() && (!path.contains(' ') || places::is_outside(path))
            };
            paths.iter().filter(is_path).for_each(|path| out.path(kind, path));
        };
        match role {
            Role::Reads => files(Read, &words),
            Role::Filters if self.program == "sed" && self.option("-i").is_some() => {
                files(Write, after_first.last().map(std::slice::from_ref).unwrap_or_default());
            }
            Role::Filters => after_first.iter().for_each(|word| by_looks(word, out)),
            Role::Writes => files(Write, &words),
            Role::Marks => files(Write, after_first),
            Role::Copies => {
                let (sources, target) = words.split_at(words.len().saturating_sub(1));
                files(Read, sources);
                files(Write, target);
            }
            Role::Transfers => {
                let is_url = |word: &&&str| word.contains("://");
                let any_url = words.iter().any(|word| is_url(&word));
                words.iter().filter(|word| !any_url || is_url(word)).for_each(|it| out.connect(it));
            }
            Role::Dials => out.connect(&words[..words.len().min(2)].join(":")),
            Role::Remote => self.remote(&words, out),
            _ => words.iter().for_each(|word| self.other(word, out)),
        }
    }

    fn option(&self, name: &str) -> Option<&'a str> {
        self.options.iter().find(|(option, _)| *option == name).map(|(_, value)| *value)
    }

    fn remote(&self, words: &[&str], out: &mut Findings) {
        let logs_in = matches!(self.program, "ssh" | "sftp");
        let port = self.option(if logs_in { "-p" } else { "-P" }).filter(|it| !it.is_empty());
        for word in words.iter().take(if logs_in { 1 } else { usize::MAX }) {
            match word.split_once(':').map(|(host, _)| host).or(logs_in.then_some(word)) {
                Some(host) => out.connect(&format!("{host}:{}", port.unwrap_or("22"))),
                None => by_looks(word, out),
            }
        }
    }

    fn other(&self, word: &str, out: &mut Findings) {
        let git = self.program == "git";
        match word.split_once(':') {
            Some((login, _)) if git && login.starts_with("git@") => {
                out.connect(&format!("{login}:22"))
            }
            Some(_) if git && word.contains("://") => out.connect(word),
            Some(_) => hosts::rule_for_literal(word).iter().for_each(|host| out.connect(host)),
            None => by_looks(word, out),
        }
    }
}

/// An operand of unknown meaning is a file if it has an anchor or an extension.
fn by_looks(word: &str, out: &mut Findings) {
    let extension = word.rsplit_once('.').map_or("", |(_, extension)| extension);
    let has_extension = (2..=5).contains(&extension.len())
        && extension.starts_with(|c: char| c.is_ascii_lowercase())
        && extension.chars().all(|c| c.is_ascii_alphanumeric());
    if places::is_outside(word) {
        out.mention(word);
    } else if (has_extension || word.starts_with("./"))
        && !word.contains([' ', '=', '@', '\\', '|'])
    {
        out.path(Read, word);
    }
}
