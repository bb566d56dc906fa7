//! One line of a log: an event, who it concerns, and its link in the hash chain.

use serde::{Deserialize, Serialize};

use super::event::{Event, Summary};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LogEntry {
    /// Counts from 1, so in an intact log it is the line number.
    pub seq: u64,
    /// In RFC 3339.
    pub ts: String,
    pub session: String,
    /// The skill's name. Empty for an event of the session itself.
    pub skill: String,
    /// The hash of the skill's files.
    pub skill_sha256: Option<String>,
    #[serde(flatten)]
    pub event: Event,
    /// The SHA-256 of the line before.
    pub prev: String,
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
