//! Every change to a host file: journalled for undo before it is made, and reported for the audit log.

use std::collections::HashSet;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use skilljail_core::journal::{Handles, Journal, Missed, Moment, Step};
use skilljail_core::mutex::held;
use skilljail_core::path::CanonicalPath;

use super::{Broker, Outcome};
use crate::changed::{Changed, Offer};
use crate::channel::Channel;
use crate::message::Event;
use crate::sys;

/// Paths are reported when there are this many, when a change comes this late, and as a command ends.
const BATCH: (usize, Duration) = (512, Duration::from_millis(250));
/// Past this many in one command, a path may be reported twice.
const MAX_REMEMBERED: usize = 500_000;
/// How soon a file that the jail has closed is noted, so that a later change counts as the user's.
const SETTLING: Duration = Duration::from_millis(250);

#[derive(Default)]
enum Keeping {
    #[default]
    NotAsked,
    Off,
    Failed(String),
    In(Arc<Mutex<Journal>>, Option<Thread>),
}

#[derive(Default)]
pub struct Changes {
    keeping: Keeping,
    /// Something has been tried since a command last ended.
    is_news: bool,
    missed: Missed,
    told: HashSet<PathBuf>,
    untold: Vec<String>,
    untold_since: Option<Instant>,
}

fn settle_now_and_then(journal: &Weak<Mutex<Journal>>) {
    loop {
        thread::sleep(SETTLING);
        let Some(journal) = journal.upgrade() else { return };
        held(&journal).settle(Moment::InCommand);
        if held(&journal).is_settled() {
            drop(journal);
            thread::park();
        }
    }
}

fn ask(events: &Channel) -> Keeping {
    let answer =
        events.send(&Event::Changed(Changed::WantsJournal), &[]).and_then(|()| events.receive());
    let gone = || (Offer::Err("the supervisor has gone".into()), Vec::new());
    let (offer, descriptors) = answer.ok().flatten().unwrap_or_else(gone);
    match (offer, <[OwnedFd; 3]>::try_from(descriptors)) {
        (Ok(None), _) => Keeping::Off,
        (Err(problem), _) => Keeping::Failed(problem),
        (Ok(Some(_)), Err(_)) => Keeping::Failed("too many files are open".into()),
        (Ok(Some(cap)), Ok([root, log, copies])) => {
            let journal = Journal::new(Handles { root, log, copies }, cap).asking(sys::has_writer);
            let journal = Arc::new(Mutex::new(journal));
            let shared = Arc::downgrade(&journal);
            let settler = thread::Builder::new().spawn(move || settle_now_and_then(&shared));
            Keeping::In(journal, settler.ok().map(|settler| settler.thread().clone()))
        }
    }
}

impl Changes {
    /// Not until the first change, so that a command that changes nothing pays nothing.
    fn find_journal(&mut self, events: &Channel) {
        let mut still_open = Vec::new();
        if let Keeping::In(journal, settler) = &self.keeping {
            let mut journal = held(journal);
            if !journal.story().has_ended {
                return;
            }
            still_open = journal.put_down();
            self.missed = std::mem::take(&mut journal.missed);
            settler.iter().for_each(Thread::unpark);
        } else if !matches!(self.keeping, Keeping::NotAsked) {
            return;
        }
        self.keeping = ask(events);
        if let Keeping::In(journal, _) = &self.keeping {
            let mut journal = held(journal);
            journal.missed = std::mem::take(&mut self.missed);
            journal.take_on(still_open);
        }
    }

    fn tell(&mut self, events: &Channel, path: &Path) {
        if self.told.len() >= MAX_REMEMBERED {
            self.told.clear();
        }
        if self.told.insert(path.into()) {
            self.untold.push(path.to_string_lossy().into());
        }
        let waited = self.untold_since.get_or_insert_with(Instant::now).elapsed();
        if self.untold.len() >= BATCH.0 || waited >= BATCH.1 {
            self.flush(events);
        }
    }

    fn flush(&mut self, events: &Channel) {
        self.untold_since = None;
        if !self.untold.is_empty() {
            let _ =
                events.send(&Event::Changed(Changed::Paths(std::mem::take(&mut self.untold))), &[]);
        }
    }
}

impl Broker {
    /// Makes a change that has been allowed. It goes ahead even if it cannot be journalled.
    pub(super) fn journalled<T>(
        &mut self,
        step: Step,
        act: impl FnOnce() -> Outcome<T>,
    ) -> Outcome<T> {
        let (path, also) = match step {
            Step::Touch(path) | Step::Write(path) | Step::Remove(path) => (path, None),
            Step::Link { to, .. } => (to, None),
            Step::Move { from, to, .. } => (from, Some(to)),
        };
        let (plan, place) = (&self.plan, CanonicalPath::assume(path));
        if !plan.reports_changes || !plan.shows(&place) || plan.files.is_private(&place) {
            return act();
        }
        let changes = &mut self.changes;
        changes.is_news = true;
        changes.find_journal(&self.events);
        let outcome = match &changes.keeping {
            Keeping::In(journal, settler) => {
                let outcome = held(journal).around(step, act);
                settler.iter().for_each(Thread::unpark);
                outcome
            }
            Keeping::Failed(problem) => act().inspect(|_| changes.missed.add(path, problem)),
            Keeping::NotAsked | Keeping::Off => act(),
        }?;
        let was_waiting = changes.untold_since.is_some();
        [path].into_iter().chain(also).for_each(|path| changes.tell(&self.events, path));
        if !was_waiting && changes.untold_since.is_some() {
            // No further write may come to carry these along.
            let broker = self.itself.clone();
            let _ = std::thread::Builder::new().spawn(move || {
                std::thread::sleep(BATCH.1);
                let broker = broker.upgrade()?;
                let broker = &mut *broker.lock().ok()?;
                broker.changes.flush(&broker.events);
                Some(())
            });
        }
        Ok(outcome)
    }

    /// To be called before a command's end is passed on, and when the jail has ended.
    pub(super) fn settle_changes(&mut self, moment: Moment) {
        let changes = &mut self.changes;
        let is_news = std::mem::take(&mut changes.is_news);
        let (mut bytes, mut missed) = (None, std::mem::take(&mut changes.missed));
        if let Keeping::In(journal, _) = &changes.keeping {
            let mut journal = held(journal);
            journal.settle(moment);
            if is_news {
                bytes = journal.story().has_changes().then(|| journal.bytes());
                missed = std::mem::take(&mut journal.missed);
            }
        } else {
            changes.keeping = Keeping::NotAsked;
        }
        if is_news {
            changes.flush(&self.events);
            changes.told = HashSet::new();
            let _ = self.events.send(&Event::Changed(Changed::Settled { bytes, missed }), &[]);
        }
    }
}
