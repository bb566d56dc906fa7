//! The main conversation's current turn: the time from a prompt until the model stops.

use std::time::SystemTime;

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Turn {
    /// The model may be acting. While no turn is open, a command with no ticket is the user's own.
    pub is_open: bool,
    /// The client's id for the latest turn. A turn that the user interrupts ends with no event, so
    /// a new id is the first sign of that.
    pub id: String,
    /// When the model was last allowed to act. After an interrupt that is later than this, only
    /// the user can be running commands.
    pub last_activity: Option<SystemTime>,
    /// How many turns have ended with a skill loaded.
    pub ended: u64,
}
