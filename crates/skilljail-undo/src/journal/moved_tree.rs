//! Records the entries of a directory that is renamed, under both of their paths.
//!
//! Undo finds each file again by its inode, so a backup is needed only when the new path could not
//! be recorded. The first entries are recorded one by one. The rest of a large tree goes into `Moved`
//! records, which are a tenth of the size, and which the recorder does not keep in memory.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use super::record::{JournalRecord, MovedEntry};
use super::writer::Journal;
use crate::failure::Failure;
use crate::stat::{InodeKind, RawPath, now_nanos};

/// How many of a tree's entries are recorded one by one.
const MAX_SINGLE_ENTRIES: usize = 1000;
const ENTRIES_PER_RECORD: usize = 256;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum TreeMove {
    Rename,
    /// One half of a `RENAME_EXCHANGE`. The new paths exist, which a `Moved` record cannot say.
    Exchange,
    /// The rename has failed, so its `Moved` records are reversed.
    Revert,
}

impl Journal {
    /// Records what is below the directory `from`. Returns whether it wrote a `Moved` record.
    pub(super) fn record_tree(&mut self, from: &Path, to: &Path, kind: TreeMove) -> bool {
        let is_vacant = || match self.roots.stat(to) {
            Ok(None) => true,
            _ => self.roots.list(to).is_ok_and(|names| names.is_empty()),
        };
        let mut singles_left = match kind {
            TreeMove::Rename if is_vacant() => MAX_SINGLE_ENTRIES,
            TreeMove::Revert => 0,
            _ => usize::MAX,
        };
        let (mut dirs, mut has_moved) = (vec![(from.to_owned(), to.to_owned())], false);
        while let Some((from, to)) = dirs.pop() {
            let names = self.roots.list(&from).map_err(|error| self.not_saved.add(&from, error));
            let mut rest = Vec::new();
            for name in names.unwrap_or_default() {
                let (old, new) = (from.join(&name), to.join(&name));
                // A file that is still being written needs its `After` record later.
                let is_changing = [&old, &new].iter().any(|it| self.changing.contains_key(*it));
                if singles_left == 0 && !is_changing {
                    rest.push(name);
                    continue;
                }
                singles_left = singles_left.saturating_sub(1);
                if self.record_both_paths(&old, &new).is_some_and(|it| it.kind == InodeKind::Folder)
                {
                    dirs.push((old, new));
                }
            }
            has_moved |= !rest.is_empty();
            for names in rest.chunks(ENTRIES_PER_RECORD) {
                if let Err(error) = self.record_moved(&from, &to, names, kind, &mut dirs) {
                    self.not_saved.add(&from, error);
                }
            }
        }
        has_moved
    }

    /// Appends one `Moved` record, and adds the directories among its entries to `dirs`.
    fn record_moved(
        &mut self,
        from: &Path,
        to: &Path,
        names: &[OsString],
        kind: TreeMove,
        dirs: &mut Vec<(PathBuf, PathBuf)>,
    ) -> io::Result<()> {
        if kind != TreeMove::Revert && self.log.length() > self.room.log {
            return Err(Failure::JournalFull.into());
        }
        let (mut records, mut entries) = (Vec::new(), Vec::new());
        for name in names {
            let path = from.join(name);
            let stat = self.stat(&path).map_err(|error| self.not_saved.add(&path, error));
            let Ok(Some(stat)) = stat else { continue };
            records.extend(self.xattrs_of_dir(&path, &stat));
            dirs.extend((stat.kind == InodeKind::Folder).then(|| (path, to.join(name))));
            entries.push(MovedEntry::new(RawPath(name.into()), stat));
        }
        let (from, to) = if kind == TreeMove::Revert { (to, from) } else { (from, to) };
        let (from, to, at) = (from.into(), to.into(), now_nanos());
        records.push(JournalRecord::Moved { from, to, at, entries });
        if !self.may_skip_replay {
            return self.log.append(records);
        }
        self.has_unreplayed_records = true;
        self.log.append_without_replay(&records).map(drop)
    }
}
