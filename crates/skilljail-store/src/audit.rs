//! The audit log: one JSON line for each thing that happened, in a file for each session.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use skilljail_core::classes::Class;
use skilljail_core::input::entries;
use skilljail_core::manifest::Grant;

use crate::{Result, Store, StoreError, make_folder, stored};

/// The `session` of what is done from a shell, outside any conversation.
const NO_SESSION: &str = "cli";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub ts: String,
    pub session: String,
    pub skill: String,
    #[serde(flatten)]
    pub event: Event,
}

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
    /// The session moved from one state to another.
    State {
        from: crate::state::State,
        to: crate::state::State,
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
    /// A command left no receipt, so nothing shows that it ran in the jail.
    Unjailed {
        command: String,
    },
    Summary(Summary),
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
    pub fn of(entries: &[Entry]) -> Self {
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
            commands: count(|event| matches!(event, Event::Command { .. })),
            requests: count(|event| matches!(event, Event::Request { .. })),
            denials: count(Event::is_denial),
        }
    }
}

#[derive(Clone)]
pub struct Audit {
    file: PathBuf,
    session: String,
}

/// A log as it was read.
#[derive(Default)]
pub struct Log {
    pub entries: Vec<Entry>,
    /// Lines that are no entry, such as one that a crash cut short.
    pub unreadable: usize,
}

impl Store<'_> {
    pub fn audit(&self, session: Option<&str>) -> Audit {
        let name =
            session.map_or_else(|| format!("{NO_SESSION}-{}", &stored::now()[..10]), String::from);
        Audit {
            file: self.path("audit").join(name + ".jsonl"),
            session: session.unwrap_or(NO_SESSION).into(),
        }
    }

    /// Every log, oldest entry first.
    pub fn whole_log(&self) -> Result<Log> {
        let mut log = Log::default();
        for file in entries(self.path("audit"))
            .iter()
            .filter(|file| file.extension().is_some_and(|extension| extension == "jsonl"))
        {
            log.add(file)?;
        }
        log.entries.sort_by(|a, b| a.ts.cmp(&b.ts));
        Ok(log)
    }
}

impl Audit {
    /// One `write` to a file opened for appending, so that concurrent writers never mix their lines.
    pub fn record(&self, skill: &str, event: Event) -> Result<()> {
        let entry =
            Entry { ts: stored::now(), session: self.session.clone(), skill: skill.into(), event };
        let open = || File::options().append(true).create(true).mode(0o600).open(&self.file);
        let file = open().or_else(|_| {
            make_folder(self.file.parent().unwrap_or(&self.file))
                .map_err(std::io::Error::other)
                .and_then(|()| open())
        });
        file.and_then(|mut file| file.write_all(stored::to_json(&entry).as_bytes()))
            .map_err(StoreError::io(&self.file))
    }

    pub fn read(&self) -> Result<Log> {
        let mut log = Log::default();
        if self.file.exists() {
            log.add(&self.file)?;
        }
        Ok(log)
    }
}

impl Log {
    fn add(&mut self, file: &Path) -> Result<()> {
        for line in BufReader::new(File::open(file).map_err(StoreError::io(file))?).split(b'\n') {
            match serde_json::from_slice(&line.map_err(StoreError::io(file))?) {
                Ok(entry) => self.entries.push(entry),
                Err(_) => self.unreadable += 1,
            }
        }
        Ok(())
    }
}
