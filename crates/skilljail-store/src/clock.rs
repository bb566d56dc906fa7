//! The time by which stored data expires: the wall clock, less what it has lately jumped ahead.
//!
//! A wrong clock would otherwise make every log and journal look old at once. A jump is time that
//! the machine's uptime does not account for. It is believed only once it has lasted for a week.

use std::fs;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::{Store, stored};

const FILE: &str = "clock.json";
/// The directory's mtime is that of the first audit log, which stands in for a missing reading.
const OLDEST_DIR: &str = "audit-keys";
const HOUR: u64 = 60 * 60;
/// How far the clock may run ahead of the uptime, within one boot.
const MAX_DRIFT: u64 = HOUR;
/// Across a reboot nothing tells a jump from time switched off, so only this much passes as that.
const MAX_TIME_OFF: u64 = 24 * HOUR;
const PROBATION: u64 = 7 * 24 * HOUR;

/// All times are in seconds, and those of the wall clock count from the Unix epoch.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Reading {
    wall: u64,
    /// Linux's boot ID, and the uptime, which includes time suspended.
    boot: Option<(String, u64)>,
    /// Those that are not believed yet.
    jumps: Vec<Jump>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Jump {
    seconds: u64,
    /// The wall clock when it was noticed, moved on by each later jump.
    noticed: u64,
}

fn epoch_seconds(time: SystemTime) -> u64 {
    time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, |since| since.as_secs())
}

fn current_boot() -> Option<(String, u64)> {
    let id = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    let uptime = fs::read_to_string("/proc/uptime").ok()?.split('.').next()?.parse().ok()?;
    Some((id.trim().into(), uptime))
}

impl Reading {
    /// The reading that follows this one.
    fn next(&self, wall: u64, boot: Option<(String, u64)>) -> Self {
        let (passed, tolerance) = match (&self.boot, &boot) {
            (Some((old, then)), Some((new, now))) if old == new => {
                (now.saturating_sub(*then), MAX_DRIFT)
            }
            (_, boot) => (boot.as_ref().map_or(0, |(_, uptime)| *uptime), MAX_TIME_OFF),
        };
        let (seconds, mut jumps) =
            (wall.saturating_sub(self.wall).saturating_sub(passed), self.jumps.clone());
        if seconds > tolerance {
            jumps.iter_mut().for_each(|jump| jump.noticed = jump.noticed.saturating_add(seconds));
            jumps.push(Jump { seconds, noticed: wall });
        }
        // A clock that has been set back past the middle of a jump has been corrected.
        let is_corrected = |jump: &Jump| wall < jump.noticed.saturating_sub(jump.seconds / 2);
        jumps.retain(|jump| !is_corrected(jump) && wall.saturating_sub(jump.noticed) < PROBATION);
        Self { wall, boot, jumps }
    }

    fn doubted(&self) -> u64 {
        self.jumps.iter().map(|jump| jump.seconds).fold(0, u64::saturating_add).min(self.wall)
    }
}

impl Store<'_> {
    /// The time against which the age of stored data is measured.
    pub(crate) fn retention_clock(&self) -> SystemTime {
        let (file, now) = (self.path(FILE), SystemTime::now());
        let saved: Option<Reading> = stored::load(&file, "remove it").ok().flatten();
        let last = saved.clone().unwrap_or_else(|| {
            let oldest = self.path(OLDEST_DIR).metadata().and_then(|dir| dir.modified());
            Reading { wall: epoch_seconds(oldest.unwrap_or(now)), ..Reading::default() }
        });
        let reading = last.next(epoch_seconds(now), current_boot());
        let is_recent =
            |it: Reading| it.jumps == reading.jumps && it.wall.abs_diff(reading.wall) < HOUR;
        if !saved.is_some_and(is_recent) && self.machine.state.exists() {
            let _ = stored::save(&file, &reading);
        }
        now - Duration::from_secs(reading.doubted())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DAY: u64 = 24 * HOUR;
    const START: u64 = 20_000 * DAY;

    /// The days that are doubted after each of `steps`: a day on the wall clock, a boot and its uptime.
    fn doubted_days(steps: &[(u64, &str, u64)]) -> Vec<u64> {
        let mut reading = Reading { wall: START, boot: Some(("a".into(), 0)), jumps: Vec::new() };
        let step = |&(day, boot, uptime): &(u64, &str, u64)| {
            reading = reading.next(START + day * DAY, Some((boot.into(), uptime * DAY)));
            reading.doubted() / DAY
        };
        steps.iter().map(step).collect()
    }

    #[test]
    fn time_that_the_uptime_accounts_for_is_believed_at_once() {
        assert_eq!(doubted_days(&[(100, "a", 100), (101, "b", 0), (131, "c", 30)]), [0, 0, 0]);
    }

    #[test]
    fn a_jump_is_believed_after_a_week_and_forgotten_when_it_is_corrected() {
        assert_eq!(doubted_days(&[(365, "a", 0), (371, "a", 6), (372, "a", 7)]), [365, 365, 0]);
        assert_eq!(doubted_days(&[(365, "b", 0), (1, "b", 1)]), [365, 0]);
    }

    #[test]
    fn a_second_jump_does_not_age_the_first() {
        assert_eq!(doubted_days(&[(365, "a", 0), (730, "a", 0)]), [365, 730]);
    }
}
