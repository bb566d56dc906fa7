//! Announces each change to a host file to the supervisor, which saves what undo needs first.
//!
//! A round trip costs more than most changes do. So a change that has succeeded stays open for a
//! moment, and further changes of that path's mode, owner or times count as part of it. `tar`
//! makes four such syscalls for each file. The supervisor takes no checkpoint while a change is open.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use rustix::io::Errno;
use serde::de::DeserializeOwned;
use skilljail_sys::Channel;

use crate::protocol::{Change, ChangeMessage};

/// An open change is closed at the broker's first tick after this long.
const MAX_OPEN_TIME: Duration = Duration::from_millis(10);

pub struct ChangeFeed {
    channel: Channel,
    has_announced: bool,
    open: Option<OpenChange>,
}

struct OpenChange {
    /// The path whose attributes may change without another announcement.
    covers: Option<PathBuf>,
    since: Instant,
}

impl ChangeFeed {
    pub fn new(channel: Channel) -> Self {
        Self { channel, has_announced: false, open: None }
    }

    /// Makes a change once the supervisor has saved what it would destroy. `meanwhile` runs while it
    /// does that, and must change no file.
    pub fn announce<T>(
        &mut self,
        change: Change,
        meanwhile: impl FnOnce(),
        make: impl FnOnce() -> Result<T, Errno>,
    ) -> Result<T, Errno> {
        let covered = self.open.as_ref().and_then(|open| open.covers.as_ref());
        let covers = match &change {
            Change::Touch(path) if covered == Some(path) => {
                meanwhile();
                return make();
            }
            Change::Touch(path) | Change::Write(path) => Some(path.clone()),
            _ => None,
        };
        let is_rename = matches!(change, Change::Move { .. });
        // Any message closes the change before it.
        (self.has_announced, self.open) = (true, None);
        self.channel.send(&ChangeMessage::Before(change), &[]).map_err(|_| Errno::IO)?;
        meanwhile();
        self.await_answer::<()>().ok_or(Errno::IO)?;
        let result = make();
        // Undo hard-links a file that is about to lose its name. If the file has kept it, as after a
        // failure or a rename onto itself, that link must be gone before the next syscall is checked.
        match result {
            Err(_) => _ = self.exchange(&ChangeMessage::Failed),
            Ok(_) if is_rename => _ = self.exchange(&ChangeMessage::Close),
            Ok(_) => self.open = Some(OpenChange { covers, since: Instant::now() }),
        }
        result
    }

    /// See [`ChangeMessage::IsReady`]. With no answer, it is [`Self::announce`] that fails.
    pub fn is_ready_for(&mut self, change: Change) -> bool {
        (self.has_announced, self.open) = (true, None);
        self.ask(&ChangeMessage::IsReady(change)).unwrap_or(true)
    }

    pub fn has_open_change(&self) -> bool {
        self.open.is_some()
    }

    /// Closes a change that has been open for too long. Returns whether one is still open.
    pub fn close_if_due(&mut self) -> bool {
        if self.open.take_if(|open| open.since.elapsed() >= MAX_OPEN_TIME).is_some() {
            self.exchange(&ChangeMessage::Close);
        }
        self.has_open_change()
    }

    /// Returns once the supervisor has recorded how the changed files were left.
    pub fn checkpoint(&mut self, message: &ChangeMessage) {
        self.open = None;
        if self.has_announced {
            self.exchange(message);
        }
    }

    fn exchange(&self, message: &ChangeMessage) -> Option<()> {
        self.ask(message)
    }

    fn ask<T: DeserializeOwned>(&self, message: &ChangeMessage) -> Option<T> {
        self.channel.send(message, &[]).ok()?;
        self.await_answer()
    }

    fn await_answer<T: DeserializeOwned>(&self) -> Option<T> {
        self.channel.spin_for_message();
        self.channel.receive().ok()?.map(|(answer, _)| answer)
    }
}
