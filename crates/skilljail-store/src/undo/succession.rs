//! Lets activations that changed the same files be undone one after the other.
//!
//! A file that undo puts back has a new ctime, and often a new inode. The activation that had left
//! it so is told, or it would take the undo for a change of the user's.

use std::io;
use std::path::PathBuf;

use skilljail_core::journal::{Log, Record, Stamp, Tree};

use super::plan::Survey;
use super::{Activation, open_journal};
use crate::Store;

/// Another activation, and the files that have been put back as it left them.
pub(super) struct Predecessor {
    activation: Activation,
    log: Log,
    files: Vec<(PathBuf, Stamp)>,
}

impl Activation {
    /// One whose journal cannot be read or written is passed over, and so leaves those files alone.
    pub(super) fn predecessors(&self, store: Store, survey: &Survey) -> Vec<Predecessor> {
        let earlier = store.activations().into_iter().filter(|other| other.folder != self.folder);
        let with_files = |activation: Activation| {
            let log = activation.read(open_journal(&activation.folder).ok()?).ok()?;
            let files = survey.story.entries.iter().filter_map(|(path, entry)| {
                let theirs = log.story.entries.get(path)?;
                let follows = theirs.left().is_some() || theirs.since <= entry.since;
                (follows && theirs.is_as_left(&entry.before) && survey.has_come_back(path, entry))
                    .then(|| Some((path.clone(), entry.before.clone()?)))?
            });
            let files: Vec<_> = files.collect();
            (!files.is_empty() && activation.ends(store)).then_some(Predecessor {
                activation,
                log,
                files,
            })
        };
        earlier.filter_map(with_files).collect()
    }

    /// Its writers know files by their old inodes, so they must not go on with this journal.
    fn ends(&self, store: Store) -> bool {
        match &self.header.session {
            Some(id) => store.session(id).map(|session| self.end_in(&session)).is_ok(),
            None => open_journal(&self.folder).is_ok_and(|journal| journal.try_lock().is_ok()),
        }
    }
}

impl Predecessor {
    pub fn tell(&mut self, tree: &Tree) -> io::Result<()> {
        let records = self.files.iter().filter_map(|(path, before)| {
            let state = tree.look(path).ok()?.filter(|now| now.looks_like(before))?;
            Some(Record::Restored { path: (&**path).into(), state, was: before.inode })
        });
        self.activation.keep_place();
        self.log.append(records.collect())?;
        // This is no change of its own, and gives it no longer to live.
        open_journal(&self.activation.folder)
            .map_err(io::Error::other)?
            .set_modified(self.activation.written)
    }
}
