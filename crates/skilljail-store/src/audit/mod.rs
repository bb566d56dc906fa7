//! The audit log: one signed JSON line for each thing that happened, in a file for each session.
//!
//! Each line holds the hash of the one before. The last hash is signed into a head, which is kept
//! in another folder, so that a log cannot lose its end unnoticed either.

mod append;
mod credentials;
mod event;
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

use serde::{Deserialize, Serialize};
use skilljail_core::host_env::Env;
use skilljail_core::input::list_dir;

pub use event::{Decision, Event, Summary};
pub use keys::PublicKey;
pub use reason::Reason;
pub use redact::Redactor;
pub use retention::Retention;
pub use verify::{Depth, Fault, TamperFinding, Verdict};

#[allow(deprecated)]
pub use crate::compat::audit::*;
use crate::session_state::LoadedSkill;
use crate::{Result, SESSIONS_DIR, STATE_FILE, Store, StoreError, stored};

/// The `session` of what is done from a shell, outside any conversation.
const NO_SESSION: &str = "cli";
/// More are spread over several entries, which keeps a line within its limit.
const MAX_PATHS: usize = 200;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LogEntry {
    /// From 1, so that in an intact log it is the line's number.
    pub seq: u64,
    pub ts: String,
    pub session: String,
    pub skill: String,
    /// The hash of the skill's files.
    pub skill_sha256: Option<String>,
    #[serde(flatten)]
    pub event: Event,
    /// The SHA-256 of the line before.
    pub prev: String,
}

/// Where one log and its companions are kept.
#[derive(Clone)]
struct Place {
    state: PathBuf,
    name: String,
}

/// The folder and extension of a log, of its head and of its key.
const PARTS: [(&str, &str); 3] =
    [("audit", ".jsonl"), ("audit-heads", ".json"), ("audit-keys/sessions", ".json")];

impl Place {
    fn part(&self, (folder, extension): (&str, &str)) -> PathBuf {
        self.state.join(folder).join(format!("{}{extension}", self.name))
    }

    fn log(&self) -> PathBuf {
        self.part(PARTS[0])
    }

    fn head(&self) -> PathBuf {
        self.part(PARTS[1])
    }

    fn key(&self) -> PathBuf {
        self.part(PARTS[2])
    }
}

#[derive(Clone)]
pub struct Audit {
    place: Place,
    session: String,
    ledger: Option<PathBuf>,
    tree: Option<String>,
    secrets: Redactor,
    memo: Arc<append::Memo>,
}

/// A log as it was read. Only [`Audit::verify`] says whether to believe it.
#[derive(Default)]
pub struct Log {
    pub entries: Vec<LogEntry>,
    /// Whole lines that are no entry.
    pub unreadable: usize,
}

impl Store<'_> {
    pub fn audit(&self, session: Option<&str>) -> Audit {
        let name =
            session.map_or_else(|| format!("{NO_SESSION}-{}", &stored::now()[..10]), String::from);
        Audit {
            place: Place { state: self.machine.state.to_path_buf(), name },
            session: session.unwrap_or(NO_SESSION).into(),
            ledger: session.map(|id| self.path(SESSIONS_DIR).join(id).join(STATE_FILE)),
            tree: None,
            secrets: Redactor::of(&self.machine.env),
            memo: Arc::default(),
        }
    }

    /// Every log of which any part is left.
    pub fn audits(&self) -> Vec<Audit> {
        let names = PARTS.iter().flat_map(|(folder, extension)| {
            list_dir(self.path(folder)).into_iter().filter_map(move |file| {
                Some(file.file_name()?.to_str()?.strip_suffix(extension)?.to_owned())
            })
        });
        let like = self.audit(None);
        let named = |name| Audit {
            place: Place { name, ..like.place.clone() },
            memo: Arc::default(),
            ..like.clone()
        };
        names.collect::<BTreeSet<_>>().into_iter().map(named).collect()
    }

    /// Every log, oldest entry first.
    pub fn whole_log(&self) -> Result<Log> {
        let mut log = Log::default();
        self.audits().iter().try_for_each(|audit| log.add(&audit.place.log()))?;
        log.entries.sort_by(|a, b| a.ts.cmp(&b.ts));
        Ok(log)
    }
}

impl Audit {
    /// Names the skill's content hash, where neither the event nor the session's ledger has it.
    pub fn with_skill_hash(self, tree_sha256: &str) -> Self {
        Self { tree: (!tree_sha256.is_empty()).then(|| tree_sha256.into()), ..self }
    }

    /// Also keeps the values of these variables out of the log, however harmless they look.
    pub fn redacting(mut self, names: &[String], env: &Env) -> Self {
        self.secrets.add(names, env);
        self
    }

    /// Once this returns `Ok`, the entry outlasts any process. It is not synced to the disk.
    pub fn record(&self, skill: &str, event: Event) -> Result<()> {
        if let Event::Write { paths } = &event
            && paths.len() > MAX_PATHS
        {
            let mut parts = paths.chunks(MAX_PATHS);
            return parts
                .try_for_each(|part| self.record(skill, Event::Write { paths: part.into() }));
        }
        let known = event.tree_sha256().or(self.tree.as_deref()).map(String::from);
        let tree = known.or_else(|| self.tree_in_play(skill));
        let event = self.secrets.redact_event(event);
        append::Writer::open(&self.place, &self.session, &self.memo)?.append(skill, tree, event)
    }

    /// Fails if an entry could not be written. It is for an action that can be logged only once it
    /// has begun, such as a connection.
    pub fn check_writable(&self) -> Result<()> {
        append::Writer::open(&self.place, &self.session, &self.memo)?.reserve()
    }

    /// The ledger is replaced whole, so this needs no lock, which the caller may be holding.
    fn tree_in_play(&self, skill: &str) -> Option<String> {
        #[derive(Deserialize)]
        struct Skills {
            skills: Vec<LoadedSkill>,
        }
        let Skills { skills } = stored::load(self.ledger.as_ref()?, "").ok()??;
        skills.into_iter().rfind(|entry| entry.skill.name == skill).map(|entry| entry.tree)
    }

    pub fn read(&self) -> Result<Log> {
        let mut log = Log::default();
        log.add(&self.place.log())?;
        Ok(log)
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
