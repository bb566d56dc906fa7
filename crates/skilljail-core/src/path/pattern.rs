//! A rule's path: a literal base, and an optional glob below it.
//!
//! The two are kept apart, so `[` or `*` in the name of a project directory is never a wildcard.

use std::fmt;

use globset::{Glob, GlobBuilder};
use serde::{Deserialize, Serialize};

use super::canonical::CanonicalPath;
use super::matcher::Matcher;

/// The name that [`PathPattern::example`] gives to a component that is only a wildcard.
pub(crate) const ANY_NAME: &str = "any";

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(into = "SerializedPattern", try_from = "SerializedPattern")]
pub struct PathPattern {
    base: CanonicalPath,
    glob: Option<(String, Matcher)>,
}

#[derive(Serialize, Deserialize)]
struct SerializedPattern {
    base: CanonicalPath,
    glob: Option<String>,
}

/// Splits a relative path before its first component that holds a wildcard.
pub fn split_glob(text: &str) -> (&str, Option<&str>) {
    let text = text.trim_end_matches('/');
    // A rule covers all that is below what it matches, so a trailing `/**` adds nothing.
    let text = text
        .strip_suffix("**")
        .filter(|rest| rest.is_empty() || rest.ends_with('/'))
        .unwrap_or(text);
    match text.find(['*', '?', '[', '{']) {
        None => (text, None),
        Some(wildcard) => {
            let start = text[..wildcard].rfind('/').map_or(0, |slash| slash + 1);
            (&text[..start], Some(text[start..].trim_end_matches('/')))
        }
    }
}

/// Refuses a glob that is malformed, or that could never match a canonical path.
pub fn check_glob(glob: &str) -> Result<Glob, String> {
    if glob.split('/').any(|part| matches!(part, "" | "." | "..")) {
        return Err("`.`, `..` and `//` cannot follow a wildcard".into());
    }
    let built = GlobBuilder::new(glob).literal_separator(true).backslash_escape(true).build();
    built.map_err(|error| error.kind().to_string())
}

impl PathPattern {
    pub fn literal(base: CanonicalPath) -> Self {
        Self { base, glob: None }
    }

    pub fn new(base: CanonicalPath, glob: Option<&str>) -> Result<Self, String> {
        let Some(text) = glob else { return Ok(Self::literal(base)) };
        Ok(Self { base, glob: Some((text.into(), Matcher::new(&check_glob(text)?)?)) })
    }

    pub fn base(&self) -> &CanonicalPath {
        &self.base
    }

    pub(crate) fn rebase(&mut self, base: CanonicalPath) {
        self.base = base;
    }

    /// The part below the base, as it was written.
    pub fn glob(&self) -> Option<&str> {
        self.glob.as_ref().map(|(text, _)| text.as_str())
    }

    pub fn is_glob(&self) -> bool {
        self.glob.is_some()
    }

    /// Whether `path`, or a directory above it, matches the pattern.
    pub fn covers(&self, path: &CanonicalPath) -> bool {
        let Some(rest) = path.below(&self.base) else { return false };
        self.glob.as_ref().is_none_or(|(_, matcher)| matcher.is_match_or_below(rest))
    }

    /// A typical path for the pattern, with its `*`s removed: `~/.ssh/id_` for `~/.ssh/id_*`. It
    /// tells whether a rule is aimed at a sensitive class.
    pub fn example(&self) -> CanonicalPath {
        let mut path = self.base.to_path_buf();
        for part in self.glob().into_iter().flat_map(|glob| glob.split('/')) {
            let plain = part.replace('*', "");
            path.push(if matches!(plain.as_str(), "" | "." | "..") { ANY_NAME } else { &plain });
        }
        CanonicalPath::lexical(path)
    }
}

impl fmt::Display for PathPattern {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.glob() {
            None => self.base.display().fmt(f),
            Some(glob) => self.base.join(glob).display().fmt(f),
        }
    }
}

impl From<PathPattern> for SerializedPattern {
    fn from(pattern: PathPattern) -> Self {
        Self { glob: pattern.glob().map(Into::into), base: pattern.base }
    }
}

impl TryFrom<SerializedPattern> for PathPattern {
    type Error = String;

    fn try_from(serialized: SerializedPattern) -> Result<Self, String> {
        Self::new(serialized.base, serialized.glob.as_deref())
    }
}

#[cfg(test)]
mod tests {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;

    use super::*;

    fn covers(glob: &str, path: &[u8]) -> bool {
        let base = CanonicalPath::lexical("/base");
        let pattern = PathPattern::new(base.clone(), Some(glob)).unwrap();
        // The broker gets its patterns serialized.
        let json = serde_json::to_string(&pattern).unwrap();
        serde_json::from_str::<PathPattern>(&json)
            .unwrap()
            .covers(&base.child(OsStr::from_bytes(path)))
    }

    #[test]
    fn a_wildcard_matches_newlines_and_bytes_that_are_not_utf8() {
        for name in [&b"a\nb.key"[..], b"\xe9.key", b"\xc3\xa9.key", b".key"] {
            assert!(covers("*.key", name) && covers("**/*.key", name), "{name:?}");
            let nested = [b"x\n\xff/", name, b"/\n\xff"].concat();
            for glob in ["**/*.key", "**/*.ke?", "**/*.{key,pem}"] {
                assert!(covers(glob, &nested), "{glob} {nested:?}");
            }
        }
        assert!(!covers("*.key", b"a.key\n") && !covers("**/*.key", b"a.key\nb"));
    }

    #[test]
    fn a_glob_is_case_sensitive() {
        assert!(covers("[a-z]*.key", b"a.key"));
        assert!(!covers("[a-z]*.key", b"A.key") && !covers("**/*.key", b"a.KEY"));
    }

    #[test]
    fn a_glob_matches_names_that_end_in_dots_and_never_its_own_base() {
        assert!(covers("**/a..", b"x/a..") && covers("**/*.", b"a.") && covers("*", b"..."));
        assert!(!covers("*", b"") && !covers("**", b""));
    }

    #[test]
    fn a_glob_that_is_too_complex_to_compile_is_an_error() {
        let nested = format!("{}x{}", "{a,".repeat(250), "}".repeat(250));
        assert!(PathPattern::new(CanonicalPath::root(), Some(&nested)).is_err());
    }
}
