//! A minimal reading of shell commands, for hints and shortcuts. The jail does the enforcing.

use std::path::PathBuf;

use crate::host_env::HostEnv;

/// The words of a command that needs no shell: no operator, redirection, expansion or assignment.
pub fn simple_command(text: &str) -> Option<Vec<String>> {
    const BLANKS: [char; 3] = [' ', '\t', '\n'];
    let (mut quote, mut chars) = (None, text.trim_start_matches(BLANKS).chars());
    // Continued lines are joined here, since shlex would turn the line break into an empty word.
    let mut line = String::new();
    while let Some(c) = chars.next() {
        let rest = chars.as_str();
        match (quote, c) {
            (Some(open), c) if c == open => quote = None,
            (Some('\''), _) => {}
            (_, '\\') => {
                match chars.next()? {
                    '\n' => {}
                    escaped => line.extend([c, escaped]),
                }
                continue;
            }
            (_, '$' | '`') => return None,
            (None, '\'' | '"') => quote = Some(c),
            (None, '\n') if rest.trim_start_matches(BLANKS).is_empty() => break,
            (None, c) if "|&;<>(){}*?[\n".contains(c) => return None,
            // A comment ends at the newline even after a quote or a backslash, so a second command
            // could follow it.
            (None, '#')
                if (line.is_empty() || line.ends_with(BLANKS))
                    && rest.trim_end_matches(BLANKS).contains('\n') =>
            {
                return None;
            }
            _ => {}
        }
        line.push(c);
    }
    shlex::split(&line).filter(|words| words.first().is_some_and(|program| !program.contains('=')))
}

/// Everything in a command that could be a path, with `~` and `$HOME` expanded.
pub fn path_like_words(text: &str, host: &HostEnv) -> Vec<PathBuf> {
    const MAX_WORDS: usize = 200;
    let text = text.replace("${HOME}", "~").replace("$HOME", "~");
    let pieces =
        text.split(|c: char| c.is_whitespace() || "|&;<>()=`'\"".contains(c)).map(String::from);
    // A quoted path may hold spaces, so the words as the shell splits them count too.
    let mut words: Vec<String> = shlex::split(&text).into_iter().flatten().chain(pieces).collect();
    words.retain(|word| word.contains(['/', '.']) && word.len() < 1024 && !word.contains("://"));
    words.sort_by_key(|word| (!word.contains('/'), word.clone()));
    words.dedup();
    words.iter().take(MAX_WORDS).map(|word| host.expand(word)).collect()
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

    #[test]
    fn a_continued_line_adds_no_word() {
        assert_eq!(simple_command("a \\\n  b\\\nc '\\\n' \\\n\n").unwrap(), ["a", "bc", "\\\n"]);
    }

    #[test]
    fn no_second_line_hides_behind_a_comment_or_an_odd_space() {
        assert_eq!(simple_command("a b#'\n' # c\n").unwrap(), ["a", "b#\n"]);
        for text in ["a #'\nb #'", "a # \\\nb", "#\"\na #\"", "a\n\u{a0}", "\r\na"] {
            assert_eq!(simple_command(text), None, "{text:?}");
        }
    }
}
