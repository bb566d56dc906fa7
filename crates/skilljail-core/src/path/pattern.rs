//! A rule's path: a literal base, and perhaps a glob below it.
//!
//! The two are kept apart, so `[` or `*` in the name of a project folder is never a wildcard.

use std::fmt;

use globset::{Glob, GlobBuilder};
use serde::{Deserialize, Serialize};

use super::{CanonicalPath, Matcher};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(into = "Written", try_from = "Written")]
pub struct PathPattern {
    base: CanonicalPath,
    glob: Option<(String, Matcher)>,
}

#[derive(Serialize, Deserialize)]
struct Written {
    base: CanonicalPath,
    glob: Option<String>,
}

/// Splits a relative path before its first component that holds a wildcard.
pub fn split_glob(text: &str) -> (&str, Option<&str>) {
    let text = text.trim_end_matches('/');
    // A rule covers all that is below what it matches, so a closing `/**` adds nothing.
    let text = text
        .strip_suffix("**")
        .filter(|rest| rest.is_empty() || rest.ends_with('/'))
        .unwrap_or(text);
    match text.find(['*', '?', '[', '{']) {
        None => (text, None),
        Some(wild) => {
            let start = text[..wild].rfind('/').map_or(0, |slash| slash + 1);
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
        Ok(Self { base, glob: Some((text.into(), Matcher::and_below(&check_glob(text)?)?)) })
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

    /// Whether `path`, or a folder above it, is what the pattern names.
    pub fn covers(&self, path: &CanonicalPath) -> bool {
        let Some(rest) = path.below(&self.base) else { return false };
        let is_inside = !rest.as_os_str().is_empty();
        self.glob.as_ref().is_none_or(|(_, matcher)| is_inside && matcher.is_match(rest))
    }

    /// The plainest path that the pattern names, to tell whether it points inside a class.
    pub fn example(&self) -> CanonicalPath {
        let mut path = self.base.to_path_buf();
        for part in self.glob().into_iter().flat_map(|glob| glob.split('/')) {
            let plain = part.replace('*', "");
            path.push(if matches!(plain.as_str(), "" | "." | "..") { "any" } else { &plain });
        }
        CanonicalPath::assume(path)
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

impl From<PathPattern> for Written {
    fn from(pattern: PathPattern) -> Self {
        Self { glob: pattern.glob().map(Into::into), base: pattern.base }
    }
}

impl TryFrom<Written> for PathPattern {
    type Error = String;

    fn try_from(written: Written) -> Result<Self, String> {
        Self::new(written.base, written.glob.as_deref())
    }
}
