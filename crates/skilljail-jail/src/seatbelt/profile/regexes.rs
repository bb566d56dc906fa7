//! Names and globs in the small part of regular expressions that the sandbox is known to take.
//!
//! It matches bytes, has no lookahead, and does not ignore case even where the volume does.

use std::path::Path;

use skilljail_core::path::check_glob;

use super::text::{Filter, MAX_STRING_BYTES, ProfileError, any, regex};

/// Ends a name, with or without more below it.
pub const AND_BELOW: &str = "(/|$)";

#[derive(Clone, Copy, PartialEq)]
pub enum Case {
    /// For what is allowed.
    Exact,
    /// For what is refused.
    Either,
}

pub fn escaped(text: &str, case: Case) -> String {
    let one = |c: char| match c {
        _ if case == Case::Either && c.is_ascii_alphabetic() => {
            format!("[{}{}]", c.to_ascii_lowercase(), c.to_ascii_uppercase())
        }
        _ if r".*+?^${}()|[]\".contains(c) => format!(r"\{c}"),
        _ => c.into(),
    };
    // APFS takes `ß` for `ss`. The rarer such letters are refused in every new name.
    text.chars().map(one).collect::<String>().replace("[sS][sS]", "([sS][sS]|ß)")
}

/// A path as it stands in a regex. One that is not UTF-8 becomes a string that no profile takes.
pub fn spelled(path: &Path, case: Case) -> String {
    let text = path.to_str().map_or_else(|| format!("{}\0", path.display()), Into::into);
    escaped(text.trim_end_matches('/'), case)
}

/// The start of a regex for what is in `folder`, up to the slash.
pub fn from(folder: &Path) -> String {
    format!("^{}", spelled(folder, Case::Exact))
}

/// A name from a built-in table, in which `*` is any run of characters.
pub fn name(pattern: &str, case: Case) -> String {
    pattern.split('*').map(|part| escaped(part, case)).collect::<Vec<_>>().join("[^/]*")
}

/// `start`, one of `choices`, and `end`, in as few strings as their limit allows.
pub fn one_of(start: &str, choices: impl IntoIterator<Item = String>, end: &str) -> Filter {
    let size = |text: &str| text.len() + text.matches(['\\', '"']).count();
    let room = MAX_STRING_BYTES.saturating_sub(size(start) + size(end) + "(|)".len());
    let mut groups: Vec<String> = Vec::new();
    for choice in choices {
        match groups.last_mut().filter(|group| size(group) + size(&choice) <= room) {
            Some(group) => group.extend(["|", &choice]),
            None => groups.push(choice),
        }
    }
    any(groups.iter().map(|group| regex(format!("{start}({group}){end}"))))
}

/// The start of any path whose first name is neither `word` nor the start of it.
pub fn other_than(word: &str) -> String {
    let differing = word.char_indices().map(|(at, c)| format!("{}[^{c}]", &word[..at]));
    format!("({}|{word}[^/])", differing.collect::<Vec<_>>().join("|"))
}

/// A rule's glob. It is translated from the evaluator's own regex, so that the two agree.
pub fn glob(written: &str, case: Case) -> Result<String, ProfileError> {
    let unfit = || ProfileError::Glob(skilljail_core::text::printable(written));
    let parsed = check_glob(written).map_err(|_| unfit())?;
    let body = parsed.regex().strip_prefix("(?-u)^").and_then(|rest| rest.strip_suffix('$'));
    translate(body.ok_or_else(unfit)?.as_bytes(), case).ok_or_else(unfit)
}

fn translate(mut rest: &[u8], case: Case) -> Option<String> {
    #[rustfmt::skip]
    const OPERATORS: [(&str, &str); 7] = [
        ("(?:/?|.*/)", "(.*/)?"), ("(?:/|/.*/)", "/(.*/)?"), ("(?:", "("), ("|", "|"), (")", ")"), (".", "."), ("*", "*"),
    ];
    let (mut text, mut plain) = (String::new(), Vec::new());
    loop {
        let operator = OPERATORS.iter().find(|(theirs, _)| rest.starts_with(theirs.as_bytes()));
        if operator.is_none() && rest.first().is_some_and(|byte| *byte != b'[') {
            plain.push(next_byte(&mut rest)?);
            continue;
        }
        text += &escaped(&String::from_utf8(std::mem::take(&mut plain)).ok()?, case);
        if let Some((theirs, ours)) = operator {
            text += ours;
            rest = &rest[theirs.len()..];
        } else if rest.split_off_first().is_some() {
            text += &class(&mut rest, case)?;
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

/// How the sandbox reads punctuation in brackets is not documented, so that stays outside them.
fn class(rest: &mut &[u8], case: Case) -> Option<String> {
    let is_negated = rest.first() == Some(&b'^');
    *rest = &rest[usize::from(is_negated)..];
    let mut members = std::collections::BTreeSet::new();
    while rest.first()? != &b']' {
        let first = next_byte(rest)?;
        let is_range = rest.first() == Some(&b'-');
        *rest = &rest[usize::from(is_range)..];
        let last = if is_range { next_byte(rest)? } else { first };
        (first.is_ascii() && last.is_ascii())
            .then(|| members.extend((first..=last).map(char::from)))?;
    }
    *rest = &rest[1..];
    if case == Case::Either && !is_negated {
        let both = |c: &char| [c.to_ascii_lowercase(), c.to_ascii_uppercase()];
        members = members.iter().flat_map(both).collect();
    }
    let (plain, odd): (String, String) =
        members.into_iter().partition(|c| c.is_ascii_alphanumeric() || "._/".contains(*c));
    if is_negated {
        return odd.is_empty().then(|| format!("[^{plain}]"));
    }
    let odd = odd.chars().map(|c| escaped(&c.to_string(), Case::Exact));
    let choices: Vec<_> = odd.chain((!plain.is_empty()).then(|| format!("[{plain}]"))).collect();
    Some(format!("({})", choices.join("|")))
}
