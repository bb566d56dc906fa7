//! Rate limit on guessing a ticket's token: repeated failures lock a session's commands out.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

/// Each row is a number of consecutive failures, and the minutes of lockout that it costs.
const PENALTIES: [(u32, u64); 2] = [(10, 30), (5, 15)];

/// A valid token resets the count, unless the session is locked out at the time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Lockout {
    failures: u32,
    until: Option<SystemTime>,
}

impl Lockout {
    /// `None` unless the session is locked out.
    pub fn left(&self, now: SystemTime) -> Option<Duration> {
        self.until?.duration_since(now).ok()
    }

    pub(super) fn fail(&mut self, now: SystemTime) {
        self.failures = self.failures.saturating_add(1);
        let penalty = PENALTIES.iter().find(|(failures, _)| self.failures >= *failures);
        self.until = penalty.map(|(_, minutes)| now + Duration::from_secs(minutes * 60));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn five_failures_cost_fifteen_minutes_and_ten_cost_thirty() {
        let (mut lockout, now) = (Lockout::default(), SystemTime::UNIX_EPOCH);
        for minutes in [0, 0, 0, 0, 15, 15, 15, 15, 15, 30, 30] {
            lockout.fail(now);
            assert_eq!(lockout.left(now).unwrap_or_default().as_secs(), minutes * 60);
        }
        assert_eq!(lockout.left(now + Duration::from_secs(30 * 60 + 1)), None);
    }
}
