//! Replaces a placeholder with its secret, but only where it is the whole credential in an
//! authentication header. From anywhere else, such as `User-Agent`, a server could store the value
//! where an attacker can read it.

use hyper::header::{HeaderMap, HeaderName, HeaderValue};

use crate::headers::{decode_basic, encode_basic};

/// The suffixes of authentication headers, such as `Authorization`, `X-Api-Key` and
/// `Private-Token`.
const CREDENTIAL_SUFFIXES: [&str; 6] =
    ["authorization", "auth", "key", "token", "secret", "password"];
/// Words in headers that have such a suffix but carry data: `Idempotency-Key`, `X-Amz-Meta-Key`.
const DATA_WORDS: [&str; 5] = ["idempot", "meta", "websocket", "cache", "partition"];

pub(super) fn has_placeholder(headers: &HeaderMap, placeholder: &str) -> bool {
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

/// The header's new value, or `None` if it does not hold `placeholder` as a credential.
fn replaced(
    name: &HeaderName,
    text: &HeaderValue,
    placeholder: &str,
    value: &str,
) -> Option<HeaderValue> {
    let name = name.as_str();
    if !CREDENTIAL_SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
        || DATA_WORDS.iter().any(|word| name.contains(word))
    {
        return None;
    }
    if let Some(pair) = decode_basic(text) {
        let (user, password) = str::from_utf8(&pair).ok()?.split_once(':')?;
        let real = |part| if part == placeholder { value } else { part };
        let pair = format!("{}:{}", real(user), real(password));
        return [user, password].contains(&placeholder).then(|| encode_basic(pair.as_bytes()));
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
        replaced(&HeaderName::from_static(name), &text, "placeholder", "real")
    }

    #[test]
    fn bearer_key_and_basic_forms_get_the_value() {
        for (name, text) in [
            ("authorization", "Bearer placeholder"),
            ("authorization", "token placeholder"),
            ("authorization", "Basic placeholder"),
            ("authorization", "placeholder"),
            ("x-api-key", "placeholder"),
            ("private-token", "placeholder"),
        ] {
            let real = sent(name, HeaderValue::from_static(text)).unwrap();
            assert_eq!(real, text.replace("placeholder", "real"));
        }
        for pair in ["user:placeholder", "placeholder:", "placeholder:x-oauth-basic"] {
            let real = encode_basic(pair.replace("placeholder", "real").as_bytes());
            assert_eq!(sent("authorization", encode_basic(pair.as_bytes())), Some(real));
        }
    }

    #[test]
    fn data_headers_and_partial_uses_keep_the_placeholder() {
        for (name, text) in [
            ("user-agent", "placeholder"),
            ("cookie", "placeholder"),
            ("idempotency-key", "placeholder"),
            ("x-amz-meta-key", "placeholder"),
            ("authorization", "Bearer xplaceholder"),
            ("authorization", "Bearer placeholder x"),
            ("authorization", "AWS4 Credential=x placeholder"),
        ] {
            assert_eq!(sent(name, HeaderValue::from_static(text)), None, "{name}: {text}");
        }
        assert_eq!(sent("authorization", encode_basic(b"user:xplaceholder")), None);
    }
}
