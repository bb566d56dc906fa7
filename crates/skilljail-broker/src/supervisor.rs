//! The broker's end of its two channels to the supervisor.

use std::collections::{BTreeSet, HashSet};
use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::{Mutex, MutexGuard};

use serde::Serialize;
use serde::de::DeserializeOwned;
use skilljail_core::mutex::lock_ignoring_poison as lock;
use skilljail_sys::Channel;

use crate::change_feed::ChangeFeed;
use crate::protocol::{Attempt, ChangeMessage, Message, Notice, Query, Unsupported, Verdict};

/// Refusals reported for one command. Past this they are still refused, but not reported.
const MAX_REPORTS: usize = 2000;
pub(crate) const NO_ANSWER: &str = "SkillJail's supervisor did not answer; run the command again";

/// Shared by all of the monitor's threads.
pub struct SupervisorLink {
    events: Mutex<Channel>,
    changes: Option<Mutex<ChangeFeed>>,
    reported: Mutex<HashSet<Attempt>>,
    unsupported: Mutex<BTreeSet<Unsupported>>,
    wants_debug_log: bool,
}

impl SupervisorLink {
    pub fn new(events: Channel, changes: Option<Channel>, wants_debug_log: bool) -> Self {
        let changes = changes.map(|channel| ChangeFeed::new(channel).into());
        let (reported, unsupported) = Default::default();
        Self { events: events.into(), changes, reported, unsupported, wants_debug_log }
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

    /// Sends `message`, whose whole answer is the descriptor that may come with it.
    pub fn ask_for_fd(&self, message: &Message, descriptors: &[BorrowedFd]) -> Option<OwnedFd> {
        self.exchange(message, descriptors).and_then(|((), attached)| attached)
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

    /// Each feature is reported once for each command.
    pub(crate) fn report_unsupported(&self, feature: Unsupported) {
        if lock(&self.unsupported).insert(feature) {
            self.notify(Notice::Unsupported(feature));
        }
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

    /// `None` if the supervisor records no changes.
    pub(crate) fn changes(&self) -> Option<MutexGuard<'_, ChangeFeed>> {
        self.changes.as_ref().map(lock)
    }

    pub(crate) fn end_command(&self) {
        lock(&self.reported).clear();
        lock(&self.unsupported).clear();
        if let Some(mut changes) = self.changes() {
            changes.checkpoint(&ChangeMessage::EndCommand);
        }
    }
}
