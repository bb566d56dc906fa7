//! A piece of code to parse, and where in the skill it comes from.

use tree_sitter::Node;

use crate::language::Language;

/// A whole script, a code fence, inline code, or code inside a string.
pub struct Snippet {
    pub language: Language,
    pub text: String,
    pub confidence: Confidence,
    pub start: Location,
    /// How many strings it is nested in, as in `bash -c "python -c '…'"`.
    pub embedding: u8,
}

/// How likely it is that a snippet is code that runs as written, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Confidence {
    /// Inline code or an untagged fence. Only well-known programs count.
    Guess,
    /// A tagged fence. Its variables are mostly placeholders for the agent to fill in.
    Example,
    Script,
}

/// A line in one of the skill's files. Locations sort with the strongest evidence first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Location {
    pub evidence_kind: EvidenceKind,
    /// An index into the skill's list of files.
    pub file: usize,
    pub line: usize,
}

/// The kind of text in which something was seen, from the strongest evidence to the weakest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum EvidenceKind {
    Code,
    /// Sentences, and the inline code in them.
    Prose,
    /// A Markdown file that nothing refers to. It can raise a risk flag, but proposes no rule.
    Unreferenced,
}

impl Snippet {
    pub fn source(&self, node: Node) -> &str {
        self.text.get(node.byte_range()).unwrap_or_default()
    }
}
