//! The first release's protocol for undo, in which the supervisor hands the jail a journal to write.

use std::collections::BTreeSet;
use std::os::fd::{AsFd, OwnedFd};

use serde::{Deserialize, Serialize};
use skilljail_core::journal::{Handles, Journal, Missed, Moment, Step};

use crate::{Change, ChangeObserver, Channel, Event, Events};

#[deprecated(note = "use a `ChangeObserver`")]
#[derive(Debug, Serialize, Deserialize)]
pub enum Changed {
    /// The jail waits for [`Events::hand_journal`].
    WantsJournal,
    /// Modified paths, deduplicated per command.
    Paths(Vec<String>),
    /// A command has ended. `bytes` is the journal's size, if it holds a lasting change.
    Settled { bytes: Option<u64>, missed: Missed },
}

/// The cap on the journal's copies; nothing, with undo off; or why there is no journal.
type Offer = Result<Option<u64>, String>;

impl Events {
    #[deprecated(note = "use `observe_changes`")]
    pub fn hand_journal(&self, journal: Result<Option<(Handles, u64)>, String>) {
        let _ = match journal {
            Ok(Some((Handles { root, log, copies }, cap))) => self
                .channel
                .send(&Offer::Ok(Some(cap)), &[root.as_fd(), log.as_fd(), copies.as_fd()]),
            none => self.channel.send(&none.map(|_| None::<u64>), &[]),
        };
    }
}

/// Sends its events on the monitor's end of the channel. It does so only while the broker waits for it.
pub struct JournalWriter {
    events: Channel,
    /// `None` until it has been asked for.
    journal: Option<Result<Option<Journal>, String>>,
    missed: Missed,
    /// `None` if the command has tried no change.
    paths: Option<BTreeSet<String>>,
}

impl JournalWriter {
    pub fn new(events: Channel) -> Self {
        Self { events, journal: None, missed: Missed::default(), paths: None }
    }

    fn ask_for_journal(&self) -> Result<Option<Journal>, String> {
        self.send(Changed::WantsJournal);
        let answer = self.events.receive::<Offer>().ok().flatten();
        let (offer, descriptors) = answer.ok_or("the supervisor has gone")?;
        let Some(cap) = offer? else { return Ok(None) };
        let [root, log, copies] =
            <[OwnedFd; 3]>::try_from(descriptors).map_err(|_| "too many files are open")?;
        let journal = Journal::new(Handles { root, log, copies }, cap);
        #[cfg(target_os = "linux")]
        let journal = journal.asking(crate::has_writer);
        Ok(Some(journal))
    }

    /// Asks for a journal at the first change, and again when its activation has ended.
    fn find_journal(&mut self) {
        let mut still_open = Vec::new();
        match &mut self.journal {
            None => {}
            Some(Ok(Some(journal))) => {
                if !journal.story().has_ended {
                    return;
                }
                (still_open, self.missed) =
                    (journal.put_down(), std::mem::take(&mut journal.missed));
            }
            Some(_) => return,
        }
        if let Ok(Some(journal)) = self.journal.insert(self.ask_for_journal()) {
            journal.missed = std::mem::take(&mut self.missed);
            journal.take_on(still_open);
        }
    }

    fn settle(&mut self, moment: Moment) {
        let (mut bytes, mut missed) = (None, std::mem::take(&mut self.missed));
        if let Some(Ok(Some(journal))) = &mut self.journal {
            journal.settle(moment);
            if self.paths.is_some() {
                bytes = journal.story().has_changes().then(|| journal.bytes());
                missed = std::mem::take(&mut journal.missed);
            }
        } else {
            self.journal = None;
        }
        if let Some(paths) = self.paths.take() {
            Vec::from_iter(paths)
                .chunks(512)
                .for_each(|paths| self.send(Changed::Paths(paths.into())));
            self.send(Changed::Settled { bytes, missed });
        }
    }

    fn send(&self, changed: Changed) {
        let _ = self.events.send(&Event::Changed(changed), &[]);
    }
}

impl ChangeObserver for JournalWriter {
    fn around(&mut self, change: &Change, make: &mut dyn FnMut() -> bool) {
        let (step, paths) = match change {
            Change::Touch(path) => (Step::Touch(path), vec![path]),
            Change::Write(path) => (Step::Write(path), vec![path]),
            Change::Remove(path) => (Step::Remove(path), vec![path]),
            Change::Link { from, to } => (Step::Link { from, to }, vec![to]),
            Change::Move { from, to, exchange } => {
                (Step::Move { from, to, exchange: *exchange }, vec![from, to])
            }
        };
        self.find_journal();
        let succeeded = match &mut self.journal {
            Some(Ok(Some(journal))) => journal.around(step, make),
            Some(Err(problem)) => make().then(|| self.missed.add(paths[0], problem)).is_some(),
            _ => make(),
        };
        let changed = paths.iter().filter(|_| succeeded).map(|path| path.to_string_lossy().into());
        self.paths.get_or_insert_default().extend(changed);
    }

    fn tick(&mut self) -> bool {
        let Some(Ok(Some(journal))) = &mut self.journal else { return false };
        journal.settle(Moment::InCommand);
        !journal.is_settled()
    }

    fn end_command(&mut self) {
        self.settle(Moment::AfterCommand);
    }

    fn end_jail(&mut self) {
        self.settle(Moment::AfterJail);
    }
}
