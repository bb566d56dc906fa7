//! The ways in which a server may write one secret.

use std::ops::Range;

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use memchr::memmem::Finder;

const USUAL_MARKS: &[u8] = b"-._~+/=%\\";
/// Less base64 than this would match by chance.
const MIN_ENCODED_BYTES: usize = 5;
/// Up to this length, `memchr` searches with vector instructions alone.
const MAX_ANCHOR_BYTES: usize = 32;
/// As in `\u002b`.
const LONGEST_ESCAPE: usize = 6;

pub(super) struct Spellings {
    forms: Vec<Form>,
    longest: usize,
    /// By byte: whether a spelling could hold it.
    alphabet: [bool; 256],
}

/// The value or its base64. Encoders differ in which marks they escape, so each mark may be either way.
struct Form {
    /// Letters and digits in a row, which no encoder changes.
    anchor: Finder<'static>,
    /// For each byte before the anchor, nearest first, the ways to write it.
    before: Vec<Ways>,
    after: Vec<Ways>,
}

type Ways = Vec<Vec<u8>>;

fn ways(byte: u8, is_base64: bool) -> Ways {
    let mut ways = vec![vec![byte]];
    if !byte.is_ascii_alphanumeric() {
        let escapes = [format!("%{byte:02x}"), format!("%{byte:02X}")];
        ways.extend(escapes.iter().map(|escape| escape.replace('%', "\\u00").into_bytes()));
        ways.extend(escapes.map(String::into_bytes));
        ways.push(vec![b'\\', byte]);
    }
    match byte {
        b'+' if is_base64 => ways.push(b"-".into()),
        b'/' if is_base64 => ways.push(b"_".into()),
        b' ' => ways.push(b"+".into()),
        _ => {}
    }
    ways
}

/// The most bytes that `steps` can cover, one after another. `fits` is given how many are covered so far.
fn reach(steps: &[Ways], fits: impl Fn(usize, &[u8]) -> bool) -> Option<usize> {
    let mut reached = vec![0];
    for ways in steps {
        let onward = |&at: &usize| {
            let fitting = ways.iter().filter(|way| fits(at, way));
            fitting.map(|way| at + way.len()).collect::<Vec<_>>()
        };
        reached = reached.iter().flat_map(onward).collect();
        reached.sort_unstable();
        reached.dedup();
        reached.first()?;
    }
    reached.pop()
}

impl Form {
    fn of(text: &[u8], is_base64: bool) -> Form {
        let run_at = |at: usize| {
            let rest = text[at..].iter().take(MAX_ANCHOR_BYTES);
            rest.take_while(|byte| byte.is_ascii_alphanumeric()).count()
        };
        // The last of the longest, since many tokens begin alike.
        let start = (0..text.len()).max_by_key(|at| run_at(*at)).unwrap_or_default();
        let end = start + run_at(start);
        let ways = |byte: &u8| ways(*byte, is_base64);
        Form {
            anchor: Finder::new(&text[start..end]).into_owned(),
            before: text[..start].iter().rev().map(ways).collect(),
            after: text[end..].iter().map(ways).collect(),
        }
    }

    fn longest(&self) -> usize {
        let most = |ways: &Ways| if ways.len() > 1 { LONGEST_ESCAPE } else { 1 };
        self.anchor.needle().len() + self.before.iter().chain(&self.after).map(most).sum::<usize>()
    }

    /// The whole of this form, if it surrounds an anchor at `start`.
    fn around(&self, text: &[u8], start: usize, same: Same) -> Option<Range<usize>> {
        let end = start + self.anchor.needle().len();
        let is_at =
            |at: usize, way: &[u8]| text.get(at..at + way.len()).is_some_and(|it| same(it, way));
        let before = reach(&self.before, |covered, way| {
            start.checked_sub(covered + way.len()).is_some_and(|at| is_at(at, way))
        })?;
        let after = reach(&self.after, |covered, way| is_at(end + covered, way))?;
        is_at(start, self.anchor.needle()).then(|| start - before..end + after)
    }

    /// Anchors may overlap, as in `aaa`, and only one of them be the right one.
    fn anchors<'a>(&'a self, text: &'a [u8]) -> impl Iterator<Item = usize> + 'a {
        let from = |at: usize| Some(at + self.anchor.find(text.get(at..)?)?);
        std::iter::successors(from(0), move |last| from(last + 1))
    }
}

type Same = fn(&[u8], &[u8]) -> bool;

impl Spellings {
    pub fn of(value: &str) -> Spellings {
        let mut forms = vec![Form::of(value.as_bytes(), false)];
        // In Basic credentials it follows a name of any length, so it can start at three offsets.
        for offset in 0..3 {
            let encoded = BASE64_STANDARD_NO_PAD.encode(" ".repeat(offset) + value);
            let own = &encoded[(offset * 8).div_ceil(6)..(offset + value.len()) * 8 / 6];
            forms.extend((own.len() >= MIN_ENCODED_BYTES).then(|| Form::of(own.as_bytes(), true)));
        }
        let mut alphabet = std::array::from_fn(|byte| (byte as u8).is_ascii_alphanumeric());
        value
            .bytes()
            .chain(USUAL_MARKS.iter().copied())
            .for_each(|it| alphabet[usize::from(it)] = true);
        let longest = forms.iter().map(Form::longest).max().unwrap_or_default();
        Spellings { forms, longest, alphabet }
    }

    pub fn find<'a>(&'a self, text: &'a [u8]) -> impl Iterator<Item = Range<usize>> + 'a {
        self.forms.iter().flat_map(move |form| {
            form.anchors(text).filter_map(move |at| form.around(text, at, |a, b| a == b))
        })
    }

    /// Slow, and only for a short text.
    pub fn is_in_any_case(&self, text: &[u8]) -> bool {
        let is_at = |form: &Form, at| form.around(text, at, <[u8]>::eq_ignore_ascii_case).is_some();
        let could_fit = |form: &&Form| form.anchor.needle().len() <= text.len();
        self.forms.iter().filter(could_fit).any(|form| (0..=text.len()).any(|at| is_at(form, at)))
    }

    /// How many bytes at the end of `data` could be the start of a secret.
    ///
    /// They are not compared with it. If only a true start were held back, a jail that can make the
    /// server send its guesses would learn the secret a byte at a time from where the stream pauses.
    pub fn open_end(&self, data: &[u8]) -> usize {
        let last = data.iter().rev().take(self.longest - 1);
        last.take_while(|&&byte| self.alphabet[usize::from(byte)]).count()
    }
}
