//! Which environment variables every jail gets, which none does, and which hold a credential.

use crate::client::jail_env;
use crate::path::name_matches_any;

/// Passed to every jail, since none of them holds a secret. A `*` matches any run of characters.
#[rustfmt::skip]
pub const HARMLESS_VARIABLES: [&str; 26] = [
    "HOME", "USER", "LOGNAME", "SHELL", "LANG", "LANGUAGE", "LC_*", "TZ",
    "TERM", "COLORTERM", "COLUMNS", "LINES", "NO_COLOR", "FORCE_COLOR", jail_env::MARKER,
    // The client sets `GIT_EDITOR` to a program that exits at once; without it `git commit` hangs.
    "GIT_EDITOR", "GIT_AUTHOR_*", "GIT_COMMITTER_*",
    // Where toolchains are installed.
    "NODE_PATH", "VIRTUAL_ENV", "PYTHONPATH", "CONDA_PREFIX", "JAVA_HOME", "GOROOT", "LD_LIBRARY_PATH", "LOCALE_ARCHIVE",
];

/// Switches of common tools. Every jail gets them too, while their values are [plain](is_plain).
#[rustfmt::skip]
const SWITCHES: &[&str] = &[
    // Which mode a program runs in.
    "CI", "NODE_ENV", "RAILS_ENV", "RACK_ENV", "APP_ENV", "MIX_ENV", "FLASK_APP", "FLASK_DEBUG", "FLASK_ENV",
    "DJANGO_SETTINGS_MODULE", "ASPNETCORE_ENVIRONMENT", "DOTNET_ENVIRONMENT", "PORT",
    // How much it says.
    "DEBUG", "LOG_LEVEL", "RUST_LOG", "RUST_BACKTRACE", "CARGO_TERM_*", "CLICOLOR", "CLICOLOR_FORCE", "DO_NOT_TRACK",
    // Options for compilers and interpreters, without which a build would quietly differ.
    "CC", "CXX", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "MAKEFLAGS", "RUSTFLAGS", "GOOS", "GOARCH", "CGO_ENABLED",
    "NODE_OPTIONS", "PYTHONUNBUFFERED", "PYTHONHASHSEED", "PYTHONIOENCODING", "PYTHONUTF8", "PYTHONWARNINGS",
    "SOURCE_DATE_EPOCH",
];

/// These describe the user's shell, terminal or desktop, or have a value of their own in a jail.
/// Many files mention them, and no project needs them passed.
#[rustfmt::skip]
const AMBIENT: &[&str] = &[
    "_", "PATH", "PWD", "OLDPWD", "SHLVL", "PS1", "IFS", "BASH*", "ZSH*", "HOSTNAME", "EDITOR", "VISUAL", "PAGER", "BROWSER",
    "TMP*", "TEMP", "XDG_*", "DISPLAY", "WAYLAND_DISPLAY", "DBUS_*", "SSH_*", "TMUX*", "TERM_*", "GIT_CONFIG_*",
    "CARGO_HOME", "GOPATH", "MPLCONFIGDIR", "PYTHONDONTWRITEBYTECODE",
];

/// A variable with one of these in its name is taken to hold a credential, whatever its value.
const CREDENTIAL_WORDS: [&str; 8] =
    ["TOKEN", "SECRET", "KEY", "PASS", "AUTH", "CREDENTIAL", "COOKIE", "DSN"];

/// No word or version number has this many letters and digits in a row.
const MIN_TOKEN_CHARS: usize = 16;

/// SkillJail's own settings, and the user's proxy URLs, which can hold a password.
const RESERVED: [&str; 2] = ["SKILLJAIL_*", "*_PROXY"];

/// Whether every jail gets this variable, with no rule for it.
pub fn is_harmless(name: &str) -> bool {
    name_matches_any(&HARMLESS_VARIABLES, name)
}

/// Whether no manifest or grant can pass this variable into a jail.
pub fn is_reserved(name: &str) -> bool {
    let name = name.to_uppercase();
    name_matches_any(&RESERVED, &name) || name_matches_any(&jail_env::RESERVED, &name)
}

/// Whether every jail gets this variable while it has this value.
pub(crate) fn is_passed_unasked(name: &str, value: &str) -> bool {
    is_harmless(name) || (name_matches_any(SWITCHES, name) && is_plain(name, value))
}

/// Whether a jail lacks this variable unless a rule passes it, and a project could miss it.
pub fn needs_a_rule(name: &str, value: &str) -> bool {
    let is_ambient = name_matches_any(AMBIENT, name) || name_matches_any(jail_env::AMBIENT, name);
    !is_ambient && !is_reserved(name) && !is_passed_unasked(name, value)
}

/// Whether the name alone says that the variable holds a credential.
pub fn is_named_like_credential(name: &str) -> bool {
    let name = name.to_uppercase();
    CREDENTIAL_WORDS.iter().any(|word| name.contains(word))
        || name.split('_').any(|part| ["PAT", "PIN", "PW", "PWD", "SALT"].contains(&part))
}

/// Whether neither the name nor the value looks like a credential, so that a dialog may pass it.
///
/// `DATABASE_URL` is plain as `postgres://localhost/app`, and not once it has a password.
pub fn is_plain(name: &str, value: &str) -> bool {
    !is_named_like_credential(name) && !holds_credential(value)
}

pub(crate) fn holds_credential(value: &str) -> bool {
    let has_login = value.split_whitespace().any(|word| {
        let (scheme, rest) = word.split_once("://").unwrap_or(("", word));
        // Over HTTP, a user name alone is often a token.
        rest.rsplit_once('@').is_some_and(|(user, _)| user.contains(':') || scheme.contains("http"))
    });
    // Such as `password=x` in a connection string, or `--token x` among options.
    let fields = value.split(|c: char| c.is_whitespace() || ";&?,{".contains(c));
    let mut keys = fields.filter_map(|field| match field.split_once(['=', ':']) {
        Some((key, _)) => Some(key),
        None => field.strip_prefix('-').or(["Bearer", "Basic"].contains(&field).then_some("AUTH")),
    });
    has_login || keys.any(is_named_like_credential) || holds_token(value)
}

/// Whether `text` has a long run of letters and digits, or a UUID, as a generated token does.
pub(crate) fn holds_token(text: &str) -> bool {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '-').any(|run| {
        let has = |kind: fn(&u8) -> bool| run.as_bytes().iter().filter(|it| kind(it)).count();
        let is_mixed_case = has(u8::is_ascii_uppercase) > 3 && has(u8::is_ascii_lowercase) > 3;
        let longest = run.split('-').map(str::len).max().unwrap_or(0);
        let (digits, is_long) = (has(u8::is_ascii_digit), run.len() >= MIN_TOKEN_CHARS);
        (longest >= MIN_TOKEN_CHARS && (digits > 0 || is_mixed_case)) || (is_long && digits > 4)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variable_is_plain_unless_its_name_or_its_value_is_a_credentials() {
        for value in [
            "",
            "staging",
            "postgres://app@localhost:5432/app?sslmode=disable",
            "https://api.example.com/v2",
            "--max-old-space-size=4096 --enable-source-maps",
            "/usr/lib/x86_64-linux-gnu",
            "dev@example.com",
        ] {
            assert!(is_plain("DATABASE_URL", value), "{value}");
        }
        for value in [
            "postgres://app:hunter2@localhost/app",
            "redis://:hunter2@localhost",
            "app:hunter2@tcp(localhost)/app",
            "https://hunter2@example.com",
            "Server=db;Password=hunter2",
            "https://example.com/?api_key=x",
            "--token hunter2",
            "Bearer hunter2",
            r#"{"secret":"x"}"#,
            "https://hooks.example.com/T0/a1B2c3D4e5F6g7H8i9",
            "123e4567-e89b-12d3-a456-426614174000",
        ] {
            assert!(!is_plain("DATABASE_URL", value), "{value}");
        }
        for name in ["GH_TOKEN", "db_password", "MYSQL_PWD", "GITHUB_PAT"] {
            assert!(!is_plain(name, "x"), "{name}");
        }
    }

    #[test]
    fn a_switch_passes_only_while_its_value_is_plain() {
        assert!(is_passed_unasked("NODE_ENV", "test"));
        assert!(needs_a_rule("NODE_OPTIONS", "--api-key=x"));
        assert!(!needs_a_rule("PWD", "/a") && !needs_a_rule("ANTHROPIC_API_KEY", "x"));
    }
}
