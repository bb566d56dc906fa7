//! Loads and saves a session's state, and keeps its flag files and its jails in step with it.

use std::fs::File;

use super::{HALTED_FLAG, IN_PLAY_FLAG, JAILING_FLAG, Session};
use crate::session_state::SessionState;
use crate::session_state::format::StateFile;
use crate::{Result, STATE_FILE, StoreError, create_private_dir, stored};

impl Session<'_> {
    /// Takes no lock, since the file is only ever replaced whole.
    ///
    /// A damaged or missing file is an error while a skill is loaded. At any other time the state
    /// confines nothing, and starts afresh.
    pub fn load_state(&self) -> Result<SessionState> {
        let file = self.dir.join(STATE_FILE);
        let hint = "type /skilljail release, which starts it afresh";
        match stored::load::<StateFile>(&file, hint) {
            Ok(Some(state)) => Ok(state.into()),
            _ if !self.is_in_play() => Ok(SessionState::default()),
            Ok(None) => Err(StoreError::file(&file, "it is missing", hint)),
            Err(error) => Err(error),
        }
    }

    /// Changes the state under an exclusive lock. Nothing is saved if `change` fails.
    ///
    /// When this returns, the jails are frozen, running or gone, as the lifecycle requires.
    pub fn update_state<T, E: From<StoreError>>(
        &self,
        change: impl FnOnce(&mut SessionState) -> std::result::Result<T, E>,
    ) -> std::result::Result<T, E> {
        let _lock = self.flock("ledger")?;
        let before = self.load_state()?;
        let mut state = before.clone();
        let outcome = change(&mut state)?;
        if state != before {
            self.save_state(&state)?;
        }
        if (state.lifecycle(), state.client().pid) != (before.lifecycle(), before.client().pid) {
            self.notify_supervisors();
        }
        Ok(outcome)
    }

    /// Replaces a state that cannot be loaded.
    pub fn reset_state(&self, state: &SessionState) -> Result<()> {
        self.end_jails_if_disk_is_full();
        let _lock = self.flock("ledger")?;
        log::debug!("session {}: state reset", self.id);
        self.save_state(state)
    }

    /// Flags are created before the state is written and removed after, so that a crash in between
    /// leaves too much jailed and never too little.
    fn save_state(&self, state: &SessionState) -> Result<()> {
        let flags = [
            (self.dir.join(IN_PLAY_FLAG), state.is_in_play()),
            (self.dir.join(JAILING_FLAG), state.is_jailing()),
            (self.dir.join(HALTED_FLAG), state.is_halted()),
        ];
        let file = self.dir.join(STATE_FILE);
        // A flag with no state file reads as damage, so an empty state is written first.
        if !file.exists() {
            stored::save(&file, &StateFile::from(SessionState::new(state.client().clone())))?;
        }
        for (flag, _) in flags.iter().filter(|(flag, is_set)| *is_set && !flag.exists()) {
            File::create(flag).map_err(StoreError::io(flag))?;
        }
        let witness = self.witness();
        if state.is_in_play() && !witness.exists() {
            // The witness is a second line of defence, so a skill loads even if it cannot be made.
            let _ = create_private_dir(witness.parent().unwrap_or(&witness));
            let _ = File::create(&witness);
        }
        stored::save(&file, &StateFile::from(state.clone()))?;
        if !state.is_in_play() {
            let _ = stored::remove(&witness);
        }
        for (flag, _) in flags.iter().filter(|(_, is_set)| !is_set) {
            stored::remove(flag)?;
        }
        Ok(())
    }
}
