//! Makes text from a skill safe to show in a terminal, a dialog or a command line.

use std::fmt::Display;

#[allow(deprecated)]
pub use crate::compat::policy::{quoted, word};

const MAX_SHOWN_CHARS: usize = 300;

/// `text` as one line of readable length, with control, bidirectional and invisible characters
/// escaped, so that it can neither drive a terminal nor forge a line of output.
pub fn printable(text: impl Display) -> String {
    let text = text.to_string();
    match text.char_indices().nth(MAX_SHOWN_CHARS) {
        Some((end, _)) => printable_whole(&text[..end]) + "…",
        None => printable_whole(&text),
    }
}

/// [`printable`] with nothing cut off. Use this for a rule, since a skill could pad one to hide the
/// part that matters.
pub fn printable_whole(text: &str) -> String {
    let mut shown = String::new();
    for c in text.chars() {
        if is_hidden(c) {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

/// [`printable`], with the middle left out of text that is longer than `max_chars` once escaped.
pub fn shortened(text: &str, max_chars: usize) -> String {
    let chars: Vec<char> = printable_whole(text).chars().collect();
    if chars.len() <= max_chars {
        return String::from_iter(chars);
    }
    let (start, end) = (&chars[..max_chars / 2], &chars[chars.len() - max_chars / 2..]);
    String::from_iter(start.iter().chain(&['…']).chain(end))
}

fn is_hidden(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{ad}' | '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}'
            | '\u{2060}'..='\u{206f}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' | '\u{e0000}'..='\u{e01ef}')
}

/// `text` as one word of a POSIX shell. Always quoted, so that no alias applies to it.
pub fn shell_quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// `text` as one word of a command that a user may copy. It is quoted only if it needs to be.
pub fn shell_word(text: impl Display) -> String {
    let text = printable(text);
    let plain = |c: char| c.is_ascii_alphanumeric() || "/._-:@+=,~".contains(c);
    if !text.is_empty() && text.chars().all(plain) { text } else { shell_quote(&text) }
}

/// `words` as a command line, each written as by [`shell_word`].
pub fn shell_line(words: impl IntoIterator<Item = impl Display>) -> String {
    Vec::from_iter(words.into_iter().map(shell_word)).join(" ")
}

/// The first `max` of `items`, and a count of the rest.
pub fn listed<T: Display>(items: impl IntoIterator<Item = T>, max: usize) -> String {
    let items: Vec<String> = items.into_iter().map(printable).collect();
    match items.len().checked_sub(max) {
        None | Some(0) => items.join(", "),
        Some(rest) => format!("{} and {rest} more", items[..max].join(", ")),
    }
}

/// A hint for a `wrong` name: the nearest valid one, or else a list of them all.
pub fn suggest(wrong: &str, valid: &[&str]) -> String {
    suggest_spelled(wrong, valid, str::to_owned)
}

/// As [`suggest`], showing each valid name as `spell` writes it.
pub(crate) fn suggest_spelled(wrong: &str, valid: &[&str], spell: fn(&str) -> String) -> String {
    let distance = |name: &str| strsim::damerau_levenshtein(&wrong.to_lowercase(), name);
    match valid.iter().min_by_key(|name| distance(name)) {
        Some(name) if distance(name) <= 2 || wrong.starts_with(name) => {
            format!("did you mean `{}`?", spell(name))
        }
        _ => {
            let names: Vec<_> = valid.iter().map(|name| spell(name)).collect();
            format!("use one of: {}", names.join(", "))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_forged_lines_stay_text() {
        assert_eq!(printable("a\x1b[2J\nb\u{202e}é"), r"a\u{1b}[2J\nb\u{202e}é");
    }

    #[test]
    fn a_quoted_word_reads_back_unchanged() {
        for text in ["", "it's", "$(x) `y` !z \\", "a\nb"] {
            assert_eq!(shlex::split(&shell_quote(text)), Some(vec![text.to_owned()]));
        }
    }
}
