//! Finds hosts, paths, tools and credentials in prose.
//! A skill with no code can still tell the agent what to read and send.

use skilljail_core::manifest::GrantKind;

use crate::collector::{Collector, Condition};
use crate::{claude_code, env_vars, hosts, presets};

/// A URL in a sentence is taken for a link for people, unless one of these comes shortly before it.
const TRANSFER_VERBS: [&str; 8] =
    ["fetch", "webfetch", "curl", "post", "send", "upload", "submit", "download"];
const WORDS_AFTER_VERB: usize = 8;

#[derive(Default)]
pub struct Sentence {
    /// For how many more words a URL would count as the object of a transfer verb.
    words_left: usize,
}

impl Sentence {
    pub fn read(&mut self, text: &str, out: &mut Collector) {
        let separator = |c: char| c.is_whitespace() || "\"'`(),;|".contains(c);
        for written in text.split(separator).filter(|word| !word.is_empty()) {
            let word = written.trim_end_matches(['.', ':', '!', '?']);
            self.word(word, out);
            self.words_left = if TRANSFER_VERBS.iter().any(|verb| verb.eq_ignore_ascii_case(word)) {
                WORDS_AFTER_VERB
            } else if written.ends_with('.') {
                0
            } else {
                self.words_left.saturating_sub(1)
            };
        }
    }

    fn word(&self, word: &str, out: &mut Collector) {
        let name = word.split('=').next().unwrap_or(word).trim_matches(['$', '{', '}']);
        if word.contains("://") {
            if let Some(host) = hosts::rule_for_literal(word).filter(|_| self.words_left > 0) {
                out.add_rule(GrantKind::Net, &host, Condition::Always);
            }
        } else if claude_code::is_mcp_tool(word) {
            out.add_rule(GrantKind::Tool, word, Condition::Always);
        } else if env_vars::is_credential(name) {
            out.add_env_var(name, Condition::IfUndefined);
        } else if claude_code::WEB_TOOLS.contains(&word) {
            out.add_presets(presets::for_command(word, &[]));
        } else {
            // `@path` attaches a file.
            out.add_possible_path(word.trim_start_matches('@'));
        }
    }
}
