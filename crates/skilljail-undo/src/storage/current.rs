//! Finds the segment that a skill's changes belong in, and creates one at a turn's first change.
//!
//! In a session, a skill's jail and the file-tool hooks share one segment, which they find through
//! a pointer file in the session's directory. A `skilljail run` has a journal to itself.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::env::UndoEnv;
use super::journal_store::{create_journal, delete_journal};
use super::segment::{Segment, SegmentHeader, SegmentPath};
use super::{files, merge, retention};
use crate::error::{Result, UndoError};
use crate::journal::{FORMAT, Header, Journal, JournalFiles, Usage};
use crate::roots::RootDirs;
use crate::stat::now_nanos;

const POINTER_EXTENSION: &str = "undo";
const TURN_FILE: &str = "undo-turn.json";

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
    /// The segment that was last opened.
    opened: Option<SegmentPath>,
}

#[derive(Serialize, Deserialize)]
struct Pointer {
    journal: String,
    #[serde(default)]
    segment: u32,
    /// The turn that the segment belongs to.
    #[serde(default)]
    turn: Option<i64>,
}

/// The session's current turn. The file exists from the turn's first change to the next prompt.
#[derive(Serialize, Deserialize)]
struct Turn {
    /// The time of that first change.
    id: i64,
}

impl Pointer {
    fn load(file: &Path) -> Option<Self> {
        files::load(file).ok()?
    }

    fn save(file: &Path, target: &SegmentPath, turn: Option<i64>) -> Result<()> {
        let journal = target.dir.file_name().unwrap_or_default().to_string_lossy().into();
        files::save(file, &Self { journal, segment: target.number, turn })
    }

    fn target(&self, env: &dyn UndoEnv) -> SegmentPath {
        SegmentPath { dir: env.journals_dir().join(&self.journal), number: self.segment }
    }
}

fn pointer_file(session_dir: &Path, skill_id: &str) -> PathBuf {
    session_dir.join(files::hashed_name(skill_id.as_bytes())).with_extension(POINTER_EXTENSION)
}

/// The segment that a skill last wrote to in its current activation in a session.
pub fn session_segment(env: &dyn UndoEnv, session: &str, skill_id: &str) -> Option<SegmentPath> {
    Some(Pointer::load(&pointer_file(&env.session_dir(session).ok()?, skill_id))?.target(env))
}

/// Ends a skill's activation in a session, so that its next change starts a new journal.
pub fn end_activation(env: &dyn UndoEnv, session: &str, skill_id: &str) {
    let Some(segment) = session_segment(env, session, skill_id) else { return };
    let _ = env.session_dir(session).map(|it| fs::remove_file(pointer_file(&it, skill_id)));
    segment.end();
}

/// Ends a session's turn, so that each skill's next change starts a new segment of its journal.
/// Writes nothing if the turn changed nothing.
pub fn end_turn(env: &dyn UndoEnv, session: &str) {
    let Ok(dir) = env.session_dir(session) else { return };
    let Some(turn) = load_turn(&dir) else { return };
    let _flock = lock_session(&dir);
    let _ = fs::remove_file(dir.join(TURN_FILE));
    let is_pointer = |file: &PathBuf| file.extension().is_some_and(|it| it == POINTER_EXTENSION);
    let pointers = files::list(&dir).into_iter().filter(is_pointer);
    let pointers = pointers.filter_map(|file| Pointer::load(&file));
    pointers.filter(|it| it.turn == Some(turn)).for_each(|it| it.target(env).end());
}

fn load_turn(session_dir: &Path) -> Option<i64> {
    Some(files::load::<Turn>(&session_dir.join(TURN_FILE)).ok()??.id)
}

fn load_or_start_turn(session_dir: &Path) -> Result<i64> {
    if let Some(id) = load_turn(session_dir) {
        return Ok(id);
    }
    let id = now_nanos();
    files::save(&session_dir.join(TURN_FILE), &Turn { id }).map(|()| id)
}

/// Takes the `flock` that keeps two processes of a session from each creating a segment.
fn lock_session(session_dir: &Path) -> Result<File> {
    files::create_private_dir(session_dir)?;
    let path = session_dir.join("undo.lock");
    File::create(&path).and_then(|file| file.lock().map(|()| file)).map_err(UndoError::io(&path))
}

/// Adds a segment to the journal in `dir`. `None` if that journal has been deleted.
fn add_segment(
    env: &dyn UndoEnv,
    dir: &Path,
    header: &SegmentHeader,
    max_bytes: u64,
) -> Result<Option<SegmentPath>> {
    let segments = Segment::list(dir);
    let Some(last) = segments.iter().flat_map(Segment::numbers).max() else { return Ok(None) };
    match header.continues {
        true => merge::make_room_in_turn(env, &segments, max_bytes),
        false => merge::make_room(env, &segments, max_bytes),
    }
    let segment = SegmentPath { dir: dir.into(), number: last.saturating_add(1) };
    segment.create(header).map(|()| Some(segment))
}

impl CurrentJournal {
    /// Touches no file, so that a command that changes nothing stores nothing.
    pub fn new(owner: JournalOwner) -> Self {
        Self { owner, opened: None }
    }

    /// Opens or creates the current turn's segment, and returns it with the most bytes that its
    /// backups may take. `None` when undo is turned off.
    pub fn open(&mut self, env: &dyn UndoEnv) -> Result<Option<(JournalFiles, u64)>> {
        let config = env.undo_config()?;
        let opened = config.enabled.then(|| self.open_or_create(env, config.max_bytes()));
        Ok(opened
            .transpose()?
            .map(|(segment, files)| (files, segment.room(config.max_bytes()).source)))
    }

    /// As [`Self::open`], and returns the segment's writer.
    pub(crate) fn open_journal(
        &mut self,
        env: &dyn UndoEnv,
        roots: &Arc<RootDirs>,
    ) -> Result<Option<Journal>> {
        let config = env.undo_config()?;
        let opened =
            config.enabled.then(|| self.open_or_create(env, config.max_bytes())).transpose()?;
        Ok(opened.map(|(segment, files)| segment.journal(files, roots.clone(), config.max_bytes())))
    }

    pub(crate) fn open_or_create(
        &mut self,
        env: &dyn UndoEnv,
        max_bytes: u64,
    ) -> Result<(SegmentPath, JournalFiles)> {
        let (segment, files) = match &self.owner.session {
            Some(session) => self.open_in_session(env, &env.session_dir(session)?, max_bytes)?,
            None => self.open_for_run(env)?,
        };
        self.opened = Some(segment.clone());
        Ok((segment, files))
    }

    pub(crate) fn is_in_session(&self) -> bool {
        self.owner.session.is_some()
    }

    /// Ends the segment that `writer` has open, and returns the writer of a new one in the same
    /// turn. `None` if the turn has already moved on.
    pub(crate) fn continue_turn(
        &mut self,
        env: &dyn UndoEnv,
        writer: &Journal,
        roots: &Arc<RootDirs>,
    ) -> Result<Option<Journal>> {
        let (Some(old), max_bytes) = (self.opened.clone(), env.undo_config()?.max_bytes()) else {
            return Ok(None);
        };
        let session_dir = self.owner.session.as_ref().map(|it| env.session_dir(it)).transpose()?;
        let _flock = session_dir.as_deref().map(lock_session).transpose()?;
        let turn = session_dir.as_deref().and_then(load_turn);
        let pointer = session_dir.map(|dir| pointer_file(&dir, &self.owner.skill_id));
        let is_current = |it: Pointer| it.target(env) == old && it.turn == turn;
        if pointer.as_ref().is_some_and(|file| !Pointer::load(file).is_some_and(is_current)) {
            return Ok(None);
        }
        old.record_usage(Some(writer.usage()));
        let header = SegmentHeader { continues: true, ..self.header(turn) };
        let Some(new) = add_segment(env, &old.dir, &header, max_bytes)? else { return Ok(None) };
        let mut journal = new.journal(new.open_for_recording()?, roots.clone(), max_bytes);
        pointer.iter().try_for_each(|file| Pointer::save(file, &new, turn))?;
        old.end();
        let _ = journal.log.catch_up();
        self.opened = Some(new);
        Ok(Some(journal))
    }

    fn open_for_run(&self, env: &dyn UndoEnv) -> Result<(SegmentPath, JournalFiles)> {
        if let Some(segment) = &self.opened
            && let Ok(files) = segment.open_for_recording()
        {
            return Ok((segment.clone(), files));
        }
        let segment = create_journal(env, &self.header(None))?;
        segment.open_for_recording().map(|files| (segment, files))
    }

    fn open_in_session(
        &self,
        env: &dyn UndoEnv,
        session_dir: &Path,
        max_bytes: u64,
    ) -> Result<(SegmentPath, JournalFiles)> {
        let _flock = lock_session(session_dir)?;
        let turn = Some(load_or_start_turn(session_dir)?);
        let (file, header) = (pointer_file(session_dir, &self.owner.skill_id), self.header(turn));
        let mut added = None;
        if let Some(pointer) = Pointer::load(&file) {
            let segment = pointer.target(env);
            if pointer.turn == turn
                && let Ok(files) = segment.open_for_recording()
            {
                return Ok((segment, files));
            }
            // A released version's segment has no turn, so `end_turn` has passed it over.
            segment.end();
            added = add_segment(env, &segment.dir, &header, max_bytes)?;
        }
        let segment = added.map_or_else(|| create_journal(env, &header), Ok)?;
        let opened = segment.open_for_recording()?;
        Pointer::save(&file, &segment, turn)?;
        Ok((segment, opened))
    }

    fn header(&self, turn: Option<i64>) -> SegmentHeader {
        let JournalOwner { skill, skill_id, project, session } = self.owner.clone();
        let (project, began) = (project.as_path().into(), now_nanos());
        let journal = Header { format: FORMAT, skill, skill_id, project, session, began };
        SegmentHeader::new(journal, turn)
    }

    /// To be called at the end of a command that wrote to the journal. `bytes` is the size of the
    /// open segment and its backups, or `None` if every path in it is as it began.
    ///
    /// Returns true if the journal was deleted, as that of a `skilljail run` with no changes is.
    pub fn after_command(&mut self, env: &dyn UndoEnv, bytes: Option<u64>) -> bool {
        self.record_usage(env, bytes.map(|source| Usage { source, ..Usage::default() }))
    }

    /// As [`Self::after_command`], with the size in its parts.
    pub(crate) fn record_usage(&mut self, env: &dyn UndoEnv, usage: Option<Usage>) -> bool {
        let Some(segment) = &self.opened else { return false };
        match usage {
            Some(usage) => retention::record_usage_and_prune(env, segment, usage),
            None if segment.number > 0 => {
                segment.record_usage(None);
                retention::prune_journals(env);
            }
            None if self.is_in_session() => segment.record_usage(None),
            None => return delete_journal(&segment.dir).is_ok(),
        }
        false
    }
}
