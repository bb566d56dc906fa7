//! A compiled glob, matched by `globset` against the bytes of a path.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use globset::{Glob, GlobSet};

/// This is a set of one glob, because `GlobMatcher` panics on a glob that is too complex to compile.
#[derive(Clone, Debug)]
pub(crate) struct Matcher(GlobSet);

impl Matcher {
    pub fn new(glob: &Glob) -> Result<Self, String> {
        GlobSet::new([glob]).map(Self).map_err(|_| "it is too intricate".into())
    }

    /// Whether the relative `path`, or a directory above it, matches.
    pub fn is_match_or_below(&self, path: &Path) -> bool {
        let bytes = path.as_os_str().as_bytes();
        let mut ends = (1..=bytes.len()).filter(|end| bytes.get(*end).is_none_or(|it| *it == b'/'));
        ends.any(|end| self.0.is_match(OsStr::from_bytes(&bytes[..end])))
    }
}
