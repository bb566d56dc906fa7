//! Abstract values: what is known of an expression without running it, and its taint.

use std::collections::HashMap;
use std::ops::BitOr;

use crate::credentials::Secret;
use crate::limits;

/// Marks a part of a value's text that is known only at run time.
pub const UNKNOWN: char = '\u{1}';

/// Where data has come from. The risk flags are raised when tainted data reaches a dangerous use.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Taint {
    pub downloaded: bool,
    pub encoded: bool,
    pub secret: Option<Secret>,
}

#[derive(Clone, Debug)]
pub struct Value {
    /// The string, with [`UNKNOWN`] for unknown parts. A path starts as in a manifest: with
    /// `~`, `$SKILL` and so on.
    pub text: String,
    /// The members of a list, or the arguments of a call.
    pub items: Vec<Value>,
    /// What it is called: `os.environ`, a keyword argument's name, or a command's program.
    pub name: String,
    pub taint: Taint,
    /// Whether it holds none of its operands' secrets, as a response holds none of its request's.
    pub drops_secrets: bool,
}

impl BitOr for Taint {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self {
            downloaded: self.downloaded | other.downloaded,
            encoded: self.encoded | other.encoded,
            secret: self.secret.max(other.secret),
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
        if text.len() > limits::MAX_VALUE_BYTES {
            text.truncate(text.floor_char_boundary(limits::MAX_VALUE_BYTES));
            text.push(UNKNOWN);
        }
        let (items, name, taint) = Default::default();
        Self { text, items, name, taint, drops_secrets: false }
    }

    pub fn named(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    pub fn list(items: Vec<Self>) -> Self {
        Self { items, ..Self::default() }
    }

    /// The same value, holding `secret` and none that its operands hold.
    pub fn with_only(self, secret: Option<Secret>) -> Self {
        Self { taint: Taint { secret, ..self.taint }, drops_secrets: true, ..self }
    }

    /// Whether at least the start of the text is known.
    pub fn is_known(&self) -> bool {
        !self.text.starts_with(UNKNOWN)
    }

    pub fn joined<'a>(parts: impl IntoIterator<Item = &'a Self>, separator: &str) -> Self {
        let texts: Vec<&str> = parts.into_iter().map(|part| part.text.as_str()).collect();
        Self::text(texts.join(separator))
    }

    /// The directory that holds this path.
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
        if value.size() > limits::MAX_CONSTANT_BYTES {
            value = Value { taint: value.taint, ..Value::default() };
        }
        self.0.insert(name.into(), value);
    }
}
