//! Finds a secret in a stream of bytes, and overwrites it with as many `*`, so that
//! `Content-Length` and any framing inside the body stay valid.

use std::sync::Arc;

use super::encodings::Encodings;

pub(crate) struct Masker {
    secrets: Vec<Arc<Encodings>>,
    /// The end of the stream so far, which is kept back since a secret could start in it.
    pending: Vec<u8>,
}

impl Masker {
    pub(super) fn new(secrets: Vec<Arc<Encodings>>) -> Masker {
        Masker { secrets, pending: Vec::new() }
    }

    /// Masks a whole text, and returns whether it held a secret.
    pub(super) fn mask(&self, text: &mut [u8]) -> bool {
        let found: Vec<_> = self.secrets.iter().flat_map(|secret| secret.find(text)).collect();
        found.iter().for_each(|range| text[range.clone()].fill(b'*'));
        !found.is_empty()
    }

    /// Whether a header's name holds a secret. Case is ignored, because hyper lowercases `name` but
    /// sends the header on in its original case.
    pub(super) fn is_in_name(&self, name: &str) -> bool {
        self.secrets.iter().any(|secret| secret.occurs_ignoring_case(name.as_bytes()))
    }

    /// Takes the next piece of a stream, and returns what is safe to send so far.
    pub(super) fn push(&mut self, piece: &[u8]) -> Vec<u8> {
        let mut data = [&self.pending, piece].concat();
        self.mask(&mut data);
        let undecided = self.secrets.iter().map(|secret| secret.undecided_suffix_len(&data)).max();
        self.pending = data.split_off(data.len() - undecided.unwrap_or_default());
        data
    }

    /// Returns the bytes that were kept back. Call it at the end of the stream.
    pub(super) fn finish(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.pending)
    }
}

#[cfg(test)]
mod tests {
    use base64::Engine;
    use base64::prelude::{BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn masker(value: &str) -> Masker {
        Masker::new(vec![Arc::new(Encodings::of(value))])
    }

    fn in_pieces(value: &str, text: &str, size: usize) -> String {
        let mut masker = masker(value);
        let mut out: Vec<u8> =
            text.as_bytes().chunks(size).flat_map(|it| masker.push(it)).collect();
        out.extend(masker.finish());
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn json_and_url_encodings_are_masked() {
        for text in [r#"k3y/\"+z"#, r#"k3y\/\"+z"#, "k3y%2F%22%2Bz"] {
            assert_eq!(in_pieces("k3y/\"+z", text, 2), "*".repeat(text.len()));
        }
    }

    #[test]
    fn a_secret_is_found_where_its_own_start_repeats_before_it() {
        assert_eq!(in_pieces("aaaa-b", "aaaaaaa-b", 64), "aaa******");
        assert_eq!(in_pieces("+/=", "x%2B/\\u003dy", 1), "x**********y");
    }

    #[test]
    fn a_finished_line_is_not_delayed_and_a_right_guess_is_delayed_like_a_wrong_one() {
        let sent = |text: &str| masker("sk-12345678").push(text.as_bytes());
        assert_eq!(sent("data: sk-1\n\n"), b"data: sk-1\n\n");
        assert_eq!(sent("data: sk-1"), sent("data: sk-9"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn only_the_secret_changes_wherever_the_stream_is_cut(
            value in "[!-)+-~]{12,40}", before in "[ -~\n]{0,60}", after in "[ -~\n]{0,60}", size in 1usize..50,
        ) {
            let masked = in_pieces(&value, &format!("{before}{value}{after}"), size);
            let kept = |range| &masked[range];
            prop_assert_eq!(kept(before.len()..before.len() + value.len()), "*".repeat(value.len()));
            prop_assert_eq!(kept(0..before.len().saturating_sub(1)), &before[..before.len().saturating_sub(1)]);
            prop_assert!(masked.ends_with(after.get(1..).unwrap_or_default()));
            prop_assert_eq!(masked.len(), before.len() + value.len() + after.len());
        }

        #[test]
        fn each_punctuation_mark_may_be_escaped_in_its_own_way(value in "[a-c1-3+/=&%]{12,40}[a-c]", styles in prop::array::uniform7(0usize..5), size in 1usize..50) {
            let escape = |(at, c): (usize, char)| match (styles[at % 7], c as u8) {
                (style, _) if style == 0 || c.is_alphanumeric() => c.to_string(),
                (1, byte) => format!("%{byte:02x}"),
                (2, byte) => format!("%{byte:02X}"),
                (3, byte) => format!("\\u{byte:04x}"),
                (_, byte) => format!("\\u{byte:04X}"),
            };
            let text: String = value.char_indices().map(escape).collect();
            prop_assert_eq!(in_pieces(&value, &format!("<{text}>"), size), format!("<{}>", "*".repeat(text.len())));
        }

        #[test]
        fn basic_credentials_are_masked_after_any_name(value in "[!-~]{12,40}", user in "[a-z]{0,9}", size in 1usize..50) {
            for engine in [BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD] {
                let masked = in_pieces(&value, &engine.encode(format!("{user}:{value}")), size);
                prop_assert!(masked.matches('*').count() >= value.len() * 4 / 3 - 1, "{masked}");
            }
        }
    }
}
