//! The input to planning, and the comparisons between a journal and the files as they are now.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::journal::{JournalState, PathHistory};
use crate::roots::RootDirs;
use crate::stat::{FileStat, HasWriter, InodeKind, PathState};
use crate::xattrs::Xattrs;

pub struct PlanContext<'a> {
    pub state: &'a JournalState,
    /// Holds the changed paths and `backups_dir`. A path outside it is never put back.
    pub roots: &'a RootDirs,
    pub backups_dir: &'a Path,
    /// When the activation made its first change, in nanoseconds since the Unix epoch.
    pub began: i64,
    pub has_writer: HasWriter,
    /// A preview cannot `chmod` its way into a directory that the skill made unreadable, so it
    /// assumes that the contents are as the journal says.
    pub is_preview: bool,
}

impl PlanContext<'_> {
    /// The state of `path`, without the effects of an undo: its original inode, and the mode that a
    /// directory had before undo made it writable.
    pub(super) fn stat(&self, path: &Path) -> io::Result<PathState> {
        let stat = self.roots.stat(path)?.map(|stat| self.state.remap_inode(stat));
        Ok(stat.map(|stat| match self.state.pending_modes.get(path) {
            Some(&mode) if stat.kind == InodeKind::Folder => FileStat { mode, ..stat },
            _ => stat,
        }))
    }

    /// `now`, with the inode that the skill left if it is still that file. A device number can change
    /// at a reboot or with a new container, and some file systems keep no inode numbers.
    pub(super) fn recognize(&self, history: &PathHistory, now: PathState) -> PathState {
        let is_as_left = !history.is_claimed && history.matches_after(&now);
        now.map(|now| match history.after() {
            Some(left)
                if is_as_left
                    && now.kind == InodeKind::File
                    && !self.state.lacks_backup(now.inode) =>
            {
                FileStat { inode: left.inode, ..now }
            }
            _ => now,
        })
    }

    fn xattrs_of(&self, path: &Path) -> Option<Xattrs> {
        self.roots.open_file(path).ok().as_ref().map(Xattrs::to_record)
    }

    /// Whether `path` is as it was before the activation, through the skill's doing or undo's.
    pub(super) fn was_restored(&self, path: &Path, history: &PathHistory) -> bool {
        self.stat(path).is_ok_and(|now| {
            (history.is_claimed || history.matches_after(&now))
                && self.matches_before(path, &history.before, &now)
        })
    }

    /// Whether `now` equals `before`, comparing a file with its backup if metadata cannot tell.
    pub(super) fn matches_before(&self, path: &Path, before: &PathState, now: &PathState) -> bool {
        match (before, now) {
            _ if self.state.is_same(before, now) => true,
            // A socket is useless without the process that bound it, so it is not recreated.
            (Some(before), None) => before.kind == InodeKind::Other,
            (Some(before), Some(now)) if now.has_same_metadata(before) => {
                let xattrs = self.state.xattrs.get(&before.inode).cloned();
                if before.kind == InodeKind::Folder {
                    return self.xattrs_of(path) == xattrs;
                }
                let name = before.backup_name();
                let backup = self.backups_dir.join(self.state.backup_file(&name));
                let is_linked_to_backup = now.is_hard_linked()
                    && self.stat(&backup).ok().flatten().is_some_and(|it| it.inode == now.inode);
                is_linked_to_backup
                    || (self.state.backups.contains_key(&name)
                        && self.xattrs_of(path) == xattrs.or_else(|| self.xattrs_of(&backup))
                        && same_bytes(self.roots.open_file(path), self.roots.open_file(&backup)))
            }
            _ => false,
        }
    }

    /// Whether `now` is a state in which an interrupted undo can have left the path.
    pub(super) fn is_half_undone(&self, history: &PathHistory, now: &PathState) -> bool {
        let is_between = |now: &FileStat, before: &FileStat| {
            let after = history.after().unwrap_or(before);
            (now.inode, now.size) == (before.inode, before.size)
                && self.state.is_in_place(before)
                && [before.mode, after.mode].contains(&now.mode)
                && [before.modified, after.modified].contains(&now.modified)
        };
        history.is_claimed
            && now.as_ref().is_none_or(|now| {
                history.before.as_ref().is_some_and(|before| is_between(now, before))
            })
    }
}

fn same_bytes(a: io::Result<File>, b: io::Result<File>) -> bool {
    let (Ok(a), Ok(b)) = (a, b) else { return false };
    let next = |file: &File| {
        let mut block = Vec::new();
        file.take(1 << 20).read_to_end(&mut block).ok().map(|_| block)
    };
    loop {
        match (next(&a), next(&b)) {
            (Some(a), Some(b)) if a == b && a.is_empty() => return true,
            (Some(a), Some(b)) if a == b => {}
            _ => return false,
        }
    }
}
