//! A session's state, and the only moves between states.
//!
//! Nothing leads out of `aborted` or `completed`. A conversation that goes on after either begins
//! again at `pending`, with no ticket, count or jail left from before.

use std::fmt;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Deserializer, Serialize};
use skilljail_core::manifest::{Limit, UNLIMITED};

use crate::audit::Event;
use crate::ledger::Ledger;
use crate::session::Session;
use crate::{Result, StoreError};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    #[default]
    Pending,
    Active,
    Paused,
    Disconnected,
    Aborted,
    Completed,
}

const TRANSITIONS: [(State, State); 10] = [
    (State::Pending, State::Active),       // a skill comes into play
    (State::Active, State::Paused),        // `pause`
    (State::Active, State::Disconnected),  // the client vanishes
    (State::Active, State::Aborted),       // `abort`
    (State::Active, State::Completed),     // `release`, or a clean exit
    (State::Paused, State::Active),        // `resume`
    (State::Paused, State::Disconnected),  // the client goes
    (State::Paused, State::Aborted),       // `abort`
    (State::Disconnected, State::Active),  // the client is back in time
    (State::Disconnected, State::Aborted), // the grace runs out, or `abort`
];

impl State {
    pub fn may_become(self, next: Self) -> bool {
        TRANSITIONS.contains(&(self, next))
    }

    pub fn is_over(self) -> bool {
        matches!(self, Self::Aborted | Self::Completed)
    }

    /// Why nothing runs in this state, and the way on.
    pub fn standstill(self) -> Option<&'static str> {
        Some(match self {
            Self::Pending | Self::Active => return None,
            Self::Paused => {
                "this session is paused. The user can type /skilljail resume, or /skilljail abort"
            }
            Self::Disconnected => {
                "this session has lost its client. The user can start Claude Code with --continue, or run `skilljail abort`"
            }
            Self::Aborted => {
                "this session was aborted. The user can type /skilljail release, or restart Claude Code with --continue to go on in the jail"
            }
            Self::Completed => {
                "this session has ended. The user can start Claude Code with --continue"
            }
        })
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// How a session came to be disconnected.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Absence {
    pub since: SystemTime,
    /// A pause lasts until the user ends it, whatever becomes of the client.
    pub was_paused: bool,
}

/// How long a vanished client's jails are kept, frozen.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Grace(pub Duration);

impl Default for Grace {
    fn default() -> Self {
        Self(Duration::from_secs(5 * 60))
    }
}

impl<'de> Deserialize<'de> for Grace {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        let value = serde_json::Value::deserialize(deserializer)?;
        let text = value.as_str().map_or_else(|| value.to_string(), String::from);
        let millis = Limit::Duration.parse(&text).filter(|millis| *millis != UNLIMITED);
        let refusal = || serde::de::Error::custom("`grace` is not a time such as \"5m\"");
        Ok(Self(Duration::from_millis(millis.ok_or_else(refusal)?)))
    }
}

impl Session<'_> {
    /// The jails follow once the ledger is saved.
    pub fn transit(&self, ledger: &mut Ledger, to: State) -> Result<()> {
        let from = ledger.state;
        if !from.may_become(to) {
            return Err(StoreError::Transition { from, to });
        }
        ledger.state = to;
        ledger.absence = (to == State::Disconnected)
            .then(|| Absence { since: SystemTime::now(), was_paused: from == State::Paused });
        let recorded = self.audit().record("", Event::State { from, to });
        // A log that cannot be written must never keep a jail running.
        if to == State::Active { recorded } else { Ok(()) }
    }

    /// Starts the session once a skill is in play.
    pub fn begin(&self, ledger: &mut Ledger) -> Result<()> {
        if ledger.state == State::Pending && !ledger.skills.is_empty() {
            self.transit(ledger, State::Active)?;
        }
        Ok(())
    }

    /// The client with this process id has gone without a word.
    pub fn lose_client(&self, ledger: &mut Ledger, pid: i32) -> Result<()> {
        if ledger.client.pid == Some(pid) && ledger.state.may_become(State::Disconnected) {
            self.transit(ledger, State::Disconnected)?;
        }
        Ok(())
    }

    pub fn grace(&self) -> Duration {
        self.store.config().map(|config| config.grace).unwrap_or_default().0
    }

    /// `None` unless the session is disconnected.
    pub fn grace_left(&self, ledger: &Ledger) -> Option<Duration> {
        let since = ledger.absence?.since;
        Some(self.grace().saturating_sub(since.elapsed().unwrap_or_default()))
    }

    /// Notices what a supervisor would have, in a session that has none.
    pub fn catch_up(&self, ledger: &mut Ledger) -> Result<()> {
        if let Some(pid) = ledger.client.pid.filter(|_| !ledger.client.is_running()) {
            self.lose_client(ledger, pid)?;
        }
        if self.grace_left(ledger) == Some(Duration::ZERO) {
            self.transit(ledger, State::Aborted)?;
        }
        Ok(())
    }

    /// A client has taken this conversation up again. Its skills are as jailed as they were.
    pub fn reconnect(&self, ledger: &mut Ledger) -> Result<()> {
        if let Some(Absence { was_paused, .. }) = ledger.absence {
            self.transit(ledger, State::Active)?;
            return if was_paused { self.transit(ledger, State::Paused) } else { Ok(()) };
        }
        if ledger.state.is_over() {
            self.stop_jails();
            ledger.renew();
        }
        self.begin(ledger)
    }
}

#[cfg(test)]
mod tests {
    use super::State::*;

    #[test]
    fn of_all_thirty_six_pairs_only_the_ten_are_transitions() {
        let states = [Pending, Active, Paused, Disconnected, Aborted, Completed];
        // A row for each state, with a column for each that might follow.
        let expected = [".x....", "..xxxx", ".x.xx.", ".x..x.", "......", "......"];
        for (from, row) in states.into_iter().zip(expected) {
            for (to, mark) in states.into_iter().zip(row.chars()) {
                assert_eq!(from.may_become(to), mark == 'x', "{from} to {to}");
            }
        }
    }
}
