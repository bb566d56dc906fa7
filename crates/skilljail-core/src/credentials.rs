//! Finds credentials that were typed into a command, by their format and by the word before them.

const MARK: &str = "[secret]";

#[rustfmt::skip]
const NAME_SUFFIXES: [&str; 13] = [
    "TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIALS", "AUTHORIZATION", "COOKIE", "APIKEY",
    // Without the underscore, these are common words.
    "_KEY", "_PASS", "_PAT", "_AUTH",
];

/// The prefixes of tokens from GitHub, GitLab, Slack, AWS, Google, npm, PyPI, Hugging Face and model
/// APIs, and of JWTs.
#[rustfmt::skip]
const TOKEN_PREFIXES: [&str; 16] = [
    "ghp_", "gho_", "ghs_", "ghu_", "github_pat_", "glpat-", "xoxb-", "xoxp-", "AKIA", "ASIA", "AIza", "npm_", "pypi-",
    "hf_", "sk-", "eyJ",
];
const MIN_TOKEN_BYTES: usize = 20;

/// A redaction ends at any of these, so that it never hides the next command from the log.
const WORD_DELIMITERS: &str = " \t\n'\"`\\;&|()<>{}?,";

pub fn is_secret_name(name: &str) -> bool {
    let name = name.trim_start_matches('-').to_ascii_uppercase().replace('-', "_");
    NAME_SUFFIXES.iter().any(|ending| name.ends_with(ending))
}

/// What a word is taken for, given the word before it.
#[derive(Clone, Copy, PartialEq)]
enum Expected {
    Anything,
    Secret,
    /// `USER:PASSWORD`.
    Login,
}

pub fn redact_credentials(text: &str) -> String {
    let (mut redacted, mut next) = (String::with_capacity(text.len()), Expected::Anything);
    for piece in text.split_inclusive(|c| WORD_DELIMITERS.contains(c)) {
        let word = piece.trim_end_matches(|c| WORD_DELIMITERS.contains(c));
        let end = &piece[word.len()..];
        let is_scheme = ["bearer", "basic", "token"].iter().any(|it| word.eq_ignore_ascii_case(it));
        match secret_in(word, next).filter(|_| !is_scheme) {
            Some((from, to)) => redacted.extend([&word[..from], MARK, &word[to..], end]),
            None => redacted.push_str(piece),
        }
        next = match word {
            _ if end.contains([';', '&', '|', '\n', '(', '`']) => Expected::Anything,
            "" | ":" => next,
            _ if is_scheme && next == Expected::Secret => next,
            "-u" | "--user" => Expected::Login,
            _ if announces_secret(word, end) => Expected::Secret,
            _ => Expected::Anything,
        };
    }
    redacted
}

/// Whether the next word is a secret: after `--token`, `Authorization:`, or `TOKEN=` and a quote.
fn announces_secret(word: &str, end: &str) -> bool {
    let name = word.strip_suffix(':').or(word.strip_suffix('=').filter(|_| end != " "));
    name.or(word.starts_with("--").then_some(word)).is_some_and(is_secret_name)
}

/// The byte range of the secret in `word`.
fn secret_in(word: &str, next: Expected) -> Option<(usize, usize)> {
    let after = |sign| word.find(sign).map(|at| at + 1);
    let is_token = |from: &usize| {
        let rest = &word[*from..];
        rest.len() >= MIN_TOKEN_BYTES
            && rest.contains(|c: char| c.is_ascii_digit())
            && TOKEN_PREFIXES.iter().any(|start| rest.starts_with(start))
    };
    let assigned = || {
        let mut values = word.match_indices(['=', ':']).map(|(at, _)| at + 1);
        values.find(|from| is_secret_name(&word[..from - 1]) || is_token(from))
    };
    let to_the_end = |from: Option<usize>| from.map(|from| (from, word.len()));
    let found = match next {
        Expected::Secret if !word.starts_with('-') => to_the_end(Some(0)),
        Expected::Login => to_the_end(after(':')),
        _ => login_in_url(word).or_else(|| to_the_end(Some(0).filter(is_token).or_else(assigned))),
    };
    // `$NAME`, or the `[$NAME]` that replaced a variable's value, gives nothing away.
    found.filter(|(from, to)| from < to && !word[*from..].trim_start_matches('[').starts_with('$'))
}

fn login_in_url(word: &str) -> Option<(usize, usize)> {
    let start = word.find("://")? + 3;
    let login = word[start..].split('/').next()?.rsplit_once('@')?.0;
    let is_token = login.len() >= MIN_TOKEN_BYTES;
    let from = login.find(':').map(|colon| colon + 1).or(is_token.then_some(0))?;
    Some((start + from, start + login.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_typed_credential_is_redacted_and_nothing_around_it() {
        for command in [
            "curl -H 'Authorization: Bearer @@' https://a.example/",
            "curl -H \"X-Api-Key:@@\" -u me:@@ a.example",
            "git clone https://me:@@@a.example/r; ls",
            "PGPASSWORD=@@ psql; DB_PASS='@@'&&rm x",
            "tool --token @@ --password=@@ file",
            "fetch https://a.example/?q=1&access_token=@@&b=2",
        ] {
            assert_eq!(
                redact_credentials(&command.replace("@@", "hunter2")),
                command.replace("@@", MARK)
            );
        }
        assert_eq!(redact_credentials(&format!("echo ghp_{}", "a1".repeat(18))), "echo [secret]");
    }

    #[test]
    fn ordinary_commands_are_logged_as_they_are() {
        for command in [
            "sort --key 2 tokens.txt | grep secret file",
            "TOKEN=$(cat f) API_KEY=\"$KEY\" run --token [$TOKEN]",
            "TOKEN= rm -rf x; login --password; rm y",
            "git clone ssh://git@a.example:22/r && sort -u é",
            "npm_config_update_notifier=false npm test",
        ] {
            assert_eq!(redact_credentials(command), command);
        }
    }
}
