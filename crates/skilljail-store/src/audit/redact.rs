//! Redacts secrets from what is logged: the values of environment variables, and typed credentials.

use std::path::Path;

use serde_json::Value;
use skilljail_core::credentials::{self, redact_credentials};
use skilljail_core::host_env::Env;
use skilljail_core::text::printable;

use super::event::Event;

/// A shorter value is a switch such as `CI=true`, and redacting it would garble ordinary words.
const MIN_SECRET_BYTES: usize = 6;
/// The start of a secret at the end of truncated text is redacted from this length on.
const MIN_REMNANT_BYTES: usize = 3;
const MAX_STRING_BYTES: usize = 4096;
const ELLIPSIS: &str = "…";

/// The names and values of the secret variables. The longest value is first, since it may contain
/// a shorter one.
#[derive(Clone)]
pub struct Redactor(Vec<(String, String)>);

/// Whether a value looks like a token, whatever its variable is called: long, with letters and digits.
fn looks_random(name: &str, value: &str) -> bool {
    value.len() >= 20
        && !name.ends_with("SESSION_ID")
        && value.bytes().all(|c| c.is_ascii_alphanumeric() || b"+/=_-.".contains(&c))
        && !value.starts_with('/')
        && value.bytes().filter(u8::is_ascii_digit).count() >= 3
        && value.bytes().any(|c| c.is_ascii_alphabetic())
}

impl Redactor {
    /// Knows the variables of `env` that are named like a secret, or whose value looks like one.
    pub fn of(env: &Env) -> Self {
        let mut redactor = Self(Vec::new());
        redactor.collect(env, |name, value| {
            credentials::is_secret_name(name) || looks_random(name, value)
        });
        redactor
    }

    pub(super) fn add(&mut self, names: &[String], env: &Env) {
        self.collect(env, |name, _| names.iter().any(|passed| passed == name));
    }

    fn collect(&mut self, env: &Env, is_secret: impl Fn(&str, &str) -> bool) {
        for (name, value) in env.iter().map(|(name, value)| (name, value.trim())) {
            // The path of an existing file is no secret, and the log must be able to name that file.
            if value.len() >= MIN_SECRET_BYTES
                && is_secret(name, value)
                && !(value.starts_with('/') && Path::new(value).exists())
            {
                self.0.push((name.clone(), value.into()));
            }
        }
        self.0.sort_by_key(|(_, value)| std::cmp::Reverse(value.len()));
    }

    /// Replaces the values of secret variables, and anything that looks like a credential.
    pub fn redact(&self, text: &str) -> String {
        redact_credentials(&self.redact_values(text))
    }

    /// Redacts and truncates every string of `event`, by way of its JSON, so that no field is missed.
    pub(super) fn redact_event(&self, mut event: Event) -> Event {
        let mut json = serde_json::json!(event);
        let mut changes = Vec::new();
        self.find_changes(&json, String::new(), &mut changes);
        for (pointer, redacted) in changes {
            let original = json.pointer_mut(&pointer).map(|text| std::mem::replace(text, redacted));
            match serde::Deserialize::deserialize(&json) {
                Ok(redacted) => event = redacted,
                // The string is an enum's tag, such as a class, that only happens to equal a secret.
                Err(_) => json
                    .pointer_mut(&pointer)
                    .into_iter()
                    .zip(original)
                    .for_each(|(text, original)| *text = original),
            }
        }
        event
    }

    /// Collects the JSON pointer and the new value of each string that must change.
    fn find_changes(&self, json: &Value, pointer: String, changes: &mut Vec<(String, Value)>) {
        match json {
            Value::Object(fields) => fields.iter().for_each(|(name, field)| {
                self.find_changes(field, format!("{pointer}/{name}"), changes);
            }),
            Value::Array(items) => items.iter().enumerate().for_each(|(index, item)| {
                self.find_changes(item, format!("{pointer}/{index}"), changes);
            }),
            Value::String(text) if pointer != "/tree_sha256" => {
                let mut redacted = self.redact_values(text);
                if matches!(&*pointer, "/command" | "/action") {
                    redacted = redact_credentials(&redacted);
                }
                if redacted.len() > MAX_STRING_BYTES {
                    redacted
                        .replace_range(redacted.floor_char_boundary(MAX_STRING_BYTES).., ELLIPSIS);
                }
                changes.extend((redacted != *text).then(|| (pointer, redacted.into())));
            }
            _ => {}
        }
    }

    fn redact_values(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for (name, value) in &self.0 {
            let mark = format!("[${name}]");
            for encoding in encodings(value) {
                text = replace(&text, &encoding, &mark);
            }
        }
        text
    }
}

/// A value as it is, and as it appears once a command has been escaped and shell-quoted for display.
fn encodings(value: &str) -> Vec<String> {
    let mut all = vec![value.to_owned()];
    if !value.bytes().all(|c| c.is_ascii_graphic() && c != b'\'') {
        let escaped: String = value.chars().map(printable).collect();
        all.extend([escaped.replace('\'', r"'\''"), escaped]);
    }
    all
}

/// Ignores case, because host names are logged in lower case. Also replaces the start of a secret
/// where the text was truncated in the middle of it.
fn replace(text: &str, secret: &str, mark: &str) -> String {
    let (mut redacted, mut rest) = (String::with_capacity(text.len()), text);
    while let Some(first) = rest.chars().next() {
        let pairs = rest.bytes().zip(secret.bytes());
        let same =
            rest.floor_char_boundary(pairs.take_while(|(a, b)| a.eq_ignore_ascii_case(b)).count());
        if same == secret.len() || (same >= MIN_REMNANT_BYTES && rest[same..].starts_with(ELLIPSIS))
        {
            redacted.push_str(mark);
            rest = &rest[same..];
        } else {
            redacted.push(first);
            rest = &rest[first.len_utf8()..];
        }
    }
    redacted
}
