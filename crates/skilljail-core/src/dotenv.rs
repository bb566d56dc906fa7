//! Stand-ins for `.env` files, so that a program which loads one starts, and learns no secret.
//!
//! A stand-in has each variable of the real file. Numbers, switches and loopback addresses keep
//! their values, and every other value is a placeholder. Comments, and lines that assign nothing,
//! are left out, since they can hold secrets too.

use crate::env_vars::{holds_credential, holds_token, is_named_like_credential};
use crate::input::read_optional;
use crate::net::LoopbackUrl;
use crate::policy::FsPolicy;

/// The files in which a secret's value is looked for, in this order. One for another mode, such as
/// `.env.production`, is not among them.
const SECRET_SOURCES: [&str; 3] = [".env.local", ".env", ".dev.vars"];

#[rustfmt::skip]
const SWITCHES: &[&str] = &[
    "", "true", "false", "yes", "no", "on", "off", "enabled", "disabled",
    "development", "dev", "local", "test", "testing", "staging", "production", "prod",
    "trace", "debug", "info", "warn", "warning", "error", "silent",
];

/// A longer number could be an account's or a card's.
const MAX_DIGITS: usize = 6;

/// Whether a file of this name, in the `secrets` class, is in the dotenv format.
pub(crate) fn is_file_name(name: &str) -> bool {
    matches!(name, ".env" | ".dev.vars") || name.starts_with(".env.")
}

/// Each `NAME=VALUE` of a dotenv file, with the value unquoted.
pub(crate) fn assignments(text: &str) -> Vec<(&str, &str)> {
    let (mut found, mut rest) = (Vec::new(), text);
    while !rest.is_empty() {
        let (line, next) = rest.split_once('\n').unwrap_or((rest, ""));
        let Some((name, _)) = line.split_once('=').filter(|_| !line.trim().starts_with('#')) else {
            rest = next;
            continue;
        };
        let (value, after) = split_value(rest[name.len() + 1..].trim_start_matches([' ', '\t']));
        let name = name.trim().trim_start_matches("export ").trim_start();
        let is_name = name.chars().all(|c| c.is_ascii_alphanumeric() || "_.".contains(c));
        // A line of base64 reads as a name and an `=`.
        if is_name && !name.is_empty() && !holds_token(name) && !value.starts_with('=') {
            found.push((name, value));
        }
        rest = after.split_once('\n').map_or("", |(_, next)| next);
    }
    found
}

/// The value that `text` starts with, and what follows it. A quoted one may span lines.
fn split_value(text: &str) -> (&str, &str) {
    let Some(quote) = text.chars().next().filter(|c| "\"'`".contains(*c)) else {
        let (line, rest) = text.split_at(text.find('\n').unwrap_or(text.len()));
        return (line.split(" #").next().unwrap_or_default().trim(), rest);
    };
    let quoted = &text[1..];
    let mut ends = quoted.match_indices(quote).filter(|(at, _)| !quoted[..*at].ends_with('\\'));
    quoted.split_at(ends.next().map_or(quoted.len(), |(at, _)| at))
}

/// The text that a jail reads in place of the dotenv file `text`.
pub fn stand_in(text: &str) -> String {
    let line = |(name, value)| format!("{name}={}\n", shown_value(name, value));
    assignments(text).into_iter().map(line).collect()
}

/// What a stand-in has in place of the value of the variable `name`.
pub fn placeholder(name: &str) -> String {
    format!("skilljail-placeholder-{name}")
}

/// The real value behind the placeholder of `name`, and the project's file that has it.
pub fn real_value(files: &FsPolicy, name: &str) -> Option<(&'static str, String)> {
    SECRET_SOURCES.into_iter().find_map(|file| {
        let path = files.project().child(file);
        let text =
            read_optional(&path).filter(|_| files.has_stand_in(&path) && !path.is_symlink())?;
        let (_, value) = assignments(&text).into_iter().rfind(|(key, _)| *key == name)?;
        (!value.is_empty()).then(|| (file, value.into()))
    })
}

fn shown_value(name: &str, value: &str) -> String {
    let placeholder = placeholder(name);
    if let Some(url) = LoopbackUrl::parse(value) {
        return url.with_password(&placeholder).filter(|it| is_safe(it)).unwrap_or(placeholder);
    }
    let is_number =
        value.len() <= MAX_DIGITS && value.chars().all(|c| c.is_ascii_digit() || c == '.');
    let is_kept = if is_named_like_credential(name) {
        ["", "true", "false"].contains(&value)
    } else {
        is_number || SWITCHES.contains(&&*value.to_lowercase())
    };
    if is_kept { value.into() } else { placeholder }
}

/// Whether what follows a URL's host has no secret, and the whole needs no quotes.
fn is_safe(url: &str) -> bool {
    let after_login = url.rsplit_once('@').map_or(url, |(_, rest)| rest);
    !holds_credential(after_login)
        && url.chars().all(|c| c.is_ascii_alphanumeric() || ":/@.-_+?=[]".contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_switches_and_loopback_addresses_are_kept() {
        let text = "PORT=4100\nexport DEBUG = 'true' # why\nHOST=127.0.0.1\nEMPTY=\n\
                    DATABASE_URL=\"postgres://app@localhost:5432/app?sslmode=disable\"\n";
        let kept = "PORT=4100\nDEBUG=true\nHOST=127.0.0.1\nEMPTY=\n\
                    DATABASE_URL=postgres://app@localhost:5432/app?sslmode=disable\n";
        assert_eq!(stand_in(text), kept);
    }

    #[test]
    fn no_way_of_writing_a_secret_reaches_the_stand_in() {
        for text in [
            "A=hunter2",
            "# A=hunter2",
            "hunter2",
            "A=1 # hunter2",
            "A=\"x\nhunter2=1\n\"",
            "A=\"x\\\"\nhunter2=1",
            "A=x\nhunter2A1b2C3d4E5f6G7h8=",
            "A=x\nhunter2==",
            "A=postgres://app:hunter2@localhost/app",
            "A=postgres://app:x@hunter2@localhost/app",
            "A=http://hunter2@localhost",
            "A=http://localhost/?token=hunter2",
            "A=http://localhost.hunter2.example.com",
            "A=http://localhost:1/hunter2@example.com",
            "DB_PASSWORD=123456",
            "CARD=1234567890123456",
        ] {
            let shown = stand_in(text);
            assert!(!shown.contains("hunter2") && !shown.contains("123456"), "{text}: {shown}");
        }
    }
}
