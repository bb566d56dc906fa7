//! Records a write by one of the client's own file tools, which runs outside any jail.
//!
//! The hook before the tool backs the file up, and the hook after it records the result. They are
//! separate processes, so the first leaves a file in the session's directory for the second.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::error::{Result, UndoError};
use crate::failure::{Failure, NotSaved};
use crate::journal::{Checkpoint, FileOp, Journal};
use crate::roots::RootDirs;
use crate::stat::RawPath;
use crate::storage::current::{CurrentJournal, JournalOwner};
use crate::storage::env::UndoEnv;
use crate::storage::segment::SegmentPath;
use crate::storage::{files, retention};

/// A write that the hook has allowed. It never finishes if the user then declines the tool call.
#[derive(Serialize, Deserialize)]
struct PendingWrite {
    skill: String,
    /// The file, and then the parent directories that the client will create for it.
    paths: Vec<RawPath>,
    /// The journal's directory. `None` if undo is off, or the journal could not be opened.
    journal: Option<RawPath>,
    #[serde(default)]
    segment: u32,
}

/// A finished write, for the audit log.
pub struct FileToolWrite {
    /// The skill's name.
    pub skill: String,
    pub paths: Vec<PathBuf>,
}

fn pending_file(session_dir: &Path, call_id: &str) -> PathBuf {
    session_dir.join(format!("{}.write", files::hashed_name(call_id.as_bytes())))
}

/// Backs up `file`, a canonical path, before the tool call `call_id` writes it.
pub fn before_file_tool(
    env: &dyn UndoEnv,
    session_dir: &Path,
    call_id: &str,
    owner: JournalOwner,
    file: &Path,
) -> Result<NotSaved> {
    let missing_dirs = file.ancestors().skip(1).take_while(|dir| !dir.exists());
    let paths: Vec<PathBuf> = [file].into_iter().chain(missing_dirs).map(Into::into).collect();
    let (config, skill) = (env.undo_config()?, owner.skill.clone());
    let (mut not_saved, mut journal, mut segment) = (NotSaved::default(), None, 0);
    if config.enabled {
        match back_up(env, owner, &paths, config.max_bytes()) {
            Ok((SegmentPath { dir, number }, failures)) => {
                (journal, segment, not_saved) = (Some(RawPath(dir)), number, failures);
            }
            Err(error) => not_saved.add(file, Failure::Other(error.to_string())),
        }
    }
    let paths = paths.into_iter().map(RawPath).collect();
    files::save(
        &pending_file(session_dir, call_id),
        &PendingWrite { skill, paths, journal, segment },
    )?;
    Ok(not_saved)
}

/// Returns the segment that has the backup, and what could not be saved.
fn back_up(
    env: &dyn UndoEnv,
    owner: JournalOwner,
    paths: &[PathBuf],
    max_bytes: u64,
) -> Result<(SegmentPath, NotSaved)> {
    // The project is a root because the file's other hard links are recorded with it.
    let roots = RootDirs::open(paths.iter().chain([&owner.project]));
    let roots = Arc::new(roots.map_err(UndoError::io(&owner.project))?);
    let (segment, files) = CurrentJournal::new(owner).open_or_create(env, max_bytes)?;
    let mut journal = segment.journal(files, roots, max_bytes);
    paths.iter().for_each(|path| journal.around(FileOp::Write(path), || ()));
    // The tool may never run, and a later change by the user must not then count as the skill's.
    journal.checkpoint(Checkpoint::Last);
    Ok((segment, journal.take_not_saved()))
}

/// Records what the tool call `call_id` wrote. `None` if [`before_file_tool`] never saw that call.
pub fn after_file_tool(
    env: &dyn UndoEnv,
    session_dir: &Path,
    call_id: &str,
) -> Result<Option<FileToolWrite>> {
    let file = pending_file(session_dir, call_id);
    let Some(PendingWrite { skill, paths, journal, segment }) = files::load(&file)? else {
        return Ok(None);
    };
    let paths: Vec<_> = paths.into_iter().map(|path| path.0).collect();
    if let Some(segment) = journal.map(|dir| SegmentPath { dir: dir.0, number: segment })
        && let (Ok(files), Ok(roots)) = (segment.open_for_recording(), RootDirs::open(&paths))
    {
        let mut journal = Journal::new(files, Arc::new(roots), 0);
        journal.checkpoint_paths(&paths);
        retention::record_usage_and_prune(env, &segment, journal.usage());
    }
    match fs::remove_file(&file) {
        Err(error) if error.kind() != std::io::ErrorKind::NotFound => {
            Err(UndoError::io(&file)(error))
        }
        _ => Ok(Some(FileToolWrite { skill, paths })),
    }
}
