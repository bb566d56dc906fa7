//! What the broker and the supervisor say to each other about changes to files.

use std::os::fd::AsFd;

use serde::{Deserialize, Serialize};
use skilljail_core::journal::{Handles, Missed};

use crate::channel::Channel;

/// Sent only where [`crate::Plan::reports_changes`] is set.
#[derive(Debug, Serialize, Deserialize)]
pub enum Changed {
    /// The broker waits for [`crate::Events::hand_journal`].
    WantsJournal,
    /// Each is told once for each command.
    Paths(Vec<String>),
    /// A command has ended. `bytes` is the journal's size, if it holds a lasting change.
    Settled { bytes: Option<u64>, missed: Missed },
}

/// A journal and the cap on its copies; nothing, with undo off; or why there is none.
pub type OpenJournal = Result<Option<(Handles, u64)>, String>;

/// The same on the wire, where the descriptors travel beside it.
pub type Offer = Result<Option<u64>, String>;

pub fn hand_journal(to_broker: &Channel, journal: OpenJournal) {
    let _ = match journal {
        Ok(Some((Handles { root, log, copies }, cap))) => {
            to_broker.send(&Offer::Ok(Some(cap)), &[root.as_fd(), log.as_fd(), copies.as_fd()])
        }
        none => to_broker.send(&none.map(|_| None::<u64>), &[]),
    };
}
