//! What a session knows of its client's own doings. A supervisor changes it too, so it has a lock
//! of its own: the ledger's holder may be waiting for that supervisor.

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
    pub invocation: Invocation,
    /// What the next hook is to tell the user, and not the model.
    pub alerts: Vec<String>,
    /// Protected files that were written with the user's consent, each with its hash.
    pub accepted: Vec<(PathBuf, String)>,
    /// The ids of the output styles that have come into play.
    pub styles: Vec<String>,
    /// When the model's current batch of tool calls can have begun, at the earliest.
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

/// What has come of an Edit that tested a guess at a closed file's content.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Guess {
    #[default]
    None,
    /// A subagent made it and has been ended. The main conversation's turn is to end too.
    BySubagent,
    /// The turn has ended. The next shows the model the result, so only a person may begin it.
    AwaitingUser,
}

impl Session<'_> {
    fn client_state_file(&self) -> PathBuf {
        self.folder.join("client.json")
    }

    pub fn client_state(&self) -> Result<ClientState> {
        Ok(stored::load(&self.client_state_file(), "remove it")?.unwrap_or_default())
    }

    pub fn update_client_state<T>(&self, change: impl FnOnce(&mut ClientState) -> T) -> Result<T> {
        let _turn = self.flock("client")?;
        let before = self.client_state()?;
        let mut state = before.clone();
        let outcome = change(&mut state);
        if state != before {
            stored::save(&self.client_state_file(), &state)?;
        }
        Ok(outcome)
    }

    pub fn alert(&self, text: String) -> Result<()> {
        self.update_client_state(|state| push_unique(&mut state.alerts, text))
    }

    /// Notes that `file`, as it is now, was written with the user's consent.
    pub fn accept_write(&self, file: PathBuf) -> Result<()> {
        let Some(hash) = crate::proposal::hash_of(&file) else { return Ok(()) };
        self.update_client_state(|state| push_unique(&mut state.accepted, (file, hash)))
    }

    pub fn pins_file(&self) -> PathBuf {
        self.folder.join("pins")
    }

    /// Runs `change` while no jail of this session can make or move a symlink.
    pub fn update_pins<T>(&self, change: impl FnOnce(&mut Vec<Pin>) -> T) -> Result<T> {
        let path = self.pins_file();
        create_private_dir(&self.folder)?;
        let pins = Pins::open(&path).map(Pins::from);
        pins.and_then(|pins| pins.update(change)).map_err(StoreError::io(&path))
    }
}
