//! Undo for a backend with no broker, where no change can be seen coming.
//!
//! Every writable file is cloned before a command. Afterwards the trees are compared, and the clones
//! of the files that changed become the journal's backups.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::TempDir;

use crate::copy::{clone_file, copy_file};
use crate::error::UndoError;
use crate::failure::NotSaved;
use crate::journal::{Checkpoint, JournalRecord};
use crate::roots::RootDirs;
use crate::stat::{FileStat, InodeKind};
use crate::storage::current::CurrentJournal;
use crate::storage::env::UndoEnv;
use crate::storage::files::create_private_dir;
use crate::xattrs::Xattrs;

const MAX_ENTRIES: usize = 500_000;
/// Without reflinks, up to this much is copied instead. More would delay every command noticeably.
const MAX_COPIED_BYTES: u64 = 16 << 20;
/// A copy takes at least one block, however small the file is.
const BLOCK_BYTES: u64 = 4096;

#[derive(Debug, thiserror::Error)]
pub enum SnapshotError {
    #[error("the skill can write to more than 500,000 files")]
    TooManyFiles,
    #[error(
        "files cannot be cloned into SkillJail's state directory ({0}), and there are too many to copy"
    )]
    CannotClone(io::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Undo(#[from] UndoError),
}

type Listing = BTreeMap<PathBuf, FileStat>;

pub struct TreeSnapshot {
    roots: Arc<RootDirs>,
    before: Listing,
    /// The extended attributes of the directories in `before`, which have no clones.
    xattrs: HashMap<PathBuf, Xattrs>,
    clones: TempDir,
}

/// Everything in `roots` that can be listed.
fn scan(roots: &RootDirs) -> Result<Listing, SnapshotError> {
    let (mut pending, mut found): (Vec<PathBuf>, _) =
        (roots.paths().map(Into::into).collect(), Listing::new());
    while let Some(path) = pending.pop() {
        let Ok(Some(stat)) = roots.stat(&path) else { continue };
        if stat.kind == InodeKind::Folder {
            pending.extend(roots.list(&path).into_iter().flatten().map(|name| path.join(name)));
        }
        found.insert(path, stat);
        if found.len() > MAX_ENTRIES {
            return Err(SnapshotError::TooManyFiles);
        }
    }
    Ok(found)
}

fn clone_files(roots: &RootDirs, listing: &Listing, dir: &File) -> Result<(), SnapshotError> {
    let (mut seen, mut copied) = (HashSet::new(), 0);
    for (path, file) in listing {
        if file.kind != InodeKind::File || !seen.insert(file.inode) {
            continue;
        }
        // An unreadable file is skipped here, and reported as not saved only if it changes.
        let (Ok(source), name) = (roots.open_file(path), file.backup_name()) else { continue };
        if let Err(error) = clone_file(&source, dir.as_fd(), name.as_ref()) {
            copied += file.size.max(BLOCK_BYTES);
            if copied > MAX_COPIED_BYTES {
                return Err(SnapshotError::CannotClone(error));
            }
            copy_file(&source, dir.as_fd(), name.as_ref())?;
        }
    }
    Ok(())
}

impl TreeSnapshot {
    /// `roots` are what the command may write, without the directory of journals. Returns `None`
    /// when undo is turned off.
    pub fn take(env: &dyn UndoEnv, roots: RootDirs) -> Result<Option<Self>, SnapshotError> {
        if !env.undo_config()?.enabled {
            return Ok(None);
        }
        create_private_dir(&env.journals_dir())?;
        let clones = TempDir::with_prefix_in("snapshot-", env.journals_dir())?;
        let before = scan(&roots)?;
        clone_files(&roots, &before, &File::open(&clones)?)?;
        let dirs = before.iter().filter(|(_, stat)| stat.kind == InodeKind::Folder);
        let read =
            |path: &PathBuf| Some((path.clone(), Xattrs::to_record(&roots.open_file(path).ok()?)));
        let xattrs = dirs.filter_map(|(path, _)| read(path)).collect();
        Ok(Some(Self { roots: Arc::new(roots), before, xattrs, clones }))
    }

    /// Records what has changed. Returns those paths, for the audit log, and what was not saved.
    pub fn finish(
        self,
        env: &dyn UndoEnv,
        current: &mut CurrentJournal,
    ) -> Result<(Vec<PathBuf>, NotSaved), SnapshotError> {
        let changed = self.changed_paths(&scan(&self.roots)?);
        let opened =
            if changed.is_empty() { None } else { current.open_journal(env, &self.roots)? };
        let Some(mut journal) = opened else { return Ok((changed, NotSaved::default())) };
        let clones = File::open(&self.clones)?;
        for path in &changed {
            if let Some((dir, xattrs)) = self.before.get(path).zip(self.xattrs.get(path)) {
                let record = JournalRecord::HadXattrs { inode: dir.inode, xattrs: xattrs.clone() };
                let _ = journal.log.append(vec![record]);
            }
            journal.record_past_change(path, self.before.get(path).cloned(), &clones);
        }
        journal.checkpoint(Checkpoint::Last);
        current.record_usage(env, Some(journal.usage()));
        Ok((changed, journal.take_not_saved()))
    }

    fn changed_paths(&self, after: &Listing) -> Vec<PathBuf> {
        let is_same = |path: &Path, before: &FileStat| {
            after.get(path).is_some_and(|now| {
                now.has_same_metadata(before)
                    && (now.kind != InodeKind::File || now.changed == before.changed)
            })
        };
        let altered = self.before.iter().filter(|(path, before)| !is_same(path, before));
        let created = after.keys().filter(|path| !self.before.contains_key(*path));
        altered.map(|(path, _)| path).chain(created).cloned().collect()
    }
}
