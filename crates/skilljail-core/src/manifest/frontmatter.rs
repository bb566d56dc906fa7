//! The YAML frontmatter of a skill, command or agent file.
//!
//! The client parses it too, with another parser, and a skill could exploit a difference between
//! the two. So this one is as lenient as the client's, and the `may_*` methods assume the worst of
//! text that it cannot parse.

use super::error::ManifestError;
use super::model::Manifest;
use super::schema::{self, MAX_MANIFEST_BYTES};
use super::yaml::{self, Node, Value};

#[derive(Debug, Default)]
pub struct Frontmatter<'a> {
    /// The text between the opening `---` and the next line that starts with `---`.
    block: &'a str,
    /// What the client parses: it stops at any `---`, even inside a line.
    client_block: &'a str,
    /// `client_block`, if it could be parsed.
    tree: Option<Node>,
}

impl<'a> Frontmatter<'a> {
    /// Never fails, since the client loads a skill whose frontmatter is broken.
    pub fn of(text: &'a str) -> Self {
        let opened = text.strip_prefix("---").map(|rest| rest.trim_start_matches([' ', '\t']));
        // The first newline is kept, so that line numbers in errors are the file's.
        let Some(rest) = opened.filter(|rest| rest.starts_with('\n')) else {
            return Self::default();
        };
        let Some(first) = rest.find("---") else { return Self::default() };
        let client_block = &rest[..first];
        let block = rest.find("\n---").map_or(client_block, |end| &rest[..=end]);
        let is_small = client_block.len() as u64 <= MAX_MANIFEST_BYTES;
        Self {
            block,
            client_block,
            tree: is_small.then(|| yaml::lenient(client_block).ok()).flatten(),
        }
    }

    /// Whether there is frontmatter that our parser cannot read, though the client's might.
    pub fn is_broken(&self) -> bool {
        self.tree.is_none() && !self.client_block.is_empty()
    }

    /// The value of `key`, if it is a string.
    pub fn text(&self, key: &str) -> Option<&str> {
        match &self.tree.as_ref()?.get(key)?.value {
            Value::Text(text) => Some(text.trim()),
            _ => None,
        }
    }

    /// A list of names, written as a YAML list or with commas.
    pub fn names(&self, key: &str) -> Vec<String> {
        let nodes = match self.tree.as_ref().and_then(|tree| tree.get(key)) {
            Some(Node { value: Value::List(items), .. }) => items.iter().collect(),
            other => Vec::from_iter(other),
        };
        let texts = nodes.into_iter().filter_map(|node| match &node.value {
            Value::Text(text) => Some(text),
            _ => None,
        });
        let names = texts.flat_map(|text| text.split([',', ' '])).filter(|name| !name.is_empty());
        names.map(String::from).collect()
    }

    /// As [`Self::text`]. If the frontmatter does not parse, this reads the key's own line instead.
    pub fn first_text(&self, key: &str) -> Option<String> {
        let by_line = || {
            let mut lines = self.client_block.lines().filter(|_| self.tree.is_none());
            let value =
                lines.find_map(|line| line.strip_prefix(key)?.trim_start().strip_prefix(':'))?;
            Some(value.trim().trim_matches(['"', '\'']))
        };
        self.text(key).or_else(by_line).filter(|text| !text.is_empty()).map(String::from)
    }

    /// For frontmatter that does not parse: whether the client might read `value` at `key`. An
    /// escape could spell either, and a very short value could be a marker such as `>-`.
    pub(crate) fn may_say(&self, key: &str, value: &str) -> bool {
        let mut lines = self.client_block.lines().filter(|_| self.tree.is_none());
        let is_value = |rest: &str| {
            rest.contains('\\') || rest.trim_matches(|c: char| !c.is_alphanumeric()) == value
        };
        lines.any(|line| {
            line.split_once(':').is_some_and(|(name, rest)| {
                (name.contains(key) || name.contains('\\'))
                    && (is_value(rest) || rest.trim().len() < 3)
            })
        })
    }

    /// The value of `key` as JSON, so that it can be read like the same key of a settings file.
    pub(crate) fn json(&self, key: &str) -> serde_json::Value {
        self.tree.as_ref().and_then(|tree| tree.get(key)).map(as_json).unwrap_or_default()
    }

    /// All of it as JSON. `Null` if it does not parse.
    pub(crate) fn whole_json(&self) -> serde_json::Value {
        self.tree.as_ref().map(as_json).unwrap_or_default()
    }

    /// Whether the client could find `key` here.
    ///
    /// Its parser may accept what ours does not, so text that we cannot parse counts whenever it
    /// spells the key or holds an escape that could.
    pub fn may_have(&self, key: &str) -> bool {
        match &self.tree {
            Some(tree) => has_key(tree, key),
            None => self.client_block.contains(key) || self.client_block.contains('\\'),
        }
    }

    /// The manifest under `permissions:`. Its lines are parsed alone and strictly, so that neither
    /// a mistake nor a YAML anchor elsewhere in the frontmatter affects it.
    pub fn manifest(&self) -> Result<Option<Manifest>, ManifestError> {
        let mut inside = false;
        let mut own_lines = String::new();
        for line in self.block.lines() {
            if !line.is_empty() && !line.starts_with(|c: char| c.is_whitespace() || c == '#') {
                inside = line
                    .to_ascii_lowercase()
                    .strip_prefix("permissions")
                    .is_some_and(|rest| rest.trim_start().starts_with(':'));
            }
            own_lines.push_str(if inside { line } else { "" });
            own_lines.push('\n');
        }
        if own_lines.trim().is_empty() {
            let node = self.tree.as_ref().and_then(|tree| tree.get_ignoring_case("permissions"));
            return node.map(|node| schema::permissions(Some(node))).transpose();
        }
        if own_lines.len() as u64 > MAX_MANIFEST_BYTES {
            return Err(ManifestError::at(
                1,
                "the frontmatter is larger than the limit of 64 KiB",
                "shorten it",
            ));
        }
        Manifest::parse(&own_lines).map(Some)
    }
}

fn as_json(node: &Node) -> serde_json::Value {
    match &node.value {
        Value::Empty => serde_json::Value::Null,
        Value::Bool(flag) => (*flag).into(),
        Value::Text(text) => text.as_str().into(),
        Value::List(items) => items.iter().map(as_json).collect(),
        Value::Map(pairs) => pairs.iter().map(|(key, _, value)| (key, as_json(value))).collect(),
    }
}

/// Whether `key` is at the top level, or under a merge key (`<<`) that the parser left in place.
fn has_key(node: &Node, key: &str) -> bool {
    match &node.value {
        Value::Map(pairs) => pairs
            .iter()
            .any(|(name, _, value)| name == key || (name == "<<" && has_key(value, key))),
        Value::List(items) => items.iter().any(|item| has_key(item, key)),
        _ => false,
    }
}
