//! How Claude Code turns a file tool's path into the file that it opens.
//!
//! A hook must judge that same file, so this module mirrors the client's parsing, and reports the
//! paths on which the two could disagree.

use std::path::{Path, PathBuf};

use skilljail_core::host_env::HostEnv;
use skilljail_core::path::{CanonicalPath, split_glob};

/// The characters that JavaScript's `trim` removes. Rust's also removes U+0085, and keeps U+FEFF.
fn is_js_whitespace(c: char) -> bool {
    (c.is_whitespace() && c != '\u{85}') || c == '\u{feff}'
}

/// Claude Code trims the text, expands `~`, and drops `x/..` even if `x` is a symlink.
pub fn as_opened(host: &HostEnv, cwd: &Path, text: &str) -> PathBuf {
    let path = cwd.join(host.expand(text.trim_matches(is_js_whitespace)));
    CanonicalPath::lexical(path).to_path_buf()
}

/// Whether a second round of trimming, or another version of Claude Code, could open another file.
pub fn is_ambiguous(path: &Path) -> bool {
    let text = path.to_string_lossy();
    text.contains('\0') || text.ends_with(|c: char| is_js_whitespace(c) || c.is_control())
}

/// macOS names a screenshot with a narrow no-break space before `AM` or `PM`. If such a file is
/// missing, Read tries the other kind of space, at its first occurrence in the path.
pub fn screenshot_fallback(path: &Path) -> Option<PathBuf> {
    let text = path.to_str()?;
    let endings = [(' ', '\u{202f}'), ('\u{202f}', ' ')].into_iter().flat_map(|(space, other)| {
        ["AM", "PM"].map(|half| (format!("{space}{half}.png"), format!("{other}{half}.png")))
    });
    let mut endings = endings.filter(|(ending, _)| text.ends_with(ending));
    endings.next().map(|(ending, other)| text.replacen(&ending, &other, 1).into())
}

/// The path below which Glob lists names, when it matches `pattern` in `directory`.
///
/// In a pattern, Claude Code takes `~` literally, and may follow a symlink `x` in `x/..`. Where a
/// pattern could lead out of its directory, the answer is therefore `/`.
pub fn glob_root(directory: &Path, pattern: &str) -> PathBuf {
    let (literal, wildcards) = split_glob(pattern);
    let may_escape = Path::new(literal).iter().any(|part| part == "..")
        || literal.trim() != literal
        || wildcards.is_some_and(|rest| ["..", "{/", ",/"].iter().any(|it| rest.contains(it)));
    if may_escape { "/".into() } else { directory.join(literal) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_glob_that_could_leave_its_directory_counts_as_the_whole_disk() {
        let root = |pattern| glob_root(Path::new("/project"), pattern);
        assert_eq!(root("src/**/*.rs"), Path::new("/project/src"));
        assert_eq!(root("/etc/*"), Path::new("/etc"));
        for pattern in ["../*", "src/*/../../*", "{/etc,src}/*", "{src,/etc}/*", " /etc/*"] {
            assert_eq!(root(pattern), Path::new("/"), "{pattern}");
        }
    }

    #[test]
    fn a_screenshot_falls_back_to_the_other_kind_of_space() {
        let fallback = |path| screenshot_fallback(Path::new(path));
        assert_eq!(fallback("/a/1 AM.png"), Some("/a/1\u{202f}AM.png".into()));
        assert_eq!(fallback("/a/1\u{202f}PM.png"), Some("/a/1 PM.png".into()));
        assert_eq!(fallback("/a/1.png"), None);
    }
}
