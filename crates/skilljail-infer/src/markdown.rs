//! Splits a page into fences, inline code and sentences.

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use crate::findings::{Findings, Weight};
use crate::syntax::{Language, Trust};
use crate::{places, programs, prose};

/// Tags of fences that show prompts and output together.
const TRANSCRIPTS: [&str; 5] =
    ["console", "terminal", "shell-session", "shellsession", "sh-session"];
const UNTAGGED: [&str; 4] = ["", "text", "txt", "plaintext"];
const BLANK_BYTES: usize = 60;

pub fn scan(text: &str, out: &mut Findings) {
    let breaks: Vec<usize> = text.match_indices('\n').map(|(at, _)| at).collect();
    let line_at = |offset: usize| 1 + breaks.partition_point(|at| *at < offset);
    let in_code = out.at.weight;
    let in_prose = in_code.max(Weight::Prose);
    let mut block: Option<(String, String)> = None;
    let mut sentence = prose::Sentence::default();

    for (event, range) in Parser::new_ext(text, Options::ENABLE_TABLES).into_offset_iter() {
        if block.is_none() {
            (out.at.line, out.at.weight) = (line_at(range.start), in_prose);
        }
        match (event, &mut block) {
            (Event::Start(Tag::CodeBlock(kind)), _) => {
                let mut tag = String::new();
                if let CodeBlockKind::Fenced(info) = kind {
                    tag = info.split([' ', ',', ':', '{']).next().unwrap_or("").to_lowercase();
                    out.at.line += 1;
                }
                block = Some((tag, String::new()));
            }
            (Event::Text(part), Some((_, code))) => code.push_str(&part),
            (Event::End(TagEnd::CodeBlock), Some((tag, code))) => {
                fence(tag, code, in_code, out);
                block = None;
            }
            // The client itself runs !`command` when it loads the skill.
            (Event::Code(code), _) if is_after_bang(&text[..range.start]) => {
                out.at.weight = in_code;
                out.enqueue(Language::Bash, code.into_string(), Trust::Example);
            }
            (Event::Code(code), _) => {
                if code.trim().contains(' ') && is_command(&code, out) {
                    out.enqueue(Language::Bash, without_blanks(&code), Trust::Guess);
                } else {
                    sentence.read(&code, out);
                }
            }
            // An HTML comment is hidden from a reader, and not from the model.
            (Event::Text(part) | Event::Html(part) | Event::InlineHtml(part), _) => {
                sentence.read(&part, out);
            }
            (Event::End(TagEnd::Paragraph | TagEnd::Item | TagEnd::Heading(_)), _) => {
                sentence = prose::Sentence::default();
            }
            _ => {}
        }
    }
}

fn is_after_bang(before: &str) -> bool {
    before.strip_suffix('!').is_some_and(|rest| !rest.ends_with(|c: char| !c.is_whitespace()))
}

fn fence(tag: &str, code: &str, weight: Weight, out: &mut Findings) {
    let untagged = UNTAGGED.contains(&tag);
    let prompted = || code.lines().any(|line| line.trim_start().starts_with("$ "));
    let mut lines = code.lines().map(str::trim).filter(|it| !it.is_empty() && !it.starts_with('#'));
    // The client runs a fence tagged `!` when it loads the skill.
    let tag = if tag == "!" { "bash" } else { tag };
    let (language, text, trust) = match Language::named(tag) {
        Some(Language::Bash) | None if is_shell_or_plain(tag) && prompted() => {
            (Language::Bash, after_prompts(code), Trust::Example)
        }
        Some(language) => (language, code.into(), Trust::Example),
        None if TRANSCRIPTS.contains(&tag) => (Language::Bash, code.into(), Trust::Guess),
        None => match lines.next().filter(|_| untagged) {
            Some(line) if is_command(line, out) => (Language::Bash, code.into(), Trust::Guess),
            first => match first.and_then(imports_in) {
                Some(language) => (language, code.into(), Trust::Guess),
                None => return as_prose(code, out),
            },
        },
    };
    out.at.weight = weight;
    let text = if language == Language::Bash { without_blanks(&text) } else { text };
    out.enqueue(language, text, trust);
}

fn as_prose(text: &str, out: &mut Findings) {
    for line in text.lines() {
        prose::Sentence::default().read(line, out);
        out.at.line += 1;
    }
}

fn is_shell_or_plain(tag: &str) -> bool {
    Language::named(tag).is_some() || UNTAGGED.contains(&tag) || TRANSCRIPTS.contains(&tag)
}

/// The language of an untagged fence that opens with an import.
fn imports_in(line: &str) -> Option<Language> {
    let imports =
        line.starts_with("import ") || (line.starts_with("from ") && line.contains(" import "));
    if line.contains("require(") || (imports && line.contains(['"', '\''])) {
        return Some(Language::JavaScript);
    }
    imports.then_some(Language::Python)
}

fn is_command(line: &str, out: &Findings) -> bool {
    let line = line.trim_start_matches("$ ");
    let first = line.split_whitespace().find(|word| !word.contains('=')).unwrap_or_default();
    programs::is_known(first)
        || matches!(first, "cd" | "export" | "source" | "echo" | "eval")
        || first.contains("${CLAUDE_")
        || places::names_own_file(first, out.sources)
}

/// The commands of a transcript. Output becomes empty lines, which keeps the line numbers.
fn after_prompts(code: &str) -> String {
    let mut continued = false;
    let commands = code.lines().map(|line| {
        let line = line.trim_start();
        let command = match continued {
            true => line.strip_prefix("> ").unwrap_or(line),
            false => line.strip_prefix("$ ").unwrap_or(""),
        };
        continued = command.ends_with(['\\', '|']) || command.ends_with("&&");
        command
    });
    commands.collect::<Vec<_>>().join("\n")
}

/// Makes `<file name>` an unknown value. A shell would read it as two redirections.
fn without_blanks(code: &str) -> String {
    let mut parts = code.split('<');
    let mut text = String::from(parts.next().unwrap_or_default());
    for part in parts {
        let is_name = |name: &str| {
            name.len() <= BLANK_BYTES
                && name.starts_with(char::is_alphabetic)
                && !name.ends_with(' ')
                && !name.contains(['\n', '"', '\'', '$', ';'])
        };
        match part.split_once('>').filter(|(name, _)| is_name(name) && !text.ends_with('<')) {
            Some((_, rest)) => text.extend(["${_}", rest]),
            None => text.extend(["<", part]),
        }
    }
    text
}
