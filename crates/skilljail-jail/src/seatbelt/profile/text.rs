//! Filters and rules as profile text. Every string in a profile passes through [`quoted`].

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
    Unspeakable(String),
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
    Test(&'static str, OsString),
    /// A kind of file, such as `DIRECTORY`.
    Kind(&'static str),
    /// A filter such as `remote unix-socket`, and the paths that it applies to.
    Around(&'static str, Box<Filter>),
    All(Vec<Filter>),
    Any(Vec<Filter>),
    Not(Box<Filter>),
}

pub const NEVER: Filter = Filter::Any(Vec::new());
pub const FOLDER: Filter = Filter::Kind("DIRECTORY");
pub const FILE: Filter = Filter::Kind("REGULAR-FILE");

pub fn subpath(path: impl AsRef<Path>) -> Filter {
    Filter::Test("subpath", path.as_ref().into())
}

pub fn literal(path: impl AsRef<Path>) -> Filter {
    Filter::Test("literal", path.as_ref().into())
}

pub fn regex(text: String) -> Filter {
    Filter::Test("regex", text.into())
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

/// An empty `require-any` is no valid filter, so none is left inside the result.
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
    let plain = plain.ok_or_else(|| ProfileError::Unspeakable(shown()))?;
    let escaped = plain.replace('\\', r"\\").replace('"', "\\\"");
    if escaped.len() > MAX_STRING_BYTES {
        return Err(ProfileError::TooLong(shown().chars().take(120).collect()));
    }
    Ok(format!("\"{escaped}\""))
}

impl Filter {
    fn text(&self, depth: usize) -> Result<String, ProfileError> {
        Ok(match self {
            Self::Test(name, text) => format!("({name} {})", quoted(text)?),
            Self::Kind(kind) => format!("(vnode-type {kind})"),
            Self::Around(name, inner) => format!("({name} {})", inner.text(depth)?),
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

/// A profile as it is written. Of the rules that match, the last one decides.
pub struct Profile {
    text: Result<String, ProfileError>,
    /// What each refusal carries into the system's log.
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

    /// A comment above the next rule, unless another heading comes first.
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
