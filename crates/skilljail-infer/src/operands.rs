//! Finds the files and hosts among a command's arguments.

use skilljail_core::manifest::GrantKind::{Read, Write};

use crate::collector::Collector;
use crate::programs::{self, ProgramKind};
use crate::value::{UNKNOWN, Value};
use crate::{hosts, paths};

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
                // The rest of `find`'s arguments are its expression.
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

    /// The argument that says where a program of this kind connects. It is empty if none does.
    pub fn target(&self, program_kind: ProgramKind) -> &'a str {
        let words = || self.words.iter().map(|word| word.text.as_str());
        let target = match program_kind {
            ProgramKind::Transfers => words().find(|it| it.contains("://")).or(words().next_back()),
            ProgramKind::Remote if self.program != "ssh" => words().rfind(|it| it.contains(':')),
            ProgramKind::Remote | ProgramKind::Dials => words().next(),
            _ => None,
        };
        target.unwrap_or_default()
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
        let transfers = programs::program_kind(self.program) == Some(ProgramKind::Transfers);
        outputs.retain(|path| path.contains(['.', '/', UNKNOWN]) || (transfers && *path != "-"));
        outputs
    }

    /// Records the files and hosts that the arguments name, for a program of this kind.
    pub fn record(&self, program_kind: ProgramKind, out: &mut Collector) {
        if matches!(program_kind, ProgramKind::Builtin | ProgramKind::Text | ProgramKind::Wrapper) {
            return;
        }
        self.outputs().iter().for_each(|path| out.add_path(Write, path));
        for (option, value) in &self.options {
            match value.split_once('@').filter(|(key, _)| key.is_empty() || key.ends_with('=')) {
                Some((_, file)) if program_kind == ProgramKind::Transfers => {
                    out.add_path(Read, file)
                }
                _ if matches!(*option, "-T" | "--upload-file" | "--post-file") => {
                    out.add_path(Read, value)
                }
                _ => out.add_possible_path(value),
            }
        }
        let words: Vec<&str> = self.words.iter().map(|word| word.text.as_str()).collect();
        let after_first = words.get(1..).unwrap_or_default();
        let mut files = |kind, paths: &[&str]| {
            // A number is the value of some option, and a word with a space is more often text than
            // a path.
            let is_path = |path: &&&str| {
                path.parse::<i64>().is_err() && (!path.contains(' ') || paths::is_outside(path))
            };
            paths.iter().filter(is_path).for_each(|path| out.add_path(kind, path));
        };
        match program_kind {
            ProgramKind::Reads => files(Read, &words),
            ProgramKind::Filters if self.program == "sed" && self.option("-i").is_some() => {
                files(Write, after_first.last().map(std::slice::from_ref).unwrap_or_default());
            }
            ProgramKind::Filters => after_first.iter().for_each(|word| guess_file(word, out)),
            ProgramKind::Writes => files(Write, &words),
            ProgramKind::ChangesMetadata => files(Write, after_first),
            ProgramKind::Copies => {
                let (sources, target) = words.split_at(words.len().saturating_sub(1));
                files(Read, sources);
                files(Write, target);
            }
            ProgramKind::Transfers => {
                let is_url = |word: &&&str| word.contains("://");
                let any_url = words.iter().any(|word| is_url(&word));
                words
                    .iter()
                    .filter(|word| !any_url || is_url(word))
                    .for_each(|it| out.add_host(it));
            }
            ProgramKind::Dials => out.add_host(&words[..words.len().min(2)].join(":")),
            ProgramKind::Remote => self.record_remote(&words, out),
            _ => words.iter().for_each(|word| self.record_other(word, out)),
        }
    }

    fn option(&self, name: &str) -> Option<&'a str> {
        self.options.iter().find(|(option, _)| *option == name).map(|(_, value)| *value)
    }

    fn record_remote(&self, words: &[&str], out: &mut Collector) {
        let logs_in = matches!(self.program, "ssh" | "sftp");
        let port = self.option(if logs_in { "-p" } else { "-P" }).filter(|it| !it.is_empty());
        for word in words.iter().take(if logs_in { 1 } else { usize::MAX }) {
            match word.split_once(':').map(|(host, _)| host).or(logs_in.then_some(word)) {
                Some(host) => out.add_host(&format!("{host}:{}", port.unwrap_or("22"))),
                None => guess_file(word, out),
            }
        }
    }

    fn record_other(&self, word: &str, out: &mut Collector) {
        let git = self.program == "git";
        match word.split_once(':') {
            Some((login, _)) if git && login.starts_with("git@") => {
                out.add_host(&format!("{login}:22"))
            }
            Some(_) if git && word.contains("://") => out.add_host(word),
            Some(_) => hosts::rule_for_literal(word).iter().for_each(|host| out.add_host(host)),
            None => guess_file(word, out),
        }
    }
}

/// Treats an operand of unknown meaning as a file if it starts with `/`, `~/` or `./`, or has an
/// extension.
fn guess_file(word: &str, out: &mut Collector) {
    let extension = word.rsplit_once('.').map_or("", |(_, extension)| extension);
    let has_extension = (2..=5).contains(&extension.len())
        && extension.starts_with(|c: char| c.is_ascii_lowercase())
        && extension.chars().all(|c| c.is_ascii_alphanumeric());
    if paths::is_outside(word) {
        out.add_possible_path(word);
    } else if (has_extension || word.starts_with("./"))
        && !word.contains([' ', '=', '@', '\\', '|'])
    {
        out.add_path(Read, word);
    }
}
