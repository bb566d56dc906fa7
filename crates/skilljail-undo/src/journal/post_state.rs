//! Checkpoints: record how the skill left each path, so that a later change counts as the user's.
//!
//! A file's final state is known only when the jail has closed it. The kernel says whether a file
//! has a writer, but not which process that is. A writer is known to be outside the jail if it is
//! there before the jail opens the file, or after the jail has ended.

use std::path::{Path, PathBuf};

use super::record::JournalRecord;
use super::writer::{ChangingPath, Journal};
use crate::failure::Failure;
use crate::stat::{Inode, InodeKind, now_nanos};

/// When a checkpoint is taken, which decides how it treats a file that may be open for writing.
#[derive(Clone, Copy, PartialEq)]
pub enum Checkpoint {
    /// A command is running. If the kernel cannot say whether a file is open, it counts as open.
    InCommand,
    /// A command has ended. If the kernel cannot say whether a file is open, it counts as closed.
    AfterCommand,
    /// Every process in the jail has ended, so any writer is an external one.
    AfterJail,
    /// The final checkpoint: records every path's state, even with writers still open.
    Last,
}

/// A file that was still open for writing when its journal was closed.
pub struct OpenFile {
    path: PathBuf,
    has_external_writer: bool,
}

impl Journal {
    /// Appends an `After` record for each changed path that the jail has finished with.
    pub fn checkpoint(&mut self, checkpoint: Checkpoint) {
        if checkpoint != Checkpoint::InCommand {
            self.early_copies.drop_finished();
        }
        let (mut records, mut paths) = (Vec::new(), Vec::new());
        for (path, mut changing) in std::mem::take(&mut self.changing) {
            let count = records.len();
            let is_open = self.check_path(&path, &mut changing, checkpoint, &mut records);
            paths.extend((records.len() > count).then(|| path.clone()));
            self.changing.extend(is_open.then_some((path, changing)));
        }
        if let Err(error) = self.log.append(records) {
            let failure = Failure::from(error);
            paths.iter().for_each(|path| self.not_saved.add(path, failure.clone()));
        }
    }

    /// Adds the records for one path, and returns whether the jail may still be writing it.
    fn check_path(
        &self,
        path: &Path,
        changing: &mut ChangingPath,
        checkpoint: Checkpoint,
        records: &mut Vec<JournalRecord>,
    ) -> bool {
        let (mut state, mut is_open) = (self.stat(path), false);
        if let Ok(Some(file)) = &state
            && file.kind == InodeKind::File
            && checkpoint != Checkpoint::Last
        {
            is_open = self.check_writers(path, file.inode, changing, checkpoint, records);
            if !is_open {
                // The last writer may have written and closed the file since the `stat` above.
                state = self.stat(path);
            }
        }
        match state {
            Ok(state) if !is_open => {
                records.push(JournalRecord::After { path: path.into(), state })
            }
            Ok(state) if state == changing.last_seen => {}
            state => {
                records.push(JournalRecord::Modified { path: path.into(), at: now_nanos() });
                changing.last_seen = state.ok().flatten();
            }
        }
        is_open
    }

    /// Adds any record about a regular file's writers, and returns whether the jail may be one.
    fn check_writers(
        &self,
        path: &Path,
        inode: Inode,
        changing: &mut ChangingPath,
        checkpoint: Checkpoint,
        records: &mut Vec<JournalRecord>,
    ) -> bool {
        match self.is_open_for_writing(path) {
            None => checkpoint == Checkpoint::InCommand,
            Some(false) => false,
            Some(true) if checkpoint == Checkpoint::AfterJail => {
                records.push(JournalRecord::ExternalWriter { inode });
                false
            }
            Some(true) => {
                let was_open_before = std::mem::replace(&mut changing.had_writer, true);
                if was_open_before && !self.log.state().long_open.contains(&inode) {
                    records.push(JournalRecord::LongOpen { inode });
                }
                true
            }
        }
    }

    /// The final checkpoint for `paths`, whose `Before` records another process wrote.
    pub fn checkpoint_paths(&mut self, paths: &[PathBuf]) {
        let _ = self.log.catch_up();
        let is_recorded = |path: &Path| self.log.state().paths.contains_key(path);
        let paths = paths.iter().filter(|path| self.roots.contains(path) && is_recorded(path));
        self.changing.extend(paths.map(|path| (path.clone(), ChangingPath::default())));
        self.checkpoint(Checkpoint::Last);
    }

    /// Takes the final checkpoint, and returns the files for [`Self::adopt_open_files`].
    pub fn close(&mut self) -> Vec<OpenFile> {
        self.checkpoint(Checkpoint::AfterCommand);
        let external = &self.log.state().external_writers;
        let open = self.changing.iter().map(|(path, ChangingPath { last_seen, .. })| OpenFile {
            path: path.clone(),
            has_external_writer: last_seen.as_ref().is_some_and(|it| external.contains(&it.inode)),
        });
        let open = open.collect();
        self.checkpoint(Checkpoint::Last);
        open
    }

    /// Takes the final checkpoint, and passes the paths that are still changing to `next`, which
    /// continues the same turn. Both segments record one `stat` of each, so no write falls between.
    pub(crate) fn hand_over(&mut self, next: &mut Self) {
        self.checkpoint(Checkpoint::InCommand);
        let (mut ended, mut begun) = (Vec::new(), Vec::new());
        for (path, changing) in std::mem::take(&mut self.changing) {
            let Ok(state) = self.roots.stat(&path) else { continue };
            let known = state.clone().map(|stat| self.log.state().remap_inode(stat));
            let inodes = state.as_ref().zip(known.as_ref()).map(|(a, b)| (a.inode, b.inode));
            ended.push(JournalRecord::After { path: path.as_path().into(), state: known });
            begun.push(JournalRecord::Before {
                path: path.as_path().into(),
                state,
                at: now_nanos(),
            });
            if let Some((inode, _)) =
                inodes.filter(|(_, known)| !self.log.state().lacks_backup(*known))
            {
                begun.push(JournalRecord::CarriedOver { inode });
            }
            next.changing.insert(path, changing);
        }
        if let Err(error) = self.log.append(ended).and_then(|()| next.log.append(begun)) {
            let failure = Failure::from(error);
            next.changing.drain().for_each(|(path, _)| self.not_saved.add(&path, failure.clone()));
        }
        next.not_saved = self.take_not_saved();
        next.early_copies = std::mem::take(&mut self.early_copies);
    }

    /// Backs up the files that the previous segment left open. A background process can keep
    /// writing through those descriptors with no further syscall that the broker would see.
    pub fn adopt_open_files(&mut self, files: Vec<OpenFile>) {
        let _ = self.log.catch_up();
        for OpenFile { path, has_external_writer } in files {
            let Some(Some(file)) = self.record_current(&path) else { continue };
            self.prepare_for_writing(&path, &file);
            if has_external_writer {
                self.record_external_writer(&path, file.inode);
            }
        }
    }
}
