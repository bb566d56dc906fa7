//! The part of a session's state that supervisors write too, in `client.json`.
//!
//! It has a lock of its own to avoid a deadlock: whoever holds the lock on the
//! [`SessionState`](crate::session_state::SessionState) may be waiting for a supervisor.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use skilljail_core::client::Invocation;

use crate::Result;
use crate::bounded::push_unique;
use crate::session::Session;

const PART: &str = "client";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ClientState {
    /// What the client's command line and environment make it load.
    pub invocation: Invocation,
    /// Messages that the next hook is to show the user, and not the model.
    alerts: Vec<String>,
    accepted: Vec<AcceptedWrite>,
    /// The ids of the output styles, and of the owners of hooks, whose text has been in this session.
    #[serde(rename = "styles")]
    text_sources: Vec<String>,
    /// Hashes of what has been said once in this session, and need not be again.
    said: Vec<String>,
    batch_began: Option<SystemTime>,
    #[serde(rename = "guess")]
    probe: EditProbe,
}

/// A protected file that was written with the user's consent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct AcceptedWrite {
    file: PathBuf,
    sha256: String,
}

/// The client fails some edits before any hook runs, which lets the model test a guess at the content
/// of a file that it may not read. The result is kept from the model until the user has been told.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum EditProbe {
    #[default]
    None,
    /// A subagent probed and has been stopped. The main conversation's turn is to end too.
    BySubagent,
    /// The turn has ended. The next would show the model the result, so only the user may start it.
    AwaitingUser,
}

impl ClientState {
    pub fn has_alerts(&self) -> bool {
        !self.alerts.is_empty()
    }

    pub fn take_alerts(&mut self) -> Vec<String> {
        std::mem::take(&mut self.alerts)
    }

    /// Whether `text` has not been said in this session yet. From now on it has.
    pub fn is_first_mention(&mut self, text: &str) -> bool {
        let hash = skilljail_core::skill::sha256(text.as_bytes())[..16].to_owned();
        let is_new = !self.said.contains(&hash);
        push_unique(&mut self.said, hash);
        is_new
    }

    pub fn has_had_text_from(&self, id: &str) -> bool {
        self.text_sources.iter().any(|source| source == id)
    }

    pub fn record_text_from(&mut self, id: String) {
        push_unique(&mut self.text_sources, id);
    }

    /// The hashes of the contents that the user has consented to `file` having.
    pub fn accepted_hashes(&self, file: &Path) -> impl Iterator<Item = &str> {
        self.accepted.iter().filter(move |write| write.file == file).map(|write| &*write.sha256)
    }

    /// The earliest time at which the model's current batch of tool calls can have started.
    pub fn batch_began(&self) -> Option<SystemTime> {
        self.batch_began
    }

    pub fn begin_batch(&mut self, now: SystemTime) {
        self.batch_began = Some(now);
    }

    /// A subagent has used an edit to test a guess at a file's content.
    pub fn subagent_probed(&mut self) {
        self.probe = EditProbe::BySubagent;
    }

    /// Ends a batch of the main conversation. Returns whether its turn must end, because this batch
    /// or a subagent has probed.
    pub fn finish_batch(&mut self, has_probed: bool) -> bool {
        let must_end_turn = has_probed || self.probe == EditProbe::BySubagent;
        if must_end_turn {
            self.probe = EditProbe::AwaitingUser;
        }
        must_end_turn
    }

    /// Returns whether a prompt may start a turn. After a probe, only one that the user typed may.
    pub fn admit_prompt(&mut self, is_automatic: bool, now: SystemTime) -> bool {
        self.batch_began.get_or_insert(now);
        let is_admitted = !is_automatic || self.probe == EditProbe::None;
        self.probe = if is_admitted { EditProbe::None } else { EditProbe::AwaitingUser };
        is_admitted
    }
}

impl Session<'_> {
    pub fn client_state(&self) -> Result<ClientState> {
        self.load_part(PART)
    }

    pub fn update_client_state<T>(&self, change: impl FnOnce(&mut ClientState) -> T) -> Result<T> {
        self.update_part(PART, change)
    }

    /// Leaves a message for the next hook to show the user.
    pub fn alert(&self, text: String) -> Result<()> {
        self.update_client_state(|state| push_unique(&mut state.alerts, text))
    }

    /// Records that the present content of `file` was written with the user's consent.
    pub fn accept_write(&self, file: PathBuf) -> Result<()> {
        let Some(sha256) = crate::proposal::hash_of(&file) else { return Ok(()) };
        self.update_client_state(|state| {
            push_unique(&mut state.accepted, AcceptedWrite { file, sha256 })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn after_a_probe_the_turn_ends_and_only_the_user_starts_the_next() {
        let now = SystemTime::UNIX_EPOCH;
        for by_subagent in [false, true] {
            let mut state = ClientState::default();
            assert!(state.admit_prompt(true, now) && !state.finish_batch(false));
            if by_subagent {
                state.subagent_probed();
            }
            assert!(state.finish_batch(!by_subagent));
            let admitted = [true, true, false, true].map(|auto| state.admit_prompt(auto, now));
            assert_eq!(admitted, [false, false, true, true]);
        }
    }
}
