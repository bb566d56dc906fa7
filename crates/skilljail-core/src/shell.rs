//! The little that SkillJail reads of a shell command. No protection rests on it: the jail does that.

use std::path::PathBuf;

use crate::machine::Machine;

/// The words of a command that needs no shell: no operator, redirection, expansion or assignment.
pub fn simple_command(text: &str) -> Option<Vec<String>> {
    let (mut quote, mut chars) = (None, text.trim().chars());
    while let Some(c) = chars.next() {
        match (quote, c) {
            (Some(open), c) if c == open => quote = None,
            (Some('\''), _) => {}
            (_, '\\') => _ = chars.next(),
            (_, '$' | '`') => return None,
            (None, '\'' | '"') => quote = Some(c),
            (None, c) if "|&;<>(){}*?[\n".contains(c) => return None,
            _ => {}
        }
    }
    shlex::split(text).filter(|words| words.first().is_some_and(|program| !program.contains('=')))
}

/// Everything in a command that could be a path, with `~` and `$HOME` expanded.
pub fn path_like_words(text: &str, machine: &Machine) -> Vec<PathBuf> {
    const MOST: usize = 200;
    let text = text.replace("${HOME}", "~").replace("$HOME", "~");
    let pieces =
        text.split(|c: char| c.is_whitespace() || "|&;<>()=`'\"".contains(c)).map(String::from);
    // A quoted path may hold spaces, so the words as the shell splits them count too.
    let mut words: Vec<String> = shlex::split(&text).into_iter().flatten().chain(pieces).collect();
    words.retain(|word| word.contains(['/', '.']) && word.len() < 1024 && !word.contains("://"));
    words.sort_by_key(|word| (!word.contains('/'), word.clone()));
    words.dedup();
    words.iter().take(MOST).map(|word| machine.expand(word)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_command_that_needs_no_shell_is_simple() {
        assert_eq!(
            simple_command(r#"wc -l 'a|b' "c;d" e\&f"#).unwrap(),
            ["wc", "-l", "a|b", "c;d", "e&f"]
        );
        for text in [
            "a | b",
            "a; b",
            "a > f",
            "a $X",
            "a \"$(b)\"",
            "a `b`",
            "a *",
            "X=1 a",
            "a\nb",
            "a 'b",
            "",
        ] {
            assert_eq!(simple_command(text), None, "{text}");
        }
    }
}
