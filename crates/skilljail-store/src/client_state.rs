//! The part of a session's state that supervisors write too, in `client.json`.
//!
//! It has a lock of its own to avoid a deadlock: whoever holds the lock on the
//! [`SessionState`](crate::session_state::SessionState) may be waiting for a supervisor.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use skilljail_core::client::Invocation;
use skilljail_core::pins::{Pin, Pins};

use crate::bounded::push_unique;
use crate::session::Session;
use crate::{Result, StoreError, create_private_dir, stored};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ClientState {
    /// What the client's command line and environment make it load.
    pub invocation: Invocation,
    /// Messages that the next hook is to show the user, and not the model.
    pub alerts: Vec<String>,
    /// Protected files that were written with the user's consent, each with its hash.
    pub accepted: Vec<(PathBuf, String)>,
    /// The ids of the output styles that have been loaded in this session.
    pub styles: Vec<String>,
    /// The earliest time at which the model's current batch of tool calls can have started.
    pub batch_began: Option<SystemTime>,
    pub guess: Guess,
}

impl ClientState {
    pub fn record_style(&mut self, id: String) {
        push_unique(&mut self.styles, id);
    }

    /// Whether the user consented to `file` having the content with this hash.
    pub fn has_accepted(&self, file: &Path, sha256: &str) -> bool {
        self.accepted.iter().any(|(path, hash)| path == file && hash == sha256)
    }
}

/// The client answers some edits before any hook runs, so the model can use one to test a guess at the
/// content of a file that it may not read. This tracks the result until the user has been told.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Guess {
    #[default]
    None,
    /// A subagent made the guess and has been stopped. The main conversation's turn is to end too.
    BySubagent,
    /// The turn has ended. The next would show the model the result, so only the user may start it.
    AwaitingUser,
}

impl Session<'_> {
    fn client_state_file(&self) -> PathBuf {
        self.dir.join("client.json")
    }

    pub fn client_state(&self) -> Result<ClientState> {
        Ok(stored::load(&self.client_state_file(), "remove it")?.unwrap_or_default())
    }

    pub fn update_client_state<T>(&self, change: impl FnOnce(&mut ClientState) -> T) -> Result<T> {
        let _lock = self.flock("client")?;
        let before = self.client_state()?;
        let mut state = before.clone();
        let outcome = change(&mut state);
        if state != before {
            stored::save(&self.client_state_file(), &state)?;
        }
        Ok(outcome)
    }

    /// Leaves a message for the next hook to show the user.
    pub fn alert(&self, text: String) -> Result<()> {
        self.update_client_state(|state| push_unique(&mut state.alerts, text))
    }

    /// Records that the present content of `file` was written with the user's consent.
    pub fn accept_write(&self, file: PathBuf) -> Result<()> {
        let Some(hash) = crate::proposal::hash_of(&file) else { return Ok(()) };
        self.update_client_state(|state| push_unique(&mut state.accepted, (file, hash)))
    }

    /// Lists the paths that the client is about to open, which no jail may turn into symlinks.
    pub fn pins_file(&self) -> PathBuf {
        self.dir.join("pins")
    }

    /// Runs `change` under the `flock` that a broker takes to create or move a symlink, so that no
    /// symlink can appear between a hook's check of a path and its pin (TOCTOU).
    pub fn update_pins<T>(&self, change: impl FnOnce(&mut Vec<Pin>) -> T) -> Result<T> {
        let path = self.pins_file();
        create_private_dir(&self.dir)?;
        let pins = Pins::open(&path).map(Pins::from);
        pins.and_then(|pins| pins.update(change)).map_err(StoreError::io(&path))
    }
}
