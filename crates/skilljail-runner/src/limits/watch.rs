//! What the warden knows of one jail: its commands' clocks, and whether it is frozen and why.

use std::time::{Duration, Instant, SystemTime};

use skilljail_core::denial::Denial;
use skilljail_core::manifest::Limit;

use super::cgroup::Cgroup;
use super::meter::{LATEST, Meter};
use super::tree::Tree;

/// Looking takes at most one part in this many of a core, as long as [`LATEST`] allows.
const THRIFT: u32 = 10;

pub struct Command {
    pub id: u64,
    /// Moved forward by every pause.
    began: Instant,
    pub date: SystemTime,
    pub written_before: u64,
}

pub struct Watch {
    pub tree: Tree,
    pub meter: Meter,
    pub running: Vec<Command>,
    /// `None` while the jail is empty.
    pub next_look: Option<Instant>,
    pub reached: Option<Limit>,
    pub denials: Vec<Denial>,
    pub is_built: bool,
    pub is_over: bool,
    /// Since when processes have outlived their commands. They get a `duration` of their own.
    left_behind: Option<Instant>,
    paused: Option<Instant>,
    is_frozen: bool,
    /// When the last process that a command left behind had started.
    youngest_left: u64,
    has_looked: bool,
    cgroup: Option<Cgroup>,
}

impl Watch {
    pub fn new(tree: Tree, meter: Meter) -> Self {
        Self {
            tree,
            meter,
            running: Vec::new(),
            next_look: None,
            reached: None,
            denials: Vec::new(),
            is_built: false,
            is_over: false,
            left_behind: None,
            paused: None,
            is_frozen: false,
            youngest_left: 0,
            has_looked: false,
            cgroup: None,
        }
    }

    /// Returns whether the next look has become sooner.
    pub fn begin(&mut self, id: u64) -> bool {
        let (began, written_before) = (Instant::now(), self.meter.written());
        self.running.push(Command { id, began, date: SystemTime::now(), written_before });
        self.look_soon(began)
    }

    /// Returns whether the next look has become sooner.
    fn look_soon(&mut self, now: Instant) -> bool {
        let due = now + self.meter.patience().min(self.time_left(now));
        let is_sooner = self.next_look.is_none_or(|planned| due < planned);
        self.next_look = if is_sooner { Some(due) } else { self.next_look };
        is_sooner
    }

    /// Only the clocks start again: a queued command may have written its files already.
    pub fn note_built(&mut self) {
        let now = Instant::now();
        (self.is_built, self.next_look) = (true, None);
        self.running.iter_mut().for_each(|command| command.began = now);
        if !self.running.is_empty() {
            self.look_soon(now);
        }
    }

    fn time_left(&self, now: Instant) -> Duration {
        let eldest = self.running.iter().map(|command| command.began).chain(self.left_behind).min();
        let spent = eldest.map(|began| self.paused.unwrap_or(now).duration_since(began));
        let allowed = Duration::from_millis(self.meter.allowance.of(Limit::Duration));
        allowed.saturating_sub(spent.unwrap_or_default())
    }

    /// Returns a limit that the jail is over, or else plans the next look.
    pub fn look(&mut self) -> Option<Limit> {
        let (now, members) = (Instant::now(), self.tree.members());
        // Between commands the clock runs on, or a process could escape it by forking.
        let is_left = |process: &super::tree::Process| process.started <= self.youngest_left;
        let have_gone = !self.running.is_empty() && !members.jailed.iter().any(is_left);
        if members.jailed.is_empty() || have_gone || self.meter.is_opaque {
            self.left_behind = None;
        } else if self.running.is_empty() {
            self.left_behind.get_or_insert(self.paused.unwrap_or(now));
            self.youngest_left =
                members.jailed.iter().map(|process| process.started).max().unwrap_or(0);
        }
        let is_late = self.time_left(now).is_zero().then_some(Limit::Duration);
        let over =
            self.meter.measure(&members.jailed).or(is_late).or_else(|| self.reached_unseen());
        if over.is_some() {
            return over;
        }
        let cost = (now.elapsed() * THRIFT).min(LATEST);
        if !std::mem::replace(&mut self.has_looked, true) {
            self.cgroup = Cgroup::enclose(&mut self.tree, |limit| self.meter.allowance.of(limit));
        }
        let is_empty = self.running.is_empty() && members.jailed.is_empty();
        let is_ours_to_throttle = !self.cgroup.as_ref().is_some_and(|cgroup| cgroup.throttles);
        let rest = Some(self.meter.rest(&members, now))
            .filter(|rest| !rest.is_zero() && is_ours_to_throttle && !is_empty);
        // A process can have a timer continue it, so a freeze is renewed at every look.
        self.set_frozen(self.is_paused() || rest.is_some());
        let wait = rest.map_or(self.meter.patience().max(cost), |rest| rest.min(LATEST));
        self.next_look = (!is_empty).then(|| Instant::now() + wait.min(self.time_left(now)));
        None
    }

    /// A limit that was passed between two looks, as far as that can be told without a third.
    pub fn reached_unseen(&self) -> Option<Limit> {
        let written = self.meter.has_written_too_much().then_some(Limit::Written);
        written.or_else(|| self.cgroup.as_ref()?.reached()).filter(|_| self.reached.is_none())
    }

    pub fn is_paused(&self) -> bool {
        self.paused.is_some()
    }

    pub fn set_paused(&mut self, paused: bool) {
        if paused == self.is_paused() || self.is_over {
            return;
        }
        let now = Instant::now();
        if let Some(since) = std::mem::replace(&mut self.paused, paused.then_some(now)) {
            let clocks = self.running.iter_mut().map(|command| &mut command.began);
            clocks.chain(&mut self.left_behind).for_each(|began| *began += now - since);
        }
        self.set_frozen(paused);
        self.next_look = Some(now);
    }

    fn set_frozen(&mut self, frozen: bool) {
        if !frozen && !self.is_frozen {
            return;
        }
        self.is_frozen = frozen;
        let by_kernel = self.cgroup.as_ref().is_some_and(|cgroup| cgroup.set_frozen(frozen));
        match frozen {
            true if by_kernel => {}
            true => self.tree.freeze(),
            false => self.tree.thaw(),
        }
    }

    pub fn kill_jailed(&mut self) {
        self.tree.kill_jailed();
        self.set_frozen(false);
    }

    /// What is frozen never runs again.
    pub fn end(&mut self) {
        if !std::mem::replace(&mut self.is_over, true) && self.is_frozen {
            self.kill_jailed();
        }
    }

    pub fn remove_cgroup(&mut self) {
        if let Some(cgroup) = self.cgroup.take() {
            cgroup.remove();
        }
    }
}
