//! Writes filters and rules in SBPL, Seatbelt's profile language. Every string passes through
//! [`quoted`], so that a path cannot inject a rule.
//!
//! The profile's text is ASCII, since other bytes are reported to abort some versions of the
//! compiler. A string that has any is passed beside the text, as a parameter.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::ops::Not;
use std::path::Path;

use skilljail_core::text::printable;

/// `sandbox-exec` rejects the whole profile for one string above 1,025 bytes.
pub const MAX_STRING_BYTES: usize = 1000;
/// `sandbox-exec` cannot compile a data object of more than 65,535 bytes. It may merge regexes into
/// one, and a compiled regex is about as long as its text. A usual profile has a quarter of this.
pub const MAX_REGEX_BYTES: usize = 64_000;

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
    #[error(
        "net.listen names more than {0} ports, and macOS needs a rule for each; name fewer, or use the macos-loopback preset"
    )]
    TooManyPorts(usize),
    #[error(
        "its patterns take {0} bytes, and macOS may not compile more than {MAX_REGEX_BYTES}; use fewer wildcards in the manifest, or grant a smaller folder for writing"
    )]
    TooLarge(usize),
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

/// The strings of the rules that have been written so far.
#[derive(Default)]
struct Strings {
    parameters: Vec<String>,
    regexes: BTreeSet<OsString>,
}

fn parameter_name(index: usize) -> String {
    format!("P{index}")
}

impl Strings {
    fn operand(&mut self, text: &OsStr) -> Result<String, ProfileError> {
        let quoted = quoted(text)?;
        if quoted.is_ascii() {
            return Ok(quoted);
        }
        let text = text.to_string_lossy();
        let index = self.parameters.iter().position(|known| *known == text).unwrap_or_else(|| {
            self.parameters.push(text.into());
            self.parameters.len() - 1
        });
        Ok(format!("(param \"{}\")", parameter_name(index)))
    }

    fn filter(&mut self, filter: &Filter, depth: usize) -> Result<String, ProfileError> {
        Ok(match filter {
            Filter::Predicate(name, text) => {
                self.regexes.extend((*name == "regex").then(|| text.clone()));
                format!("({name} {})", self.operand(text)?)
            }
            Filter::VnodeType(kind) => format!("(vnode-type {kind})"),
            Filter::Nested(name, inner) => format!("({name} {})", self.filter(inner, depth)?),
            Filter::Not(inner) => format!("(require-not {})", self.filter(inner, depth)?),
            Filter::All(parts) => format!("(require-all{})", self.lines(parts, depth + 1)?),
            Filter::Any(parts) => format!("(require-any{})", self.lines(parts, depth + 1)?),
        })
    }

    fn lines(&mut self, filters: &[Filter], depth: usize) -> Result<String, ProfileError> {
        let indent = "  ".repeat(depth);
        filters.iter().map(|it| Ok(format!("\n{indent}{}", self.filter(it, depth)?))).collect()
    }
}

/// What `sandbox-exec` is given.
#[derive(Debug)]
pub struct CompiledProfile {
    pub text: String,
    /// Each name with its value, for `-D NAME=VALUE`.
    pub parameters: Vec<(String, String)>,
    /// The length of all its distinct regexes together.
    pub regex_bytes: usize,
}

/// The text, followed by comments that give its size and its parameters.
impl fmt::Display for CompiledProfile {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { text, parameters, regex_bytes } = self;
        writeln!(f, "{text}\n; Regexes: {regex_bytes} of at most {MAX_REGEX_BYTES} bytes.")?;
        let mut parameters = parameters.iter();
        parameters
            .try_for_each(|(name, value)| writeln!(f, "; -D {name}={}", value.escape_default()))
    }
}

/// A profile that is being written. Of the rules that match, the last one wins.
pub struct Profile {
    /// The text so far, or the first error.
    text: Result<String, ProfileError>,
    /// The `with message` modifier, which tags each violation in the unified log.
    message: String,
    heading: Option<&'static str>,
    strings: Strings,
}

impl Profile {
    pub fn new(tag: &str) -> Result<Self, ProfileError> {
        let message = format!("(with message {})", quoted(tag)?);
        let text = Ok(format!("(version 1)\n(deny default {message})\n"));
        Ok(Self { text, message, heading: None, strings: Strings::default() })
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
            let filters = self.strings.lines(&filters, 1);
            self.push(filters.map(|filters| format!("{heading}({start}{filters}{end})\n")));
        }
    }

    fn push(&mut self, more: Result<String, ProfileError>) {
        match (&mut self.text, more) {
            (Ok(text), Ok(more)) => text.push_str(&more),
            (Ok(_), error) => self.text = error,
            (Err(_), _) => {}
        }
    }

    pub fn finish(self) -> Result<CompiledProfile, ProfileError> {
        let (text, Strings { parameters, regexes }) = (self.text?, self.strings);
        let regex_bytes = regexes.iter().map(|regex| regex.len()).sum();
        if regex_bytes > MAX_REGEX_BYTES {
            return Err(ProfileError::TooLarge(regex_bytes));
        }
        let parameters = (0..).map(parameter_name).zip(parameters).collect();
        Ok(CompiledProfile { text, parameters, regex_bytes })
    }
}
