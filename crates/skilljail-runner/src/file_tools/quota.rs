//! How much, and how fast, the file tools may be used.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use skilljail_core::policy::Access;
use skilljail_mcp::MAX_FILE_BYTES;

const MAX_WRITTEN_BYTES: u64 = 500 << 20;
/// The most calls in a window of so many seconds, and that window's name. No flag changes these.
const RATES: [(usize, u64, &str); 2] = [(300, 60, "minute"), (10, 1, "second")];

#[derive(Debug, PartialEq, thiserror::Error)]
pub(super) enum QuotaError {
    #[error("rate limit reached, {max} calls a {unit}; try again in {wait} s")]
    Rate { max: usize, unit: &'static str, wait: u64 },
    #[error(
        "{access} limit reached, {max}/{max}; start the server again, or with a higher --max-{access}s"
    )]
    Calls { access: Access, max: u64 },
    #[error("{0} bytes is past the limit of 10 MiB for one file")]
    FileSize(u64),
    #[error("the limit of 500 MiB written in all is reached; start the server again")]
    Written,
}

pub struct Quota {
    /// The calls that have been made, and the most that may be.
    reads: (u64, u64),
    writes: (u64, u64),
    written: u64,
    /// When the recent calls came, the latest first.
    calls: VecDeque<Instant>,
}

impl Quota {
    pub fn new(reads: u64, writes: u64) -> Self {
        Self { reads: (0, reads), writes: (0, writes), written: 0, calls: VecDeque::new() }
    }

    /// Counts a call against the rates, whatever becomes of it.
    pub(super) fn check_rate(&mut self, now: Instant) -> Result<(), QuotaError> {
        for (max, seconds, unit) in RATES {
            let window = Duration::from_secs(seconds);
            if let Some(oldest) = self.calls.get(max - 1).filter(|at| now - **at < window) {
                let wait = (window - (now - *oldest)).as_secs() + 1;
                return Err(QuotaError::Rate { max, unit, wait });
            }
        }
        self.calls.push_front(now);
        self.calls.truncate(RATES[0].0);
        Ok(())
    }

    pub(super) fn used(&self, access: Access) -> u64 {
        if access == Access::Read { self.reads.0 } else { self.writes.0 }
    }

    /// Counts a call that is otherwise allowed, with the size of its file.
    pub(super) fn spend(&mut self, access: Access, bytes: u64) -> Result<(), QuotaError> {
        let ((used, max), written) = match access {
            Access::Read => (&mut self.reads, 0),
            Access::Write => (&mut self.writes, bytes),
        };
        if used >= max {
            return Err(QuotaError::Calls { access, max: *max });
        }
        if bytes > MAX_FILE_BYTES {
            return Err(QuotaError::FileSize(bytes));
        }
        if self.written + written > MAX_WRITTEN_BYTES {
            return Err(QuotaError::Written);
        }
        *used += 1;
        self.written += written;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ten_calls_pass_in_a_second_and_three_hundred_in_a_minute() {
        let (mut quota, start) = (Quota::new(0, 0), Instant::now());
        let mut passed_at = |second| {
            let now = start + Duration::from_secs(second);
            (0..25).filter(|_| quota.check_rate(now).is_ok()).count()
        };
        let passed: Vec<_> = (0..61).map(&mut passed_at).collect();
        assert_eq!(passed, [&[10; 30][..], &[0; 30], &[10]].concat());
    }

    #[test]
    fn writes_stop_at_the_total_size_and_reads_go_on() {
        let mut quota = Quota::new(500, 100);
        let passed = (0..60).filter(|_| quota.spend(Access::Write, MAX_FILE_BYTES).is_ok());
        assert_eq!(passed.count(), 50);
        assert_eq!(quota.spend(Access::Read, MAX_FILE_BYTES), Ok(()));
    }
}
