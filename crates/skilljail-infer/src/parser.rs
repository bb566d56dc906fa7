//! Runs tree-sitter on a snippet, within limits on size, work and time.

use std::cell::Cell;
use std::collections::{HashMap, HashSet};
use std::fmt;
use std::ops::ControlFlow;
use std::time::Instant;

use tree_sitter::{ParseOptions, ParseState, Parser, Tree};

use crate::language::Language;
use crate::limits;
use crate::snippet::Snippet;

/// The parser gets its input in chunks, each of which counts as work. A scanner that reads the same
/// text again and again then runs out of its budget.
const CHUNK_BYTES: usize = 1024;
/// tree-sitter's Python scanner saves its state in 1,024 bytes: up to 255 open strings, and then
/// two bytes for each level of indentation. If it overruns that buffer, the process aborts.
const MAX_INDENT_LEVELS: usize = 300;

/// Why a snippet was not parsed. It displays as the reason in the draft's list of what was left
/// out.
#[derive(Clone, Copy, Debug)]
pub enum ParseError {
    SkillBudgetSpent,
    TooManyIndentLevels,
    GrammarMismatch,
    TooSlow,
}

impl fmt::Display for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::SkillBudgetSpent => "code past the limit on parsing one skill",
            Self::TooManyIndentLevels => "code with too many levels of indentation",
            Self::GrammarMismatch => "its grammar does not load",
            Self::TooSlow => "code that takes too long to parse",
        })
    }
}

/// An upper bound on the levels of indentation in Python code.
fn indent_levels(text: &str) -> usize {
    let indents = text.lines().map(|line| &line[..line.len() - line.trim_start().len()]);
    // A lone backslash adds its line's indentation to the next one's.
    let continued = text.lines().filter(|line| line.trim() == "\\").count();
    indents.collect::<HashSet<_>>().len() + continued
}

/// One parser for each language, and the budget that one skill has spent.
pub struct Parsers {
    parsers: HashMap<Language, Parser>,
    bytes: usize,
    started: Instant,
}

impl Parsers {
    pub fn new() -> Self {
        Self { parsers: HashMap::new(), bytes: 0, started: Instant::now() }
    }

    pub fn parse(&mut self, snippet: &Snippet) -> Result<Tree, ParseError> {
        let Snippet { language, text, .. } = snippet;
        self.bytes += text.len();
        if self.bytes > limits::MAX_SKILL_BYTES || self.started.elapsed() > limits::PARSE_TIMEOUT {
            return Err(ParseError::SkillBudgetSpent);
        }
        if *language == Language::Python && indent_levels(text) > MAX_INDENT_LEVELS {
            return Err(ParseError::TooManyIndentLevels);
        }
        let parser = self.parsers.entry(*language).or_default();
        // `set_language` also resets the parser, which would otherwise resume a cancelled parse.
        parser.set_language(&language.grammar()).map_err(|_| ParseError::GrammarMismatch)?;

        // The scanners pass code points to C's `isdigit`, which is undefined behaviour above 255.
        let ascii: Vec<u8> = text.bytes().map(|b| if b.is_ascii() { b } else { b'x' }).collect();
        let work = Cell::new(limits::parse_work(text.len()));
        let spend = || {
            let in_time = self.started.elapsed() < limits::PARSE_TIMEOUT;
            work.set(if in_time { work.get().saturating_sub(1) } else { 0 });
            work.get() > 0
        };
        let mut read = |at: usize, _| match ascii.get(at..) {
            Some(rest) if spend() => &rest[..rest.len().min(CHUNK_BYTES)],
            _ => &[],
        };
        let mut progress = |_: &ParseState| match spend() {
            true => ControlFlow::Continue(()),
            false => ControlFlow::Break(()),
        };
        let options = ParseOptions::new().progress_callback(&mut progress);
        let tree = parser.parse_with_options(&mut read, None, Some(options));
        tree.filter(|_| work.get() > 0).ok_or(ParseError::TooSlow)
    }
}
