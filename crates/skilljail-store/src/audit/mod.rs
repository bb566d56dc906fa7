//! The audit log: a signed JSON line for each event, in one file for each session.
//!
//! Each line holds the SHA-256 of the line before. A chain alone would not show truncation, so the
//! last hash is also signed into a head file in another directory.

mod append;
mod entry;
mod event;
mod files;
mod head;
mod keys;
mod line;
mod reason;
mod redact;
mod retention;
mod verify;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;
use skilljail_core::host_env::Env;

pub use entry::LogEntry;
pub use event::{Decision, Event, Summary};
pub use keys::PublicKey;
pub use reason::RefusalReason;
pub use redact::Redactor;
pub use retention::Retention;
pub use verify::{Depth, Fault, TamperFinding, Verdict};

#[allow(deprecated)]
pub use crate::compat::audit::*;
use crate::session_state::LoadedSkill;
use crate::{Result, SESSIONS_DIR, STATE_FILE, Store, StoreError, stored};
use files::{LogFiles, Part};

/// The `session` of what is done from a shell, outside any conversation.
const NO_SESSION: &str = "cli";
/// A longer list of written paths is split over several entries, to keep each line within its limit.
const MAX_PATHS: usize = 200;

/// A handle on one log, for appending, reading and verifying.
#[derive(Clone)]
pub struct Audit {
    files: LogFiles,
    session: String,
    /// Where to look up the hash of a loaded skill.
    state_file: Option<PathBuf>,
    tree: Option<String>,
    redactor: Redactor,
    cache: Arc<append::HeadCache>,
}

/// A log as it was read. Only [`Audit::verify`] says whether to believe it.
#[derive(Default)]
pub struct Log {
    pub entries: Vec<LogEntry>,
    /// How many complete lines did not parse as an entry.
    pub unreadable: usize,
}

impl Store<'_> {
    /// A session's log. With `None`, today's log of what is done from a shell.
    pub fn audit(&self, session: Option<&str>) -> Audit {
        let name =
            session.map_or_else(|| format!("{NO_SESSION}-{}", &stored::now()[..10]), String::from);
        Audit {
            files: LogFiles { state: self.machine.state.to_path_buf(), name },
            session: session.unwrap_or(NO_SESSION).into(),
            state_file: session.map(|id| self.path(SESSIONS_DIR).join(id).join(STATE_FILE)),
            tree: None,
            redactor: Redactor::of(&self.machine.env),
            cache: Arc::default(),
        }
    }

    /// Every log of which any file is left, so that a deleted file can be reported.
    pub fn audits(&self) -> Vec<Audit> {
        let parts = [Part::LOG, Part::HEAD, Part::KEY];
        let logs: BTreeSet<_> =
            parts.iter().flat_map(|part| part.list(&self.machine.state)).collect();
        let template = self.audit(None);
        let open = |files| Audit { files, cache: Arc::default(), ..template.clone() };
        logs.into_iter().map(open).collect()
    }

    /// The entries of all logs together, oldest first.
    pub fn whole_log(&self) -> Result<Log> {
        let mut log = Log::default();
        self.audits().iter().try_for_each(|audit| log.add(&audit.files.log()))?;
        log.entries.sort_by(|a, b| a.ts.cmp(&b.ts));
        Ok(log)
    }
}

impl Audit {
    /// Sets the `skill_sha256` of the entries, for a skill that no session has loaded.
    pub fn with_skill_hash(self, tree_sha256: &str) -> Self {
        Self { tree: (!tree_sha256.is_empty()).then(|| tree_sha256.into()), ..self }
    }

    /// Also redacts the values of these environment variables, however harmless they look.
    pub fn redacting(mut self, names: &[String], env: &Env) -> Self {
        self.redactor.add(names, env);
        self
    }

    /// Appends an entry, with secrets redacted. After `Ok` it survives the death of any process,
    /// though not a power cut: there is no `fsync`.
    pub fn record(&self, skill: &str, event: Event) -> Result<()> {
        if let Event::Write { paths } = &event
            && paths.len() > MAX_PATHS
        {
            let mut parts = paths.chunks(MAX_PATHS);
            return parts
                .try_for_each(|part| self.record(skill, Event::Write { paths: part.into() }));
        }
        let known = event.tree_sha256().or(self.tree.as_deref()).map(String::from);
        let tree = known.or_else(|| self.loaded_hash(skill));
        let event = self.redactor.redact_event(event);
        let writer = append::Writer::open(&self.files, &self.session, &self.cache);
        let appended = writer.and_then(|mut writer| writer.append(skill, tree, event));
        appended.inspect_err(|error| log::debug!("an audit entry was not written: {error}"))
    }

    /// Fails if an entry could not be written. It is for an action that can be logged only once it
    /// has begun, such as a connection.
    pub fn check_writable(&self) -> Result<()> {
        append::Writer::open(&self.files, &self.session, &self.cache)?.reserve()
    }

    /// Takes no lock, since the caller may hold it. The state file is only ever replaced whole.
    fn loaded_hash(&self, skill: &str) -> Option<String> {
        #[derive(Deserialize)]
        struct Skills {
            skills: Vec<LoadedSkill>,
        }
        let Skills { skills } = stored::load(self.state_file.as_ref()?, "").ok()??;
        skills.into_iter().rfind(|entry| entry.skill.name == skill).map(|entry| entry.tree)
    }

    pub fn read(&self) -> Result<Log> {
        let mut log = Log::default();
        log.add(&self.files.log())?;
        Ok(log)
    }

    /// Visits the entries from the byte `offset` on, and returns the offset that follows them.
    pub(crate) fn read_from(&self, offset: u64, mut visit: impl FnMut(LogEntry)) -> Result<u64> {
        let file = self.files.log();
        // A log that is shorter than before has been removed and begun again.
        let mut next = if file.metadata().is_ok_and(|it| it.len() >= offset) { offset } else { 0 };
        for line in line::read(&file, next..u64::MAX)? {
            let line = line.map_err(StoreError::io(&file))?;
            if line.is_whole {
                next += line.bytes.len() as u64 + 1;
                serde_json::from_slice(&line.bytes).into_iter().for_each(&mut visit);
            }
        }
        Ok(next)
    }
}

impl Log {
    fn add(&mut self, file: &Path) -> Result<()> {
        for line in line::read(file, 0..u64::MAX)? {
            let line = line.map_err(StoreError::io(file))?;
            match serde_json::from_slice(&line.bytes) {
                Ok(entry) => self.entries.push(entry),
                Err(_) => self.unreadable += usize::from(line.is_whole),
            }
        }
        Ok(())
    }
}
