//! Authentication, for backends whose proxy port other programs on the machine can reach too.

use std::collections::HashMap;
use std::fmt;
use std::net::IpAddr;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use hyper::header::HeaderValue;
use skilljail_core::mutex::held;
use subtle::ConstantTimeEq;

use crate::headers::basic_pair;

const USER: &str = "skilljail";

/// The failures that lock out one address, and for how long.
const PER_ADDRESS: (u32, Duration) = (5, Duration::from_secs(15 * 60));
/// The same from all addresses together, since loopback has millions to rotate through.
const PER_TOKEN: (u32, Duration) = (10, Duration::from_secs(30 * 60));
const MAX_ADDRESSES: usize = 1024;

/// 128 random bits. Clones share one count of failures.
#[derive(Clone)]
pub struct Token {
    password: String,
    failures: Arc<Mutex<Failures>>,
}

#[derive(Default)]
struct Failures {
    by_address: HashMap<Option<IpAddr>, Count>,
    all: Count,
}

#[derive(Default)]
struct Count {
    failed: u32,
    locked_until: Option<Instant>,
}

/// The client is never told which.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rejection {
    /// No guess was judged: there was none, as git and browsers begin, or a lockout is in force.
    Unjudged,
    Wrong,
    /// Wrong, and a lockout starts with it.
    WrongOnceTooOften,
}

impl Token {
    /// For a password that a backend has drawn, and given to its jail.
    pub fn with_password(password: String) -> Token {
        Token { password, failures: Arc::default() }
    }

    pub(crate) fn check(
        &self,
        offered: Option<&HeaderValue>,
        from: Option<IpAddr>,
        now: Instant,
    ) -> Result<(), Rejection> {
        let mut failures = held(&self.failures);
        let Failures { by_address, all } = &mut *failures;
        // A lockout refuses the right token too, or guessing could simply go on.
        let is_locked =
            all.is_locked(now) || by_address.get(&from).is_some_and(|own| own.is_locked(now));
        let offered = offered.filter(|_| !is_locked).ok_or(Rejection::Unjudged)?;

        let expected = format!("{USER}:{}", self.password);
        if basic_pair(offered).is_some_and(|pair| pair.ct_eq(expected.as_bytes()).into()) {
            by_address.remove(&from);
            *all = Count::default();
            return Ok(());
        }
        if by_address.len() >= MAX_ADDRESSES {
            by_address.retain(|_, count| count.is_locked(now));
        }
        let locks =
            [by_address.entry(from).or_default().fail(PER_ADDRESS, now), all.fail(PER_TOKEN, now)];
        Err(if locks.contains(&true) { Rejection::WrongOnceTooOften } else { Rejection::Wrong })
    }
}

impl Count {
    fn is_locked(&self, now: Instant) -> bool {
        self.locked_until.is_some_and(|until| now < until)
    }

    /// Whether this failure starts a lockout.
    fn fail(&mut self, (most, lockout): (u32, Duration), now: Instant) -> bool {
        self.failed = (self.failed + 1) % most;
        self.locked_until = (self.failed == 0).then(|| now + lockout);
        self.failed == 0
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Token").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::headers::basic;

    /// Returns whether a try, right or wrong, from 127.0.0.`host` at some minute, is let in.
    fn door() -> impl Fn(bool, u8, u64) -> bool {
        let (token, start) = (Token::with_password("right".into()), Instant::now());
        move |is_right, host, minute| {
            let password = if is_right { "right" } else { "guess" };
            let offered = basic(format!("{USER}:{password}").as_bytes());
            let now = start + Duration::from_secs(minute * 60);
            token.check(Some(&offered), Some([127, 0, 0, host].into()), now).is_ok()
        }
    }

    #[test]
    fn five_failures_lock_out_their_address_for_fifteen_minutes() {
        let enters = door();
        (0..5).for_each(|_| assert!(!enters(false, 1, 0)));
        assert!(enters(true, 2, 0));
        assert!(!enters(true, 1, 14));
        assert!(enters(true, 1, 15));
    }

    #[test]
    fn ten_failures_from_any_addresses_lock_out_all_for_thirty_minutes() {
        let enters = door();
        (1..=10).for_each(|host| assert!(!enters(false, host, 0)));
        assert!(!enters(true, 11, 29));
        assert!(enters(true, 11, 30));
    }

    #[test]
    fn a_success_resets_both_counts() {
        let enters = door();
        for _ in 0..4 {
            (0..4).for_each(|_| assert!(!enters(false, 1, 0)));
            assert!(enters(true, 1, 0));
        }
    }
}
