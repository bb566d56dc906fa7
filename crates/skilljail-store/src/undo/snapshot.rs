//! Undo for a backend with no broker: every writable file is cloned first, and compared afterwards.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use skilljail_core::journal::{Journal, Kind, Missed, Moment, Stamp, Tree, clone_file, copy_file};
use skilljail_core::text::printable;
use tempfile::TempDir;

use super::Keeper;
use crate::{Store, make_folder};

const MAX_ENTRIES: usize = 500_000;
/// Where the file system has no clones, this much is copied instead, which nobody waits for.
const MAX_COPIED_BYTES: u64 = 16 << 20;

#[derive(Debug, thiserror::Error)]
#[error("there is no undo in this jail, and its writes are not logged: {0}")]
pub struct NoUndo(String);

impl NoUndo {
    fn because(cause: impl ToString) -> Self {
        Self(printable(cause.to_string()))
    }
}

pub struct Snapshot {
    roots: Vec<PathBuf>,
    before: BTreeMap<PathBuf, Stamp>,
    clones: TempDir,
}

/// Everything at and below `roots`, but for SkillJail's own state and what cannot be listed.
fn survey(store: Store, tree: &Tree, roots: &[PathBuf]) -> io::Result<BTreeMap<PathBuf, Stamp>> {
    let (mut pending, mut found) = (roots.to_vec(), BTreeMap::new());
    while let Some(path) = pending.pop() {
        if path == *store.machine.state || found.contains_key(&path) {
            continue;
        }
        let Ok(Some(stamp)) = tree.look(&path) else { continue };
        if stamp.kind == Kind::Folder {
            pending.extend(tree.list(&path).into_iter().flatten().map(|name| path.join(name)));
        }
        found.insert(path, stamp);
        if found.len() > MAX_ENTRIES {
            return Err(io::Error::other("the skill can write to more than 500,000 files"));
        }
    }
    Ok(found)
}

impl Snapshot {
    /// `roots` are the canonical paths that the command may write. `None` when undo is turned off.
    pub fn take(store: Store, roots: &[PathBuf]) -> Result<Option<Self>, NoUndo> {
        if !store.config().map_err(NoUndo::because)?.undo.enabled {
            return Ok(None);
        }
        make_folder(&store.path("undo")).map_err(NoUndo::because)?;
        Self::clone_all(store, roots).map(Some).map_err(NoUndo::because)
    }

    fn clone_all(store: Store, roots: &[PathBuf]) -> io::Result<Self> {
        let (tree, clones) =
            (Tree::host()?, TempDir::with_prefix_in("snapshot-", store.path("undo"))?);
        let (before, folder) = (survey(store, &tree, roots)?, File::open(&clones)?);
        let (mut seen, mut copied) = (HashSet::new(), 0);
        for (path, file) in &before {
            if file.kind != Kind::File || !seen.insert(file.inode) {
                continue;
            }
            // One that cannot be read is told of only if it changes.
            let (Ok(source), name) = (tree.read(path), file.copy()) else { continue };
            if let Err(error) = clone_file(&source, folder.as_fd(), name.as_ref()) {
                // Each file takes a block, however small it is.
                copied += file.size.max(4096);
                if copied > MAX_COPIED_BYTES {
                    return Err(io::Error::other(format!(
                        "files cannot be cloned into SkillJail's state directory ({error}), and there are too many to copy"
                    )));
                }
                copy_file(&source, folder.as_fd(), name.as_ref())?;
            }
        }
        Ok(Self { roots: roots.into(), before, clones })
    }

    /// Journals what has changed. Returns those paths, for the audit log, and what was not saved.
    pub fn finish(self, store: Store, keeper: &Keeper) -> Result<(Vec<PathBuf>, Missed), NoUndo> {
        let after = Tree::host().and_then(|tree| survey(store, &tree, &self.roots));
        let after = after.map_err(NoUndo::because)?;
        let is_same = |path: &Path, before: &Stamp| {
            after.get(path).is_some_and(|now| {
                now.looks_like(before) && (now.kind != Kind::File || now.changed == before.changed)
            })
        };
        let altered = self.before.iter().filter(|(path, before)| !is_same(path, before));
        let created = after.keys().filter(|path| !self.before.contains_key(*path));
        let changed: Vec<_> = altered.map(|(path, _)| path).chain(created).cloned().collect();
        let opened = if changed.is_empty() { Ok(None) } else { keeper.open(store) };
        let Some((handles, cap)) = opened.map_err(NoUndo::because)? else {
            return Ok((changed, Missed::default()));
        };
        let clones = File::open(&self.clones).map_err(NoUndo::because)?;
        let mut journal = Journal::new(handles, cap);
        changed
            .iter()
            .for_each(|path| journal.adopt(path, self.before.get(path).cloned(), &clones));
        journal.settle(Moment::Last);
        keeper.after_command(store, Some(journal.bytes()));
        Ok((changed, journal.missed))
    }
}
