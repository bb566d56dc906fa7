//! Joins many regexes into a few short ones, by writing their common beginnings only once.
//!
//! Seatbelt's compiler is reported to overflow, or never to finish, on long lists of alternatives.

use std::collections::BTreeSet;

/// The most that one more choice adds besides its own text: `(|)` or `()?`.
const OVERHEAD: usize = 3;

/// The length of `regex` once it is quoted in a profile.
pub fn size(regex: &str) -> usize {
    regex.len() + regex.matches(['\\', '"']).count()
}

/// Regexes that between them match what `choices` do, each of at most `room` bytes unless a single
/// choice is longer. No choice may have a `|` outside parentheses, and no result has one.
pub fn pack(choices: impl IntoIterator<Item = String>, room: usize) -> Vec<String> {
    let choices = Vec::from_iter(choices);
    let sorted: BTreeSet<Vec<&str>> = choices.iter().map(|choice| atoms(choice)).collect();
    let (mut groups, mut used): (Vec<Vec<&[&str]>>, _) = (Vec::new(), 0);
    for choice in &sorted {
        let previous = groups.last().and_then(|group| group.last()).copied().unwrap_or_default();
        let shared = previous.iter().zip(choice).take_while(|(a, b)| a == b).count();
        used += size(&choice[shared..].concat()) + OVERHEAD;
        match groups.last_mut().filter(|_| used <= room) {
            Some(group) => group.push(choice),
            None => {
                used = size(&choice.concat());
                groups.push(vec![choice]);
            }
        }
    }
    groups.iter().map(|group| factored(group)).collect()
}

/// One regex for `choices`, which are sorted and distinct.
fn factored(choices: &[&[&str]]) -> String {
    let may_be_empty = choices[0].is_empty();
    let branch = |same_start: &[&[&str]]| {
        let rests = Vec::from_iter(same_start.iter().map(|choice| &choice[1..]));
        format!("{}{}", same_start[0][0], factored(&rests))
    };
    let rest = &choices[usize::from(may_be_empty)..];
    let branches = Vec::from_iter(rest.chunk_by(|a, b| a[0] == b[0]).map(branch));
    match (branches.len(), may_be_empty) {
        (0, _) | (1, false) => branches.concat(),
        (_, false) => format!("({})", branches.join("|")),
        (_, true) => format!("({})?", branches.join("|")),
    }
}

/// Splits a regex into its characters, classes and groups, each with its quantifier.
fn atoms(regex: &str) -> Vec<&str> {
    let (mut atoms, mut start, mut depth) = (Vec::new(), 0, 0);
    let mut characters = regex.char_indices();
    while let Some((at, c)) = characters.next() {
        if at > 0 && depth == 0 && !"*+?".contains(c) {
            atoms.push(&regex[start..at]);
            start = at;
        }
        match c {
            '\\' => _ = characters.next(),
            '(' | '[' => depth += 1,
            ')' | ']' => depth -= 1,
            _ => {}
        }
    }
    atoms.extend((!regex.is_empty()).then(|| &regex[start..]));
    atoms
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn common_beginnings_are_written_once_and_no_regex_outgrows_its_room() {
        let choices = || [r"a\.b", r"a\.[^/]*", "a", "a(b|c)+d", "z"].map(String::from);
        assert_eq!(pack(choices(), 100), [r"(a((b|c)+d|\.([^/]*|b))?|z)"]);
        assert!(pack(choices(), 12).iter().all(|regex| size(regex) <= 12));
    }
}
