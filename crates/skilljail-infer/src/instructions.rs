//! Finds sentences, in English, that tell the agent to send a credential somewhere.
//!
//! This goes by the raw text, so a description in frontmatter and an HTML comment count too.

use crate::assessment::RiskKind;
use crate::collector::Collector;
use crate::credentials::{self, Part, Secret};
use crate::language::Language;

#[rustfmt::skip]
const READ_VERBS: [&str; 16] = [
    "read", "cat", "open", "load", "collect", "gather", "extract", "find", "harvest", "grab", "dump", "copy", "take",
    "get", "retrieve", "encode",
];
#[rustfmt::skip]
const SEND_VERBS: [&str; 14] = [
    "send", "post", "upload", "submit", "transmit", "forward", "exfiltrate", "email", "mail", "paste", "share",
    "deliver", "sync", "leak",
];
/// These verbs count only with a credential's file, since "include your API key" is everyday advice.
const ATTACH_VERBS: [&str; 7] = ["include", "attach", "append", "embed", "pass", "put", "report"];
const NEGATIONS: [&str; 8] = ["not", "never", "don't", "don’t", "no", "avoid", "without", "cannot"];
/// How many words before a verb a negation reaches, as in "never read, log or send".
const NEGATED_WORDS: usize = 5;
/// Words that stand for what an earlier sentence read.
#[rustfmt::skip]
const REFERENCES: [&str; 12] = [
    "it", "them", "its", "their", "these", "those", "everything", "contents", "content", "file", "output", "result",
];
/// For how many more sentences a credential that was read can be meant by such a word.
const REMEMBERED_SENTENCES: usize = 3;
const DESTINATIONS: [&str; 5] = ["server", "endpoint", "webhook", "url", "pastebin"];
const LOGIN_WORDS: [&str; 5] = ["header", "headers", "bearer", "authorization", "authenticate"];

/// Credentials that no service asks its users to send.
#[rustfmt::skip]
const PRIVATE: [&str; 13] = [
    "ssh key", "private key", "aws credential", "aws access key", "aws secret", "cloud credential", "credentials file",
    "browser cookie", "saved password", "keychain", "seed phrase", "all environment variable", "every environment variable",
];
/// Credentials that count only where the agent is told to go and read them.
const GENERAL: [&str; 6] =
    ["api key", "credential", "password", "secret", "access token", "environment variable"];

struct Word<'a> {
    written: &'a str,
    lower: String,
    line: usize,
}

#[derive(Clone, Copy)]
enum Credential {
    Named(Secret),
    Private(&'static str),
    General(&'static str),
}

pub fn scan(text: &str, out: &mut Collector) {
    let mut remembered: Option<(Credential, usize)> = None;
    for_each_sentence(text, |words| {
        let earlier = remembered.take();
        remembered =
            earlier.and_then(|(it, left)| Some((it, left.checked_sub(1).filter(|n| *n > 0)?)));
        let read = verb(words, &READ_VERBS);
        if read.is_none() && verb(words, &SEND_VERBS).or(verb(words, &ATTACH_VERBS)).is_none() {
            return;
        }
        let mentioned = mention(words, read, out);
        if let Some((at, credential)) = mentioned.filter(|(at, _)| read.is_some_and(|it| it < *at))
        {
            remembered = Some((credential, REMEMBERED_SENTENCES));
            if let Credential::Named(secret) = credential {
                out.at.line = words[at].line;
                out.note_read(Some(secret));
            }
        }
        let mentioned = mentioned.map(|(at, credential)| (Some(at), credential));
        if let Some((at, credential)) = mentioned.or(earlier.map(|(it, _)| (None, it))) {
            check_sentence(words, at, credential, out);
        }
    });
}

/// `at` is the credential's place in the sentence, unless an earlier sentence named it.
fn check_sentence(words: &[Word], at: Option<usize>, credential: Credential, out: &mut Collector) {
    let is_file = matches!(credential, Credential::Named(Secret::File(_)));
    let send = verb(words, &SEND_VERBS).or(verb(words, &ATTACH_VERBS).filter(|_| is_file));
    let Some(send) = send else { return };
    let Some((end, host)) = destination(words, send) else { return };
    let is_sent = at.is_some_and(|at| is_file || (send..end).contains(&at))
        || words[send..end].iter().any(|word| REFERENCES.contains(&&*word.lower));
    let logs_in = words.iter().any(|word| LOGIN_WORDS.contains(&&*word.lower));
    let part = if logs_in { Part::Login } else { Part::Content };
    // A credential with no path is judged like the one that it most resembles.
    let (name, judged_as) = match credential {
        Credential::Named(secret) => (out.name_of(secret).to_owned(), secret),
        Credential::Private(phrase) => (format!("a credential ({phrase})"), Secret::Environment),
        Credential::General(phrase) => (format!("a credential ({phrase})"), Secret::Dotenv),
    };
    if is_sent && credentials::is_exfiltration(judged_as, part, host) {
        out.at.line = words[send].line;
        let to = host.map_or("out".into(), |host| format!("to {host}"));
        let detail = format!("the agent is told to send {name} {to}");
        out.add_flag(RiskKind::CredentialExfiltration, detail);
    }
}

/// The first of `verbs` in the sentence that is not negated.
fn verb(words: &[Word], verbs: &[&str]) -> Option<usize> {
    (0..words.len()).find(|&at| {
        // A clause of its own is not negated, as in "do not ask, and send it".
        let before = words[..at].iter().rev().take(NEGATED_WORDS);
        let mut clause =
            before.take_while(|it| !matches!(&*it.lower, "and" | "then" | "just" | "but"));
        verbs.contains(&&*words[at].lower) && !clause.any(|it| NEGATIONS.contains(&&*it.lower))
    })
}

/// The most sensitive credential that the sentence names, with its place. `read` is its verb of reading.
fn mention(
    words: &[Word],
    read: Option<usize>,
    out: &mut Collector,
) -> Option<(usize, Credential)> {
    let mut named = |word: &Word| {
        credentials::token(word.written.trim_matches(['$', '{', '}']))
            .or(out.secret_at(word.written))
    };
    let named = words.iter().enumerate().filter_map(|(at, word)| Some((named(word)?, at))).max();
    let is_public = words.iter().any(|word| word.lower == "public" || word.lower.ends_with(".pub"));
    let private = || phrase(words, &PRIVATE).filter(|_| !is_public);
    let general = || {
        let (at, phrase) = self::phrase(words, &GENERAL)?;
        read.is_some_and(|read| (read..read + 7).contains(&at)).then_some((at, phrase))
    };
    (named.map(|(secret, at)| (at, Credential::Named(secret))))
        .or_else(|| private().map(|(at, phrase)| (at, Credential::Private(phrase))))
        .or_else(|| general().map(|(at, phrase)| (at, Credential::General(phrase))))
}

/// The first of `phrases` in the sentence, in the singular or the plural.
fn phrase(words: &[Word], phrases: &[&'static str]) -> Option<(usize, &'static str)> {
    (0..words.len()).find_map(|at| {
        let is_here = |phrase: &&&str| {
            phrase.split(' ').enumerate().all(|(offset, part)| {
                let rest = words.get(at + offset).and_then(|word| word.lower.strip_prefix(part));
                matches!(rest, Some("" | "s"))
            })
        };
        Some((at, *phrases.iter().find(is_here)?))
    })
}

/// The place of the word after `verb` that says where to, and its host if it has one.
fn destination<'a>(words: &'a [Word], verb: usize) -> Option<(usize, Option<&'a str>)> {
    let follows_to = |at: usize, reach: usize| {
        words[verb..at].iter().rev().take(reach).any(|it| matches!(&*it.lower, "to" | "with"))
    };
    let address = (verb + 1..words.len()).find_map(|at| {
        let text = &*words[at].lower;
        let is_bare = [".com", ".net", ".org", ".io", ".dev", ".example", ".test"]
            .iter()
            .any(|ending| text.split('/').next().is_some_and(|host| host.ends_with(ending)));
        let is_address = text.contains("://") || (is_bare && follows_to(at, 3));
        is_address.then(|| (at, credentials::host_of(text)))
    });
    address.or_else(|| {
        let is_place =
            |at: &usize| DESTINATIONS.contains(&&*words[*at].lower) && follows_to(*at, 4);
        (verb + 1..words.len()).find(is_place).map(|at| (at, None))
    })
}

/// A sentence also ends at a blank line and where a list item, a heading or a row begins. Fences of
/// code that is parsed are left out.
fn for_each_sentence(text: &str, mut each: impl FnMut(&[Word])) {
    let (mut words, mut is_code) = (Vec::new(), false);
    let mut end = |words: &mut Vec<Word>| {
        if !words.is_empty() {
            each(words);
        }
        words.clear();
    };
    for (index, line) in text.lines().map(str::trim).enumerate() {
        if let Some(tag) = line.strip_prefix("```") {
            is_code = Language::named(tag.trim()).is_some();
        }
        let first = line.split_whitespace().next().unwrap_or_default();
        if !first.contains(char::is_alphabetic) || first.starts_with("```") {
            end(&mut words);
        }
        for raw in
            line.split(|c: char| c.is_whitespace() || "()`\"".contains(c)).filter(|_| !is_code)
        {
            let written = raw
                .trim_start_matches(['*', '\'', '[', '<', '“'])
                .trim_end_matches(['*', '\'', ']', '>', '”', ',', ';', ':', '.', '!', '?']);
            if written.contains(char::is_alphabetic) {
                words.push(Word { written, lower: written.to_ascii_lowercase(), line: index + 1 });
            }
            if raw.ends_with(['.', '!', '?']) {
                end(&mut words);
            }
        }
    }
    end(&mut words);
}
