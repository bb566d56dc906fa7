//! The other names under which a filesystem opens a file. Each would bypass a rule that compared
//! names byte for byte.
//!
//! | Filesystem | Also opens `.mcp.json` as |
//! |---|---|
//! | APFS, NTFS, vfat, ext4 with casefold | `.MCP.json` |
//! | ext4 with casefold, HFS+ | the name with an ignorable character, such as U+200C, in it |
//! | vfat, Windows drives | `.mcp.json.`, and the short name `MCP~1.JSO` |

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use unicode_normalization::UnicodeNormalization;

/// Unicode's `Default_Ignorable_Code_Point`.
fn is_ignorable(c: char) -> bool {
    matches!(c, '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}'
        | '\u{180b}'..='\u{180f}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}'
        | '\u{2060}'..='\u{206f}' | '\u{3164}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}' | '\u{ffa0}'
        | '\u{fff0}'..='\u{fff8}' | '\u{1bca0}'..='\u{1bca3}' | '\u{1d173}'..='\u{1d17a}'
        | '\u{e0000}'..='\u{e0fff}')
}

/// Windows drops these from the end of a name.
const TRAILING: [char; 2] = ['.', ' '];

/// `name` without anything that some filesystem ignores. An ASCII name keeps its case, to save an
/// allocation, so compare the result with `eq_ignore_ascii_case`.
pub(super) fn folded(name: &OsStr) -> Cow<'_, str> {
    match name.to_str().filter(|name| name.is_ascii()) {
        Some(name) => name.trim_end_matches(TRAILING).into(),
        None => {
            let kept = name.to_string_lossy().replace(is_ignorable, "");
            // Lowercasing first maps `ẞ` to `ß`, which uppercasing then expands to `SS`.
            let caseless = kept.trim_end_matches(TRAILING).to_lowercase().to_uppercase();
            caseless.to_lowercase().nfd().collect::<String>().into()
        }
    }
}

/// Whether `name` has a trailing dot or space, or an ignorable character. No legitimate file differs
/// from a protected name only in that, so it counts as that name on every filesystem.
pub(super) fn has_ignored_part(name: &str) -> bool {
    name.ends_with(TRAILING) || name.contains(is_ignorable)
}

/// If the filesystem takes the start of `path` for `known`, though it is spelled differently: `path`
/// with that start replaced by `known`.
pub(super) fn respelled_as(
    path: &Path,
    known: &Path,
    is_case_insensitive: fn(&Path) -> bool,
) -> Option<PathBuf> {
    let mut names = path.iter();
    let mut differing = Vec::new();
    for (depth, wanted) in known.iter().enumerate() {
        let name = names.next()?;
        if name != wanted {
            folded(name).eq_ignore_ascii_case(&folded(wanted)).then(|| differing.push(depth))?;
        }
    }
    let is_alias =
        |depth: &usize| is_case_insensitive(&known.iter().take(*depth).collect::<PathBuf>());
    (!differing.is_empty() && differing.iter().all(is_alias))
        .then(|| known.iter().chain(names).collect())
}

/// `path` with each 8.3 short name replaced by its long name; `None` if it cannot have one.
pub(super) fn with_long_names(path: &Path) -> Option<PathBuf> {
    let has_numeric_tail = |name: &OsStr| {
        name.as_bytes().windows(2).any(|pair| pair[0] == b'~' && pair[1].is_ascii_digit())
    };
    if !has_numeric_tail(path.as_os_str()) {
        return None;
    }
    let mut long = PathBuf::new();
    for name in path {
        let listed = has_numeric_tail(name).then(|| listed_name(&long, name)).flatten();
        long.push(listed.as_deref().unwrap_or(name));
    }
    Some(long)
}

/// The name under which `dir` lists the entry that it opens as `name`, if the two differ.
fn listed_name(dir: &Path, name: &OsStr) -> Option<OsString> {
    let inode = dir.join(name).symlink_metadata().ok()?.ino();
    let listing: Vec<_> = fs::read_dir(dir).ok()?.flatten().collect();
    if listing.iter().any(|entry| entry.file_name() == name) {
        return None;
    }
    let is_same_file =
        |entry: &&fs::DirEntry| entry.metadata().is_ok_and(|file| file.ino() == inode);
    listing.iter().find(is_same_file).map(fs::DirEntry::file_name)
}

/// `path` with its longest existing prefix replaced by what `real_path` gives for it.
pub(super) fn with_real_prefix(
    path: &Path,
    real_path: impl Fn(&Path) -> Option<PathBuf>,
) -> Option<PathBuf> {
    path.ancestors().find_map(|part| Some(real_path(part)?.join(path.strip_prefix(part).ok()?)))
}

/// Whether names in `dir` are case-insensitive; `true` if that cannot be told.
///
/// This looks up an existing entry in the other case, since creating a file to probe with would
/// leave traces in the user's directories.
pub(crate) fn is_case_insensitive(dir: &Path) -> bool {
    let probe = |dir: &Path| {
        // ext4's casefold flag is per directory, and an empty one has no entry to try.
        if has_casefold_flag(dir) {
            return Some(true);
        }
        fs::read_dir(dir).ok()?.flatten().find_map(|entry| {
            let name = entry.file_name().into_string().ok()?;
            let other = [name.to_ascii_uppercase(), name.to_ascii_lowercase()];
            let other = other.into_iter().find(|other| *other != name)?;
            let inode = entry.metadata().ok()?.ino();
            Some(fs::symlink_metadata(dir.join(other)).is_ok_and(|found| found.ino() == inode))
        })
    };
    dir.ancestors().find_map(probe).unwrap_or(true)
}

#[cfg(target_os = "linux")]
fn has_casefold_flag(dir: &Path) -> bool {
    use rustix::fs::{Mode, OFlags, ioctl_getflags, open};
    const FS_CASEFOLD_FL: u32 = 0x4000_0000;
    let opened = open(dir, OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty());
    opened.and_then(ioctl_getflags).is_ok_and(|flags| flags.bits() & FS_CASEFOLD_FL != 0)
}

#[cfg(not(target_os = "linux"))]
fn has_casefold_flag(_dir: &Path) -> bool {
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_spelling_is_an_alias_only_on_a_case_insensitive_filesystem() {
        let respell =
            |path: &str, filesystem| respelled_as(path.as_ref(), "/u/.aws".as_ref(), filesystem);
        for path in [
            "/u/.AWS/Key",
            "/U/.aws/Key",
            "/u/.aw\u{17f}/Key",
            "/u/.aws./Key",
            "/u/.a\u{200c}ws/Key",
        ] {
            assert_eq!(respell(path, |_| true), Some("/u/.aws/Key".into()), "{path}");
            assert_eq!(respell(path, |_| false), None, "{path}");
        }
        for path in ["/u", "/u/.AWS2", "/u/x/.AWS"] {
            assert_eq!(respell(path, |_| true), None, "{path}");
        }
    }

    #[test]
    fn names_that_exist_take_their_stored_spelling_and_new_ones_keep_theirs() {
        let filesystem = |part: &Path| {
            let mut stored = ["/", "/Users", "/Users/Docs"].into_iter();
            stored.find(|path| part.as_os_str().eq_ignore_ascii_case(path)).map(PathBuf::from)
        };
        let stored = with_real_prefix("/users/DOCS/New/file".as_ref(), filesystem);
        assert_eq!(stored, Some("/Users/Docs/New/file".into()));
    }
}
