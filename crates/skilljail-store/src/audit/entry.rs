//! One line of a log: an event, who it concerns, and its link in the hash chain.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::event::{Event, Summary};
use crate::project::Holder;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LogEntry {
    /// Counts from 1, so in an intact log it is the line number.
    pub seq: u64,
    /// In RFC 3339.
    pub ts: String,
    pub session: String,
    /// The skill's name, or `*` or `PLUGIN:*` for the holder of a grant. Empty for an event of the
    /// session itself.
    pub skill: String,
    /// The hash of the skill's files.
    pub skill_sha256: Option<String>,
    #[serde(flatten)]
    pub event: Event,
    /// The SHA-256 of the line before.
    pub prev: String,
}

impl LogEntry {
    /// Whether `skill` names a project or a whole plugin, whose rules the user has changed.
    fn is_about_holder(&self) -> bool {
        let changes_rules = matches!(
            self.event,
            Event::Approval { .. }
                | Event::Grant { .. }
                | Event::Revocation
                | Event::Start { trusted: false, .. }
        );
        changes_rules && (self.skill == Holder::project().name || self.skill.ends_with(":*"))
    }

    /// The one skill that the entry is about, if there is one.
    pub fn skill_name(&self) -> Option<&str> {
        (!self.skill.is_empty() && !self.is_about_holder()).then_some(&self.skill)
    }

    /// Who the entry is about, for a timeline.
    pub fn subject(&self) -> &str {
        let is_project = self.is_about_holder() && self.skill == Holder::project().name;
        if is_project { "(project)" } else { &self.skill }
    }
}

impl Summary {
    pub fn of(entries: &[LogEntry]) -> Self {
        let count =
            |test: fn(&Event) -> bool| entries.iter().filter(|entry| test(&entry.event)).count();
        let skills = BTreeSet::from_iter(entries.iter().filter_map(LogEntry::skill_name));
        Self {
            skills: skills.into_iter().map(String::from).collect(),
            commands: count(|event| {
                matches!(event, Event::Command { .. } | Event::Start { trusted: true, .. })
            }),
            requests: count(|event| matches!(event, Event::Request { .. })),
            denials: count(Event::is_denial),
        }
    }
}
