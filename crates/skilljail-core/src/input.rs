//! Reads untrusted files, with a size limit. Only regular files are read, since a FIFO would block.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

#[allow(deprecated)]
pub use crate::compat::policy::{consult, consult_json, entries, read_start};

/// The size limit for settings, plugin indexes and other small, optional files.
const MAX_OPTIONAL_FILE_BYTES: u64 = 4 << 20;

/// What a web page or a word processor puts in place of a space, and no parser takes for one.
const NO_BREAK_SPACES: [char; 3] = ['\u{a0}', '\u{2007}', '\u{202f}'];
pub const NO_BREAK_SPACE_PROBLEM: &str =
    "this line has a no-break space, which only looks like a space";
pub const NO_BREAK_SPACE_HINT: &str = "type a plain space in its place";

/// The whole of a regular file of at most `limit` bytes.
pub fn read_bytes(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let bytes = read_prefix(path, limit + 1)?;
    if bytes.len() as u64 > limit {
        let message = format!("it is larger than the limit of {} KiB", limit >> 10);
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
    }
    Ok(bytes)
}

/// The first `count` bytes of a regular file.
pub fn read_prefix(path: &Path, count: u64) -> io::Result<Vec<u8>> {
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut bytes = Vec::with_capacity(metadata.len().min(count) as usize + 1);
    File::open(path)?.take(count).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The text of an optional file. Missing, unreadable and oversized all count as absent.
pub fn read_optional(path: impl AsRef<Path>) -> Option<String> {
    let bytes = read_bytes(path.as_ref(), MAX_OPTIONAL_FILE_BYTES).ok()?;
    Some(decode(&bytes))
}

/// An optional JSON file; `Null` when it is absent or broken.
pub fn read_optional_json(path: impl AsRef<Path>) -> serde_json::Value {
    read_optional(path).and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default()
}

/// Decodes text as editors save it: UTF-8 or UTF-16, with or without a BOM, with any line ending.
pub fn decode(bytes: &[u8]) -> String {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        let units: Vec<u16> = rest.as_chunks().0.iter().copied().map(unit).collect();
        String::from_utf16_lossy(&units)
    };
    let text = match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => String::from_utf8_lossy(rest).into_owned(),
    };
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text }
}

/// The number of a line whose no-break space may be why `text` failed to parse at `failed_line`: that
/// line itself, or else the first with one where only a plain space separates anything.
pub fn line_with_no_break_space(text: &str, failed_line: u64) -> Option<u64> {
    let is_separator = |line: &str| {
        line.match_indices(NO_BREAK_SPACES).any(|(at, _)| {
            let (before, after) = (line[..at].trim_end(), line[at..].trim_start());
            let is_by_syntax =
                before.is_empty() || before.ends_with([':', '-', '=']) || after.starts_with('=');
            is_by_syntax && !before.contains('#')
        })
    };
    let lines = || (1..).zip(text.lines());
    let own =
        lines().find(|(number, line)| *number == failed_line && line.contains(NO_BREAK_SPACES));
    own.or_else(|| lines().find(|(_, line)| is_separator(line))).map(|(number, _)| number)
}

/// The entries of a directory, sorted; none when it cannot be listed.
pub fn list_dir(dir: impl AsRef<Path>) -> Vec<std::path::PathBuf> {
    let listing = fs::read_dir(dir).into_iter().flatten().flatten();
    let mut paths: Vec<_> = listing.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}
