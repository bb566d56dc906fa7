//! The events that are logged, and the words in which `skilljail audit` shows each.
//!
//! Every string of an event is redacted, so a new field needs no code for that. An event is flattened
//! into its entry, so no field may be called `format`, `sig`, or like a field of `LogEntry`.

use std::fmt;

use serde::{Deserialize, Serialize};
use skilljail_core::classes::Class;
use skilljail_core::manifest::Grant;
use skilljail_core::text::listed;

use super::reason::RefusalReason;
use crate::lifecycle::LifecycleState;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
pub enum Event {
    Approval {
        tree_sha256: String,
        trusted: bool,
    },
    Revocation,
    Grant {
        grant: Grant,
        /// The rule was saved in the lock. Otherwise it ends with the session.
        lasting: bool,
    },
    /// A skill was loaded, as active or as held.
    Activation {
        tree_sha256: String,
        active: bool,
    },
    Release,
    /// Logged before a command starts, so that a command that is killed is on record too.
    Start {
        command: String,
        /// The command runs with no jail, and its end is not logged.
        trusted: bool,
    },
    /// A jailed command has ended.
    Command {
        command: String,
        status: i32,
    },
    /// Something was refused. `grant` is the rule that would have allowed it.
    Denial {
        action: String,
        reason: String,
        grant: Option<Grant>,
        class: Option<Class>,
    },
    /// A network request that the proxy judged, or that the client's own fetch tool made.
    Request {
        method: String,
        host: String,
        port: u16,
        decision: Decision,
        reason: Option<String>,
    },
    /// Files that were created, changed or removed.
    Write {
        paths: Vec<String>,
    },
    Undo {
        restored: usize,
        left: usize,
    },
    /// What a file tool read, listed or searched. A command's reads are too many to log.
    Read {
        paths: Vec<String>,
    },
    /// A command's ticket was never redeemed, so nothing shows that it ran in the jail.
    Unjailed {
        command: String,
    },
    /// The session moved from one state to another.
    State {
        from: LifecycleState,
        to: LifecycleState,
    },
    Summary(Summary),
    /// A writer died in the middle of a line, and the next writer truncated that line.
    Torn {
        bytes: u64,
    },
    /// A log was past its retention, and was removed. For undo data, `log` is `undo/ID/CAUSE`, and
    /// `entries` counts the saved copies that went.
    Expiry {
        log: String,
        entries: u64,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Decision {
    Allow,
    Deny,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub skills: Vec<String>,
    pub commands: usize,
    pub requests: usize,
    pub denials: usize,
}

impl Event {
    /// Every value of [`Self::kind`].
    #[rustfmt::skip]
    pub const KINDS: &[&str] = &[
        "approval", "revocation", "grant", "activation", "release", "start", "command", "denial", "request",
        "write", "undo", "read", "unjailed", "state", "summary", "torn", "expiry",
    ];

    /// Starts the `log` of an [`Self::Expiry`] of undo data. No audit log's name has a slash.
    pub(crate) const UNDO_PREFIX: &str = "undo/";

    /// A denial that no grant could have prevented. `action` is such as `run a command`.
    pub fn refusal(action: impl Into<String>, reason: RefusalReason) -> Self {
        Self::Denial { action: action.into(), reason: reason.to_string(), grant: None, class: None }
    }

    /// The value of the entry's `event` field.
    pub fn kind(&self) -> String {
        serde_json::json!(self)["event"].as_str().unwrap_or_default().into()
    }

    pub(super) fn tree_sha256(&self) -> Option<&str> {
        match self {
            Self::Approval { tree_sha256, .. } | Self::Activation { tree_sha256, .. } => {
                Some(tree_sha256)
            }
            _ => None,
        }
    }

    /// Whether something was refused, or may have got past the jail.
    pub fn is_denial(&self) -> bool {
        matches!(
            self,
            Self::Denial { .. }
                | Self::Unjailed { .. }
                | Self::Request { decision: Decision::Deny, .. }
        )
    }
}

impl From<&skilljail_core::denial::Denial> for Event {
    fn from(denial: &skilljail_core::denial::Denial) -> Self {
        Self::Denial {
            action: denial.action.clone(),
            reason: denial.reason.clone(),
            grant: denial.grant.clone(),
            class: denial.class,
        }
    }
}

/// [`Event::describe`], after `REFUSED` for a refusal.
impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let is_refusal =
            matches!(self, Self::Denial { .. } | Self::Request { decision: Decision::Deny, .. });
        write!(f, "{}{}", if is_refusal { "REFUSED " } else { "" }, self.describe())
    }
}

impl Event {
    /// The event in words. A skill chooses much of this text, so the caller must escape its control
    /// characters.
    pub fn describe(&self) -> String {
        match self {
            Self::Approval { trusted, .. } => if *trusted { "trusted" } else { "approved" }.into(),
            Self::Revocation => "revoked".into(),
            Self::Grant { grant, lasting } => {
                format!("granted {grant}{}", if *lasting { "" } else { " for the session" })
            }
            Self::Activation { active, .. } => if *active { "activated" } else { "held" }.into(),
            Self::Release => "released".into(),
            Self::Start { command, trusted: true } => format!("ran (trusted, no jail) {command}"),
            Self::Start { command, .. } => format!("started {command}"),
            Self::Command { command, status } => format!("ran (exit {status}) {command}"),
            Self::Denial { action, reason, .. } => format!("{action} ({reason})"),
            Self::Request { method, host, port, reason, .. } => {
                let reason = reason.as_ref().map(|reason| format!(" ({reason})"));
                format!("{method} {host}:{port}{}", reason.unwrap_or_default())
            }
            Self::Write { paths } => format!("wrote {}", listed(paths, 5)),
            Self::Undo { restored, left } => format!("undone: {restored} put back, {left} left"),
            Self::State { to, .. } => format!("session {to}"),
            Self::Read { paths } => format!("read {}", listed(paths, 5)),
            Self::Unjailed { command } => format!("UNJAILED {command}"),
            Self::Summary(summary) => format!("session ended: {summary}"),
            Self::Torn { bytes } => format!("dropped {bytes} bytes of a line that a crash tore"),
            Self::Expiry { log, entries } => {
                match log.strip_prefix(Self::UNDO_PREFIX).and_then(|it| it.split_once('/')) {
                    Some((id, cause)) => format!(
                        "evicted undo data of activation {id} (cause: {cause}, copies: {entries})"
                    ),
                    None => format!("removed the old log {log} (entries: {entries})"),
                }
            }
        }
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { skills, commands, requests, denials } = self;
        let skills = if skills.is_empty() { "no skill".into() } else { listed(skills, 5) };
        write!(f, "{skills}; commands {commands}, network requests {requests}, refused {denials}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// serde names every variant when it refuses an unknown one.
    #[test]
    fn kinds_lists_every_variant() {
        let error = serde_json::from_str::<Event>(r#"{"event": "?"}"#).unwrap_err().to_string();
        let variants: Vec<_> = error.split('`').skip(3).step_by(2).collect();
        assert_eq!(variants, Event::KINDS);
    }
}
