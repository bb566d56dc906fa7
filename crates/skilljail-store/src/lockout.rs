//! Bad tickets in a row, and how long they shut a session's runner.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

/// After this many failures, this many minutes.
const PENALTIES: [(u32, u64); 2] = [(10, 30), (5, 15)];

/// A good ticket sets it back to the default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Lockout {
    failures: u32,
    until: Option<SystemTime>,
}

impl Lockout {
    pub fn left(&self, now: SystemTime) -> Option<Duration> {
        self.until?.duration_since(now).ok()
    }

    pub(crate) fn fail(&mut self, now: SystemTime) {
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
        let (mut lockout, now) = (Lockout::default(), SystemTime::now());
        for minutes in [0, 0, 0, 0, 15, 15, 15, 15, 15, 30, 30] {
            lockout.fail(now);
            assert_eq!(lockout.left(now).unwrap_or_default().as_secs(), minutes * 60);
        }
        assert_eq!(lockout.left(now + Duration::from_secs(30 * 60 + 1)), None);
    }
}
