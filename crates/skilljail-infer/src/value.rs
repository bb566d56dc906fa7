//! What is known of an expression without running it.

use std::collections::HashMap;
use std::ops::BitOr;

use crate::limits;

/// Stands in a text for a part that is known only at run time.
pub const UNKNOWN: char = '\u{1}';

/// What has happened to a piece of data, as far as the risk flags care.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Taint {
    pub downloaded: bool,
    pub encoded: bool,
}

#[derive(Clone, Debug)]
pub struct Value {
    /// Paths start as they do in a manifest: with `~`, `$SKILL` and so on.
    pub text: String,
    /// The members of a list, or the arguments of a call.
    pub items: Vec<Value>,
    /// What it is called: `os.environ`, a keyword argument's name, or a command's program.
    pub name: String,
    pub taint: Taint,
}

impl BitOr for Taint {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self {
            downloaded: self.downloaded | other.downloaded,
            encoded: self.encoded | other.encoded,
        }
    }
}

impl Taint {
    pub fn of<'a>(values: impl IntoIterator<Item = &'a Value>) -> Self {
        values.into_iter().fold(Self::default(), |taint, value| taint | value.taint)
    }
}

impl Default for Value {
    fn default() -> Self {
        Self::text(UNKNOWN)
    }
}

impl Value {
    pub fn text(text: impl Into<String>) -> Self {
        let mut text = text.into();
        if text.len() > limits::VALUE_BYTES {
            text.truncate(text.floor_char_boundary(limits::VALUE_BYTES));
            text.push(UNKNOWN);
        }
        Self { text, items: Vec::new(), name: String::new(), taint: Taint::default() }
    }

    pub fn named(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    pub fn list(items: Vec<Self>) -> Self {
        Self { items, ..Self::default() }
    }

    /// Whether at least its start is known.
    pub fn is_known(&self) -> bool {
        !self.text.starts_with(UNKNOWN)
    }

    pub fn joined<'a>(parts: impl IntoIterator<Item = &'a Self>, separator: &str) -> Self {
        let texts: Vec<&str> = parts.into_iter().map(|part| part.text.as_str()).collect();
        Self::text(texts.join(separator))
    }

    /// The folder that holds this path.
    pub fn parent(&self) -> Self {
        if self.is_known() { Self::text(format!("{}/..", self.text)) } else { Self::default() }
    }

    fn size(&self) -> usize {
        let items = self.items.iter().map(|item| 8 + item.text.len() + item.name.len());
        self.text.len() + self.name.len() + items.sum::<usize>()
    }
}

/// The latest value given to each name. Scopes and branches are not told apart.
#[derive(Default)]
pub struct Constants(HashMap<String, Value>);

impl Constants {
    pub fn get(&self, name: &str) -> Option<Value> {
        self.0.get(name).cloned()
    }

    pub fn set(&mut self, name: &str, mut value: Value) {
        value.items.iter_mut().for_each(|item| item.items.clear());
        if value.size() > limits::CONSTANT_BYTES {
            value = Value { taint: value.taint, ..Value::default() };
        }
        self.0.insert(name.into(), value);
    }
}
