//! Turns samples of a jail's processes into its use of memory, processes, CPU and written bytes.

use std::collections::VecDeque;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use skilljail_core::backend::Backend;
use skilljail_core::manifest::{Limit, UNLIMITED};
use skilljail_jail::plan::Plan;
use skilljail_jail::{BackendConfig, Source};
use skilljail_store::limits::EffectiveLimits;

use super::process::Process;
use super::process_tree::JailProcesses;

const MIN_SAMPLE_INTERVAL: Duration = Duration::from_millis(10);
pub const MAX_SAMPLE_INTERVAL: Duration = Duration::from_millis(250);
/// Short enough that a throttled program seems slow, and not stuck.
const THROTTLE_PERIOD: Duration = Duration::from_millis(50);
/// The CPU time of a child that is reaped during a scan can be counted twice, so a debt is capped.
const MAX_CPU_DEBT: Duration = Duration::from_secs(5);
/// File times come from the kernel's coarse clock, which can lag by one tick.
const FILE_TIME_SLACK: Duration = Duration::from_millis(10);
const MAX_FILES_SEARCHED: usize = 100_000;

pub struct Meter {
    pub limits: EffectiveLimits,
    /// Under gVisor the host sees only gVisor's own processes, and none of the commands'.
    pub is_gvisor: bool,
    /// The jail's writable tmpfs mounts, whose memory is charged to no process.
    tmpfs_mounts: Vec<PathBuf>,
    /// The host's directories that the jail can write.
    writable_dirs: Vec<PathBuf>,
    latest: Sample,
    /// Bytes written by the processes that init has reaped.
    reaped_written: u64,
    disk_written: u64,
    /// The most that the tmpfs mounts have held.
    tmpfs_written: u64,
    /// The session's total of written bytes, as last known.
    session_written: u64,
    /// How much of this jail's writing `session_written` includes.
    reported_written: u64,
    /// When the CPU time was last read, and what it was.
    last_cpu: Option<(Instant, Duration)>,
    /// Seconds for which the jail must be frozen to get back within its `cpu` limit.
    cpu_debt: f64,
}

#[derive(Clone, Copy, Default)]
struct Sample {
    memory: u64,
    processes: u64,
    written: u64,
}

impl Sample {
    /// Each limit with its usage, and about the most by which a machine can raise that in a second.
    fn by_limit(self) -> [(Limit, u64, u64); 3] {
        [
            (Limit::Memory, self.memory, 8 << 30),
            (Limit::Processes, self.processes, 30_000),
            (Limit::Written, self.written, 4 << 30),
        ]
    }
}

impl Meter {
    pub fn new(limits: EffectiveLimits, backend: &BackendConfig, plan: &Plan) -> Self {
        let (mut tmpfs_mounts, mut writable_dirs) = (Vec::new(), Vec::new());
        let is_gvisor = backend.backend == Backend::Gvisor;
        let has_own_mounts = backend.has_namespaces() && !is_gvisor;
        for mount in plan.mounts.iter().filter(|mount| mount.writable) {
            match &mount.source {
                Source::Memory if has_own_mounts => tmpfs_mounts.push(mount.at.to_path_buf()),
                Source::Host => writable_dirs.push(mount.at.to_path_buf()),
                Source::Private(directory) => writable_dirs.push(directory.clone()),
                Source::Memory => {
                    let real =
                        plan.private_dirs.as_ref().and_then(|dirs| dirs.real_path(&mount.at));
                    writable_dirs.extend(real.map(|real| real.to_path_buf()));
                }
                Source::Mask { .. } => {}
            }
        }
        Self {
            limits,
            is_gvisor,
            tmpfs_mounts,
            writable_dirs,
            latest: Sample::default(),
            reaped_written: 0,
            disk_written: 0,
            tmpfs_written: 0,
            session_written: 0,
            reported_written: 0,
            last_cpu: None,
            cpu_debt: 0.0,
        }
    }

    /// Takes a sample, and returns a limit that the jail exceeds.
    pub fn measure(&mut self, jailed: &[Process]) -> Option<Limit> {
        let sum = |amount: fn(&Process) -> u64| jailed.iter().map(amount).sum::<u64>();
        self.latest.processes = if self.is_gvisor { 0 } else { sum(|process| process.threads) };
        // A fork bomb is stopped before the slower measures, during which it would grow.
        if self.latest.processes > self.limits.of(Limit::Processes) {
            return Some(Limit::Processes);
        }
        let used_by = |mount: &PathBuf| jailed.iter().find_map(|it| it.tmpfs_usage(mount));
        let tmpfs: u64 = self.tmpfs_mounts.iter().filter_map(used_by).sum();
        // Parents are read first, so a child that is reaped meanwhile is counted late, never twice.
        self.disk_written = self.disk_written.max(self.reaped_written + sum(Process::written));
        self.tmpfs_written = self.tmpfs_written.max(tmpfs);
        self.latest.written = self.total_written();

        // RSS is cheap to read and counts shared pages many times, so PSS is read only if it is over.
        let mut memory = tmpfs + sum(|process| process.rss);
        if memory > self.limits.of(Limit::Memory) {
            memory = tmpfs + sum(Process::anonymous_pss);
        }
        if self.is_gvisor {
            // gVisor keeps the jail's memory in one memfd, and maps only parts of it at a time.
            memory = jailed.iter().map(Process::largest_memfd).fold(memory, u64::max);
        }
        self.latest.memory = memory;
        let mut usage = self.latest.by_limit().into_iter();
        usage.find_map(|(limit, used, _)| (used > self.limits.of(limit)).then_some(limit))
    }

    /// How long the next sample can wait: until the jail could have reached a limit.
    pub fn sample_interval(&self) -> Duration {
        let until_reached = self.latest.by_limit().map(|(limit, used, max_per_second)| {
            let seconds = self.limits.of(limit).saturating_sub(used) as f64 / max_per_second as f64;
            Duration::from_secs_f64(seconds.min(1.0))
        });
        let is_throttled = self.limits.of(Limit::Cpu) != UNLIMITED;
        let max = if is_throttled { THROTTLE_PERIOD } else { MAX_SAMPLE_INTERVAL };
        until_reached.into_iter().fold(max, Duration::min).max(MIN_SAMPLE_INTERVAL)
    }

    /// How long the jail must be frozen from `now` to keep to its `cpu` limit.
    pub fn throttle_time(&mut self, processes: &JailProcesses, now: Instant) -> Duration {
        let cores = self.limits.of(Limit::Cpu) as f64 / 1000.0;
        let used = processes.all().map(|process| process.cpu_time).sum();
        if let Some((then, before)) = self.last_cpu.replace((now, used)) {
            let owed =
                used.saturating_sub(before).as_secs_f64() / cores - (now - then).as_secs_f64();
            self.cpu_debt = (self.cpu_debt + owed)
                .clamp(-THROTTLE_PERIOD.as_secs_f64(), MAX_CPU_DEBT.as_secs_f64());
        }
        Duration::from_secs_f64(self.cpu_debt.max(0.0))
    }

    pub fn set_reaped_written(&mut self, bytes: u64) {
        self.reaped_written = bytes;
        self.disk_written = self.disk_written.max(bytes);
    }

    pub fn set_session_written(&mut self, bytes: u64) {
        self.session_written = self.session_written.max(bytes);
    }

    /// Bytes written by this jail alone.
    pub fn written(&self) -> u64 {
        self.disk_written + self.tmpfs_written
    }

    /// Bytes written in the whole session.
    fn total_written(&self) -> u64 {
        self.session_written + self.written() - self.reported_written
    }

    pub fn has_written_too_much(&self) -> bool {
        self.total_written() > self.limits.of(Limit::Written)
    }

    /// The bytes that the session's total lacks. Under a thousandth of the limit is kept for later,
    /// so that the session's state is not rewritten after every command.
    pub fn take_unreported_written(&mut self) -> u64 {
        let unreported = self.written() - self.reported_written;
        if unreported < self.limits.of(Limit::Written) / 1000 && !self.has_written_too_much() {
            return 0;
        }
        (self.session_written, self.reported_written) = (self.total_written(), self.written());
        unreported
    }

    /// Whether a file of exactly the `file_size` limit was modified after `since`. Only the writer
    /// gets `EFBIG`, so such a file is the one sign that it hit `RLIMIT_FSIZE`.
    pub fn has_full_file_since(&self, since: SystemTime) -> bool {
        let (full, since) = (self.limits.of(Limit::FileSize), since - FILE_TIME_SLACK);
        let mut pending = VecDeque::from(self.writable_dirs.clone());
        for _ in 0..MAX_FILES_SEARCHED {
            let Some(path) = pending.pop_front() else { break };
            let Ok(found) = path.symlink_metadata() else { continue };
            if found.is_dir() && pending.len() < MAX_FILES_SEARCHED {
                pending.extend(skilljail_core::input::list_dir(path));
            } else if found.size() == full && found.modified().is_ok_and(|time| time >= since) {
                return true;
            }
        }
        false
    }
}
