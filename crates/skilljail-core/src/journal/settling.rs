//! Notes how each changed path has been left, and whether the jail had it to itself until then.
//!
//! The kernel says whether a file has a writer, but not who that is. It is known to be outside the
//! jail when it is there before the jail has opened the file, or after the jail has ended.

use std::fs::File;
use std::path::{Path, PathBuf};

use super::Journal;
use super::record::{Inode, Kind, Record, State, now};

/// Whether any process has this file open for writing. `None` where that cannot be told.
pub type HasWriter = fn(&File) -> Option<bool>;

#[derive(Clone, Copy, PartialEq)]
pub enum Moment {
    /// Any file may still be open, unless it is known not to be.
    InCommand,
    /// A file is taken for closed, unless it is known not to be.
    AfterCommand,
    /// Nothing in the jail is alive.
    AfterJail,
    /// This journal is being put down, whatever is open.
    Last,
}

/// A path that may still be changing.
pub(super) struct Unsettled {
    seen: State,
    had_writer: bool,
}

impl Unsettled {
    pub fn seen(seen: State) -> Self {
        Self { seen, had_writer: false }
    }
}

impl Journal {
    /// Records how each changed path has been left, so that a later change is known for the user's.
    pub fn settle(&mut self, moment: Moment) {
        let (tree, story, mut records) = (&self.tree, &self.log.story, Vec::new());
        self.unsettled.retain(|path, Unsettled { seen, had_writer }| {
            let mut state = tree.look(path);
            let mut stays = false;
            if let Ok(Some(file)) = &state
                && file.kind == Kind::File
                && moment != Moment::Last
            {
                let inode = file.inode;
                let has_writer = tree.read(path).ok().as_ref().and_then(self.has_writer);
                stays = has_writer.unwrap_or(moment == Moment::InCommand);
                if stays && moment == Moment::AfterJail {
                    records.push(Record::Contested { inode });
                    stays = false;
                } else if has_writer == Some(true)
                    && std::mem::replace(had_writer, true)
                    && !story.lingered.contains(&inode)
                {
                    records.push(Record::Lingered { inode });
                }
                if !stays {
                    // Its last writer may have finished since the first look.
                    state = tree.look(path);
                }
            }
            match state {
                Ok(state) if !stays => records.push(Record::Left { path: (&**path).into(), state }),
                Ok(state) if state == *seen => {}
                state => {
                    records.push(Record::Again { path: (&**path).into(), at: now() });
                    *seen = state.ok().flatten();
                }
            }
            stays
        });
        if let Err(error) = self.log.append(records) {
            self.missed.add(Path::new("the latest changes"), error);
        }
    }

    /// Records how a writer that is not watched has left `paths`, which were announced before.
    pub fn settle_announced(&mut self, paths: &[PathBuf]) {
        self.unsettled.extend(paths.iter().map(|path| (path.clone(), Unsettled::seen(None))));
        self.settle(Moment::Last);
    }

    pub(super) fn look_for_outsider(&mut self, path: &Path, inode: Inode) {
        if self.tree.read(path).ok().as_ref().and_then(self.has_writer) == Some(true) {
            self.contest(path, inode);
        }
    }

    fn contest(&mut self, path: &Path, inode: Inode) {
        if let Err(error) = self.log.append(vec![Record::Contested { inode }]) {
            self.missed.add(path, error);
        }
    }

    /// Puts this journal down. Returns the files that are still open, for [`Self::take_on`].
    pub fn put_down(&mut self) -> Vec<StillOpen> {
        self.settle(Moment::AfterCommand);
        let contested = &self.log.story.contested;
        let open = self.unsettled.iter().map(|(path, Unsettled { seen, .. })| StillOpen {
            path: path.clone(),
            is_contested: seen.as_ref().is_some_and(|file| contested.contains(&file.inode)),
        });
        let open = open.collect();
        self.settle(Moment::Last);
        open
    }

    /// A server from the last activation can write these without asking again.
    pub fn take_on(&mut self, files: Vec<StillOpen>) {
        let _ = self.log.catch_up();
        for StillOpen { path, is_contested } in files {
            self.before_write(&path, |_, _, _| ());
            if is_contested && let Ok(Some(file)) = self.tree.look(&path) {
                self.contest(&path, file.inode);
            }
        }
    }
}

pub struct StillOpen {
    path: PathBuf,
    is_contested: bool,
}
