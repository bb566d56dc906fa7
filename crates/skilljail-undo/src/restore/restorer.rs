//! Carries out a plan, in an order that can be killed at any point and finished by a second run.
//!
//! Earlier content always has a name on disk: a renamed file is linked into the backups before it
//! is removed, and a backup is deleted only after the journal says that its path is done.

use std::collections::{BTreeSet, HashSet};
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use rustix::fs::{self, AtFlags};

use super::chain::predecessors;
use super::context::PlanContext;
use super::external_writers::may_hold_external_writes;
use super::item::{Outcome, PlanItem, Reason, block_dependents};
use super::plan::plan;
use super::restore_entry::{EntryRestorer, TEMP_NAME};
use crate::copy::copy_file;
use crate::journal::{JournalLog, JournalRecord, JournalState, PathHistory, xattrs_record};
use crate::roots::RootDirs;
use crate::stat::{FileStat, HasWriter, InodeKind, now_nanos};
use crate::storage::env::UndoEnv;
use crate::storage::files;
use crate::storage::journal_store::Extent;
use crate::storage::segment::{REPLACED_PREFIX, Segment, is_replaced_version};

const OWNER_RWX: u32 = 0o700;

/// The name depends only on the path, so that a second run finds what an interrupted one kept.
fn replaced_name(path: &Path) -> String {
    format!("{REPLACED_PREFIX}{}", files::hashed_name(path.as_os_str().as_encoded_bytes()))
}

/// The indexes of the items that are to be put back.
fn to_put_back(items: &[PlanItem]) -> Vec<usize> {
    (0..items.len()).filter(|&index| items[index].is_put_back()).collect()
}

/// Fills in each item's `earlier` and `first`: the backups that undo does not put back.
pub(super) fn name_earlier_versions(
    items: &mut [PlanItem],
    state: &JournalState,
    backups_dir: &Path,
) {
    let backup_of = |file: Option<&FileStat>| {
        let name = file.map(FileStat::backup_name).filter(|name| state.backups.contains_key(name));
        name.map(|name| backups_dir.join(state.backup_file(&name))).filter(|backup| backup.exists())
    };
    for item in items {
        let first = state.paths.get(&item.path).and_then(|it| it.first.as_ref()?.as_ref());
        (item.earlier, item.first) = match item.outcome {
            Outcome::PutBack => (backup_of(first), None),
            _ => (backup_of(item.before.as_ref()), backup_of(first)),
        };
    }
}

pub(super) struct Restorer<'a> {
    segment: &'a Segment,
    log: JournalLog,
    roots: RootDirs,
    has_writer: HasWriter,
    backups: File,
    backups_dir: PathBuf,
}

impl<'a> Restorer<'a> {
    /// `log` is `segment`'s file, replayed and held under an exclusive `flock`.
    pub fn new(
        segment: &'a Segment,
        log: JournalLog,
        roots: RootDirs,
        has_writer: HasWriter,
    ) -> io::Result<Self> {
        let backups_dir = segment.path.backups_dir();
        Ok(Self {
            segment,
            log,
            roots,
            has_writer,
            backups: File::open(&backups_dir)?,
            backups_dir,
        })
    }

    fn context(&self) -> PlanContext<'_> {
        PlanContext {
            state: self.log.state(),
            roots: &self.roots,
            backups_dir: &self.backups_dir,
            began: self.segment.header.journal.began,
            has_writer: self.has_writer,
            is_preview: false,
        }
    }

    /// Returns the plan with what became of each item.
    pub fn run(mut self, env: &dyn UndoEnv, extent: Extent) -> io::Result<Vec<PlanItem>> {
        self.make_directories_writable()?;
        let mut items = plan(&self.context());
        self.back_up_replaced_versions(&mut items);
        self.back_up_renamed_files(&mut items)?;
        self.record_intent(&items)?;
        self.restore_entries(&mut items);
        self.apply_pending_modes()?;
        name_earlier_versions(&mut items, self.log.state(), &self.backups_dir);
        self.name_replaced_versions(&mut items);

        // Earlier journals are updated twice. The first time, a second run could still find the
        // restored files. Deleting a backup then updates the ctime of the file that is linked to it.
        let mut predecessors = predecessors(env, self.segment, extent, &self.context());
        predecessors.iter_mut().for_each(|it| _ = it.record_recreated(&self.roots));
        self.delete_used_backups(&items)?;
        predecessors.iter_mut().for_each(|it| _ = it.record_recreated(&self.roots));

        // After an I/O error, the next `--turn` tries this turn again.
        if !items.iter().any(|item| matches!(item.outcome, Outcome::Failed(Reason::Error(_)))) {
            self.log.append(vec![JournalRecord::UndoFinished])?;
        }
        Ok(items)
    }

    fn make_directories_writable(&mut self) -> io::Result<()> {
        let may_be_dir =
            |it: &PathHistory| it.after().is_none_or(|it| it.kind == InodeKind::Folder);
        let changed = self.log.state().changed_paths();
        let dirs =
            changed.flat_map(|(path, it)| [path.parent(), may_be_dir(it).then_some(&**path)]);
        let dirs: BTreeSet<PathBuf> = dirs.flatten().map(Into::into).collect();
        dirs.iter().try_for_each(|dir| self.make_writable(dir))
    }

    /// Gives a directory `u+rwx`, after recording its mode, and removes an interrupted copy from it.
    fn make_writable(&mut self, path: &Path) -> io::Result<()> {
        let Ok(Some(dir)) = self.roots.stat(path) else { return Ok(()) };
        if dir.kind == InodeKind::Folder && dir.mode & OWNER_RWX != OWNER_RWX {
            if !self.log.state().pending_modes.contains_key(path) {
                let record = JournalRecord::PendingMode { path: path.into(), mode: Some(dir.mode) };
                self.log.append(vec![record])?;
            }
            let _ = self.roots.set_mode(path, dir.mode | OWNER_RWX);
        }
        if self.log.state().undo_has_begun
            && let Ok((dir, name)) = self.roots.parent(&path.join(TEMP_NAME))
        {
            let _ = fs::unlinkat(dir, name, AtFlags::empty());
        }
        Ok(())
    }

    /// Hard-links the file at `path` into the backups or, failing that, copies it there.
    fn back_up(&self, path: &Path, name: &str) -> io::Result<()> {
        let (Self { roots, backups, .. }, backup) = (self, &self.log.state().backup_file(name));
        let _ = fs::unlinkat(backups, backup, AtFlags::empty());
        let linked = roots
            .parent(path)
            .and_then(|(dir, name)| Ok(fs::linkat(dir, name, backups, backup, AtFlags::empty())?));
        linked.or_else(|_| copy_file(&roots.open_file(path)?, backups.as_fd(), backup.as_ref()))
    }

    /// Keeps the current version of each file that may hold the user's writes, or be a last copy.
    fn back_up_replaced_versions(&self, items: &mut [PlanItem]) {
        for index in to_put_back(items) {
            let item = &mut items[index];
            if (item.keeps_current || may_hold_external_writes(self.log.state(), item))
                && let Err(error) = self.back_up(&item.path, &replaced_name(&item.path))
            {
                item.outcome = Outcome::Failed(Reason::CannotKeepCurrent(error.into()));
                block_dependents(items, vec![index]);
            }
        }
    }

    /// A renamed file has no backup, and its new name is about to be removed.
    fn back_up_renamed_files(&mut self, items: &mut [PlanItem]) -> io::Result<()> {
        let mut records = Vec::new();
        for index in to_put_back(items) {
            let renamed = items[index].content_at.filter(|&location| location != index);
            let Some((location, file)) = renamed.zip(items[index].before.clone()) else { continue };
            if let Err(error) = self.back_up(&items[location].path, &file.backup_name()) {
                items[index].outcome = Outcome::error(error);
                block_dependents(items, vec![index]);
            }
            let source = self.roots.open_file(&items[location].path).ok();
            records.extend(source.and_then(|it| Some((index, xattrs_record(file.inode, &it)?))));
            records.push((index, JournalRecord::BackedUp { inode: file.inode, bytes: file.size }));
        }
        records.retain(|(index, _)| items[*index].is_put_back());
        self.log.append(records.into_iter().map(|(_, record)| record).collect())
    }

    /// Records which paths are about to be restored, and the mode that each directory must end with.
    fn record_intent(&mut self, items: &[PlanItem]) -> io::Result<()> {
        let mut records = Vec::new();
        for PlanItem { path, before, .. } in items.iter().filter(|item| item.is_put_back()) {
            records.push(JournalRecord::Undoing { path: path.as_path().into(), at: now_nanos() });
            if let Some(dir) = before.as_ref().filter(|before| before.kind == InodeKind::Folder) {
                let (path, mode) = (path.as_path().into(), Some(dir.mode));
                records.push(JournalRecord::PendingMode { path, mode });
            }
        }
        self.log.append(records)
    }

    /// Removes what the skill left, children first, and then creates what was there, parents first.
    fn restore_entries(&self, items: &mut [PlanItem]) {
        let mut entries =
            EntryRestorer::new(&self.roots, &self.backups_dir, self.log.state(), items);
        for index in to_put_back(items).into_iter().rev() {
            if let Err(error) = entries.remove_current(&items[index], index) {
                items[index].outcome = Outcome::error(error);
            }
        }
        for index in to_put_back(items) {
            if let Err(error) = entries.restore(&items[index], index) {
                items[index].outcome = Outcome::error(error);
            }
        }
    }

    /// Gives directories their attributes and modes, children first, since a parent may lose search
    /// permission.
    fn apply_pending_modes(&mut self) -> io::Result<()> {
        let mut records = Vec::new();
        for (path, mode) in self.log.state().pending_modes.iter().rev() {
            if let Ok(Some(now)) = self.roots.stat(path)
                && now.kind == InodeKind::Folder
            {
                self.restore_dir_xattrs(path, &now);
                let _ = self.roots.set_mode(path, *mode);
            }
            records.push(JournalRecord::PendingMode { path: path.as_path().into(), mode: None });
        }
        self.log.append(records)
    }

    /// Only a directory that has been made anew can have lost its attributes.
    fn restore_dir_xattrs(&self, path: &Path, now: &FileStat) {
        let state = self.log.state();
        if let Some(history) = state.paths.get(path).filter(|history| history.is_claimed)
            && let Some(before) =
                history.before.as_ref().filter(|it| it.kind == now.kind && it.inode != now.inode)
            && let Some(xattrs) = state.xattrs.get(&before.inode)
            && let Ok(dir) = self.roots.open_file(path)
        {
            xattrs.apply_to(&dir);
        }
    }

    /// Fills in each item's `replaced`. A path that an interrupted undo restored but never reported
    /// is not in the plan, and gets an item here.
    fn name_replaced_versions(&self, items: &mut Vec<PlanItem>) {
        let backups = files::list(&self.backups_dir).into_iter();
        let kept: HashSet<_> = backups.filter(|backup| is_replaced_version(backup)).collect();
        if kept.is_empty() {
            return;
        }
        for (path, history) in self.log.state().paths.iter().filter(|(_, it)| it.is_claimed) {
            let file = self.log.state().backup_file(&replaced_name(path));
            let Some(backup) = kept.get(&self.backups_dir.join(file)) else { continue };
            let index =
                items.binary_search_by(|item| item.path.cmp(path)).unwrap_or_else(|index| {
                    let now = history.after().or(history.before.as_ref()).cloned();
                    items.insert(index, PlanItem::new(path, history, now, Outcome::PutBack));
                    index
                });
            items[index].replaced = Some(backup.clone());
        }
    }

    /// Marks the restored paths as done, and deletes every backup that the report does not name.
    fn delete_used_backups(&mut self, items: &[PlanItem]) -> io::Result<()> {
        let remaining: HashSet<_> =
            items.iter().filter(|item| !item.is_put_back()).map(|item| &item.path).collect();
        let done = self.log.state().paths.keys().filter(|path| !remaining.contains(path));
        self.log.append(
            done.map(|path| JournalRecord::Undone { path: path.as_path().into() }).collect(),
        )?;
        let named: HashSet<_> = items.iter().flat_map(PlanItem::kept_backups).collect();
        self.segment.delete_backups(&self.log, |backup| named.contains(backup)).map(drop)
    }
}
