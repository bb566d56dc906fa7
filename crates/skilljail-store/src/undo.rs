//! Connects the `skilljail-undo` crate to the state directory, `config.toml` and the audit log.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use skilljail_core::skill::Skill;
use skilljail_core::text::{listed, printable};
use skilljail_undo::{Eviction, JournalOwner, NotSaved, UndoConfig, UndoEnv, UndoError};

use crate::audit::Event;
#[allow(deprecated)]
pub use crate::compat::undo::{
    Action, Activation, Item, Keeper, NoUndo, Settings, Snapshot, Verdict,
};
use crate::session::Session;
use crate::{Result, Store, StoreError};

impl UndoEnv for Store<'_> {
    fn journals_dir(&self) -> PathBuf {
        self.path("undo")
    }

    fn session_dir(&self, session: &str) -> skilljail_undo::Result<PathBuf> {
        Ok(self.session(session).map_err(|error| UndoError::Env(error.into()))?.dir)
    }

    fn undo_config(&self) -> skilljail_undo::Result<UndoConfig> {
        Ok(self.config().map_err(|error| UndoError::Env(error.into()))?.undo)
    }

    fn stop_jails(&self, session: &str, skill_id: &str) {
        let Ok(session) = self.session(session) else { return };
        let state = session.load_state().unwrap_or_default();
        let loaded = state.skills().iter().filter(|loaded| loaded.skill.id == skill_id);
        loaded.for_each(|loaded| session.stop_jail(&loaded.skill.key()));
    }

    fn retention_time(&self) -> SystemTime {
        self.retention_clock()
    }

    fn log_eviction(&self, Eviction { journal, skill, backups, cause }: Eviction) {
        let cause = serde_json::json!(cause);
        let log = format!("{}{journal}/{}", Event::UNDO_PREFIX, cause.as_str().unwrap_or_default());
        let _ = self.audit(None).record(&skill, Event::Expiry { log, entries: backups });
    }
}

impl From<UndoError> for StoreError {
    fn from(error: UndoError) -> Self {
        match error {
            UndoError::Io { path, source } => Self::io(&path)(source),
            UndoError::Damaged { path, source } => {
                Self::file(&path, format!("it is damaged ({source})"), "remove it")
            }
            UndoError::NewerFormat { path } => {
                Self::file(&path, "a newer SkillJail wrote it", "update SkillJail")
            }
            UndoError::InUse { path } => Self::file(
                &path,
                "the skill is still running, or another undo is",
                "end it, or wait for it, and run this again",
            ),
            UndoError::Env(error) => error.downcast().map_or_else(
                |other| Self::file(Path::new("undo"), other, "run `skilljail doctor`"),
                |ours| *ours,
            ),
        }
    }
}

/// With no session, all that one jail does is one activation.
pub fn journal_owner(skill: &Skill, project: &Path, session: Option<&str>) -> JournalOwner {
    JournalOwner {
        skill: skill.name.clone(),
        skill_id: skill.id.clone(),
        project: project.into(),
        session: session.map(String::from),
    }
}

/// The line that tells the user what undo will not be able to restore, if there is anything.
pub fn not_saved_note(not_saved: &NotSaved) -> Option<String> {
    let NotSaved { count, first, cause } = not_saved;
    let cause = printable(cause.as_ref()?);
    let names = listed(first.iter().map(|path| path.display()), first.len());
    let rest = match count - first.len() {
        0 => String::new(),
        rest => format!(" and {rest} more"),
    };
    Some(format!("skilljail: not saved, so undo cannot bring back {names}{rest}: {cause}"))
}

impl Store<'_> {
    /// Deletes the undo journals that are beyond the limits in `config.toml`.
    pub fn prune_journals(&self) {
        skilljail_undo::prune_journals(self);
    }
}

impl Session<'_> {
    /// Ends the skill's activation, so that its next change starts a new undo journal.
    pub fn end_activation(&self, skill_id: &str) {
        skilljail_undo::end_activation(&self.store, &self.id, skill_id);
    }

    /// Makes the next change the first of a new turn, for `undo --turn`. This is done when a turn
    /// starts, since a turn that the user interrupts has no event at its end.
    pub fn start_undo_turn(&self) {
        skilljail_undo::end_turn(&self.store, &self.id);
    }

    /// Backs up `file`, a canonical path, before the file tool call `call` writes it. Returns a
    /// note for the user if that failed.
    pub fn before_write(
        &self,
        call: &str,
        skill: &Skill,
        project: &Path,
        file: &Path,
    ) -> Result<Option<String>> {
        self.store.mark_changed(if file.starts_with(project) { project } else { file })?;
        let owner = journal_owner(skill, project, Some(&self.id));
        let not_saved =
            skilljail_undo::before_file_tool(&self.store, &self.dir, call, owner, file)?;
        Ok(not_saved_note(&not_saved))
    }

    /// Records the finished write for undo and in the audit log. Does nothing for a call that
    /// [`Self::before_write`] never saw.
    pub fn after_write(&self, call: &str) -> Result<()> {
        let Some(write) = skilljail_undo::after_file_tool(&self.store, &self.dir, call)? else {
            return Ok(());
        };
        let paths = write.paths.iter().map(|path| path.to_string_lossy().into()).collect();
        self.audit().record(&write.skill, Event::Write { paths })
    }
}
