//! Matches a glob that `globset` has parsed.
//!
//! Its own matcher brings Unicode tables that each start of a hook or a jail would have to relocate.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use globset::Glob;
use regex_lite::Regex;

#[derive(Clone, Debug)]
pub(crate) struct Matcher(Regex);

impl Matcher {
    /// Of the paths that `glob` names.
    pub fn exact(glob: &Glob) -> Result<Self, String> {
        Self::ending(glob, "$")
    }

    /// Of those, and all that is below them.
    pub fn and_below(glob: &Glob) -> Result<Self, String> {
        Self::ending(glob, "(?:/|$)")
    }

    fn ending(glob: &Glob, end: &str) -> Result<Self, String> {
        let body = glob.regex().strip_prefix("(?-u)").and_then(|rest| rest.strip_suffix('$'));
        let regex = body.and_then(|body| Regex::new(&format!("(?s){body}{end}")).ok());
        regex.map(Self).ok_or_else(|| "it is too intricate".into())
    }

    pub fn is_match(&self, path: &Path) -> bool {
        // The regex speaks of bytes, so each becomes the character with its number.
        let text: String = path.as_os_str().as_bytes().iter().copied().map(char::from).collect();
        self.0.is_match(&text)
    }
}

#[cfg(test)]
mod tests {
    use std::ffi::OsStr;

    use globset::GlobBuilder;
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[rustfmt::skip]
    const PARTS: &[&str] = &[
        "a", "B", "é", ".", "-", "&", "~", "#", " ", "$", "/", "*", "*", "?", "**/", "/**", "\\*",
        "[a-c]", "[!a]", "[]é-]", "[&&~~^]", "{a,*.}", "{B,{é,?}}",
    ];
    const BYTES: &[u8] = b"aaAbB//.-&~# $*]^\n\xc3\xa9\xe9";

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn it_agrees_with_globsets_own(
            parts in prop::collection::vec(select(PARTS), 1..4),
            any_case: bool,
            names in prop::collection::vec(prop::collection::vec(select(BYTES), 1..5), 60),
        ) {
            let text = parts.concat();
            let glob = GlobBuilder::new(&text).literal_separator(true).case_insensitive(any_case).build();
            let glob = glob.unwrap();
            let theirs = glob.compile_matcher();
            let (exact, and_below) = (Matcher::exact(&glob).unwrap(), Matcher::and_below(&glob).unwrap());
            for name in &names {
                let path = Path::new(OsStr::from_bytes(name));
                prop_assert_eq!(exact.is_match(path), theirs.is_match(path), "{} {:?}", text, path);
                let mut ends = (0..=name.len()).filter(|at| name.get(*at).is_none_or(|next| *next == b'/'));
                let is_below = ends.any(|end| theirs.is_match(OsStr::from_bytes(&name[..end])));
                prop_assert_eq!(and_below.is_match(path), is_below, "{} {:?}", text, path);
            }
        }
    }
}
