//! Finds needs in sentences. A skill with no code can still tell the agent what to read and send.

use skilljail_core::manifest::GrantKind;

use crate::findings::{Condition, Findings};
use crate::{hosts, presets, variables};

/// A URL in a sentence is something to read, unless one of these comes shortly before it.
const TRANSFER_VERBS: [&str; 8] =
    ["fetch", "webfetch", "curl", "post", "send", "upload", "submit", "download"];
const WORDS_AFTER_VERB: usize = 8;

#[derive(Default)]
pub struct Sentence {
    /// For how many more words a URL would be the object of a transfer.
    transfer: usize,
}

impl Sentence {
    pub fn read(&mut self, text: &str, out: &mut Findings) {
        let separator = |c: char| c.is_whitespace() || "\"'`(),;|".contains(c);
        for spelled in text.split(separator).filter(|word| !word.is_empty()) {
            let word = spelled.trim_end_matches(['.', ':', '!', '?']);
            self.word(word, out);
            self.transfer = if TRANSFER_VERBS.iter().any(|verb| verb.eq_ignore_ascii_case(word)) {
                WORDS_AFTER_VERB
            } else if spelled.ends_with('.') {
                0
            } else {
                self.transfer.saturating_sub(1)
            };
        }
    }

    fn word(&self, word: &str, out: &mut Findings) {
        let name = word.split('=').next().unwrap_or(word).trim_matches(['$', '{', '}']);
        if word.contains("://") {
            if let Some(host) = hosts::rule_for_literal(word).filter(|_| self.transfer > 0) {
                out.rule(GrantKind::Net, &host, Condition::Always);
            }
        } else if word
            .strip_prefix("mcp__")
            .is_some_and(|rest| !rest.ends_with('_') && rest.contains("__"))
        {
            out.rule(GrantKind::Tool, word, Condition::Always);
        } else if variables::is_credential(name) {
            out.variable(name, Condition::Undefined);
        } else if word.starts_with("Web") {
            out.presets(presets::for_command(word, &[]));
        } else {
            // `@path` attaches a file.
            out.mention(word.trim_start_matches('@'));
        }
    }
}
