//! The journal of one activation: what each path was before its first change, and how it was left.
//!
//! The broker and the file-tool hooks both write it, each record before the change that it
//! announces. A file's content is saved only when it is about to be lost: a file that is merely
//! renamed, or given another mode, is known by its inode and stays where it is.

mod content;
mod log;
mod record;
mod saving;
mod settling;
mod story;
mod tree;

use std::collections::HashMap;
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use content::{clone_file, copy_file};
pub use log::Log;
pub use record::{FORMAT, Header, Inode, Kind, Name, Record, Stamp, State, now};
pub use settling::{HasWriter, Moment, StillOpen};
pub use story::{Entry, Story};
pub use tree::Tree;

use self::settling::Unsettled;
use crate::text::{listed, printable};

/// Past this, paths that the journal does not know yet go unrecorded.
const MAX_LOG_BYTES: u64 = 256 << 20;

/// A change that is about to be made.
#[derive(Clone, Copy)]
pub enum Step<'a> {
    /// It makes the path, or changes only its mode, owner or times.
    Touch(&'a Path),
    Write(&'a Path),
    Remove(&'a Path),
    Link {
        from: &'a Path,
        to: &'a Path,
    },
    Move {
        from: &'a Path,
        to: &'a Path,
        exchange: bool,
    },
}

/// All that a writer needs. They are descriptors, since the broker cannot see the state directory.
pub struct Handles {
    /// The host's `/`. A file can be linked into `copies` only by way of the same mount.
    pub root: OwnedFd,
    pub log: OwnedFd,
    pub copies: OwnedFd,
}

/// What could not be saved, since that was last asked.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Missed {
    count: usize,
    first: Vec<String>,
    reason: String,
}

impl Missed {
    pub fn add(&mut self, path: &Path, reason: impl ToString) {
        let name = printable(path.display());
        if self.count == 0 {
            self.reason = printable(reason.to_string());
        }
        if !self.first.contains(&name) {
            self.count += 1;
            self.first.extend((self.first.len() < 3).then_some(name));
        }
    }

    /// The line that tells the user.
    pub fn note(&self) -> Option<String> {
        let rest = match self.count - self.first.len() {
            0 => String::new(),
            rest => format!(" and {rest} more"),
        };
        let names = listed(&self.first, self.first.len());
        (self.count > 0).then(|| {
            format!(
                "skilljail: not saved, so undo cannot bring back {names}{rest}: {}",
                self.reason
            )
        })
    }
}

pub struct Journal {
    tree: Tree,
    log: Log,
    copies: OwnedFd,
    /// The most bytes that the copies may take.
    cap: u64,
    unsettled: HashMap<PathBuf, Unsettled>,
    has_writer: HasWriter,
    pub missed: Missed,
}

impl Journal {
    pub fn new(Handles { root, log, copies }: Handles, cap: u64) -> Self {
        let (tree, log) = (Tree::from(root), Log::new(log.into()));
        Self {
            tree,
            log,
            copies,
            cap,
            unsettled: HashMap::new(),
            has_writer: |_| None,
            missed: Missed::default(),
        }
    }

    /// For a writer that hands out open files, and so must ask when they have been closed.
    pub fn asking(self, has_writer: HasWriter) -> Self {
        Self { has_writer, ..self }
    }

    /// For a writer that will change only `paths`, and need not read about a whole `npm install`.
    pub fn only_for(mut self, paths: &[PathBuf]) -> Self {
        let inodes = paths.iter().filter_map(|path| Some(self.tree.look(path).ok()??.inode));
        self.log.keep_only(paths, inodes);
        self
    }

    /// With whatever other writers have added.
    pub fn story(&mut self) -> &Story {
        let _ = self.log.catch_up();
        &self.log.story
    }

    /// What the journal and its copies take.
    pub fn bytes(&self) -> u64 {
        self.log.length() + self.log.story.saved_bytes
    }

    pub fn is_settled(&self) -> bool {
        self.unsettled.is_empty()
    }

    /// Does `act`, having saved what it would destroy. What cannot be saved is added to `missed`.
    pub fn around<T>(&mut self, step: Step, act: impl FnOnce() -> T) -> T {
        let _ = self.log.catch_up();
        match step {
            Step::Touch(path) => drop(self.touch(path)),
            Step::Write(path) => self.before_write(path, Self::look_for_outsider),
            Step::Link { from, to } => drop([from, to].map(|path| self.touch(path))),
            Step::Remove(path) => return self.removing(path, act),
            Step::Move { from, to, exchange } => {
                self.before_move(from, to);
                if !exchange {
                    return self.removing(to, act);
                }
                self.before_move(to, from);
            }
        }
        act()
    }

    /// Records what is at `path`, and returns that. `None` when it could not be recorded.
    fn touch(&mut self, path: &Path) -> Option<State> {
        let recorded = self.tree.look(path).and_then(|state| self.record(path, state));
        recorded.inspect_err(|error| self.missed.add(path, error)).ok()
    }

    fn record(&mut self, path: &Path, state: State) -> io::Result<State> {
        if self.unsettled.contains_key(path) {
            return Ok(state);
        }
        let record = match self.log.story.entries.get(path) {
            Some(entry) if entry.is_as_left(&state) => {
                Record::Again { path: path.into(), at: now() }
            }
            None if self.log.length() > MAX_LOG_BYTES => {
                return Err(io::Error::other("the journal has reached its limit of 256 MiB"));
            }
            // If the user has changed it in between, theirs is the version to go back to.
            _ => Record::Was { path: path.into(), state: state.clone(), at: now() },
        };
        self.log.append(vec![record])?;
        self.unsettled.insert(path.into(), Unsettled::seen(state.clone()));
        Ok(state)
    }

    /// `if_closed` is called when the jail cannot have the file open for writing yet.
    fn before_write(&mut self, path: &Path, if_closed: impl FnOnce(&mut Self, &Path, Inode)) {
        let was_settled = !self.unsettled.contains_key(path);
        let Some(Some(file)) = self.touch(path) else { return };
        // A file is saved before the jail first opens it, under whatever name.
        if self.log.story.unsaved.contains_key(&file.inode)
            || (was_settled && file.kind == Kind::File && !file.is_shared())
        {
            if_closed(self, path, file.inode);
        }
        if file.is_shared() {
            // Its other names change with it.
            let is_same = |entry: &Entry| entry.left().is_some_and(|left| left.inode == file.inode);
            let entries = self.log.story.entries.iter().filter(|(_, entry)| is_same(entry));
            let names: Vec<_> = entries.map(|(name, _)| name.clone()).collect();
            names.iter().for_each(|name| drop(self.touch(name)));
        }
        self.save(path, &file);
    }

    fn before_move(&mut self, from: &Path, to: &Path) {
        let mut pending = vec![(from.to_owned(), to.to_owned())];
        while let Some((from, to)) = pending.pop() {
            let (moved, is_followed) = (self.touch(&from).flatten(), self.touch(&to).is_some());
            match moved {
                Some(folder) if folder.kind == Kind::Folder => match self.tree.list(&from) {
                    Ok(names) => {
                        pending.extend(names.iter().map(|name| (from.join(name), to.join(name))));
                    }
                    Err(error) => self.missed.add(&from, error),
                },
                Some(file) if !is_followed => self.save(&from, &file),
                _ => {}
            }
        }
    }
}
