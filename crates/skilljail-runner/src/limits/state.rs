//! The resource monitor's state for one jail: its commands' clocks, when to sample next, and
//! whether the jail is frozen.

use std::time::{Duration, Instant, SystemTime};

use skilljail_core::denial::Denial;
use skilljail_core::manifest::Limit;

use super::cgroup::Cgroup;
use super::meter::{MAX_SAMPLE_INTERVAL, Meter};
use super::process::Process;
use super::process_tree::ProcessTree;

/// The wait after a sample is at least this many times what the sample took, up to
/// [`MAX_SAMPLE_INTERVAL`], so that sampling uses about a tenth of a core at most.
const MAX_DUTY_DIVISOR: u32 = 10;

pub struct CommandClock {
    pub id: u64,
    /// The start of its `duration`. Each pause moves this forward by the pause's length.
    began: Instant,
    /// For comparison with files' modification times.
    pub start_time: SystemTime,
    /// What the jail had written when the command started.
    pub written_before: u64,
}

pub struct MonitorState {
    pub tree: ProcessTree,
    pub meter: Meter,
    pub running: Vec<CommandClock>,
    /// `None` while the jail has no command and no leftover process.
    pub next_sample: Option<Instant>,
    /// The limit for which the jail was killed.
    pub exceeded: Option<Limit>,
    /// Those that the user has not been shown yet.
    pub denials: Vec<Denial>,
    /// The jail is ready for its first command.
    pub is_built: bool,
    pub is_shut_down: bool,
    /// Since when processes have outlived their commands. They get a `duration` of their own.
    leftovers_since: Option<Instant>,
    /// The [`Process::start_time`] of the youngest of those leftovers.
    youngest_leftover: u64,
    paused_since: Option<Instant>,
    /// By a pause, or by the `cpu` limit.
    is_frozen: bool,
    has_sampled: bool,
    cgroup: Option<Cgroup>,
}

impl MonitorState {
    pub fn new(tree: ProcessTree, meter: Meter) -> Self {
        Self {
            tree,
            meter,
            running: Vec::new(),
            next_sample: None,
            exceeded: None,
            denials: Vec::new(),
            is_built: false,
            is_shut_down: false,
            leftovers_since: None,
            youngest_leftover: 0,
            paused_since: None,
            is_frozen: false,
            has_sampled: false,
            cgroup: None,
        }
    }

    pub fn begin_command(&mut self, id: u64) {
        let (now, written_before) = (Instant::now(), self.meter.written());
        let start_time = SystemTime::now();
        self.running.push(CommandClock { id, began: now, start_time, written_before });
        let due = now + self.meter.sample_interval().min(self.time_left(now));
        self.next_sample = Some(self.next_sample.map_or(due, |planned| planned.min(due)));
    }

    /// Only the `duration` starts again, since a queued command may have written files already.
    pub fn restart_clocks(&mut self) {
        let now = Instant::now();
        self.running.iter_mut().for_each(|command| command.began = now);
    }

    /// How long until the oldest command or leftover reaches the `duration` limit.
    fn time_left(&self, now: Instant) -> Duration {
        let starts = self.running.iter().map(|command| command.began);
        let oldest = starts.chain(self.leftovers_since).min();
        let spent = oldest.map(|began| self.paused_since.unwrap_or(now).duration_since(began));
        let allowed = Duration::from_millis(self.meter.limits.of(Limit::Duration));
        allowed.saturating_sub(spent.unwrap_or_default())
    }

    /// Measures the jail. Returns a limit that it exceeds, or else schedules the next sample.
    pub fn sample(&mut self) -> Option<Limit> {
        let (now, processes) = (Instant::now(), self.tree.scan());
        self.track_leftovers(&processes.jailed, now);
        let timed_out = self.time_left(now).is_zero().then_some(Limit::Duration);
        let exceeded = self.meter.measure(&processes.jailed).or(timed_out);
        if let Some(limit) = exceeded.or_else(|| self.exceeded_since_sample()) {
            return Some(limit);
        }
        let min_wait = (now.elapsed() * MAX_DUTY_DIVISOR).min(MAX_SAMPLE_INTERVAL);
        if self.tree.has_found_all(&processes) && !std::mem::replace(&mut self.has_sampled, true) {
            self.cgroup = Cgroup::create_for(&mut self.tree, |limit| self.meter.limits.of(limit));
            log::debug!("first resource sample; in a cgroup: {}", self.cgroup.is_some());
        }
        let is_empty = self.running.is_empty() && processes.jailed.is_empty();
        let kernel_throttles = self.cgroup.as_ref().is_some_and(|cgroup| cgroup.limits_cpu);
        let throttle = Some(self.meter.throttle_time(&processes, now))
            .filter(|time| !time.is_zero() && !kernel_throttles && !is_empty);
        // A process can set a timer to send itself SIGCONT, so a freeze is renewed at every sample.
        self.set_frozen(self.is_paused() || throttle.is_some());
        let wait = match throttle {
            Some(time) => time.min(MAX_SAMPLE_INTERVAL),
            None => self.meter.sample_interval().max(min_wait),
        };
        self.next_sample = (!is_empty).then(|| Instant::now() + wait.min(self.time_left(now)));
        None
    }

    /// Between commands the leftovers' clock runs for as long as any process is alive. Otherwise a
    /// process could reset it by forking.
    fn track_leftovers(&mut self, jailed: &[Process], now: Instant) {
        let is_leftover = |process: &Process| process.start_time <= self.youngest_leftover;
        let leftovers_exited = !self.running.is_empty() && !jailed.iter().any(is_leftover);
        if jailed.is_empty() || leftovers_exited || self.meter.is_gvisor {
            self.leftovers_since = None;
        } else if self.running.is_empty() {
            self.leftovers_since.get_or_insert(self.paused_since.unwrap_or(now));
            self.youngest_leftover =
                jailed.iter().map(|process| process.start_time).max().unwrap_or(0);
        }
    }

    /// A limit that init's count of written bytes or the cgroup's events show to be exceeded, and
    /// that has not killed the jail yet. This needs no scan.
    pub fn exceeded_since_sample(&self) -> Option<Limit> {
        let written = self.meter.has_written_too_much().then_some(Limit::Written);
        written.or_else(|| self.cgroup.as_ref()?.exceeded()).filter(|_| self.exceeded.is_none())
    }

    pub fn is_paused(&self) -> bool {
        self.paused_since.is_some()
    }

    pub fn set_paused(&mut self, paused: bool) {
        if paused == self.is_paused() || self.is_shut_down {
            return;
        }
        log::debug!("jail paused: {paused}");
        let now = Instant::now();
        if let Some(since) = std::mem::replace(&mut self.paused_since, paused.then_some(now)) {
            let clocks = self.running.iter_mut().map(|command| &mut command.began);
            clocks.chain(&mut self.leftovers_since).for_each(|began| *began += now - since);
        }
        self.set_frozen(paused);
        self.next_sample = Some(now);
    }

    /// Uses the cgroup's freezer if there is one, and otherwise SIGSTOP.
    fn set_frozen(&mut self, frozen: bool) {
        if !frozen && !self.is_frozen {
            return;
        }
        self.is_frozen = frozen;
        let by_cgroup = self.cgroup.as_ref().is_some_and(|cgroup| cgroup.set_frozen(frozen));
        match frozen {
            true if by_cgroup => {}
            true => self.tree.freeze(),
            false => self.tree.thaw(),
        }
    }

    pub fn kill_jailed(&mut self) {
        self.tree.kill_jailed();
        self.set_frozen(false);
    }

    /// Frozen commands are killed before the thaw, so that they never run again.
    pub fn shut_down(&mut self) {
        if !std::mem::replace(&mut self.is_shut_down, true) && self.is_frozen {
            self.kill_jailed();
        }
    }

    pub fn remove_cgroup(&mut self) {
        if let Some(cgroup) = self.cgroup.take() {
            cgroup.remove();
        }
    }
}
