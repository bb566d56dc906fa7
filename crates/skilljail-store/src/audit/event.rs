//! What can happen, and how each thing is put into words.
//!
//! Redactor are masked in every string of an event, so a new variant needs only its words below.
//! No field may be named like one of [`LogEntry`]'s, or `format` or `sig`.

use std::fmt;

use serde::{Deserialize, Serialize};
use skilljail_core::classes::Class;
use skilljail_core::manifest::Grant;
use skilljail_core::text::listed;

use super::LogEntry;
use super::reason::Reason;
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
        lasting: bool,
    },
    Activation {
        tree_sha256: String,
        active: bool,
    },
    Release,
    /// Logged before a command starts, so one that is cut short is on record too.
    Start {
        command: String,
        /// It has no jail, and its end is not logged.
        trusted: bool,
    },
    Command {
        command: String,
        status: i32,
    },
    Denial {
        action: String,
        reason: String,
        grant: Option<Grant>,
        class: Option<Class>,
    },
    Request {
        method: String,
        host: String,
        port: u16,
        decision: Decision,
        reason: Option<String>,
    },
    /// Files that were made, changed or removed.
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
    /// A command left no receipt, so nothing shows that it ran in the jail.
    Unjailed {
        command: String,
    },
    /// The session moved from one state to another.
    State {
        from: LifecycleState,
        to: LifecycleState,
    },
    Summary(Summary),
    /// A writer died in the middle of a line, and the next one took that line away.
    Torn {
        bytes: u64,
    },
    /// A log was past its retention, and was removed.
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
    /// A denial that no grant could have prevented. `action` is such as `run a command`.
    pub fn refusal(action: impl Into<String>, reason: Reason) -> Self {
        Self::Denial { action: action.into(), reason: reason.to_string(), grant: None, class: None }
    }

    /// Its `event` field in the log.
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

    /// Something was refused, or got past the jail.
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

impl Summary {
    pub fn of(entries: &[LogEntry]) -> Self {
        let count =
            |test: fn(&Event) -> bool| entries.iter().filter(|entry| test(&entry.event)).count();
        let mut skills: Vec<_> = entries
            .iter()
            .map(|entry| entry.skill.clone())
            .filter(|skill| !skill.is_empty())
            .collect();
        skills.sort();
        skills.dedup();
        Self {
            skills,
            commands: count(|event| {
                matches!(event, Event::Command { .. } | Event::Start { trusted: true, .. })
            }),
            requests: count(|event| matches!(event, Event::Request { .. })),
            denials: count(Event::is_denial),
        }
    }
}

/// A skill chooses much of this text, so whoever shows it must make it printable.
impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&match self {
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
            Self::Denial { action, reason, .. } => format!("REFUSED {action} ({reason})"),
            Self::Request { method, host, port, decision, reason } => {
                let refused = if *decision == Decision::Deny { "REFUSED " } else { "" };
                format!(
                    "{refused}{method} {host}:{port}{}",
                    reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default()
                )
            }
            Self::Write { paths } => format!("wrote {}", listed(paths, 5)),
            Self::Undo { restored, left } => format!("undone: {restored} put back, {left} left"),
            Self::State { to, .. } => format!("session {to}"),
            Self::Read { paths } => format!("read {}", listed(paths, 5)),
            Self::Unjailed { command } => format!("UNJAILED {command}"),
            Self::Summary(summary) => format!("session ended: {summary}"),
            Self::Torn { bytes } => format!("dropped {bytes} bytes of a line that a crash tore"),
            Self::Expiry { log, entries } => {
                format!("removed the old log {log} (entries: {entries})")
            }
        })
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { skills, commands, requests, denials } = self;
        let skills = if skills.is_empty() { "no skill".into() } else { listed(skills, 5) };
        write!(f, "{skills}; commands {commands}, requests {requests}, refused {denials}")
    }
}
