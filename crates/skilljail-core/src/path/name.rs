//! Matches single file names against the built-in tables, on volumes that ignore case too.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::CanonicalPath;

/// Whether `name` fits `pattern`, in which one `*` stands for any run of characters.
pub fn name_matches(pattern: &str, name: &str) -> bool {
    fits(pattern, name, |a, b| a == b)
}

fn fits(pattern: &str, name: &str, same: fn(&[u8], &[u8]) -> bool) -> bool {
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

/// The components of a path, ready to be compared with protected names.
pub struct Spelling<'a> {
    path: &'a Path,
    names: Vec<std::borrow::Cow<'a, str>>,
}

impl<'a> Spelling<'a> {
    pub fn new(path: &'a Path) -> Self {
        Self { path, names: path.iter().skip(1).map(|name| name.to_string_lossy()).collect() }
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

    /// Whether the file system takes component `index` for a name that fits `pattern`.
    ///
    /// `docs/agents.md` is an ordinary page on ext4, and is `AGENTS.md` on a Windows share. The
    /// volume is asked only after such a near miss.
    pub fn is(&self, index: usize, pattern: &str) -> bool {
        let Some(name) = self.names.get(index) else { return false };
        let near = if name.is_ascii() {
            fits(pattern, name, <[u8]>::eq_ignore_ascii_case)
        } else {
            fits(pattern, &name.to_uppercase().to_lowercase(), <[u8]>::eq_ignore_ascii_case)
        };
        near && (name_matches(pattern, name) || ignores_case(&self.before(index)))
    }

    /// Whether the components from `index` on begin with the slash-separated `patterns`.
    pub fn has_at(&self, index: usize, patterns: &str) -> bool {
        patterns.split('/').enumerate().all(|(offset, pattern)| self.is(index + offset, pattern))
    }
}

/// `path` with the part that the volume takes for `place` spelled as `place` is, if there is one.
pub(crate) fn respelled_as(
    path: &Path,
    place: &Path,
    ignores_case: fn(&Path) -> bool,
) -> Option<PathBuf> {
    let fold = |name: &OsStr| name.to_string_lossy().to_uppercase().to_lowercase();
    // Every hook asks this of every place, and nearly all are plainly others.
    let is_near = |a: &OsStr, b: &OsStr| {
        if a.is_ascii() && b.is_ascii() { a.eq_ignore_ascii_case(b) } else { fold(a) == fold(b) }
    };
    let (mut names, mut folder) = (path.iter(), PathBuf::new());
    let mut differing = Vec::new();
    for wanted in place {
        let name = names.next()?;
        if name != wanted {
            is_near(name, wanted).then(|| differing.push(folder.clone()))?;
        }
        folder.push(wanted);
    }
    folder.extend(names);
    (!differing.is_empty() && differing.iter().all(|folder| ignores_case(folder))).then_some(folder)
}

/// `path`, which holds no link, with each name that exists spelled as the volume stores it.
///
/// macOS opens `~/.SSH` as `~/.ssh`, and a decomposed `é` as a composed one. Its `realpath`, like
/// its sandbox, speaks of the stored names.
pub(crate) fn as_stored(path: CanonicalPath) -> CanonicalPath {
    if !cfg!(target_os = "macos") {
        return path;
    }
    stored_by(&path, |part| part.canonicalize().ok()).map_or(path, CanonicalPath::assume)
}

fn stored_by(path: &Path, real_path: impl Fn(&Path) -> Option<PathBuf>) -> Option<PathBuf> {
    path.ancestors().find_map(|part| Some(real_path(part)?.join(path.strip_prefix(part).ok()?)))
}

/// Looks up an existing entry under the other case, since a probe file would show on the host.
pub(crate) fn ignores_case(dir: &Path) -> bool {
    let probe = |dir: &Path| {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_case_of_a_place_is_that_place_only_where_the_volume_says_so() {
        let respell = |path: &str, volume| respelled_as(path.as_ref(), "/u/.aws".as_ref(), volume);
        for path in ["/u/.AWS/Key", "/U/.aws/Key", "/u/.aw\u{17f}/Key"] {
            assert_eq!(respell(path, |_| true), Some("/u/.aws/Key".into()), "{path}");
            assert_eq!(respell(path, |_| false), None, "{path}");
        }
        for path in ["/u", "/u/.AWS2", "/u/x/.AWS"] {
            assert_eq!(respell(path, |_| true), None, "{path}");
        }
    }

    #[test]
    fn names_that_exist_take_their_stored_spelling_and_new_ones_keep_theirs() {
        let volume = |part: &Path| {
            let mut stored = ["/", "/Users", "/Users/Docs"].into_iter();
            stored.find(|path| part.as_os_str().eq_ignore_ascii_case(path)).map(PathBuf::from)
        };
        let stored = stored_by("/users/DOCS/New/file".as_ref(), volume);
        assert_eq!(stored, Some("/Users/Docs/New/file".into()));
    }
}
