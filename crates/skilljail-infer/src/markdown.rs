//! Splits a Markdown file into code fences, inline code and prose.

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use crate::collector::Collector;
use crate::language::Language;
use crate::snippet::{Confidence, EvidenceKind};
use crate::{claude_code, paths, programs, prose};

/// Tags of fences that show prompts and output together.
const TRANSCRIPT_TAGS: [&str; 5] =
    ["console", "terminal", "shell-session", "shellsession", "sh-session"];
const PLAIN_TAGS: [&str; 4] = ["", "text", "txt", "plaintext"];
/// The longest name in a placeholder such as `<file name>`.
const MAX_PLACEHOLDER_BYTES: usize = 60;

pub fn scan(text: &str, out: &mut Collector) {
    let breaks: Vec<usize> = text.match_indices('\n').map(|(at, _)| at).collect();
    let line_at = |offset: usize| 1 + breaks.partition_point(|at| *at < offset);
    let in_code = out.at.evidence_kind;
    let in_prose = in_code.max(EvidenceKind::Prose);
    let mut block: Option<(String, String)> = None;
    let mut sentence = prose::Sentence::default();

    for (event, range) in Parser::new_ext(text, Options::ENABLE_TABLES).into_offset_iter() {
        if block.is_none() {
            (out.at.line, out.at.evidence_kind) = (line_at(range.start), in_prose);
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
                scan_fence(tag, code, in_code, out);
                block = None;
            }
            (Event::Code(code), _) if claude_code::runs_on_load(&text[..range.start]) => {
                out.at.evidence_kind = in_code;
                out.enqueue(Language::Bash, code.into_string(), Confidence::Example);
            }
            (Event::Code(code), _) => {
                if code.trim().contains(' ') && is_command(&code, out) {
                    out.enqueue(Language::Bash, replace_placeholders(&code), Confidence::Guess);
                } else {
                    sentence.read(&code, out);
                }
            }
            // An HTML comment is hidden from a person, but the model reads it.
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

fn scan_fence(tag: &str, code: &str, evidence_kind: EvidenceKind, out: &mut Collector) {
    let untagged = PLAIN_TAGS.contains(&tag);
    let prompted = || code.lines().any(|line| line.trim_start().starts_with("$ "));
    let mut lines = code.lines().map(str::trim).filter(|it| !it.is_empty() && !it.starts_with('#'));
    let tag = if tag == claude_code::RUN_ON_LOAD_TAG { "bash" } else { tag };
    let (language, text, confidence) = match Language::named(tag) {
        Some(Language::Bash) | None if is_shell_or_plain(tag) && prompted() => {
            (Language::Bash, transcript_commands(code), Confidence::Example)
        }
        Some(language) => (language, code.into(), Confidence::Example),
        None if TRANSCRIPT_TAGS.contains(&tag) => (Language::Bash, code.into(), Confidence::Guess),
        None => match lines.next().filter(|_| untagged) {
            Some(line) if is_command(line, out) => (Language::Bash, code.into(), Confidence::Guess),
            first => match first.and_then(language_of_import) {
                Some(language) => (language, code.into(), Confidence::Guess),
                None => return scan_as_prose(code, out),
            },
        },
    };
    out.at.evidence_kind = evidence_kind;
    let text = if language == Language::Bash { replace_placeholders(&text) } else { text };
    out.enqueue(language, text, confidence);
}

fn scan_as_prose(text: &str, out: &mut Collector) {
    for line in text.lines() {
        prose::Sentence::default().read(line, out);
        out.at.line += 1;
    }
}

fn is_shell_or_plain(tag: &str) -> bool {
    Language::named(tag).is_some() || PLAIN_TAGS.contains(&tag) || TRANSCRIPT_TAGS.contains(&tag)
}

/// The language of an untagged fence that opens with an import.
fn language_of_import(line: &str) -> Option<Language> {
    let imports =
        line.starts_with("import ") || (line.starts_with("from ") && line.contains(" import "));
    if line.contains("require(") || (imports && line.contains(['"', '\''])) {
        return Some(Language::JavaScript);
    }
    imports.then_some(Language::Python)
}

fn is_command(line: &str, out: &Collector) -> bool {
    let line = line.trim_start_matches("$ ");
    let first = line.split_whitespace().find(|word| !word.contains('=')).unwrap_or_default();
    programs::is_known(first)
        || matches!(first, "cd" | "export" | "source" | "echo" | "eval")
        || claude_code::has_variable(first)
        || paths::names_own_file(first, &out.skill_files.layout)
}

/// The commands of a transcript. Output becomes empty lines, which keeps the line numbers.
fn transcript_commands(code: &str) -> String {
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

/// Replaces a placeholder such as `<file name>` with an unknown value, since it would parse as two
/// redirections.
fn replace_placeholders(code: &str) -> String {
    let mut parts = code.split('<');
    let mut text = String::from(parts.next().unwrap_or_default());
    for part in parts {
        let is_name = |name: &str| {
            name.len() <= MAX_PLACEHOLDER_BYTES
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
