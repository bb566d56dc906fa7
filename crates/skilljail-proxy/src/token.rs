//! Proxy authentication with a lockout, for backends whose proxy port other local programs can
//! reach.

use std::collections::HashMap;
use std::fmt;
use std::net::IpAddr;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use hyper::header::HeaderValue;
use skilljail_core::mutex::lock_ignoring_poison;
use subtle::ConstantTimeEq;

use crate::headers::decode_basic;

const USER: &str = "skilljail";

/// How many failures lock out one client address, and for how long.
const PER_ADDRESS: (u32, Duration) = (5, Duration::from_secs(15 * 60));
/// The same for all addresses together, since a client can rotate through all of `127.0.0.0/8`.
const PER_TOKEN: (u32, Duration) = (10, Duration::from_secs(30 * 60));
const MAX_ADDRESSES: usize = 1024;

/// The proxy's password. Clones share one count of failures.
#[derive(Clone)]
pub struct Token {
    password: String,
    failures: Arc<Mutex<Failures>>,
}

#[derive(Default)]
struct Failures {
    by_address: HashMap<Option<IpAddr>, FailureCount>,
    all: FailureCount,
}

#[derive(Default)]
struct FailureCount {
    failed: u32,
    locked_until: Option<Instant>,
}

/// Why authentication failed. The client gets the same 407 for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rejection {
    /// No password was compared: a lockout is in force, or the request had none, like the first
    /// request of git or a browser.
    NotCompared,
    Wrong,
    /// The password was wrong, and this failure starts a lockout.
    StartsLockout,
}

impl Token {
    /// `password` is the random one that the backend generated and gave to its jail.
    pub fn with_password(password: String) -> Token {
        Token { password, failures: Arc::default() }
    }

    pub(crate) fn check(
        &self,
        offered: Option<&HeaderValue>,
        from: Option<IpAddr>,
        now: Instant,
    ) -> Result<(), Rejection> {
        let mut failures = lock_ignoring_poison(&self.failures);
        let Failures { by_address, all } = &mut *failures;
        // A lockout refuses the right token too, or guessing could simply go on.
        let is_locked =
            all.is_locked(now) || by_address.get(&from).is_some_and(|own| own.is_locked(now));
        let offered = offered.filter(|_| !is_locked).ok_or(Rejection::NotCompared)?;

        let expected = format!("{USER}:{}", self.password);
        if decode_basic(offered).is_some_and(|pair| pair.ct_eq(expected.as_bytes()).into()) {
            by_address.remove(&from);
            *all = FailureCount::default();
            return Ok(());
        }
        if by_address.len() >= MAX_ADDRESSES {
            by_address.retain(|_, count| count.is_locked(now));
        }
        let locks =
            [by_address.entry(from).or_default().fail(PER_ADDRESS, now), all.fail(PER_TOKEN, now)];
        Err(if locks.contains(&true) { Rejection::StartsLockout } else { Rejection::Wrong })
    }
}

impl FailureCount {
    fn is_locked(&self, now: Instant) -> bool {
        self.locked_until.is_some_and(|until| now < until)
    }

    /// Counts one failure, and returns whether it starts a lockout.
    fn fail(&mut self, (max, lockout): (u32, Duration), now: Instant) -> bool {
        self.failed = (self.failed + 1) % max;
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
    use crate::headers::encode_basic;

    /// A function that offers the right or a wrong password from 127.0.0.`host` at a given minute,
    /// and returns whether it is accepted.
    fn authenticator() -> impl Fn(bool, u8, u64) -> bool {
        let (token, start) = (Token::with_password("right".into()), Instant::now());
        move |is_right, host, minute| {
            let password = if is_right { "right" } else { "guess" };
            let offered = encode_basic(format!("{USER}:{password}").as_bytes());
            let now = start + Duration::from_secs(minute * 60);
            token.check(Some(&offered), Some([127, 0, 0, host].into()), now).is_ok()
        }
    }

    #[test]
    fn five_failures_lock_out_their_address_for_fifteen_minutes() {
        let accepts = authenticator();
        (0..5).for_each(|_| assert!(!accepts(false, 1, 0)));
        assert!(accepts(true, 2, 0));
        assert!(!accepts(true, 1, 14));
        assert!(accepts(true, 1, 15));
    }

    #[test]
    fn ten_failures_from_any_addresses_lock_out_all_for_thirty_minutes() {
        let accepts = authenticator();
        (1..=10).for_each(|host| assert!(!accepts(false, host, 0)));
        assert!(!accepts(true, 11, 29));
        assert!(accepts(true, 11, 30));
    }

    #[test]
    fn a_success_resets_both_counts() {
        let accepts = authenticator();
        for _ in 0..4 {
            (0..4).for_each(|_| assert!(!accepts(false, 1, 0)));
            assert!(accepts(true, 1, 0));
        }
    }
}
