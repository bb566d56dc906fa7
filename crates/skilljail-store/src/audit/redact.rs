//! Keeps the values of secret variables out of every string of an event.

use std::path::Path;

use serde_json::Value;
use skilljail_core::host_env::Env;
use skilljail_core::text::printable;

use super::{Event, credentials};

/// A shorter value is a switch such as `CI=true`, and masking it would garble ordinary words.
const MIN_SECRET_BYTES: usize = 6;
/// What a cut has left of a secret is masked from this length on.
const MIN_REMNANT_BYTES: usize = 3;
const MAX_STRING_BYTES: usize = 4096;
const CUT: &str = "…";

/// Variables by name and value, the longest value first, since one may hold another.
#[derive(Clone)]
pub struct Redactor(Vec<(String, String)>);

/// Long, with no space, and with letters and digits: a token, whatever its variable is called.
fn looks_random(name: &str, value: &str) -> bool {
    value.len() >= 20
        && !name.ends_with("SESSION_ID")
        && value.bytes().all(|c| c.is_ascii_alphanumeric() || b"+/=_-.".contains(&c))
        && !value.starts_with('/')
        && value.bytes().filter(u8::is_ascii_digit).count() >= 3
        && value.bytes().any(|c| c.is_ascii_alphabetic())
}

impl Redactor {
    pub fn of(env: &Env) -> Self {
        let mut secrets = Self(Vec::new());
        secrets.keep(env, |name, value| {
            credentials::is_secret_name(name) || looks_random(name, value)
        });
        secrets
    }

    pub fn add(&mut self, names: &[String], env: &Env) {
        self.keep(env, |name, _| names.iter().any(|passed| passed == name));
    }

    fn keep(&mut self, env: &Env, is_secret: impl Fn(&str, &str) -> bool) {
        for (name, value) in env.iter().map(|(name, value)| (name, value.trim())) {
            // The name of a file is no secret, and the log must be able to say what was touched.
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
        credentials::without_credentials(&self.without_values(text))
    }

    pub(super) fn redact_event(&self, mut event: Event) -> Event {
        let mut json = serde_json::json!(event);
        let mut changes = Vec::new();
        self.find_changes(&json, String::new(), &mut changes);
        for (pointer, masked) in changes {
            let original = json.pointer_mut(&pointer).map(|text| std::mem::replace(text, masked));
            match serde::Deserialize::deserialize(&json) {
                Ok(masked) => event = masked,
                // It was one of our own words, such as a class, and only happens to be a value too.
                Err(_) => json
                    .pointer_mut(&pointer)
                    .into_iter()
                    .zip(original)
                    .for_each(|(text, original)| *text = original),
            }
        }
        event
    }

    fn find_changes(&self, json: &Value, pointer: String, changes: &mut Vec<(String, Value)>) {
        match json {
            Value::Object(fields) => fields.iter().for_each(|(name, field)| {
                self.find_changes(field, format!("{pointer}/{name}"), changes);
            }),
            Value::Array(items) => items.iter().enumerate().for_each(|(index, item)| {
                self.find_changes(item, format!("{pointer}/{index}"), changes);
            }),
            Value::String(text) if pointer != "/tree_sha256" => {
                let mut masked = self.without_values(text);
                if matches!(&*pointer, "/command" | "/action") {
                    masked = credentials::without_credentials(&masked);
                }
                if masked.len() > MAX_STRING_BYTES {
                    masked.replace_range(masked.floor_char_boundary(MAX_STRING_BYTES).., CUT);
                }
                changes.extend((masked != *text).then(|| (pointer, masked.into())));
            }
            _ => {}
        }
    }

    fn without_values(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for (name, value) in &self.0 {
            let mark = format!("[${name}]");
            for spelling in spellings(value) {
                text = replace(&text, &spelling, &mark);
            }
        }
        text
    }
}

/// A value as it stands, and as escaping and quoting for a label leave it.
fn spellings(value: &str) -> Vec<String> {
    let mut all = vec![value.to_owned()];
    if !value.bytes().all(|c| c.is_ascii_graphic() && c != b'\'') {
        let escaped: String = value.chars().map(printable).collect();
        all.extend([escaped.replace('\'', r"'\''"), escaped]);
    }
    all
}

/// Case is ignored, because host names are logged in lower case. A label may be cut in mid-secret.
fn replace(text: &str, secret: &str, mark: &str) -> String {
    let (mut masked, mut rest) = (String::with_capacity(text.len()), text);
    while let Some(first) = rest.chars().next() {
        let pairs = rest.bytes().zip(secret.bytes());
        let same =
            rest.floor_char_boundary(pairs.take_while(|(a, b)| a.eq_ignore_ascii_case(b)).count());
        if same == secret.len() || (same >= MIN_REMNANT_BYTES && rest[same..].starts_with(CUT)) {
            masked.push_str(mark);
            rest = &rest[same..];
        } else {
            masked.push(first);
            rest = &rest[first.len_utf8()..];
        }
    }
    masked
}
