//! Matches the components of a path against protected names, under every spelling that the
//! filesystem accepts for them.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use super::aliases::{folded, has_ignored_part, is_case_insensitive};

/// Whether `name` matches `pattern`, in which one `*` stands for any run of characters.
pub fn name_matches(pattern: &str, name: &str) -> bool {
    matches_by(pattern, name, |a, b| a == b)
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

/// The components of an absolute path, counted from 0 below the root, each also in a folded form
/// for comparing with protected names.
pub struct FoldedPath<'a> {
    path: &'a Path,
    names: Vec<Cow<'a, str>>,
    /// Each name as [`folded`] gives it.
    folded: Vec<Cow<'a, str>>,
}

impl<'a> FoldedPath<'a> {
    pub fn new(path: &'a Path) -> Self {
        let names: Vec<_> = path.iter().skip(1).map(|name| name.to_string_lossy()).collect();
        Self { path, folded: path.iter().skip(1).map(folded).collect(), names }
    }

    pub fn count(&self) -> usize {
        self.names.len()
    }

    pub fn name(&self, index: usize) -> &str {
        &self.names[index]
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
        let Some(name) = self.names.get(index) else { return false };
        matches_by(pattern, &self.folded[index], <[u8]>::eq_ignore_ascii_case)
            && (name_matches(pattern, name)
                || has_ignored_part(name)
                || is_case_insensitive(&self.before(index)))
    }

    /// A cheap filter for [`Self::has_at`], on the first two bytes. It rules out nearly all of the
    /// hundreds of protected names that each component of each opened path is compared with.
    pub(crate) fn may_begin(&self, index: usize, patterns: &str) -> bool {
        let literal = patterns.bytes().take(2).take_while(|byte| !matches!(byte, b'*' | b'/'));
        literal.zip(self.folded[index].bytes()).all(|(a, b)| a.eq_ignore_ascii_case(&b))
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
