//! Searches for one secret in the encodings in which a server may echo it: as it is or in base64,
//! and with any of its punctuation percent-encoded or escaped as in JSON.

use std::ops::Range;

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use memchr::memmem::Finder;

/// The punctuation that base64 and escape sequences use.
const ENCODING_PUNCTUATION: &[u8] = b"-._~+/=%\\";
/// A base64 pattern shorter than this would match by chance.
const MIN_ENCODED_BYTES: usize = 5;
/// Up to this length, `memchr` searches with vector instructions alone.
const MAX_ANCHOR_BYTES: usize = 32;
/// The length of a JSON escape such as `\u002b`.
const LONGEST_ESCAPE: usize = 6;

pub(super) struct Encodings {
    patterns: Vec<Pattern>,
    /// The length of the longest possible match.
    longest: usize,
    /// For each byte value, whether a match could contain it.
    alphabet: [bool; 256],
}

/// A pattern for the value or its base64. Encoders differ in which punctuation they escape, so each
/// byte is matched both escaped and unescaped.
struct Pattern {
    /// A run of letters and digits, which no encoder changes. The search starts from it.
    anchor: Finder<'static>,
    /// For each byte before the anchor, nearest first, the ways to write it.
    before: Vec<Alternatives>,
    after: Vec<Alternatives>,
}

/// The byte sequences that can stand for one byte.
type Alternatives = Vec<Vec<u8>>;

fn alternatives(byte: u8, is_base64: bool) -> Alternatives {
    let mut alternatives = vec![vec![byte]];
    if !byte.is_ascii_alphanumeric() {
        let escapes = [format!("%{byte:02x}"), format!("%{byte:02X}")];
        alternatives.extend(escapes.iter().map(|escape| escape.replace('%', "\\u00").into_bytes()));
        alternatives.extend(escapes.map(String::into_bytes));
        alternatives.push(vec![b'\\', byte]);
    }
    match byte {
        b'+' if is_base64 => alternatives.push(b"-".into()),
        b'/' if is_base64 => alternatives.push(b"_".into()),
        b' ' => alternatives.push(b"+".into()),
        _ => {}
    }
    alternatives
}

/// The length of the longest match of `steps` in sequence. `fits` says whether a byte sequence
/// occurs at a given distance from the anchor.
fn longest_match(steps: &[Alternatives], fits: impl Fn(usize, &[u8]) -> bool) -> Option<usize> {
    let mut lengths = vec![0];
    for alternatives in steps {
        let advance = |&at: &usize| {
            let fitting = alternatives.iter().filter(|bytes| fits(at, bytes));
            fitting.map(|bytes| at + bytes.len()).collect::<Vec<_>>()
        };
        lengths = lengths.iter().flat_map(advance).collect();
        lengths.sort_unstable();
        lengths.dedup();
        lengths.first()?;
    }
    lengths.pop()
}

impl Pattern {
    fn of(text: &[u8], is_base64: bool) -> Pattern {
        let run_at = |at: usize| {
            let rest = text[at..].iter().take(MAX_ANCHOR_BYTES);
            rest.take_while(|byte| byte.is_ascii_alphanumeric()).count()
        };
        // Of the longest runs, take the last, since many tokens share a prefix such as `ghp_`.
        let start = (0..text.len()).max_by_key(|at| run_at(*at)).unwrap_or_default();
        let end = start + run_at(start);
        let alternatives = |byte: &u8| alternatives(*byte, is_base64);
        Pattern {
            anchor: Finder::new(&text[start..end]).into_owned(),
            before: text[..start].iter().rev().map(alternatives).collect(),
            after: text[end..].iter().map(alternatives).collect(),
        }
    }

    fn longest(&self) -> usize {
        let max_len =
            |alternatives: &Alternatives| if alternatives.len() > 1 { LONGEST_ESCAPE } else { 1 };
        self.anchor.needle().len()
            + self.before.iter().chain(&self.after).map(max_len).sum::<usize>()
    }

    /// The range of the whole match, if there is one with its anchor at `start`.
    fn match_at(&self, text: &[u8], start: usize, equal: Comparison) -> Option<Range<usize>> {
        let end = start + self.anchor.needle().len();
        let is_at = |at: usize, bytes: &[u8]| {
            text.get(at..at + bytes.len()).is_some_and(|it| equal(it, bytes))
        };
        let before = longest_match(&self.before, |covered, bytes| {
            start.checked_sub(covered + bytes.len()).is_some_and(|at| is_at(at, bytes))
        })?;
        let after = longest_match(&self.after, |covered, bytes| is_at(end + covered, bytes))?;
        is_at(start, self.anchor.needle()).then(|| start - before..end + after)
    }

    /// Every offset of the anchor, with overlaps as in `aaa`, since any one may be the real match.
    fn anchors<'a>(&'a self, text: &'a [u8]) -> impl Iterator<Item = usize> + 'a {
        let from = |at: usize| Some(at + self.anchor.find(text.get(at..)?)?);
        std::iter::successors(from(0), move |last| from(last + 1))
    }
}

type Comparison = fn(&[u8], &[u8]) -> bool;

impl Encodings {
    pub fn of(value: &str) -> Encodings {
        let mut patterns = vec![Pattern::of(value.as_bytes(), false)];
        // In Basic credentials the secret follows a user name of any length, so it can start at
        // any of three offsets within a base64 group.
        for offset in 0..3 {
            let encoded = BASE64_STANDARD_NO_PAD.encode(" ".repeat(offset) + value);
            let own = &encoded[(offset * 8).div_ceil(6)..(offset + value.len()) * 8 / 6];
            patterns.extend(
                (own.len() >= MIN_ENCODED_BYTES).then(|| Pattern::of(own.as_bytes(), true)),
            );
        }
        let mut alphabet = std::array::from_fn(|byte| (byte as u8).is_ascii_alphanumeric());
        value
            .bytes()
            .chain(ENCODING_PUNCTUATION.iter().copied())
            .for_each(|it| alphabet[usize::from(it)] = true);
        let longest = patterns.iter().map(Pattern::longest).max().unwrap_or_default();
        Encodings { patterns, longest, alphabet }
    }

    pub fn find<'a>(&'a self, text: &'a [u8]) -> impl Iterator<Item = Range<usize>> + 'a {
        self.patterns.iter().flat_map(move |pattern| {
            pattern.anchors(text).filter_map(move |at| pattern.match_at(text, at, |a, b| a == b))
        })
    }

    /// Tries every offset, so use it only on short text.
    pub fn occurs_ignoring_case(&self, text: &[u8]) -> bool {
        let is_at = |pattern: &Pattern, at| {
            pattern.match_at(text, at, <[u8]>::eq_ignore_ascii_case).is_some()
        };
        let could_fit = |pattern: &&Pattern| pattern.anchor.needle().len() <= text.len();
        self.patterns
            .iter()
            .filter(could_fit)
            .any(|pattern| (0..=text.len()).any(|at| is_at(pattern, at)))
    }

    /// How many bytes at the end of `data` could be the start of a secret.
    ///
    /// The bytes are not compared with the secret, which would be a side channel. If only a true
    /// prefix were kept back, a jail that can make the server echo its guesses would learn the
    /// secret a byte at a time from where the stream pauses.
    pub fn undecided_suffix_len(&self, data: &[u8]) -> usize {
        let last = data.iter().rev().take(self.longest - 1);
        last.take_while(|&&byte| self.alphabet[usize::from(byte)]).count()
    }
}
