//! Parses code within limits, and walks its tree without recursion.

use std::cell::Cell;
use std::collections::{HashMap, HashSet};
use std::ops::ControlFlow;
use std::time::Instant;

use tree_sitter::{Node, ParseOptions, ParseState, Parser, Tree};

use crate::findings::{Findings, Site};
use crate::limits;
use crate::value::{Taint, Value};

/// Input is handed over in chunks, so that a scanner which reads it again and again pays for that.
const CHUNK_BYTES: usize = 1024;
/// Python's scanner saves two bytes a level in a buffer of 1,024, after up to 255 open strings. If
/// it overruns the buffer, the process aborts.
const INDENT_LEVELS: usize = 300;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Language {
    Bash,
    Python,
    JavaScript,
    TypeScript,
    Tsx,
}

/// How sure it is that a snippet is code that runs as written.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Trust {
    /// Inline code or an untagged fence. Only well-known programs count.
    Guess,
    /// A tagged fence. Its variables are mostly blanks for the agent to fill.
    Example,
    Script,
}

pub struct Snippet {
    pub language: Language,
    pub text: String,
    pub trust: Trust,
    pub start: Site,
    /// How many strings it is nested in.
    pub embedding: u8,
}

/// A named child of a node, already evaluated.
pub struct Child<'tree> {
    pub node: Node<'tree>,
    pub field: &'tree str,
    pub value: Value,
}

impl Language {
    /// From a fence's tag, a file's extension or an interpreter's name.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') {
            "bash" | "sh" | "zsh" | "dash" | "ksh" | "shell" => Self::Bash,
            "python" | "py" => Self::Python,
            "javascript" | "js" | "mjs" | "cjs" | "jsx" | "node" => Self::JavaScript,
            "typescript" | "ts" | "mts" | "cts" | "deno" | "bun" | "ts-node" => Self::TypeScript,
            "tsx" => Self::Tsx,
            _ => return None,
        })
    }

    fn grammar(self) -> tree_sitter::Language {
        match self {
            Self::Bash => tree_sitter_bash::LANGUAGE.into(),
            Self::Python => tree_sitter_python::LANGUAGE.into(),
            Self::JavaScript => tree_sitter_javascript::LANGUAGE.into(),
            Self::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into(),
            Self::Tsx => tree_sitter_typescript::LANGUAGE_TSX.into(),
        }
    }
}

/// At least as many as Python code has.
fn indent_levels(text: &str) -> usize {
    let indents = text.lines().map(|line| &line[..line.len() - line.trim_start().len()]);
    // A lone backslash adds its line's indentation to the next one's.
    let continued = text.lines().filter(|line| line.trim() == "\\").count();
    indents.collect::<HashSet<_>>().len() + continued
}

impl Snippet {
    pub fn source(&self, node: Node) -> &str {
        self.text.get(node.byte_range()).unwrap_or_default()
    }
}

pub struct Parsers {
    parsers: HashMap<Language, Parser>,
    bytes: usize,
    started: Instant,
}

impl Parsers {
    pub fn new() -> Self {
        Self { parsers: HashMap::new(), bytes: 0, started: Instant::now() }
    }

    pub fn parse(&mut self, snippet: &Snippet) -> Result<Tree, &'static str> {
        let Snippet { language, text, .. } = snippet;
        self.bytes += text.len();
        if self.bytes > limits::SKILL_BYTES || self.started.elapsed() > limits::PARSE_TIME {
            return Err("code past the limit on parsing one skill");
        }
        if *language == Language::Python && indent_levels(text) > INDENT_LEVELS {
            return Err("code with too many levels of indentation");
        }
        let parser = self.parsers.entry(*language).or_default();
        // This also forgets a parse that was given up.
        parser.set_language(&language.grammar()).map_err(|_| "its grammar does not load")?;

        // The scanners are C, and pass characters to `isdigit`, which is defined only for bytes.
        let ascii: Vec<u8> = text.bytes().map(|b| if b.is_ascii() { b } else { b'x' }).collect();
        let work = Cell::new(limits::parse_work(text.len()));
        let spend = || {
            let in_time = self.started.elapsed() < limits::PARSE_TIME;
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
        tree.filter(|_| work.get() > 0).ok_or("code that takes too long to parse")
    }
}

/// Evaluates each named node after its children, which is the order in which they would run.
/// A node carries the taint of all its children.
pub fn fold<'tree>(
    tree: &'tree Tree,
    snippet: &Snippet,
    out: &mut Findings,
    mut evaluate: impl FnMut(Node<'tree>, &mut [Child<'tree>], &mut Findings) -> Value,
) {
    let mut cursor = tree.walk();
    let mut done: Vec<Child> = Vec::new();
    // For each open node, where its children start in `done`.
    let mut open: Vec<usize> = Vec::new();
    loop {
        let mut first = done.len();
        if open.len() == limits::TREE_DEPTH {
            out.skip("code that is nested too deeply");
        } else if cursor.goto_first_child() {
            open.push(first);
            continue;
        }
        loop {
            let node = cursor.node();
            if node.is_named() && node.kind() != "comment" {
                out.at.line = snippet.start.line + node.start_position().row;
                let taint = Taint::of(done[first..].iter().map(|child| &child.value));
                let mut value = evaluate(node, &mut done[first..], out);
                value.taint = value.taint | taint;
                done.truncate(first);
                done.push(Child { node, field: cursor.field_name().unwrap_or(""), value });
            }
            if cursor.goto_next_sibling() {
                break;
            }
            let Some(start) = open.pop() else { return };
            cursor.goto_parent();
            first = start;
        }
    }
}

pub fn field<'a, 'tree>(children: &'a [Child<'tree>], name: &str) -> Option<&'a Child<'tree>> {
    children.iter().find(|child| child.field == name)
}

/// The value of the child in the field `name`; unknown when there is none.
pub fn value_of(children: &[Child], name: &str) -> Value {
    field(children, name).map(|child| child.value.clone()).unwrap_or_default()
}
