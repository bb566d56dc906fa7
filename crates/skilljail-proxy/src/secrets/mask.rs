//! Finds a secret in a stream of bytes, and overwrites it with as many `*`, so that every length
//! and frame around it stays right.

use std::sync::Arc;

use base64::Engine;
use base64::prelude::{BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD};
use memchr::memmem::Finder;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const ESCAPED_IN_URLS: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const USUAL_MARKS: &[u8] = b"-._~+/=%\\";
/// Less base64 than this would match by chance.
const MIN_ENCODED_BYTES: usize = 5;

/// The ways in which a server may write one secret.
pub(super) struct Spellings {
    finders: Vec<Finder<'static>>,
    longest: usize,
    /// By byte: whether a spelling could hold it.
    alphabet: [bool; 256],
}

pub(crate) struct Masker {
    secrets: Vec<Arc<Spellings>>,
    held: Vec<u8>,
}

impl Spellings {
    pub fn of(value: &str) -> Spellings {
        let json = value.replace('\\', "\\\\").replace('"', "\\\"");
        let url = utf8_percent_encode(value, ESCAPED_IN_URLS).to_string();
        let mut all = vec![value.into(), json.replace('/', "\\/"), json, url];
        // In Basic credentials it follows a name of any length, so it can start at three offsets.
        for (offset, engine) in
            (0..3).flat_map(|at| [(at, BASE64_STANDARD_NO_PAD), (at, BASE64_URL_SAFE_NO_PAD)])
        {
            let encoded = engine.encode(" ".repeat(offset) + value);
            let own = &encoded[(offset * 8).div_ceil(6)..(offset + value.len()) * 8 / 6];
            all.extend((own.len() >= MIN_ENCODED_BYTES).then(|| own.into()));
        }
        all.sort();
        all.dedup();

        let mut alphabet = std::array::from_fn(|byte| (byte as u8).is_ascii_alphanumeric());
        value
            .as_bytes()
            .iter()
            .chain(USUAL_MARKS)
            .for_each(|&byte| alphabet[usize::from(byte)] = true);
        Spellings {
            finders: all.iter().map(|text| Finder::new(text).into_owned()).collect(),
            longest: all.iter().map(String::len).max().unwrap_or_default(),
            alphabet,
        }
    }

    /// How many bytes at the end of `data` could be the start of a secret.
    ///
    /// They are not compared with it. If only a true start were held back, a jail that can make the
    /// server send its guesses would learn the secret a byte at a time from where the stream pauses.
    fn open_end(&self, data: &[u8]) -> usize {
        let last = data.iter().rev().take(self.longest - 1);
        last.take_while(|&&byte| self.alphabet[usize::from(byte)]).count()
    }
}

impl Masker {
    pub(super) fn new(secrets: Vec<Arc<Spellings>>) -> Masker {
        Masker { secrets, held: Vec::new() }
    }

    fn finders(&self) -> impl Iterator<Item = &Finder<'static>> {
        self.secrets.iter().flat_map(|secret| &secret.finders)
    }

    /// Masks a whole text, and returns whether it held a secret.
    pub(super) fn mask(&self, text: &mut [u8]) -> bool {
        let mut found = Vec::new();
        for finder in self.finders() {
            found.extend(finder.find_iter(text).map(|at| at..at + finder.needle().len()));
        }
        found.iter().for_each(|range| text[range.clone()].fill(b'*'));
        !found.is_empty()
    }

    /// For a header's name, which has lost its case but is sent on with it.
    pub(super) fn is_in_name(&self, name: &str) -> bool {
        self.finders().any(|finder| {
            let mut parts = name.as_bytes().windows(finder.needle().len());
            parts.any(|part| part.eq_ignore_ascii_case(finder.needle()))
        })
    }

    /// Takes the next piece of a stream, and returns what is safe to send so far.
    pub(super) fn pass(&mut self, piece: &[u8]) -> Vec<u8> {
        let mut data = [&self.held, piece].concat();
        self.mask(&mut data);
        let open = self.secrets.iter().map(|secret| secret.open_end(&data)).max();
        self.held = data.split_off(data.len() - open.unwrap_or_default());
        data
    }

    /// What is left once the stream has ended.
    pub(super) fn finish(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.held)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn masker(value: &str) -> Masker {
        Masker::new(vec![Arc::new(Spellings::of(value))])
    }

    fn in_pieces(value: &str, text: &str, size: usize) -> String {
        let mut masker = masker(value);
        let mut out: Vec<u8> =
            text.as_bytes().chunks(size).flat_map(|it| masker.pass(it)).collect();
        out.extend(masker.finish());
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn json_and_url_spellings_are_masked() {
        for text in [r#"k3y/\"+z"#, r#"k3y\/\"+z"#, "k3y%2F%22%2Bz"] {
            assert_eq!(in_pieces("k3y/\"+z", text, 2), "*".repeat(text.len()));
        }
    }

    #[test]
    fn a_finished_line_is_not_held_and_a_right_guess_is_held_like_a_wrong_one() {
        let sent = |text: &str| masker("sk-12345678").pass(text.as_bytes());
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
        fn basic_credentials_are_masked_after_any_name(value in "[!-~]{12,40}", user in "[a-z]{0,9}", size in 1usize..50) {
            let masked = in_pieces(&value, &BASE64_STANDARD_NO_PAD.encode(format!("{user}:{value}")), size);
            prop_assert!(masked.matches('*').count() >= value.len() * 4 / 3 - 1, "{masked}");
        }
    }
}
