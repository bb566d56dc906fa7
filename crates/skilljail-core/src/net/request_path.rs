//! The normalized path of an HTTP request, and the patterns that rules match it with.
//!
//! Servers disagree about what `%2F`, `\` and `;` mean. A pattern therefore matches a path only if
//! none of those readings allows a path traversal out of the pattern.

use std::fmt::{self, Write};

use crate::path::name_matches;

/// How many layers of percent-encoding are undone. Each proxy in front of a server may undo one.
const MAX_DECODINGS: usize = 4;

/// A path with no query, no dot segment and no needless percent-encoding (RFC 3986, section 6.2.2).
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RequestPath(String);

/// Segments that are literal or hold one `*`, and at most one that is `**`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct PathGlob(RequestPath);

impl RequestPath {
    pub fn new(written: &str) -> RequestPath {
        let path = written.split(['?', '#']).next().unwrap_or_default();
        let normalized = normalize_encoding(path.strip_prefix('/').unwrap_or(path));
        let mut kept = Vec::new();
        let mut segments = normalized.split('/').peekable();
        while let Some(segment) = segments.next() {
            if segment == ".." {
                kept.pop();
            }
            match segment {
                "." | ".." => kept.extend(segments.peek().is_none().then_some("")),
                name => kept.push(name),
            }
        }
        RequestPath(format!("/{}", kept.join("/")))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    fn segments(&self) -> Vec<&str> {
        self.0[1..].split('/').collect()
    }

    /// Whether some server could still find a dot segment in the path, or cut it short at a control
    /// character.
    fn is_ambiguous(&self) -> bool {
        let is_dots = |piece: &str| {
            matches!(piece.split([';', '?', '#']).next().map(str::trim), Some("." | ".."))
        };
        fully_decoded(&self.0).is_none_or(|path| {
            path.contains(char::is_control) || path.split(['/', '\\']).any(is_dots)
        })
    }
}

impl PathGlob {
    pub fn parse(written: &str) -> Option<PathGlob> {
        let path = RequestPath::new(written);
        let segments = path.segments();
        let is_valid = |segment: &&str| *segment == "**" || segment.matches('*').count() <= 1;
        let is_plain = !written.contains(['?', '#', ' '])
            && path.0 == normalize_encoding(written)
            && !path.is_ambiguous()
            && segments.iter().all(is_valid)
            && segments.iter().filter(|segment| **segment == "**").count() <= 1;
        is_plain.then_some(PathGlob(path))
    }

    /// The pattern that matches `path` alone, if there is one.
    pub fn only(path: &RequestPath) -> Option<PathGlob> {
        PathGlob::parse(&path.0).filter(|_| !path.0.contains('*'))
    }

    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }

    pub fn matches(&self, path: &RequestPath) -> bool {
        let (patterns, segments) = (self.0.segments(), path.segments());
        let all_match = |patterns: &[&str], segments: &[&str]| {
            patterns.len() == segments.len()
                && patterns
                    .iter()
                    .zip(segments)
                    .all(|(pattern, name)| segment_matches(pattern, name))
        };
        let is_match = match patterns.iter().position(|pattern| *pattern == "**") {
            None => all_match(&patterns, &segments),
            Some(at) => {
                let (before, after) = (&patterns[..at], &patterns[at + 1..]);
                segments.len() >= before.len() + after.len()
                    && all_match(before, &segments[..at])
                    && all_match(after, &segments[segments.len() - after.len()..])
            }
        };
        is_match && !path.is_ambiguous()
    }
}

impl fmt::Display for RequestPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A `*` matches within one segment, so it never matches text that a server may read as an empty
/// segment, or as several.
fn segment_matches(pattern: &str, segment: &str) -> bool {
    if !pattern.contains('*') {
        return pattern == segment;
    }
    let is_one_segment =
        |name: String| !name.is_empty() && !name.contains(['/', '\\', ';', '?', '#']);
    name_matches(pattern, segment) && fully_decoded(segment).is_some_and(is_one_segment)
}

/// Each byte of `text`, and whether it was percent-encoded.
fn unescaped(mut text: &[u8]) -> impl Iterator<Item = (u8, bool)> {
    std::iter::from_fn(move || {
        let (&first, rest) = text.split_first()?;
        let mut byte = [0];
        let is_escape = first == b'%'
            && rest.get(..2).is_some_and(|digits| hex::decode_to_slice(digits, &mut byte).is_ok());
        text = if is_escape { &rest[2..] } else { rest };
        Some((if is_escape { byte[0] } else { first }, is_escape))
    })
}

/// Decodes unreserved characters, and encodes those that need it. A stray `%` is encoded too, or
/// `%%32e` would turn into a new escape, `%2e`.
fn normalize_encoding(text: &str) -> String {
    let mut normalized = String::with_capacity(text.len());
    for (byte, was_escaped) in unescaped(text.as_bytes()) {
        let is_unreserved = byte.is_ascii_alphanumeric() || b"-._~".contains(&byte);
        if is_unreserved || (!was_escaped && b"/!$&'()*+,;=:@".contains(&byte)) {
            normalized.push(byte.into());
        } else {
            let _ = write!(normalized, "%{byte:02X}");
        }
    }
    normalized
}

/// Decodes until nothing changes. `None` if that takes too many rounds, or gives invalid UTF-8,
/// which includes the overlong encodings of `.` and `/`.
fn fully_decoded(text: &str) -> Option<String> {
    let mut bytes = text.as_bytes().to_vec();
    for _ in 0..MAX_DECODINGS {
        let decoded: Vec<u8> = unescaped(&bytes).map(|(byte, _)| byte).collect();
        if decoded == bytes {
            return String::from_utf8(bytes).ok();
        }
        bytes = decoded;
    }
    None
}
