//! What the hooks and the runner read of a shell command. Nothing here runs it.
#![no_main]

use skilljail_core::client::shell_shim::{guarded, token_of};
use skilljail_core::shell::{path_like_words, simple_command};
use skilljail_core::text::{shell_quote, shell_word};
use skilljail_fuzz::{MACHINE, assert_printable};

libfuzzer_sys::fuzz_target!(|command: &str| {
    assert!(path_like_words(command, &MACHINE).len() <= 200);
    assert_eq!(token_of(&guarded(command, "ticket")), Some("ticket"));
    assert_printable(shell_word(command));
    let as_one_word = simple_command(&format!("echo {}", shell_quote(command)));
    assert_eq!(as_one_word, Some(vec!["echo".into(), command.into()]));

    let Some(words) = simple_command(command) else { return };
    let requoted: Vec<_> = words.iter().map(|word| shell_quote(word)).collect();
    assert_eq!(simple_command(&requoted.join(" ")).as_ref(), Some(&words));
    assert!(command.contains(['\'', '"']) || !words.contains(&String::new()), "{words:?}");
    // It is one command, so each line but the last ends inside a quote or with a backslash.
    let command = command.trim_matches([' ', '\t', '\n']);
    for (end, _) in command.match_indices('\n') {
        let earlier = shlex::split(&command[..end]);
        assert!(earlier.is_none(), "{words:?}");
    }
});
