//! `/skilljail off`: a time during which the session's commands and tools have no jail.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct OffPeriod {
    pub(super) since: SystemTime,
    pub(super) length: Duration,
}

impl OffPeriod {
    /// `None` once it is over. A clock that is set back ends it too, and so cannot prolong it.
    pub(super) fn left(&self, now: SystemTime) -> Option<Duration> {
        self.length.checked_sub(now.duration_since(self.since).ok()?).filter(|left| !left.is_zero())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_ends_with_its_time_or_when_the_clock_is_set_back() {
        let at = |seconds| SystemTime::UNIX_EPOCH + Duration::from_secs(seconds);
        let off = OffPeriod { since: at(100), length: Duration::from_secs(60) };
        let left = [99, 100, 159, 160, 999].map(|now| off.left(at(now)).map(|it| it.as_secs()));
        assert_eq!(left, [None, Some(60), Some(1), None, None]);
    }
}
