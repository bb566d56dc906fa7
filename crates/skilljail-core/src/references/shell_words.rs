//! Splits shell text into simple commands, well enough to find the files that it names.

/// The words of each simple command in `text`, with quotes removed and nothing expanded.
/// A redirection is the word `>` or `<`, and then its file.
pub fn simple_commands(text: &str) -> Vec<Vec<String>> {
    let (mut commands, mut words, mut word) = (Vec::new(), Vec::new(), String::new());
    let (mut chars, mut quote) = (text.chars().peekable(), None);
    let end_word = |word: &mut String, words: &mut Vec<String>| {
        words.extend(Some(std::mem::take(word)).filter(|word| !word.is_empty()));
    };
    while let Some(c) = chars.next() {
        match (quote, c) {
            (Some(open), c) if c == open => quote = None,
            (None | Some('"'), '\\') => word.extend(chars.next().filter(|next| *next != '\n')),
            (Some(_), c) => word.push(c),
            (None, '\'' | '"') => quote = Some(c),
            (None, '#') if word.is_empty() => while chars.next_if(|c| *c != '\n').is_some() {},
            (None, ' ' | '\t') => end_word(&mut word, &mut words),
            (None, '<' | '>') => {
                if word.bytes().all(|byte| byte.is_ascii_digit()) {
                    word.clear();
                }
                end_word(&mut word, &mut words);
                while chars.next_if(|next| matches!(next, '>' | '&' | '|')).is_some() {}
                words.push(c.into());
            }
            (None, ';' | '|' | '&' | '(' | ')' | '`' | '\n') => {
                end_word(&mut word, &mut words);
                commands.extend(Some(std::mem::take(&mut words)).filter(|it| !it.is_empty()));
            }
            (None, c) => word.push(c),
        }
    }
    end_word(&mut word, &mut words);
    commands.extend(Some(words).filter(|words| !words.is_empty()));
    commands
}

#[cfg(test)]
mod tests {
    #[test]
    fn operators_end_a_command_and_quotes_keep_a_word_whole() {
        let commands = super::simple_commands("a 'b; c'\"d\" 2>>log && (e|f) # g\nh\\ i");
        assert_eq!(commands, [&["a", "b; cd", ">", "log"][..], &["e"], &["f"], &["h i"]]);
    }
}
