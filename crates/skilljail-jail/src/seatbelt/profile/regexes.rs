//! Translates names and globs to the subset of regular expressions that Seatbelt is known to
//! accept.
//!
//! Seatbelt's regexes match bytes, and have no lookahead. Reports differ on whether they ignore case
//! where the volume does, so every rule must be right either way.

use std::path::Path;

use skilljail_core::path::check_glob;

use super::alternation;
use super::sbpl::{Filter, MAX_STRING_BYTES, ProfileError, any, regex};

/// Ends a path component, so that the regex matches that path and everything below it.
pub const AND_BELOW: &str = "(/|$)";

/// The most bytes in the part of a regex that names several directories. The rest of the string is
/// left for the names inside them.
pub const MAX_START_BYTES: usize = 500;

#[derive(Clone, Copy, PartialEq)]
pub enum Case {
    /// For `allow` rules.
    Exact,
    /// For `deny` rules.
    Insensitive,
}

/// A byte of a letter that is not ASCII. Such letters are not named, since Seatbelt may normalise
/// a regex, and the Kelvin sign would then match every `K`.
const NOT_ASCII: &str = "[^ -z]";
/// APFS takes the long s and the Kelvin sign for these letters.
const HAVE_OTHER_FORMS: [char; 2] = ['s', 'k'];
/// It also takes the sharp s, and the ligatures of Unicode, for these pairs.
const LIGATURES: [[char; 2]; 5] = [['s', 's'], ['s', 't'], ['f', 'f'], ['f', 'i'], ['f', 'l']];

pub fn escaped(text: &str, case: Case) -> String {
    if case == Case::Exact {
        return text.chars().map(exactly).collect();
    }
    let letters = Vec::from_iter(text.chars().map(|c| c.to_ascii_lowercase()));
    letters.chunk_by(|a, b| LIGATURES.contains(&[*a, *b])).map(in_any_spelling).collect()
}

fn exactly(c: char) -> String {
    if r".*+?^${}()|[]\".contains(c) { format!(r"\{c}") } else { c.into() }
}

/// Matches every spelling that APFS takes for `run`, which is one character, or several letters of
/// which each forms a ligature with the next.
fn in_any_spelling(run: &[char]) -> String {
    let either_case = |c: &char| match c {
        'a'..='z' => format!("[{c}{}]", c.to_ascii_uppercase()),
        _ => exactly(*c),
    };
    let letters = Vec::from_iter(run.iter().map(either_case));
    if matches!(run, [c] if !HAVE_OTHER_FORMS.contains(c)) {
        return letters.concat();
    }
    let between = if run.len() > 2 { format!("{NOT_ASCII}*") } else { String::new() };
    let before = String::from_iter(letters[..run.len() - 1].iter().map(|it| format!("{it}?")));
    let after = String::from_iter(letters[1..].iter().map(|it| format!("{it}?{between}")));
    format!("({}|{before}{NOT_ASCII}+{after})", letters.concat())
}

/// A regex for `path`. A path that is not UTF-8 gets a NUL, so that compiling the profile fails.
pub fn of_path(path: &Path, case: Case) -> String {
    let text = path.to_str().map_or_else(|| format!("{}\0", path.display()), Into::into);
    escaped(text.trim_end_matches('/'), case)
}

/// An anchored regex for `directory`, with no trailing slash.
pub fn anchored(directory: &Path) -> String {
    format!("^{}", of_path(directory, Case::Exact))
}

/// A regex for a name from a built-in table, in which `*` is any run of characters.
pub fn name(pattern: &str, case: Case) -> String {
    pattern.split('*').map(|part| escaped(part, case)).collect::<Vec<_>>().join("[^/]*")
}

/// Matches `start`, one of `choices`, and then `end`, in as few regexes as the length limit allows.
pub fn one_of(start: &str, choices: impl IntoIterator<Item = String>, end: &str) -> Filter {
    let room = MAX_STRING_BYTES.saturating_sub(alternation::size(start) + alternation::size(end));
    any(alternation::pack(choices, room).iter().map(|group| regex(format!("{start}{group}{end}"))))
}

/// Matches the start of any path whose first component is neither `word` nor a prefix of it. This
/// stands in for a negative lookahead.
pub fn other_than(word: &str) -> String {
    let differing = word.char_indices().map(|(at, c)| format!("{}[^{c}]", &word[..at]));
    format!("({}|{word}[^/])", differing.collect::<Vec<_>>().join("|"))
}

/// A regex for a rule's glob. It is translated from the regex that globset makes of that glob, so
/// that the profile and the policy agree.
pub fn glob(written: &str, case: Case) -> Result<String, ProfileError> {
    let unsupported = || ProfileError::Glob(skilljail_core::text::printable(written));
    let parsed = check_glob(written).map_err(|_| unsupported())?;
    let body = parsed.regex().strip_prefix("(?-u)^").and_then(|rest| rest.strip_suffix('$'));
    translate(body.ok_or_else(unsupported)?.as_bytes(), case).ok_or_else(unsupported)
}

fn translate(mut rest: &[u8], case: Case) -> Option<String> {
    #[rustfmt::skip]
    const OPERATORS: [(&str, &str); 7] = [
        ("(?:/?|.*/)", "(.*/)?"), ("(?:/|/.*/)", "/(.*/)?"), ("(?:", "("), ("|", "|"), (")", ")"), (".", "."), ("*", "*"),
    ];
    let (mut text, mut plain) = (String::new(), Vec::new());
    loop {
        let operator = OPERATORS
            .iter()
            .find(|(globset_syntax, _)| rest.starts_with(globset_syntax.as_bytes()));
        if operator.is_none() && rest.first().is_some_and(|byte| *byte != b'[') {
            plain.push(next_byte(&mut rest)?);
            continue;
        }
        text += &escaped(&String::from_utf8(std::mem::take(&mut plain)).ok()?, case);
        if let Some((globset_syntax, seatbelt_syntax)) = operator {
            text += seatbelt_syntax;
            rest = &rest[globset_syntax.len()..];
        } else if rest.split_off_first().is_some() {
            text += &character_class(&mut rest, case)?;
        } else {
            return Some(text);
        }
    }
}

fn next_byte(rest: &mut &[u8]) -> Option<u8> {
    let (byte, length) = match **rest {
        [b'\\', b'x', high, low, ..] => (hex::decode([high, low]).ok()?[0], 4),
        [b'\\', byte, ..] => (byte, 2),
        [byte, ..] => (byte, 1),
        [] => return None,
    };
    *rest = &rest[length..];
    Some(byte)
}

/// Translates a character class. How Seatbelt reads punctuation inside brackets is not documented,
/// so punctuation becomes alternatives outside them.
fn character_class(rest: &mut &[u8], case: Case) -> Option<String> {
    let is_negated = rest.first() == Some(&b'^');
    *rest = &rest[usize::from(is_negated)..];
    let mut characters = std::collections::BTreeSet::new();
    while rest.first()? != &b']' {
        let first = next_byte(rest)?;
        let is_range = rest.first() == Some(&b'-');
        *rest = &rest[usize::from(is_range)..];
        let last = if is_range { next_byte(rest)? } else { first };
        (first.is_ascii() && last.is_ascii())
            .then(|| characters.extend((first..=last).map(char::from)))?;
    }
    *rest = &rest[1..];
    if case == Case::Insensitive && !is_negated {
        let both = |c: &char| [c.to_ascii_lowercase(), c.to_ascii_uppercase()];
        characters = characters.iter().flat_map(both).collect();
    }
    let (plain, punctuation): (String, String) =
        characters.into_iter().partition(|c| c.is_ascii_alphanumeric() || "._/".contains(*c));
    if is_negated {
        return punctuation.is_empty().then(|| format!("[^{plain}]"));
    }
    let punctuation = punctuation.chars().map(|c| escaped(&c.to_string(), Case::Exact));
    let choices: Vec<_> =
        punctuation.chain((!plain.is_empty()).then(|| format!("[{plain}]"))).collect();
    Some(format!("({})", choices.join("|")))
}
