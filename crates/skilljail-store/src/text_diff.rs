//! Unified diffs of files that a third party wrote. Nothing in those files reaches a terminal raw,
//! and every line of theirs comes after a `+`, a `-` or a space, so none can forge a heading.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use similar::TextDiff;
use skilljail_core::input::{decode, read_bytes};
use skilljail_core::skill::UNHASHED;
use skilljail_core::text::{printable, printable_whole};

/// After this the diff is still correct, and may be longer than it need be.
const DIFF_TIMEOUT: Duration = Duration::from_secs(2);
/// A larger file is named as changed, and not shown.
pub const MAX_SHOWN_BYTES: u64 = 2 << 20;
/// A file with one of these extensions is text, whatever bytes are in it to make it look binary.
#[rustfmt::skip]
const TEXT_EXTENSIONS: [&str; 13] =
    ["md", "txt", "sh", "bash", "py", "js", "mjs", "cjs", "ts", "json", "yaml", "yml", "toml"];

/// One version of a file.
#[derive(Clone, Debug, PartialEq)]
pub struct FileVersion {
    pub content: Content,
    pub is_executable: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Content {
    Text(String),
    /// The path that a symlink holds. Its target is never read.
    Symlink(String),
    Binary,
    TooLarge,
    /// An approved version whose text was not stored.
    NotKept,
    Unreadable(ErrorKind),
}

/// A file that is known to differ. `None` is for a side on which it does not exist.
#[derive(Clone, Debug)]
pub struct FileDiff {
    pub name: String,
    pub old: Option<FileVersion>,
    pub new: Option<FileVersion>,
}

impl Content {
    pub fn of(path: &Path, bytes: &[u8]) -> Self {
        let is_named_as_text = || {
            let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
            bytes.starts_with(b"#!") || TEXT_EXTENSIONS.iter().any(|it| extension == *it)
        };
        match bytes {
            [0xff, 0xfe, ..] | [0xfe, 0xff, ..] if bytes.contains(&0) => Self::Text(decode(bytes)),
            _ if bytes.contains(&0) && str::from_utf8(bytes).is_err() && !is_named_as_text() => {
                Self::Binary
            }
            _ => Self::Text(with_escapes(bytes)),
        }
    }

    /// Its lines, or why there are none to show.
    fn text(&self) -> Result<String, String> {
        match self {
            Self::Text(text) => Ok(text.clone()),
            Self::Symlink(target) => Ok(format!("{target}\n")),
            Self::Binary => Err("is not text".into()),
            Self::TooLarge => Err(format!("is larger than {} MiB", MAX_SHOWN_BYTES >> 20)),
            Self::NotKept => Err("was not kept".into()),
            Self::Unreadable(kind) => Err(format!("cannot be read ({kind})")),
        }
    }
}

impl FileVersion {
    /// The file at `path`, which is not followed if it is a symlink.
    pub fn read(path: &Path) -> Self {
        let is_executable = |it: fs::Metadata| it.is_file() && it.permissions().mode() & 0o100 != 0;
        let content = match path.read_link() {
            Ok(target) => Content::Symlink(with_escapes(target.as_os_str().as_encoded_bytes())),
            Err(_) => match read_bytes(path, MAX_SHOWN_BYTES) {
                Ok(bytes) => Content::of(path, &bytes),
                Err(error) if error.kind() == ErrorKind::FileTooLarge => Content::TooLarge,
                Err(error) => Content::Unreadable(error.kind()),
            },
        };
        Self { content, is_executable: path.symlink_metadata().is_ok_and(is_executable) }
    }
}

impl FileDiff {
    /// A heading and the hunks. If only the new version can be shown, all of it is.
    pub fn render(&self) -> String {
        let heading = format!("--- {}{}\n", printable_whole(&self.name), self.remark());
        let [old, new] = [&self.old, &self.new]
            .map(|side| side.as_ref().map_or(Ok(String::new()), |it| it.content.text()));
        heading
            + &match (old, new) {
                (Ok(old), Ok(new)) => hunks(&old, &new),
                (_, Err(reason)) => format!("Not shown: it {reason}.\n"),
                (Err(reason), Ok(_)) if self.new.is_none() => format!("Not shown: it {reason}.\n"),
                (Err(reason), Ok(new)) => {
                    format!(
                        "The old version {reason}, so this is all of the new one.\n{}",
                        hunks("", &new)
                    )
                }
            }
    }

    fn remark(&self) -> String {
        let is_link = |it: &FileVersion| matches!(it.content, Content::Symlink(_));
        let (old, new) = (self.old.as_ref(), self.new.as_ref());
        let [was_executable, is_executable] =
            [old, new].map(|it| it.is_some_and(|it| it.is_executable));
        let remarks = [
            (old.is_none(), "new"),
            (new.is_none(), "removed"),
            (new.is_some_and(is_link), "a symlink"),
            (old.is_some_and(is_link) && !new.is_some_and(is_link), "was a symlink"),
            (
                is_executable && !was_executable,
                if old.is_some() { "made executable" } else { "executable" },
            ),
            (was_executable && !is_executable && new.is_some(), "no longer executable"),
        ];
        let remarks = Vec::from_iter(remarks.iter().filter(|it| it.0).map(|it| it.1)).join(", ");
        if remarks.is_empty() { remarks } else { format!(" ({remarks})") }
    }
}

/// The files that differ between two directories, by name. Symlinks are not followed, the names
/// that no approval hashes are left out, and a directory that does not exist counts as empty.
pub fn of_trees(old: &Path, new: &Path) -> io::Result<Vec<FileDiff>> {
    let (old, new) = (files_below(old)?, files_below(new)?);
    let names: BTreeSet<_> = old.keys().chain(new.keys()).collect();
    let diff = |name: &PathBuf| {
        let paths = [&old, &new].map(|files| files.get(name));
        if let [Some(old), Some(new)] = paths
            && is_same_file(old, new).unwrap_or(false)
        {
            return None;
        }
        let [old, new] = paths.map(|path| path.map(|path| FileVersion::read(path)));
        Some(FileDiff { name: with_escapes(name.as_os_str().as_encoded_bytes()), old, new })
    };
    Ok(names.into_iter().filter_map(diff).collect())
}

fn files_below(root: &Path) -> io::Result<BTreeMap<PathBuf, PathBuf>> {
    let (mut files, mut pending) =
        (BTreeMap::new(), Vec::from_iter(root.exists().then(PathBuf::new)));
    while let Some(dir) = pending.pop() {
        let path = root.join(&dir);
        let named = |error: io::Error| {
            io::Error::new(error.kind(), format!("{}: {error}", printable(path.display())))
        };
        for entry in fs::read_dir(&path).map_err(named)? {
            let entry = entry?;
            match dir.join(entry.file_name()) {
                name if UNHASHED.iter().any(|it| name.ends_with(it)) => {}
                name if entry.file_type()?.is_dir() => pending.push(name),
                name => _ = files.insert(name, entry.path()),
            }
        }
    }
    Ok(files)
}

fn is_same_file(a: &Path, b: &Path) -> io::Result<bool> {
    let [of_a, of_b] = [a.symlink_metadata()?, b.symlink_metadata()?];
    let shape = |it: &fs::Metadata| (it.file_type(), it.len(), it.permissions().mode() & 0o100);
    Ok(match shape(&of_a) == shape(&of_b) {
        true if of_a.is_symlink() => a.read_link()? == b.read_link()?,
        true => read_bytes(a, of_a.len())? == read_bytes(b, of_b.len())?,
        false => false,
    })
}

/// A diff must show every byte, so a byte that is not UTF-8 becomes `\xe9`.
pub(crate) fn with_escapes(bytes: &[u8]) -> String {
    bytes.utf8_chunks().map(|it| format!("{}{}", it.valid(), it.invalid().escape_ascii())).collect()
}

pub(crate) fn hunks(old: &str, new: &str) -> String {
    // Only `\n` ends a line here, so that a lone `\r` is shown escaped and cannot hide text.
    let [old, new] = [old, new].map(|text| Vec::from_iter(text.split_inclusive('\n')));
    let diff = TextDiff::configure().timeout(DIFF_TIMEOUT).diff_slices(&old, &new);
    let mut shown = String::new();
    for hunk in diff.unified_diff().context_radius(2).iter_hunks() {
        shown += &format!("{}\n", hunk.header());
        for change in hunk.iter_changes() {
            let parts = change.value().trim_end_matches('\n').split('\t').map(printable_whole);
            shown += &format!("{}{}\n", change.tag(), parts.collect::<Vec<_>>().join("\t"));
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_trees_differ_by_content_mode_and_symlink_and_no_link_is_followed() {
        let top = tempfile::tempdir().unwrap();
        let [old, new] = ["old", "new"].map(|name| top.path().join(name));
        for (dir, text) in [(&old, "a\nb\n"), (&new, "a\n\x1b[2J\n")] {
            fs::create_dir_all(dir.join("sub/.git")).unwrap();
            for (name, text) in
                [("sub/edited", text), ("sub/.git/x", text), ("same", ""), ("run", "")]
            {
                fs::write(dir.join(name), text).unwrap();
            }
            fs::write(dir.join("logo.png"), [0, 0xff, text.len() as u8]).unwrap();
        }
        fs::write(top.path().join("secret"), "canary").unwrap();
        std::os::unix::fs::symlink("../secret", new.join("link")).unwrap();
        fs::set_permissions(new.join("run"), fs::Permissions::from_mode(0o755)).unwrap();
        let shown: String = of_trees(&old, &new).unwrap().iter().map(FileDiff::render).collect();
        assert_eq!(
            shown,
            "--- link (new, a symlink)\n@@ -0,0 +1 @@\n+../secret\n\
             --- logo.png\nNot shown: it is not text.\n\
             --- run (made executable)\n\
             --- sub/edited\n@@ -1,2 +1,2 @@\n a\n-b\n+\\u{1b}[2J\n"
        );
    }
}
