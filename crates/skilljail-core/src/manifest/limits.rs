//! Resource limits, as a manifest or the user's settings write them: their keys, units and syntax.

use std::time::Duration;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::text::{printable, suggest};

/// The amount that `none` stands for.
pub const UNLIMITED: u64 = u64::MAX;
/// Far above any real amount, and far enough below [`UNLIMITED`] that sums of them cannot overflow.
const MAX_AMOUNT: f64 = (1u64 << 53) as f64;
const SIZES: [(&str, u64); 4] = [("T", 1 << 40), ("G", 1 << 30), ("M", 1 << 20), ("K", 1 << 10)];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    /// In milliseconds.
    Duration,
    /// In bytes, as are the other sizes.
    Memory,
    /// In thousandths of a core.
    Cpu,
    Processes,
    FileSize,
    /// The total size of what is written.
    Written,
    Reads,
    Writes,
}

impl Limit {
    /// Each limit with its key, and what a value of it looks like.
    const ALL: [(Self, &str, &str); 8] = [
        (Self::Duration, "duration", "a time such as 90s, 10m or 2h"),
        (Self::Memory, "memory", "a size such as 512M or 4G"),
        (Self::Cpu, "cpu", "a number of cores such as 2 or 0.5, from 0.01"),
        (Self::Processes, "processes", "a count from 1, such as 256"),
        (Self::FileSize, "file_size", "a size such as 10M or 2G"),
        (Self::Written, "written", "a size such as 500M or 20G"),
        (Self::Reads, "reads", "a count such as 500"),
        (Self::Writes, "writes", "a count such as 100"),
    ];

    pub fn all() -> [Self; 8] {
        Self::ALL.map(|(limit, ..)| limit)
    }

    pub fn keys() -> [&'static str; 8] {
        Self::ALL.map(|(_, key, _)| key)
    }

    pub fn key(self) -> &'static str {
        Self::ALL[self as usize].1
    }

    /// What a valid value looks like, for error messages.
    pub(super) fn syntax(self) -> &'static str {
        Self::ALL[self as usize].2
    }

    /// The amount in `text`, in this limit's unit.
    pub fn parse(self, text: &str) -> Option<u64> {
        let scaled = |number: &str, unit: u64| {
            let is_plain = number.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
            let amount = (number.parse::<f64>().ok()? * unit as f64).round();
            (is_plain && amount <= MAX_AMOUNT).then_some(amount as u64)
        };
        let count = |text: &str| scaled(text, 1).filter(|_| !text.contains('.'));
        let (amount, min) = match self {
            _ if text.eq_ignore_ascii_case("none") => return Some(UNLIMITED),
            Self::Duration => {
                let millis = || count(&parse_duration(text)?.as_millis().to_string());
                (scaled(text, 1000).or_else(millis), 1)
            }
            Self::Cpu => (scaled(text, 1000), 10),
            Self::Processes => (count(text), 1),
            Self::Reads | Self::Writes => (count(text), 0),
            Self::Memory | Self::FileSize | Self::Written => {
                let upper = text.to_ascii_uppercase();
                let bare = upper.strip_suffix("IB").or(upper.strip_suffix('B')).unwrap_or(&upper);
                let sized =
                    |&(name, unit): &(&str, u64)| scaled(bare.strip_suffix(name)?.trim_end(), unit);
                (SIZES.iter().find_map(sized).or_else(|| count(bare)), 1)
            }
        };
        amount.filter(|amount| *amount >= min)
    }

    /// `amount` as text that [`Self::parse`] reads back.
    pub fn show(self, amount: u64) -> String {
        match self {
            _ if amount == UNLIMITED => "none".into(),
            Self::Duration => humantime::format_duration(Duration::from_millis(amount)).to_string(),
            Self::Cpu => (amount as f64 / 1000.0).to_string(),
            Self::Processes | Self::Reads | Self::Writes => amount.to_string(),
            Self::Memory | Self::FileSize | Self::Written => {
                let whole = SIZES.iter().find(|(_, unit)| amount.is_multiple_of(*unit));
                whole.map_or(amount.to_string(), |(name, unit)| format!("{}{name}", amount / unit))
            }
        }
    }
}

/// Parses a time such as `1h 30m`. `humantime` panics if the sum overflows a `u64` of seconds, so
/// long numbers and long texts are refused first.
pub fn parse_duration(text: &str) -> Option<Duration> {
    let is_short = |number: &str| number.matches(|c: char| c.is_ascii_digit()).count() <= 10;
    let is_bounded = text.len() <= 64 && text.split(char::is_alphabetic).all(is_short);
    is_bounded.then(|| humantime::parse_duration(text).ok())?
}

/// The limits that one file sets, indexed by [`Limit`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Limits(pub(super) [Option<u64>; 8]);

impl Limits {
    pub fn get(&self, limit: Limit) -> Option<u64> {
        self.0[limit as usize]
    }

    /// Sets `limit`, unless it is set.
    pub fn set_default(&mut self, limit: Limit, amount: u64) {
        self.0[limit as usize].get_or_insert(amount);
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Each key that is set, with its amount as text.
    pub fn shown(self) -> impl Iterator<Item = (&'static str, String)> {
        let show = move |limit: Limit| Some((limit.key(), limit.show(self.get(limit)?)));
        Limit::all().into_iter().filter_map(show)
    }
}

impl Serialize for Limits {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.shown())
    }
}

impl<'de> Deserialize<'de> for Limits {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut limits = Self::default();
        for (key, value) in serde_json::Map::deserialize(deserializer)? {
            let Some(limit) = Limit::all().into_iter().find(|limit| limit.key() == key) else {
                let hint = suggest(&key, &Limit::keys());
                return Err(Error::custom(format!("unknown limit `{}` ({hint})", printable(key))));
            };
            let text = value.as_str().map_or_else(|| value.to_string(), String::from);
            let refusal = || Error::custom(format!("`limits.{key}` is not {}", limit.syntax()));
            limits.0[limit as usize] = Some(limit.parse(text.trim()).ok_or_else(refusal)?);
        }
        Ok(limits)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::manifest::Manifest;

    #[test]
    fn amounts_are_read_in_their_own_units() {
        for (limit, text, amount) in [
            (Limit::Duration, "10m", 600_000),
            (Limit::Duration, "1h 30m", 5_400_000),
            (Limit::Duration, "90", 90_000),
            (Limit::Duration, "none", UNLIMITED),
            (Limit::Memory, "512M", 512 << 20),
            (Limit::Memory, "1.5 GiB", 3 << 29),
            (Limit::FileSize, "10mb", 10 << 20),
            (Limit::Written, "1000", 1000),
            (Limit::Cpu, "0.5", 500),
            (Limit::Writes, "0", 0),
        ] {
            assert_eq!(limit.parse(text), Some(amount), "{text}");
        }
    }

    #[test]
    fn a_bad_amount_is_refused_with_its_line_and_an_example() {
        for limit in Limit::all() {
            for text in ["-1", "lots", "1e3K", "inf", "[1]", "true", "''", "99999999999999999"] {
                let error = Manifest::parse(&format!("limits:\n  {}: {text}", limit.key()));
                let error = error.expect_err(text);
                assert!(error.line == 2 && error.hint().contains("such as"), "{error}");
            }
        }
        for (limit, text) in [(Limit::Duration, "0s"), (Limit::Cpu, "0"), (Limit::Reads, "1.5")] {
            assert_eq!(limit.parse(text), None, "{text}");
        }
    }

    #[test]
    fn what_is_stored_reads_back_the_same_by_either_reader() {
        let text = "limits: {duration: 61500ms, memory: 1.5G, cpu: 0.25, processes: none, file_size: 1025, reads: 0}";
        let manifest = Manifest::parse(text).unwrap();
        let stored = serde_json::to_string(&manifest).unwrap();
        assert_eq!(manifest.limits.shown().count(), 6);
        assert_eq!(serde_json::from_str::<Manifest>(&stored).unwrap(), manifest);
        assert_eq!(Manifest::parse(&stored).unwrap(), manifest);
    }

    #[test]
    fn a_time_too_long_to_count_is_refused_and_the_longest_reads_back() {
        for text in ["18446744073709551615s 1000ms", "1844674407 3709551615s 1000ms"] {
            assert_eq!(Limit::Duration.parse(text), None, "{text}");
        }
        let longest = MAX_AMOUNT as u64 - 1;
        assert_eq!(Limit::Duration.parse(&Limit::Duration.show(longest)), Some(longest));
    }
}
