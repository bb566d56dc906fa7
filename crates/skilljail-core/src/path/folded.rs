//! Matches the components of a path against protected names, under every spelling that the
//! filesystem accepts for them.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use super::aliases::{folded, has_ignored_part, is_case_insensitive};

/// Whether `name` matches `pattern`, in which one `*` stands for any run of characters.
pub fn name_matches(pattern: &str, name: &str) -> bool {
    matches_by(pattern, name, |a, b| a == b)
}

/// Whether `name` [matches](name_matches) one of `patterns`.
pub fn name_matches_any(patterns: &[&str], name: &str) -> bool {
    patterns.iter().any(|pattern| name_matches(pattern, name))
}

fn matches_by(pattern: &str, name: &str, same: fn(&[u8], &[u8]) -> bool) -> bool {
    let name = name.as_bytes();
    match pattern.bytes().position(|byte| byte == b'*') {
        None => same(pattern.as_bytes(), name),
        Some(star) => {
            let (start, end) = (&pattern.as_bytes()[..star], &pattern.as_bytes()[star + 1..]);
            name.len() >= start.len() + end.len()
                && same(start, &name[..start.len()])
                && same(end, &name[name.len() - end.len()..])
        }
    }
}

/// A quick test by the first byte, in either case. Only a `false` is final.
fn may_match(pattern: &str, name: &str) -> bool {
    match (pattern.as_bytes(), name.as_bytes()) {
        ([first, ..], [initial, ..]) => *first == b'*' || first.eq_ignore_ascii_case(initial),
        _ => true,
    }
}

/// The components of an absolute path, counted from 0 below the root, each also in a folded form
/// for comparing with protected names.
pub struct FoldedPath<'a> {
    path: &'a Path,
    names: Vec<Name<'a>>,
}

struct Name<'a> {
    given: Cow<'a, str>,
    /// As [`folded`] gives it.
    folded: Cow<'a, str>,
}

/// Room for this many components saves nearly every path a reallocation.
const USUAL_DEPTH: usize = 16;

impl<'a> FoldedPath<'a> {
    pub fn new(path: &'a Path) -> Self {
        let forms = path.iter().skip(1).map(|name| (name.to_string_lossy(), folded(name)));
        let mut names = Vec::with_capacity(USUAL_DEPTH);
        names.extend(forms.map(|(given, folded)| Name { given, folded }));
        Self { path, names }
    }

    pub fn count(&self) -> usize {
        self.names.len()
    }

    pub fn name(&self, index: usize) -> &str {
        &self.names[index].given
    }

    /// The path up to, and not including, component `index`.
    pub fn before(&self, index: usize) -> PathBuf {
        self.path.iter().take(index + 1).collect()
    }

    /// Whether the filesystem takes component `index` for a name that matches `pattern`.
    ///
    /// `docs/agents.md` is an ordinary page on ext4, and is `AGENTS.md` on a Windows share. The
    /// filesystem is probed only when a name differs like that.
    pub fn is(&self, index: usize, pattern: &str) -> bool {
        let Some(Name { given: name, folded }) = self.names.get(index) else { return false };
        may_match(pattern, folded)
            && matches_by(pattern, folded, <[u8]>::eq_ignore_ascii_case)
            && (name_matches(pattern, name)
                || has_ignored_part(name)
                || is_case_insensitive(&self.before(index)))
    }

    /// Those of `names` that [`Self::has_at`] could find at `index`, going by their first byte. That
    /// rules out nearly all of the hundreds of protected names, for each component of each opened path.
    pub(crate) fn candidates(
        &self,
        index: usize,
        names: &'static [&'static str],
    ) -> impl Iterator<Item = &'static str> {
        let folded = &self.names[index].folded;
        names.iter().copied().filter(move |name| may_match(name, folded))
    }

    /// Whether the last components are the slash-separated `patterns`.
    pub(crate) fn ends_with(&self, patterns: &str) -> bool {
        let start = self.count().checked_sub(patterns.split('/').count());
        start.is_some_and(|start| self.has_at(start, patterns))
    }

    /// Whether the path ends in a proper prefix of `patterns`, as `x/a` does for `a/b`.
    pub(crate) fn ends_inside(&self, patterns: &str) -> bool {
        patterns.match_indices('/').any(|(end, _)| self.ends_with(&patterns[..end]))
    }

    /// Whether the components from `index` on begin with the slash-separated `patterns`.
    pub fn has_at(&self, index: usize, patterns: &str) -> bool {
        patterns.split('/').enumerate().all(|(offset, pattern)| self.is(index + offset, pattern))
    }
}
