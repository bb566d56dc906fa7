//! Finds credentials that were typed into a command, by their shape and by what precedes them.

const MARK: &str = "[secret]";

#[rustfmt::skip]
const NAME_ENDINGS: [&str; 13] = [
    "TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIALS", "AUTHORIZATION", "COOKIE", "APIKEY",
    // Alone, these are common words.
    "_KEY", "_PASS", "_PAT", "_AUTH",
];

/// How GitHub, GitLab, Slack, AWS, Google, npm, PyPI, Hugging Face, model APIs and JWTs begin theirs.
#[rustfmt::skip]
const TOKEN_STARTS: [&str; 16] = [
    "ghp_", "gho_", "ghs_", "ghu_", "github_pat_", "glpat-", "xoxb-", "xoxp-", "AKIA", "ASIA", "AIza", "npm_", "pypi-",
    "hf_", "sk-", "eyJ",
];
const MIN_TOKEN_BYTES: usize = 20;

/// A mask ends at any of these, so that it never swallows the next command.
const ENDS_WORD: &str = " \t\n'\"`\\;&|()<>{}?,";

pub fn is_secret_name(name: &str) -> bool {
    let name = name.trim_start_matches('-').to_ascii_uppercase().replace('-', "_");
    NAME_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

/// What the next word is, by the one before it.
#[derive(Clone, Copy, PartialEq)]
enum Next {
    Anything,
    Secret,
    Login,
}

pub fn without_credentials(text: &str) -> String {
    let (mut masked, mut next) = (String::with_capacity(text.len()), Next::Anything);
    for piece in text.split_inclusive(|c| ENDS_WORD.contains(c)) {
        let word = piece.trim_end_matches(|c| ENDS_WORD.contains(c));
        let end = &piece[word.len()..];
        let is_scheme = ["bearer", "basic", "token"].iter().any(|it| word.eq_ignore_ascii_case(it));
        match secret_in(word, next).filter(|_| !is_scheme) {
            Some((from, to)) => masked.extend([&word[..from], MARK, &word[to..], end]),
            None => masked.push_str(piece),
        }
        next = match word {
            _ if end.contains([';', '&', '|', '\n', '(', '`']) => Next::Anything,
            "" | ":" => next,
            _ if is_scheme && next == Next::Secret => next,
            "-u" | "--user" => Next::Login,
            _ if announces_secret(word, end) => Next::Secret,
            _ => Next::Anything,
        };
    }
    masked
}

/// An option, a header, or an assignment whose value is quoted.
fn announces_secret(word: &str, end: &str) -> bool {
    let name = word.strip_suffix(':').or(word.strip_suffix('=').filter(|_| end != " "));
    name.or(word.starts_with("--").then_some(word)).is_some_and(is_secret_name)
}

fn secret_in(word: &str, next: Next) -> Option<(usize, usize)> {
    let after = |sign| word.find(sign).map(|at| at + 1);
    let is_token = |from: &usize| {
        let rest = &word[*from..];
        rest.len() >= MIN_TOKEN_BYTES
            && rest.contains(|c: char| c.is_ascii_digit())
            && TOKEN_STARTS.iter().any(|start| rest.starts_with(start))
    };
    let assigned = || {
        let mut values = word.match_indices(['=', ':']).map(|(at, _)| at + 1);
        values.find(|from| is_secret_name(&word[..from - 1]) || is_token(from))
    };
    let to_the_end = |from: Option<usize>| from.map(|from| (from, word.len()));
    let found = match next {
        Next::Secret if !word.starts_with('-') => to_the_end(Some(0)),
        Next::Login => to_the_end(after(':')),
        _ => login_in_url(word).or_else(|| to_the_end(Some(0).filter(is_token).or_else(assigned))),
    };
    // A variable's name, or the mark that stands for its value, gives nothing away.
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
    fn a_typed_credential_is_masked_and_nothing_round_it() {
        for command in [
            "curl -H 'Authorization: Bearer @@' https://a.example/",
            "curl -H \"X-Api-Key:@@\" -u me:@@ a.example",
            "git clone https://me:@@@a.example/r; ls",
            "PGPASSWORD=@@ psql; DB_PASS='@@'&&rm x",
            "tool --token @@ --password=@@ file",
            "fetch https://a.example/?q=1&access_token=@@&b=2",
        ] {
            assert_eq!(
                without_credentials(&command.replace("@@", "hunter2")),
                command.replace("@@", MARK)
            );
        }
        assert_eq!(without_credentials(&format!("echo ghp_{}", "a1".repeat(18))), "echo [secret]");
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
            assert_eq!(without_credentials(command), command);
        }
    }
}
