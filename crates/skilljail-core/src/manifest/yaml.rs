//! Parses untrusted YAML into a tree with line numbers, within limits on its size and depth.

use std::fmt;

use serde::de::{self, Deserialize, DeserializeOwned, MapAccess, SeqAccess, Visitor};
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::granit_parser::ErrorKind;
use serde_saphyr::options::{DuplicateKeyPolicy, MergeKeyPolicy};
use serde_saphyr::{Error, ExternalMessageSource, Options, Spanned, budget, options};

use super::error::ManifestError;

const MAX_DEPTH: usize = 16;
const MAX_NODES: usize = 5000;
/// The client allows aliases in frontmatter. Bounding them stops a "billion laughs" expansion.
const MAX_ALIASES: usize = 16;

#[derive(Clone, Debug)]
pub struct Node {
    pub line: u64,
    pub value: Value,
}

#[derive(Clone, Debug)]
pub enum Value {
    Empty,
    Bool(bool),
    Text(String),
    List(Vec<Node>),
    /// Each key with its line.
    Map(Vec<(String, u64, Node)>),
}

impl Node {
    pub fn get(&self, key: &str) -> Option<&Node> {
        let Value::Map(pairs) = &self.value else { return None };
        pairs.iter().rev().find(|(name, ..)| name == key).map(|(.., node)| node)
    }

    /// For a manifest's own keys. The client's keys in frontmatter are read as the client reads them.
    pub fn get_ignoring_case(&self, key: &str) -> Option<&Node> {
        let Value::Map(pairs) = &self.value else { return None };
        pairs.iter().rev().find(|(name, ..)| name.eq_ignore_ascii_case(key)).map(|(.., node)| node)
    }
}

/// Parses a manifest: no anchors, aliases, merge keys or repeated keys.
pub fn strict(text: &str) -> Result<Node, ManifestError> {
    parse(text, || {
        options! {
            strict_booleans: true,
            merge_keys: MergeKeyPolicy::Error,
            with_snippet: false,
            budget: budget! {
                max_aliases: 0, max_anchors: 0, max_depth: MAX_DEPTH, max_nodes: MAX_NODES,
                max_documents: 1,
            },
        }
    })
}

/// Parses frontmatter with everything that the client accepts.
pub fn lenient(text: &str) -> Result<Node, ManifestError> {
    parse(text, || {
        let mut options = options! {
            strict_booleans: true,
            duplicate_keys: DuplicateKeyPolicy::LastWins,
            with_snippet: false,
            budget: budget! {
                max_aliases: MAX_ALIASES, max_anchors: MAX_ALIASES, max_depth: MAX_DEPTH,
                max_nodes: MAX_NODES,
            },
        };
        options.alias_limits.max_total_replayed_events = MAX_NODES;
        options
    })
}

/// Parses a data file that is compiled into SkillJail, such as a preset.
pub fn from_trusted<T: DeserializeOwned>(text: &str) -> Result<T, ManifestError> {
    serde_saphyr::from_str(text).map_err(|error| explain(&error))
}

fn parse(text: &str, options: fn() -> Options) -> Result<Node, ManifestError> {
    let attempt = |text: &str| {
        let tree: Spanned<Raw> = serde_saphyr::from_str_with_options(text, options())
            .map_err(|error| explain(&error))?;
        Ok(to_node(tree, &text.lines().collect::<Vec<_>>()))
    };
    attempt(text).or_else(|error| match repair(text) {
        repaired if repaired.trim_end() == text.trim_end() => Err(error),
        repaired => attempt(&repaired),
    })
}

/// Fixes two common mistakes that YAML rejects: tab indentation, and prose that needed quotes.
fn repair(text: &str) -> String {
    let mut repaired = String::new();
    for line in text.lines() {
        let content = line.trim_start_matches([' ', '\t']);
        repaired.push_str(&line[..line.len() - content.len()].replace('\t', "  "));
        let top_level = content.len() == line.len();
        match content.split_once(": ") {
            Some((key, value)) if is_unquoted_prose(key, value.trim(), top_level) => {
                repaired.push_str(&format!("{key}: '{}'", value.trim().replace('\'', "''")));
            }
            _ => repaired.push_str(content),
        }
        repaired.push('\n');
    }
    repaired
}

fn is_unquoted_prose(key: &str, value: &str, top_level: bool) -> bool {
    let key = key.trim_start_matches("- ");
    let is_word = key.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    let is_prose = key == "why" || (top_level && is_word && key != "permissions");
    is_prose
        && !value.starts_with(['"', '\'', '[', '{', '|', '>', '#', '&'])
        && (value.contains(": ") || value.ends_with(':') || value.starts_with(['*', '@', '`', '%']))
}

/// Restates a parser error with its line and a hint.
fn explain(error: &Error) -> ManifestError {
    let line = error.location().map_or(0, |location| location.line());
    let quote = "put quotes round a value that starts with `*` or `&`";
    let (problem, hint) = match error.without_snippet() {
        error if is_too_deep(error) => {
            (format!("nested deeper than the limit of {MAX_DEPTH} levels"), "flatten it")
        }
        Error::Budget { breach: BudgetBreach::Nodes { .. }, .. } => {
            (format!("more than the limit of {MAX_NODES} values"), "use folders or globs")
        }
        Error::Budget { breach: BudgetBreach::Documents { .. }, .. }
        | Error::MultipleDocuments { .. } => ("a second YAML document".into(), "remove the `---`"),
        Error::Budget {
            breach: BudgetBreach::Aliases { .. } | BudgetBreach::Anchors { .. },
            ..
        }
        | Error::UnknownAnchor { .. }
        | Error::MergeKeyNotAllowed { .. } => {
            ("YAML anchors, aliases and merge keys are not allowed".into(), quote)
        }
        Error::DuplicateMappingKey { key, .. } => (
            format!("`{}` appears twice", key.as_deref().unwrap_or("a key")),
            "join the two into one",
        ),
        other => {
            let message = other.to_string();
            let cause = message.split(" at line ").next().unwrap_or_default();
            (format!("not valid YAML ({cause})"), "check the indentation, brackets and quotes")
        }
    };
    ManifestError::at(line, problem, hint)
}

/// On very deep input, the parser's own recursion limit is hit before [`MAX_DEPTH`] is checked.
fn is_too_deep(error: &Error) -> bool {
    match error {
        Error::Budget { breach, .. } => matches!(breach, BudgetBreach::Depth { .. }),
        Error::ExternalMessage { source, .. } => matches!(
            &**source,
            ExternalMessageSource::Parser(it) if matches!(it.kind(), ErrorKind::RecursionLimitExceeded)
        ),
        _ => false,
    }
}

fn to_node(raw: Spanned<Raw>, lines: &[&str]) -> Node {
    let (line, column) = (raw.referenced.line(), raw.referenced.column());
    let written =
        || lines.get(line.checked_sub(1)? as usize)?.chars().nth(column.checked_sub(1)? as usize);
    let value = match raw.value {
        // YAML reads a bare `~` as null. In a manifest it is the home directory.
        Raw::Scalar(Value::Empty) if written() == Some('~') => Value::Text("~".into()),
        Raw::Scalar(value) => value,
        Raw::List(items) => {
            Value::List(items.into_iter().map(|item| to_node(item, lines)).collect())
        }
        Raw::Map(pairs) => Value::Map(
            pairs
                .into_iter()
                .map(|(key, value)| (key.value, key.referenced.line(), to_node(value, lines)))
                .collect(),
        ),
    };
    Node { line, value }
}

/// A value as the parser gives it, with the position of each child.
enum Raw {
    Scalar(Value),
    List(Vec<Spanned<Raw>>),
    Map(Vec<(Spanned<String>, Spanned<Raw>)>),
}

impl<'de> Deserialize<'de> for Raw {
    fn deserialize<D: de::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(RawVisitor)
    }
}

struct RawVisitor;

macro_rules! as_text {
    ($($visit:ident: $type:ty),*) => {$(
        fn $visit<E>(self, value: $type) -> Result<Raw, E> {
            Ok(Raw::Scalar(Value::Text(value.to_string())))
        }
    )*};
}

impl<'de> Visitor<'de> for RawVisitor {
    type Value = Raw;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a YAML value")
    }

    as_text!(visit_str: &str, visit_i64: i64, visit_u64: u64, visit_f64: f64);

    fn visit_unit<E>(self) -> Result<Raw, E> {
        Ok(Raw::Scalar(Value::Empty))
    }

    fn visit_none<E: de::Error>(self) -> Result<Raw, E> {
        self.visit_unit()
    }

    fn visit_bool<E>(self, value: bool) -> Result<Raw, E> {
        Ok(Raw::Scalar(Value::Bool(value)))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Raw, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose())
            .collect::<Result<_, _>>()
            .map(Raw::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut pairs: A) -> Result<Raw, A::Error> {
        std::iter::from_fn(|| pairs.next_entry().transpose())
            .collect::<Result<_, _>>()
            .map(Raw::Map)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn deep_nesting_is_named_as_the_cause_at_any_depth() {
        for depth in [MAX_DEPTH + 1, 5000] {
            let error = strict(&format!("{}{}", "[".repeat(depth), "]".repeat(depth))).unwrap_err();
            assert_eq!(error.problem, "nested deeper than the limit of 16 levels", "{depth}");
        }
    }
}
