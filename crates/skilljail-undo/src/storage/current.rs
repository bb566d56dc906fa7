//! Finds the journal that a skill's changes belong in, and creates one at the first change.
//!
//! In a session, a skill's jail and the file-tool hooks share one journal, which they find through
//! a pointer file in the session's directory. A `skilljail run` has a journal to itself.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::env::UndoEnv;
use super::journal_store::{SIZE_FILE, create_journal, open_for_recording, open_journal_file};
use super::{files, retention};
use crate::error::{Result, UndoError};
use crate::journal::{FORMAT, Header, JournalFiles, JournalLog, JournalRecord};
use crate::stat::now_nanos;

/// Whose changes a journal holds.
#[derive(Clone, Debug)]
pub struct JournalOwner {
    /// The skill's name.
    pub skill: String,
    pub skill_id: String,
    pub project: PathBuf,
    /// `None` for a `skilljail run`.
    pub session: Option<String>,
}

/// The journal of a skill's current activation.
pub struct CurrentJournal {
    owner: JournalOwner,
    /// The ID of the journal, when there is no session to keep it in.
    run_journal: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Pointer {
    journal: String,
}

fn pointer_file(session_dir: &Path, skill_id: &str) -> PathBuf {
    session_dir.join(format!("{}.undo", files::hashed_name(skill_id.as_bytes())))
}

/// The directory of the journal that a skill is writing in a session.
pub fn session_journal(env: &dyn UndoEnv, session: &str, skill_id: &str) -> Option<PathBuf> {
    let file = pointer_file(&env.session_dir(session).ok()?, skill_id);
    Some(env.journals_dir().join(files::load::<Pointer>(&file).ok()??.journal))
}

/// Ends a skill's activation in a session, so that its next change starts a new journal.
pub fn end_activation(env: &dyn UndoEnv, session: &str, skill_id: &str) {
    let Some(dir) = session_journal(env, session, skill_id) else { return };
    let _ = env.session_dir(session).map(|it| fs::remove_file(pointer_file(&it, skill_id)));
    let _ = open_journal_file(&dir).map(|file| {
        // Journals are listed by mtime, and ending one must not move it up the list.
        let mtime = file.metadata()?.modified()?;
        JournalLog::new(file.try_clone()?).append(vec![JournalRecord::Ended])?;
        file.set_modified(mtime)
    });
}

/// Takes the `flock` that keeps two processes of a session from each creating a journal.
fn lock_session(session_dir: &Path) -> Result<File> {
    files::create_private_dir(session_dir)?;
    let path = session_dir.join("undo.lock");
    File::create(&path).and_then(|file| file.lock().map(|()| file)).map_err(UndoError::io(&path))
}

impl CurrentJournal {
    /// Touches no file, so that a command that changes nothing stores nothing.
    pub fn new(owner: JournalOwner) -> Self {
        Self { owner, run_journal: None }
    }

    /// Opens or creates the journal, and returns it with the most bytes that its backups may take.
    /// `None` when undo is turned off.
    pub fn open(&mut self, env: &dyn UndoEnv) -> Result<Option<(JournalFiles, u64)>> {
        let config = env.undo_config()?;
        config.enabled.then(|| Ok((self.open_or_create(env)?.1, config.max_bytes()))).transpose()
    }

    pub(crate) fn open_or_create(&mut self, env: &dyn UndoEnv) -> Result<(PathBuf, JournalFiles)> {
        let JournalOwner { skill, skill_id, project, session } = self.owner.clone();
        let session_dir = session.as_ref().map(|id| env.session_dir(id)).transpose()?;
        let _flock = session_dir.as_deref().map(lock_session).transpose()?;
        if let Some(dir) = self.dir(env)
            && let Ok(files) = open_for_recording(&dir)
        {
            return Ok((dir, files));
        }
        let (project, began) = (project.as_path().into(), now_nanos());
        let header = Header { format: FORMAT, skill, skill_id, project, session, began };
        let journal = create_journal(env, &header)?;
        let dir = env.journals_dir().join(&journal);
        let opened = open_for_recording(&dir)?;
        match session_dir {
            Some(dir) => files::save(&pointer_file(&dir, &header.skill_id), &Pointer { journal })?,
            None => self.run_journal = Some(journal),
        }
        Ok((dir, opened))
    }

    fn dir(&self, env: &dyn UndoEnv) -> Option<PathBuf> {
        match &self.owner.session {
            Some(session) => session_journal(env, session, &self.owner.skill_id),
            None => Some(env.journals_dir().join(self.run_journal.as_ref()?)),
        }
    }

    /// To be called at the end of a command that wrote to the journal. `bytes` is the size of the
    /// journal and its backups, or `None` if every path is as it began.
    ///
    /// Returns true if the journal was deleted, as that of a `skilljail run` with no changes is.
    pub fn after_command(&mut self, env: &dyn UndoEnv, bytes: Option<u64>) -> bool {
        let Some(dir) = self.dir(env) else { return false };
        match bytes {
            Some(bytes) => retention::record_size_and_prune(env, &dir, bytes),
            None if self.owner.session.is_some() => drop(fs::remove_file(dir.join(SIZE_FILE))),
            None => return fs::remove_dir_all(dir).is_ok(),
        }
        false
    }
}
