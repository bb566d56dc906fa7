//! The broker's end of its two channels to the supervisor.

use std::collections::HashSet;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::io::Errno;
use serde::Serialize;
use serde::de::DeserializeOwned;
use skilljail_core::mutex::lock_ignoring_poison as lock;
use skilljail_sys::Channel;

use crate::protocol::{Attempt, Change, ChangeMessage, Message, Notice, Query, Verdict};

/// Refusals reported for one command. Past this they are still refused, but not reported.
const MAX_REPORTS: usize = 2000;
pub(crate) const NO_ANSWER: &str = "SkillJail's supervisor did not answer; run the command again";

/// Shared by all of the monitor's threads.
pub struct SupervisorLink {
    events: Mutex<Channel>,
    /// `None` if the supervisor records no changes.
    changes: Option<Channel>,
    has_announced_change: AtomicBool,
    reported: Mutex<HashSet<Attempt>>,
    wants_debug_log: bool,
}

impl SupervisorLink {
    pub fn new(events: Channel, changes: Option<Channel>, wants_debug_log: bool) -> Self {
        let (has_announced_change, reported) = Default::default();
        Self { events: events.into(), changes, has_announced_change, reported, wants_debug_log }
    }

    /// An error is dropped: if the supervisor has gone, the monitor is about to end the jail.
    pub fn send(&self, message: &impl Serialize, descriptors: &[BorrowedFd]) {
        let _ = lock(&self.events).send(message, descriptors);
    }

    /// Sends `message`, and waits for the answer and the descriptor that may come with it.
    pub fn exchange<T: DeserializeOwned>(
        &self,
        message: &Message,
        descriptors: &[BorrowedFd],
    ) -> Option<(T, Option<OwnedFd>)> {
        let events = lock(&self.events);
        events.send(message, descriptors).ok()?;
        events.receive().ok()?.map(|(answer, mut attached)| (answer, attached.pop()))
    }

    pub(crate) fn ask<T: DeserializeOwned>(&self, query: Query) -> Option<T> {
        self.exchange(&Message::Query(query), &[]).map(|(answer, _)| answer)
    }

    /// No answer counts as a refusal.
    pub(crate) fn ask_permission(&self, query: Query) -> Verdict {
        self.ask(query).unwrap_or_else(|| Err(NO_ANSWER.into()))
    }

    pub fn notify(&self, notice: Notice) {
        self.send(&Message::Notice(notice), &[]);
    }

    /// The line must hold nothing that a jailed process chose, which could be a secret.
    pub fn debug(&self, line: impl FnOnce() -> String) {
        if self.wants_debug_log {
            self.send(&Message::Debug(line()), &[]);
        }
    }

    /// Whether a refusal of `attempt` is to be reported: each is, once for each command.
    pub fn is_first_refusal(&self, attempt: &Attempt) -> bool {
        let mut reported = lock(&self.reported);
        reported.len() < MAX_REPORTS && reported.insert(attempt.clone())
    }

    /// Makes a change once the supervisor has saved what it would destroy.
    pub(crate) fn announce<T>(
        &self,
        change: Change,
        make: impl FnOnce() -> Result<T, Errno>,
    ) -> Result<T, Errno> {
        let Some(changes) = &self.changes else { return make() };
        self.has_announced_change.store(true, Ordering::Relaxed);
        send_and_wait(changes, &ChangeMessage::Before(change)).ok_or(Errno::IO)?;
        let result = make();
        let _ = changes.send(&ChangeMessage::After { succeeded: result.is_ok() }, &[]);
        result
    }

    pub(crate) fn end_command(&self) {
        lock(&self.reported).clear();
        self.checkpoint(&ChangeMessage::EndCommand);
    }

    /// Returns once the supervisor has recorded how the changed files were left.
    pub(crate) fn checkpoint(&self, message: &ChangeMessage) {
        if let Some(changes) = &self.changes
            && self.has_announced_change.load(Ordering::Relaxed)
        {
            send_and_wait(changes, message);
        }
    }
}

fn send_and_wait(changes: &Channel, message: &ChangeMessage) -> Option<()> {
    changes.send(message, &[]).ok()?;
    changes.receive().ok()?.map(|((), _)| ())
}
