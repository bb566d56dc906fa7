//! Finds the journal that a skill's changes belong in, and begins one at the first of them.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};
use skilljail_core::journal::{FORMAT, Handles, Header, Log, Record, Tree, now};
use skilljail_core::skill::Skill;

use super::{COPIES, JOURNAL, open_journal};
use crate::session::Session;
use crate::{Result, Store, StoreError, make_folder, random_token, stored};

/// Keeps the journal of one `run`, or those of one skill in a session.
pub struct Keeper {
    skill: Skill,
    project: PathBuf,
    session: Option<String>,
    /// A `run`'s journal.
    own: OnceLock<String>,
}

/// In a session's folder, it names the journal of a skill's current activation.
#[derive(Serialize, Deserialize)]
struct Pointer {
    journal: String,
}

impl Session<'_> {
    fn pointer(&self, skill_id: &str) -> PathBuf {
        let name = &skilljail_core::skill::sha256(skill_id.as_bytes())[..24];
        self.folder.join(format!("{name}.undo"))
    }

    pub(super) fn journal_of(&self, skill_id: &str) -> Option<PathBuf> {
        let pointer: Pointer = stored::load(&self.pointer(skill_id), "").ok()??;
        Some(self.store.path("undo").join(pointer.journal))
    }

    /// The skill's next change begins a new journal.
    pub fn end_activation(&self, skill_id: &str) {
        let Some(folder) = self.journal_of(skill_id) else { return };
        let _ = stored::remove(&self.pointer(skill_id));
        let _ = open_journal(&folder).map(|file| {
            // Journals are put in order by when they were written, and this is no change to a file.
            let written = file.metadata()?.modified()?;
            Log::new(file.try_clone()?).append(vec![Record::Ended])?;
            file.set_modified(written)
        });
    }
}

impl Keeper {
    /// Touches nothing, so that a command that changes nothing costs nothing.
    pub fn new(skill: &Skill, project: &Path, session: Option<&str>) -> Self {
        let session = session.map(String::from);
        Self { skill: skill.clone(), project: project.into(), session, own: OnceLock::new() }
    }

    /// The current journal, and the cap on its copies. `None` when undo is turned off.
    pub fn open(&self, store: Store) -> Result<Option<(Handles, u64)>> {
        let settings = store.config()?.undo;
        settings.enabled.then(|| Ok((self.open_current(store)?.1, settings.cap()))).transpose()
    }

    pub(super) fn open_current(&self, store: Store) -> Result<(PathBuf, Handles)> {
        let session = self.session.as_ref().map(|id| store.session(id)).transpose()?;
        let _only_beginner = session.as_ref().map(|session| session.lock("undo")).transpose()?;
        if let Some(folder) = self.current(store)
            && let Ok(handles) = handles(&folder)
        {
            return Ok((folder, handles));
        }
        let journal = random_token();
        let folder = store.path("undo").join(&journal);
        self.begin(&folder)?;
        let handles = handles(&folder)?;
        match session {
            Some(session) => stored::save(&session.pointer(&self.skill.id), &Pointer { journal })?,
            None => drop(self.own.set(journal)),
        }
        Ok((folder, handles))
    }

    fn current(&self, store: Store) -> Option<PathBuf> {
        match &self.session {
            Some(id) => store.session(id).ok()?.journal_of(&self.skill.id),
            None => Some(store.path("undo").join(self.own.get()?)),
        }
    }

    fn begin(&self, folder: &Path) -> Result<()> {
        let header = Header {
            format: FORMAT,
            skill: self.skill.name.clone(),
            skill_id: self.skill.id.clone(),
            project: self.project.as_path().into(),
            session: self.session.clone(),
            began: now(),
        };
        let (path, line) =
            (folder.join(JOURNAL), serde_json::to_string(&header).unwrap_or_default());
        make_folder(&folder.join(COPIES))?;
        let file = File::options().write(true).create_new(true).mode(0o600).open(&path);
        file.and_then(|mut file| file.write_all((line + "\n").as_bytes()))
            .map_err(StoreError::io(&path))
    }

    /// To be called when a command has ended that wrote to the journal, with the bytes that the
    /// journal and its copies take; or with none, if the changes have come to nothing so far.
    pub fn after_command(&self, store: Store, bytes: Option<u64>) {
        let Some(folder) = self.current(store) else { return };
        match bytes {
            Some(bytes) => store.make_room_for(&folder, bytes),
            None if self.session.is_none() => drop(fs::remove_dir_all(folder)),
            None => drop(stored::remove(&folder.join(super::retention::WEIGHT))),
        }
    }
}

/// Each writer holds a shared lock, so that neither undo nor the retention takes a journal in use.
pub(super) fn handles(folder: &Path) -> Result<Handles> {
    let log = open_journal(folder)?;
    let open = || {
        log.try_lock_shared()?;
        let copies = File::open(folder.join(COPIES))?.into();
        Ok(Handles { root: Tree::host()?.into_root(), log: log.into(), copies })
    };
    open().map_err(StoreError::io(folder))
}
