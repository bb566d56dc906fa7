//! The states of a session's life, and the only transitions between them.
//!
//! Nothing leads out of `aborted` or `completed`. A conversation that goes on after either begins
//! a new session at `pending`, with no lockout, usage count or jail left from the last.

use std::fmt;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Deserializer, Serialize};
use skilljail_core::manifest::{Limit, UNLIMITED};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LifecycleState {
    /// No skill has been loaded.
    #[default]
    Pending,
    Active,
    /// The user has frozen the jails.
    Paused,
    /// The client's process is gone, and the jails are frozen for the [`GracePeriod`].
    Disconnected,
    /// The jails were killed. The skills stay loaded.
    Aborted,
    Completed,
}

const TRANSITIONS: [(LifecycleState, LifecycleState); 10] = {
    use LifecycleState::*;
    [
        (Pending, Active),       // a skill is loaded
        (Active, Paused),        // `pause`
        (Active, Disconnected),  // the client dies
        (Active, Aborted),       // `abort`
        (Active, Completed),     // `release`, or the client exits cleanly
        (Paused, Active),        // `resume`
        (Paused, Disconnected),  // the client dies or exits
        (Paused, Aborted),       // `abort`
        (Disconnected, Active),  // a client resumes the conversation in time
        (Disconnected, Aborted), // the grace period runs out, or `abort`
    ]
};

impl LifecycleState {
    pub fn may_become(self, next: Self) -> bool {
        TRANSITIONS.contains(&(self, next))
    }

    /// Whether this is a final state.
    pub fn is_over(self) -> bool {
        matches!(self, Self::Aborted | Self::Completed)
    }

    /// Whether a loaded skill gets no command and no tool in this state.
    pub fn is_halted(self) -> bool {
        !matches!(self, Self::Pending | Self::Active)
    }
}

impl fmt::Display for LifecycleState {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Pending => "pending",
            Self::Active => "active",
            Self::Paused => "paused",
            Self::Disconnected => "disconnected",
            Self::Aborted => "aborted",
            Self::Completed => "completed",
        })
    }
}

/// When a session lost its client, and what it was doing.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Disconnection {
    pub since: SystemTime,
    /// Only the user ends a pause, so a session that was paused is paused again on its return.
    pub was_paused: bool,
}

/// How long a disconnected session's jails are kept, frozen. It is `grace` in `config.toml`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GracePeriod(pub Duration);

impl Default for GracePeriod {
    fn default() -> Self {
        Self(Duration::from_secs(5 * 60))
    }
}

impl<'de> Deserialize<'de> for GracePeriod {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = serde_json::Value::deserialize(deserializer)?;
        let text = value.as_str().map_or_else(|| value.to_string(), String::from);
        let millis = Limit::Duration.parse(&text).filter(|millis| *millis != UNLIMITED);
        let refusal = || serde::de::Error::custom("`grace` is not a time such as \"5m\"");
        Ok(Self(Duration::from_millis(millis.ok_or_else(refusal)?)))
    }
}

#[cfg(test)]
mod tests {
    use super::LifecycleState::*;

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
