//! Replay: the state that results from applying a journal's records in order.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::record::{BUILD_PREFIX, JournalRecord, MovedEntry, is_build_backup, segment_prefix};
use crate::failure::Failure;
use crate::roots::is_normal;
use crate::stat::{FileStat, Inode, InodeKind, PathState, RawPath};
use crate::xattrs::Xattrs;

/// A path has no `After` record if its recorder was killed. A change within this time of its last
/// record is then attributed to the skill, and a later one to the user.
pub(super) const GRACE_NANOS: i64 = 2_000_000_000;

#[derive(Clone, Debug)]
pub(super) enum PostState {
    Known(PathState),
    /// The path was still changing at this time.
    Changing(i64),
}

/// What a journal says about one path.
#[derive(Clone, Debug)]
pub struct PathHistory {
    /// The state that undo goes back to.
    pub before: PathState,
    pub(super) after: PostState,
    /// When the path stopped being `before`, or when an undo last started on it.
    pub since: i64,
    /// The state before the activation, if the user changed the path between two of the skill's
    /// changes. `before` is then the user's version.
    pub first: Option<PathState>,
    /// An undo has started on this path.
    pub is_claimed: bool,
}

impl PathHistory {
    /// The states that the skill found the path in, oldest first: `first`, and then `before`.
    pub(super) fn versions(&self) -> impl Iterator<Item = &PathState> {
        self.first.iter().chain([&self.before])
    }

    /// What the skill left at the path. `None` if it left nothing, or that was never recorded.
    pub fn after(&self) -> Option<&FileStat> {
        match &self.after {
            PostState::Known(state) => state.as_ref(),
            PostState::Changing(_) => None,
        }
    }

    /// False while the skill is still writing the path, and if its recorder was killed.
    pub fn has_post_state(&self) -> bool {
        matches!(self.after, PostState::Known(_))
    }

    /// Whether `now` is what the skill left, so that nobody else has changed the path since.
    pub fn matches_after(&self, now: &PathState) -> bool {
        match (&self.after, now) {
            (PostState::Known(Some(after)), Some(now)) => now.is_unchanged_since(after),
            (PostState::Known(after), now) => after.is_none() && now.is_none(),
            (PostState::Changing(at), Some(now)) if now.kind != InodeKind::Folder => {
                now.changed <= at.saturating_add(GRACE_NANOS)
            }
            (PostState::Changing(_), _) => true,
        }
    }
}

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct JournalState {
    pub paths: HashMap<PathBuf, PathHistory>,
    /// Files whose earlier content is still only in their own inode, with the name for a backup.
    pub(super) needs_backup: HashMap<Inode, String>,
    /// The size of each backup, by name.
    pub backups: HashMap<String, u64>,
    pub backup_bytes: u64,
    /// How many of those bytes are build output.
    pub(crate) build_bytes: u64,
    /// The number of the segment that was replayed.
    pub(crate) segment: u32,
    /// The file of each backup that is not at its usual place, by name.
    backup_files: HashMap<String, PathBuf>,
    /// Why each backup that was needed could not be made, by name.
    pub failed_backups: HashMap<String, Failure>,
    /// Of every directory, and of each copied file that had any.
    pub(crate) xattrs: HashMap<Inode, Xattrs>,
    /// Files that a process outside the jail has had open for writing.
    pub external_writers: HashSet<Inode>,
    /// Files that stayed open so long that an external writer could have come and gone.
    pub long_open: HashSet<Inode>,
    /// Maps the inode of each file that was recreated or copied up to the inode that the records use for it.
    pub(super) inode_remap: HashMap<Inode, Inode>,
    /// The mode that each directory must be given when undo has finished working in it.
    pub pending_modes: BTreeMap<PathBuf, u32>,
    /// The turn or the activation is over.
    pub has_ended: bool,
    pub undo_has_begun: bool,
    /// See [`JournalRecord::UndoFinished`].
    pub undo_has_finished: bool,
    /// Some record is unreadable or missing.
    pub(crate) is_damaged: bool,
    /// Some line ends early, as when its writer was killed or the disk was full.
    pub(crate) has_torn_line: bool,
}

/// Whether a record may name `path`. No recorder writes any other kind, but a damaged journal could.
fn is_valid(path: &RawPath) -> bool {
    is_normal(&path.0) && path.0.parent().is_some()
}

/// Whether `name` could be that of a backup, and so cannot leave the directory.
fn is_backup_name(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
}

impl JournalState {
    pub(super) fn apply(&mut self, record: JournalRecord) {
        use JournalRecord::*;
        match record {
            Before { path, .. } | PendingMode { path, .. } if !is_valid(&path) => {}
            BackupDropped { backup: name, .. } | BackupAt { file: name, .. }
                if !is_backup_name(&name) => {}
            Segment { number } => self.segment = number,
            Before { path, state, at } => self.start_history(path.0, state, at),
            Modified { path, at } => {
                self.undo_has_finished = false;
                self.set_after(&path.0, PostState::Changing(at));
            }
            After { path, state } => {
                self.is_damaged |= !self.undo_has_begun && !self.paths.contains_key(&path.0);
                self.set_after(&path.0, PostState::Known(state));
            }
            Moved { from, to, at, entries } => {
                for (name, stat) in entries.into_iter().map(MovedEntry::into_parts) {
                    self.change(from.0.join(&name.0), Some(stat.clone()), None, at);
                    self.change(to.0.join(&name.0), None, Some(stat), at);
                }
            }
            HadXattrs { inode, xattrs } => drop(self.xattrs.insert(inode, xattrs)),
            CarriedOver { inode } => drop(self.needs_backup.remove(&inode)),
            BackedUp { inode, bytes } => self.add_backup(inode, bytes, None),
            BackupAt { inode, bytes, file } => self.add_backup(inode, bytes, Some(file.into())),
            BackupDropped { inode, backup } => {
                let bytes = self.backups.remove(&backup).unwrap_or(0);
                self.backup_bytes = self.backup_bytes.saturating_sub(bytes);
                if self.backup_files.remove(&backup).is_some_and(|it| is_build_backup(&it)) {
                    self.build_bytes = self.build_bytes.saturating_sub(bytes);
                }
                self.needs_backup.insert(inode, backup);
            }
            BackupFailed { inode, why, cause } => {
                if let Some(name) = self.needs_backup.remove(&inode) {
                    self.failed_backups.insert(name, cause.unwrap_or(Failure::Other(why)));
                }
            }
            ExternalWriter { inode } => drop(self.external_writers.insert(inode)),
            LongOpen { inode } => drop(self.long_open.insert(inode)),
            Ended => self.has_ended = true,
            Undoing { path, at } => {
                (self.undo_has_begun, self.undo_has_finished) = (true, false);
                if let Some(history) = self.paths.get_mut(&path.0) {
                    (history.is_claimed, history.since) = (true, at);
                }
            }
            Undone { path } => drop(self.paths.remove(&path.0)),
            UndoFinished => self.undo_has_finished = true,
            SameFile { inode, old_inode } => {
                self.inode_remap.insert(inode, self.remapped(old_inode));
            }
            Recreated { path, state, old_inode } => {
                self.inode_remap.insert(state.inode, self.remapped(old_inode));
                self.set_after(&path.0, PostState::Known(Some(self.remap_inode(state))));
            }
            PendingMode { path, mode: Some(mode) } => drop(self.pending_modes.insert(path.0, mode)),
            PendingMode { path, mode: None } => drop(self.pending_modes.remove(&path.0)),
        }
    }

    /// Applies a whole change, from the state in which `path` was `found` to that in which it was `left`.
    fn change(&mut self, path: PathBuf, found: PathState, left: PathState, at: i64) {
        let path = RawPath(path);
        if !is_valid(&path) {
            return;
        }
        if !self.paths.get(&path.0).is_some_and(|history| history.matches_after(&found)) {
            self.start_history(path.0.clone(), found, at);
        }
        self.undo_has_finished = false;
        self.set_after(&path.0, PostState::Known(left));
    }

    /// Takes up the backups that `size_of` finds although their records have been lost.
    pub(crate) fn salvage_backups(&mut self, size_of: impl Fn(&Path) -> Option<u64>) {
        let versions = self.paths.values().flat_map(PathHistory::versions).flatten();
        let files: Vec<_> = versions.filter(|file| self.is_in_place(file)).cloned().collect();
        for file in files {
            let places =
                [false, true].map(|is_build| self.new_backup_file(&file.backup_name(), is_build));
            if let Some(found) = places.into_iter().find(|it| size_of(it) == Some(file.size)) {
                self.add_backup(file.inode, file.size, Some(found));
            }
        }
    }

    /// Where this segment puts a backup called `name`, relative to the directory of backups.
    pub(super) fn new_backup_file(&self, name: &str, is_build_output: bool) -> PathBuf {
        let mark = if is_build_output { BUILD_PREFIX } else { "" };
        (segment_prefix(self.segment) + mark + name).into()
    }

    /// `file` is where the backup is, if that is not the usual place.
    pub(super) fn add_backup(&mut self, inode: Inode, bytes: u64, file: Option<PathBuf>) {
        self.backup_bytes = self.backup_bytes.saturating_add(bytes);
        if file.as_deref().is_some_and(is_build_backup) {
            self.build_bytes = self.build_bytes.saturating_add(bytes);
        }
        if let Some(name) = self.needs_backup.remove(&inode) {
            self.backup_files.extend(file.map(|file| (name.clone(), file)));
            self.backups.insert(name, bytes);
        }
    }

    /// The file of the backup called `name`, relative to the directory of backups.
    pub fn backup_file(&self, name: &str) -> PathBuf {
        let merged = self.backup_files.get(name).cloned();
        merged.unwrap_or_else(|| self.new_backup_file(name, false))
    }

    /// The file of each backup, as a path in `backups_dir`.
    pub(crate) fn backup_paths(&self, backups_dir: &Path) -> HashSet<PathBuf> {
        self.backups.keys().map(|name| backups_dir.join(self.backup_file(name))).collect()
    }

    fn start_history(&mut self, path: PathBuf, before: PathState, at: i64) {
        self.undo_has_finished = false;
        let earlier = self.paths.remove(&path).filter(|history| self.has_changed(history));
        let first = earlier.map(|history| history.first.unwrap_or(history.before));
        if let Some(file) = before.as_ref().filter(|stat| stat.kind == InodeKind::File) {
            let name = Some(file.backup_name()).filter(|name| !self.backups.contains_key(name));
            self.needs_backup.extend(name.map(|name| (file.inode, name)));
        }
        let after = PostState::Changing(at);
        self.paths.insert(path, PathHistory { before, after, since: at, first, is_claimed: false });
    }

    fn set_after(&mut self, path: &Path, after: PostState) {
        if let Some(history) = self.paths.get_mut(path) {
            history.after = after;
        }
    }

    /// `stat`, with the inode that the records use for that file.
    pub fn remap_inode(&self, stat: FileStat) -> FileStat {
        FileStat { inode: self.remapped(stat.inode), ..stat }
    }

    pub(super) fn remapped(&self, inode: Inode) -> Inode {
        self.inode_remap.get(&inode).copied().unwrap_or(inode)
    }

    /// Whether the content that `file` had is still in its own inode, under whatever path.
    pub fn is_in_place(&self, file: &FileStat) -> bool {
        self.needs_backup.get(&file.inode).is_some_and(|name| *name == file.backup_name())
    }

    /// Whether some path's earlier content is still only in `inode`.
    pub(crate) fn lacks_backup(&self, inode: Inode) -> bool {
        self.needs_backup.contains_key(&inode)
    }

    /// Whether `now` is known to equal `before`, without reading any content.
    pub fn is_same(&self, before: &PathState, now: &PathState) -> bool {
        let (Some(before), Some(now)) = (before, now) else { return before == now };
        // A skill can set a file's size and mtime back, so those alone prove nothing.
        let has_same_content = || {
            before.inode == now.inode && (before.changed == now.changed || self.is_in_place(before))
        };
        before.has_same_metadata(now)
            && match before.kind {
                InodeKind::File => has_same_content(),
                _ => {
                    before.inode == now.inode
                        || self.xattrs.get(&before.inode).is_none_or(Xattrs::is_empty)
                }
            }
    }

    /// False when the path ended as it began, as after a failed syscall or a temporary file.
    pub fn has_changed(&self, history: &PathHistory) -> bool {
        !matches!(&history.after, PostState::Known(after) if self.is_same(&history.before, after))
    }

    /// The paths that did not end as they began.
    pub fn changed_paths(&self) -> impl Iterator<Item = (&PathBuf, &PathHistory)> {
        self.paths.iter().filter(|(_, history)| self.has_changed(history))
    }

    pub fn has_changes(&self) -> bool {
        self.changed_paths().next().is_some()
    }
}
