//! Where a placeholder is replaced: only where it stands as a whole credential. Anywhere else, such
//! as in `User-Agent`, a server could store the value for a stranger to read.

use hyper::header::{HeaderMap, HeaderName, HeaderValue};

use crate::headers::{basic, basic_pair};

/// How the names of `Authorization`, `X-Api-Key`, `Private-Token` and their like end.
const CREDENTIAL_ENDINGS: [&str; 6] =
    ["authorization", "auth", "key", "token", "secret", "password"];
/// Names that end so too, but whose value is data: `Idempotency-Key`, `X-Amz-Meta-Key`.
const DATA_WORDS: [&str; 5] = ["idempot", "meta", "websocket", "cache", "partition"];

pub(super) fn holds(headers: &HeaderMap, placeholder: &str) -> bool {
    headers.iter().any(|(name, text)| replaced(name, text, placeholder, placeholder).is_some())
}

pub(super) fn replace(headers: &mut HeaderMap, placeholder: &str, value: &str) {
    for (name, text) in headers.iter_mut() {
        if let Some(real) = replaced(name, text, placeholder, value) {
            *text = real;
            text.set_sensitive(true);
        }
    }
}

fn replaced(
    name: &HeaderName,
    text: &HeaderValue,
    placeholder: &str,
    value: &str,
) -> Option<HeaderValue> {
    let name = name.as_str();
    if !CREDENTIAL_ENDINGS.iter().any(|ending| name.ends_with(ending))
        || DATA_WORDS.iter().any(|word| name.contains(word))
    {
        return None;
    }
    if let Some(pair) = basic_pair(text) {
        let (user, password) = str::from_utf8(&pair).ok()?.split_once(':')?;
        let real = |part| if part == placeholder { value } else { part };
        let pair = format!("{}:{}", real(user), real(password));
        return [user, password].contains(&placeholder).then(|| basic(pair.as_bytes()));
    }
    let before = text.to_str().ok()?.strip_suffix(placeholder)?;
    let is_scheme =
        |word: &str| word.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    let is_whole = before.is_empty() || before.strip_suffix(' ').is_some_and(is_scheme);
    HeaderValue::try_from(format!("{before}{value}")).ok().filter(|_| is_whole)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sent(name: &'static str, text: HeaderValue) -> Option<HeaderValue> {
        replaced(&HeaderName::from_static(name), &text, "stand_in", "real")
    }

    #[test]
    fn bearer_key_and_basic_forms_get_the_value() {
        for (name, text) in [
            ("authorization", "Bearer stand_in"),
            ("authorization", "token stand_in"),
            ("authorization", "Basic stand_in"),
            ("authorization", "stand_in"),
            ("x-api-key", "stand_in"),
            ("private-token", "stand_in"),
        ] {
            let real = sent(name, HeaderValue::from_static(text)).unwrap();
            assert_eq!(real, text.replace("stand_in", "real"));
        }
        for pair in ["user:stand_in", "stand_in:", "stand_in:x-oauth-basic"] {
            let real = basic(pair.replace("stand_in", "real").as_bytes());
            assert_eq!(sent("authorization", basic(pair.as_bytes())), Some(real));
        }
    }

    #[test]
    fn data_headers_and_partial_uses_do_not() {
        for (name, text) in [
            ("user-agent", "stand_in"),
            ("cookie", "stand_in"),
            ("idempotency-key", "stand_in"),
            ("x-amz-meta-key", "stand_in"),
            ("authorization", "Bearer xstand_in"),
            ("authorization", "Bearer stand_in x"),
            ("authorization", "AWS4 Credential=x stand_in"),
        ] {
            assert_eq!(sent(name, HeaderValue::from_static(text)), None, "{name}: {text}");
        }
        assert_eq!(sent("authorization", basic(b"user:xstand_in")), None);
    }
}
