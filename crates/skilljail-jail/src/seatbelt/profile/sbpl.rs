//! Writes filters and rules in SBPL, Seatbelt's profile language. Every string passes through
//! [`quoted`], so that a path cannot inject a rule.

use std::ffi::{OsStr, OsString};
use std::ops::Not;
use std::path::Path;

use skilljail_core::text::printable;

/// `sandbox-exec` rejects the whole profile for one string above 1,025 bytes.
pub const MAX_STRING_BYTES: usize = 1000;

#[derive(Debug, thiserror::Error)]
pub enum ProfileError {
    #[error(
        "a profile cannot name `{0}`, which has a control character or is not UTF-8; rename it"
    )]
    Unrepresentable(String),
    #[error("the rule for `{0}…` is longer than macOS allows; use a shorter path")]
    TooLong(String),
    #[error(
        "macOS cannot match `{0}`; keep to ASCII inside `[…]`, and to letters, digits, `.` and `_` inside `[!…]`"
    )]
    Glob(String),
    #[error("net.listen names more than {0} ports, and macOS needs a rule for each; name fewer")]
    TooManyPorts(usize),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Filter {
    /// A filter such as `subpath` or `regex`, and its string.
    Predicate(&'static str, OsString),
    /// A vnode type, such as `DIRECTORY`.
    VnodeType(&'static str),
    /// A filter such as `remote unix-socket`, and the paths that it applies to.
    Nested(&'static str, Box<Filter>),
    All(Vec<Filter>),
    Any(Vec<Filter>),
    Not(Box<Filter>),
}

pub const NEVER: Filter = Filter::Any(Vec::new());
pub const DIRECTORY: Filter = Filter::VnodeType("DIRECTORY");
pub const REGULAR_FILE: Filter = Filter::VnodeType("REGULAR-FILE");

pub fn subpath(path: impl AsRef<Path>) -> Filter {
    Filter::Predicate("subpath", path.as_ref().into())
}

pub fn literal(path: impl AsRef<Path>) -> Filter {
    Filter::Predicate("literal", path.as_ref().into())
}

pub fn regex(text: String) -> Filter {
    Filter::Predicate("regex", text.into())
}

pub fn any(filters: impl IntoIterator<Item = Filter>) -> Filter {
    let mut flat = Vec::new();
    for filter in filters {
        let parts = if let Filter::Any(parts) = filter { parts } else { vec![filter] };
        for part in parts {
            if !flat.contains(&part) {
                flat.push(part);
            }
        }
    }
    if flat.len() == 1 { flat.remove(0) } else { Filter::Any(flat) }
}

/// Matches if all of `filters` do. An empty `require-any` is not valid SBPL, so [`NEVER`] and its
/// negation are simplified away.
pub fn all(filters: impl IntoIterator<Item = Filter>) -> Filter {
    let mut parts: Vec<_> = filters.into_iter().filter(|part| *part != !NEVER).collect();
    match parts.len() {
        _ if parts.contains(&NEVER) => NEVER,
        1 => parts.remove(0),
        _ => Filter::All(parts),
    }
}

impl Not for Filter {
    type Output = Self;

    fn not(self) -> Self {
        Self::Not(self.into())
    }
}

pub fn quoted(text: impl AsRef<OsStr>) -> Result<String, ProfileError> {
    let shown = || printable(text.as_ref().display());
    let plain = text.as_ref().to_str().filter(|text| !text.contains(char::is_control));
    let plain = plain.ok_or_else(|| ProfileError::Unrepresentable(shown()))?;
    let escaped = plain.replace('\\', r"\\").replace('"', "\\\"");
    if escaped.len() > MAX_STRING_BYTES {
        return Err(ProfileError::TooLong(shown().chars().take(120).collect()));
    }
    Ok(format!("\"{escaped}\""))
}

impl Filter {
    fn text(&self, depth: usize) -> Result<String, ProfileError> {
        Ok(match self {
            Self::Predicate(name, text) => format!("({name} {})", quoted(text)?),
            Self::VnodeType(kind) => format!("(vnode-type {kind})"),
            Self::Nested(name, inner) => format!("({name} {})", inner.text(depth)?),
            Self::Not(inner) => format!("(require-not {})", inner.text(depth)?),
            Self::All(parts) => format!("(require-all{})", lines(parts, depth + 1)?),
            Self::Any(parts) => format!("(require-any{})", lines(parts, depth + 1)?),
        })
    }
}

fn lines(filters: &[Filter], depth: usize) -> Result<String, ProfileError> {
    let indent = "  ".repeat(depth);
    filters.iter().map(|filter| Ok(format!("\n{indent}{}", filter.text(depth)?))).collect()
}

/// A profile that is being written. Of the rules that match, the last one wins.
pub struct Profile {
    /// The text so far, or the first error.
    text: Result<String, ProfileError>,
    /// The `with message` modifier, which tags each violation in the unified log.
    message: String,
    heading: Option<&'static str>,
}

impl Profile {
    pub fn new(tag: &str) -> Result<Self, ProfileError> {
        let message = format!("(with message {})", quoted(tag)?);
        let text = Ok(format!("(version 1)\n(deny default {message})\n"));
        Ok(Self { text, message, heading: None })
    }

    pub fn verbatim(&mut self, rules: &'static str) {
        self.push(Ok(format!("\n{rules}")));
    }

    /// Sets the comment above the next rule that is written. A later call replaces an unused one.
    pub fn heading(&mut self, heading: &'static str) {
        self.heading = Some(heading);
    }

    pub fn allow(&mut self, operations: &'static str, filter: Filter) {
        self.rule(format!("allow {operations}"), filter, String::new());
    }

    pub fn deny(&mut self, operations: &'static str, filter: Filter) {
        self.rule(format!("deny {operations}"), filter, format!("\n  {}", self.message));
    }

    fn rule(&mut self, start: String, filter: Filter, end: String) {
        let filters = if let Filter::Any(parts) = filter { parts } else { vec![filter] };
        // A rule with no filter would match everything.
        if !filters.is_empty() {
            let heading =
                self.heading.take().map(|text| format!("\n; {text}\n")).unwrap_or_default();
            self.push(
                lines(&filters, 1).map(|filters| format!("{heading}({start}{filters}{end})\n")),
            );
        }
    }

    fn push(&mut self, more: Result<String, ProfileError>) {
        match (&mut self.text, more) {
            (Ok(text), Ok(more)) => text.push_str(&more),
            (Ok(_), error) => self.text = error,
            (Err(_), _) => {}
        }
    }

    pub fn finish(self) -> Result<String, ProfileError> {
        self.text
    }
}
