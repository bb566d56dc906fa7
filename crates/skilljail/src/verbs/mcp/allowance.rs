//! How much, and how fast, the file tools may be used.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use skilljail_core::policy::Access;
use skilljail_mcp::MAX_FILE_BYTES;

const MAX_WRITTEN_BYTES: u64 = 500 << 20;
/// Calls, in so many seconds. No flag changes these.
const RATES: [(usize, u64, &str); 2] = [(300, 60, "minute"), (10, 1, "second")];

pub struct Allowance {
    /// Used and allowed.
    reads: (u64, u64),
    writes: (u64, u64),
    written: u64,
    /// The latest first.
    calls: VecDeque<Instant>,
}

impl Allowance {
    pub fn new(reads: u64, writes: u64) -> Self {
        Self { reads: (0, reads), writes: (0, writes), written: 0, calls: VecDeque::new() }
    }

    /// Counts a call against the rates, whatever becomes of it.
    pub fn pace(&mut self, now: Instant) -> Result<(), String> {
        for (most, seconds, unit) in RATES {
            let window = Duration::from_secs(seconds);
            if let Some(oldest) = self.calls.get(most - 1).filter(|at| now - **at < window) {
                let wait = (window - (now - *oldest)).as_secs() + 1;
                return Err(format!(
                    "rate limit reached, {most} calls a {unit}; try again in {wait} s"
                ));
            }
        }
        self.calls.push_front(now);
        self.calls.truncate(RATES[0].0);
        Ok(())
    }

    pub fn used(&self, access: Access) -> u64 {
        if access == Access::Read { self.reads.0 } else { self.writes.0 }
    }

    /// Counts a call that is otherwise allowed, with the size of its file.
    pub fn spend(&mut self, access: Access, bytes: u64) -> Result<(), String> {
        let ((used, most), written) = match access {
            Access::Read => (&mut self.reads, 0),
            Access::Write => (&mut self.writes, bytes),
        };
        if used >= most {
            return Err(format!(
                "{access} limit reached, {used}/{most}; start the server again, or with a higher --max-{access}s"
            ));
        }
        if bytes > MAX_FILE_BYTES {
            return Err(format!("{bytes} bytes is past the limit of 10 MiB for one file"));
        }
        if self.written + written > MAX_WRITTEN_BYTES {
            return Err(
                "the limit of 500 MiB written in all is reached; start the server again".into()
            );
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
        let (mut allowance, start) = (Allowance::new(0, 0), Instant::now());
        let mut passed_at = |second| {
            let now = start + Duration::from_secs(second);
            (0..25).filter(|_| allowance.pace(now).is_ok()).count()
        };
        let passed: Vec<_> = (0..61).map(&mut passed_at).collect();
        assert_eq!(passed, [&[10; 30][..], &[0; 30], &[10]].concat());
    }

    #[test]
    fn writes_stop_at_the_total_size_and_reads_go_on() {
        let mut allowance = Allowance::new(500, 100);
        let passed = (0..60).filter(|_| allowance.spend(Access::Write, MAX_FILE_BYTES).is_ok());
        assert_eq!(passed.count(), 50);
        assert_eq!(allowance.spend(Access::Read, MAX_FILE_BYTES), Ok(()));
    }
}
