//! Takes the credentials out of the user's git settings.

use std::sync::LazyLock;

use regex_lite::Regex;

use super::config::{Setting, is_false, is_true};
use super::harmless::is_harmless;
use crate::credentials::redact_credentials;
use crate::path::name_matches_any;

/// A key with one of these in its name holds a credential, or says where one is.
#[rustfmt::skip]
const SECRET_NAME_PARTS: [&str; 15] = [
    "token", "secret", "passw", "passphrase", "credential", "cookie", "header", "bearer", "oauth", "authoriz",
    "session", "webhook", "apikey", "privatekey", "keyfile",
];
const SECRET_NAMES: [&str; 8] =
    ["*pass", "*pwd", "*key", "*auth", "*sslcert", "pat", "*-pat", "jwt"];

/// Sections in which a name says nothing about the value. `secrets` holds git-secrets' patterns.
const NAMED_FREELY: [&str; 6] = ["alias", "pretty", "pager", "color", "trailer", "secrets"];

const MIN_RANDOM_BYTES: usize = 16;
/// How often letters and digits must alternate in a word for it to count as random.
const MIN_ALTERNATIONS: usize = 4;

/// Over HTTP even a user name may be a token. Other schemes need theirs, and lose only a password.
static LOGIN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)(https?://)[^/\s]*@|(://[^/\s:@]*):[^/\s]*(@)").expect("the pattern is fixed")
});

/// `setting` with no login in any URL. `None` if it may still hold a credential.
pub fn without_credentials(setting: &Setting) -> Option<Setting> {
    let without_login = |text: &str| LOGIN.replace_all(text, "${1}${2}${3}").into_owned();
    let subsection = setting.subsection.as_deref().map(without_login);
    let setting = Setting { subsection, value: without_login(&setting.value), ..setting.clone() };

    let is_switch = is_false(&setting.value) || is_true(&setting.value);
    let has_secret_name = !NAMED_FREELY.contains(&&*setting.section)
        && (is_secret_name(&setting.key) || is_secret_name(&setting.section));
    let has_secret_value = || !is_harmless(&setting) && looks_secret(&setting.value);
    let is_secret = setting.subsection.as_deref().is_some_and(looks_secret)
        || (!is_switch && (has_secret_name || has_secret_value()));
    (!is_secret).then_some(setting)
}

fn is_secret_name(name: &str) -> bool {
    SECRET_NAME_PARTS.iter().any(|part| name.contains(part))
        || name_matches_any(&SECRET_NAMES, name)
}

fn looks_secret(text: &str) -> bool {
    // A path can hold a hash, as each in the Nix store does.
    let is_path = |word: &&str| {
        let word = word.trim_start_matches(['!', '"', '\'']).trim_start_matches("gitdir:");
        ["/", "~/", "$HOME/"].iter().any(|start| word.starts_with(start))
    };
    let is_separator = |c: char| !c.is_ascii_alphanumeric() && !"_+-".contains(c);
    let words = text.split_whitespace().filter(|word| !is_path(word));
    words.flat_map(|word| word.split(is_separator)).any(looks_random)
        || ["PRIVATE KEY", "pass:"].iter().any(|sign| text.contains(sign))
        || redact_credentials(text) != text
}

fn looks_random(word: &str) -> bool {
    let alternates = |pair: &&[u8]| {
        pair.iter().any(u8::is_ascii_digit) && pair.iter().any(u8::is_ascii_alphabetic)
    };
    word.len() >= MIN_RANDOM_BYTES
        && word.as_bytes().windows(2).filter(alternates).count() >= MIN_ALTERNATIONS
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::git::config::parse;

    fn setting(text: &str) -> Setting {
        parse(text).unwrap().remove(0)
    }

    #[test]
    fn a_credential_is_withheld_by_its_name_or_its_look() {
        for text in [
            "[credential \"https://a.test\"] helper = store",
            "[http] extraHeader = X-Team: hunter2",
            "[sendemail \"work\"] smtpPass = hunter2",
            "[tokens] work = hunter2",
            "[tool] api-key = hunter2",
            "[tool] id = 3f9a1c7e-55b2-4d0e-9c1a-7be2f04d6a18",
            "[tool] url = https://a.test/?access_token=hunter2",
            "[alias] up = !curl -u me:hunter2 a.test",
        ] {
            assert_eq!(without_credentials(&setting(text)), None, "{text}");
        }
    }

    #[test]
    fn a_url_loses_its_login_and_other_settings_stay_whole() {
        for text in [
            "[url \"https://<me:hunter2@>a.test/\"] insteadOf = https://<hunter2@>b.test/",
            "[url \"ssh://git<:hunter2>@a.test/\"] insteadOf = a:",
            "[core] hooksPath = /nix/store/3f9a1c7e55b24d0e9c1a7be2f04d6a18-hooks",
            "[interactive] singleKey = true",
            "[interactive] singleKey = True",
            "[trailer \"sign\"] key = Signed-off-by",
            "[secrets] patterns = AKIA[A-Z0-9]{16}",
            "[alias] lg = log --graph --pretty=format:'%h %s' --author=me",
        ] {
            let kept: String = text.split(['<', '>']).step_by(2).collect();
            let given = setting(&text.replace(['<', '>'], ""));
            assert_eq!(without_credentials(&given), Some(setting(&kept)));
        }
    }
}
