//! What a jail uses, judged from one look at its processes to the next.

use std::collections::VecDeque;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use skilljail_core::backend::Backend;
use skilljail_core::manifest::{Limit, UNLIMITED};
use skilljail_jail::{Plan, Source};
use skilljail_store::allowance::Allowance;

use super::tree::{Members, Process};

const SOONEST: Duration = Duration::from_millis(10);
pub const LATEST: Duration = Duration::from_millis(250);
/// Short enough that a throttled program seems slow, and not stuck.
const THROTTLE_PERIOD: Duration = Duration::from_millis(50);
/// A child that is reaped during a look can be counted twice, so a debt is not believed beyond this.
const MAX_REST: Duration = Duration::from_secs(5);
/// About the most that a machine can use up in a second.
const PACE: [(Limit, u64); 3] =
    [(Limit::Memory, 8 << 30), (Limit::Processes, 30_000), (Limit::Written, 4 << 30)];
const MAX_SEARCHED: usize = 100_000;

pub struct Meter {
    pub allowance: Allowance,
    /// The host sees a kernel's processes, which say nothing of how many run on it.
    pub is_opaque: bool,
    /// The jail's filesystems in memory, which no process is charged for.
    in_memory: Vec<PathBuf>,
    /// Where on the host it can write.
    on_disk: Vec<PathBuf>,
    /// The latest measure of each of [`PACE`].
    used: [u64; 3],
    /// Written by the processes that init has reaped.
    reaped: u64,
    to_disk: u64,
    to_memory: u64,
    /// The session's total, and how much of this jail's writing that total includes.
    booked: (u64, u64),
    cpu: Option<(Instant, Duration)>,
    /// Seconds for which the jail must rest to be back within its share.
    debt: f64,
}

impl Meter {
    pub fn new(allowance: Allowance, plan: &Plan) -> Self {
        let (mut in_memory, mut on_disk) = (Vec::new(), Vec::new());
        let is_opaque = plan.walls.backend == Backend::Gvisor;
        let has_own_mounts = plan.walls.has_namespaces() && !is_opaque;
        for mount in plan.mounts.iter().filter(|mount| mount.writable) {
            match &mount.source {
                Source::Memory if has_own_mounts => in_memory.push(mount.at.to_path_buf()),
                Source::Host => on_disk.push(mount.at.to_path_buf()),
                Source::Private(folder) => on_disk.push(folder.clone()),
                Source::Memory => {
                    let real = plan.places.as_ref().and_then(|places| places.behind(&mount.at));
                    on_disk.extend(real.map(|real| real.to_path_buf()));
                }
                Source::Mask { .. } => {}
            }
        }
        let (used, booked, cpu, debt) = Default::default();
        Self {
            allowance,
            is_opaque,
            in_memory,
            on_disk,
            used,
            reaped: 0,
            to_disk: 0,
            to_memory: 0,
            booked,
            cpu,
            debt,
        }
    }

    /// Returns a limit that the jail is over.
    pub fn measure(&mut self, jailed: &[Process]) -> Option<Limit> {
        let sum = |amount: fn(&Process) -> u64| jailed.iter().map(amount).sum::<u64>();
        self.used[1] = if self.is_opaque { 0 } else { sum(|process| process.threads) };
        if self.used[1] > self.allowance.of(Limit::Processes) {
            return Some(Limit::Processes);
        }
        let held = |mount: &PathBuf| jailed.iter().find_map(|process| process.held_at(mount));
        let held: u64 = self.in_memory.iter().filter_map(held).sum();
        // Parents are read first, so a child that is reaped meanwhile is late, and never counted twice.
        self.to_disk = self.to_disk.max(self.reaped + sum(Process::written));
        self.to_memory = self.to_memory.max(held);
        self.used[2] = self.total_written();
        self.used[0] = held + sum(|process| process.resident);
        if self.used[0] > self.allowance.of(Limit::Memory) {
            self.used[0] = held + sum(Process::memory);
        }
        if self.is_opaque {
            // gVisor keeps the jail's memory in one such file, and maps only parts of it at a time.
            self.used[0] = jailed.iter().map(Process::largest_memfd).fold(self.used[0], u64::max);
        }
        let limits = PACE.iter().map(|(limit, _)| *limit).zip(self.used);
        limits
            .into_iter()
            .find(|(limit, used)| *used > self.allowance.of(*limit))
            .map(|over| over.0)
    }

    /// How long the jail can be left alone: until it could have reached a limit.
    pub fn patience(&self) -> Duration {
        let until_reached = PACE.iter().zip(self.used).map(|(&(limit, pace), used)| {
            let seconds = self.allowance.of(limit).saturating_sub(used) as f64 / pace as f64;
            Duration::from_secs_f64(seconds.min(1.0))
        });
        let is_throttled = self.allowance.of(Limit::Cpu) != UNLIMITED;
        let latest = if is_throttled { THROTTLE_PERIOD } else { LATEST };
        until_reached.fold(latest, Duration::min).max(SOONEST)
    }

    /// How long the jail must now stand still to keep to its share of the cores.
    pub fn rest(&mut self, members: &Members, now: Instant) -> Duration {
        let cores = self.allowance.of(Limit::Cpu) as f64 / 1000.0;
        let used = members.all().map(|process| process.cpu).sum();
        if let Some((then, before)) = self.cpu.replace((now, used)) {
            let owed =
                used.saturating_sub(before).as_secs_f64() / cores - (now - then).as_secs_f64();
            self.debt =
                (self.debt + owed).clamp(-THROTTLE_PERIOD.as_secs_f64(), MAX_REST.as_secs_f64());
        }
        Duration::from_secs_f64(self.debt.max(0.0))
    }

    pub fn note_reaped(&mut self, written: u64) {
        self.reaped = written;
        self.to_disk = self.to_disk.max(written);
    }

    /// By this jail alone.
    pub fn written(&self) -> u64 {
        self.to_disk + self.to_memory
    }

    fn total_written(&self) -> u64 {
        self.booked.0 + self.written() - self.booked.1
    }

    pub fn has_written_too_much(&self) -> bool {
        self.total_written() > self.allowance.of(Limit::Written)
    }

    pub fn note_session_total(&mut self, written: u64) {
        self.booked.0 = self.booked.0.max(written);
    }

    /// What the session's total lacks, once that is enough to be worth a change to the ledger.
    pub fn book(&mut self) -> u64 {
        let unbooked = self.written() - self.booked.1;
        if unbooked < self.allowance.of(Limit::Written) / 1000 && !self.has_written_too_much() {
            return 0;
        }
        self.booked = (self.total_written(), self.written());
        unbooked
    }

    /// The kernel tells only the writer that a file is full, so its exact size is the sign.
    pub fn has_filled_file_since(&self, since: SystemTime) -> bool {
        // A file's clock is coarser than ours.
        let (full, since) = (self.allowance.of(Limit::FileSize), since - SOONEST);
        let mut pending = VecDeque::from(self.on_disk.clone());
        for _ in 0..MAX_SEARCHED {
            let Some(path) = pending.pop_front() else { break };
            let Ok(found) = path.symlink_metadata() else { continue };
            if found.is_dir() && pending.len() < MAX_SEARCHED {
                pending.extend(skilljail_core::input::entries(path));
            } else if found.size() == full && found.modified().is_ok_and(|time| time >= since) {
                return true;
            }
        }
        false
    }
}
