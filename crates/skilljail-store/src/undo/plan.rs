//! Decides, for each path that an activation changed, whether it can be put back.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use skilljail_core::journal::{Entry, HasWriter, Inode, Kind, Stamp, State, Story, Tree};

use super::item::{Action, Item, Verdict, hold_back_dependents, is};
use super::{repositories, writers};

const HOLDS_OTHERS: &str = "it holds files that are not the skill's";
const FOLDER_GONE: &str = "its folder has been moved or replaced since";

/// A journal, and the files as they are now.
pub(super) struct Survey<'a> {
    pub story: &'a Story,
    pub tree: &'a Tree,
    pub copies: &'a Path,
    pub began: i64,
    pub has_writer: HasWriter,
    /// A folder that the skill has closed stays closed, and what is in it is taken on trust.
    pub is_preview: bool,
}

impl Survey<'_> {
    /// Parents come before what is in them.
    pub fn plan(&self) -> Vec<Item> {
        let entries = self.story.entries.iter().filter(|(_, entry)| self.story.has_changed(entry));
        let mut items: Vec<_> =
            entries.filter_map(|(path, entry)| self.judge(path, entry)).collect();
        items.sort_by(|a, b| a.path.cmp(&b.path));
        let index: HashMap<_, _> = items.iter().map(|item| item.path.clone()).zip(0..).collect();
        self.follow_renames(&mut items);
        (0..items.len()).for_each(|at| self.check_folders(&mut items, &index, at));
        repositories::spare_those_in_use(self, &mut items);
        writers::spare_their_files(self, &mut items);
        let stuck = (0..items.len()).filter(|&at| items[at].verdict != Verdict::PutBack).collect();
        hold_back_dependents(&mut items, stuck);
        items
    }

    /// What is at `path`, with the mode that it had before undo opened it.
    fn look(&self, path: &Path) -> io::Result<State> {
        let (owed, found) = (self.story.owed.get(path), self.tree.look(path)?);
        Ok(found.map(|found| self.story.recognise(found)).map(|found| match owed {
            Some(&mode) if found.kind == Kind::Folder => Stamp { mode, ..found },
            _ => found,
        }))
    }

    /// `None` when there is nothing to do.
    fn judge(&self, path: &Path, entry: &Entry) -> Option<Item> {
        let (before, left) = (&entry.before, entry.left().cloned());
        let (now, verdict) = match self.look(path) {
            Ok(now) if self.is_back(path, before, &now) => return None,
            Ok(now) if entry.is_as_left(&now) || self.is_half_undone(entry, &now) => {
                (now, Verdict::PutBack)
            }
            Ok(now) => (now, Verdict::LeftAlone("it has been changed since".into())),
            Err(error) if self.is_preview && error.kind() == io::ErrorKind::PermissionDenied => {
                (left.clone(), Verdict::PutBack)
            }
            Err(error) => (left.clone(), Verdict::Failed(error.to_string())),
        };
        Some(Item::new(path, entry, now, verdict))
    }

    /// Whether a path that the skill touched now holds what it held before.
    pub fn has_come_back(&self, path: &Path, entry: &Entry) -> bool {
        self.look(path).is_ok_and(|now| {
            (entry.is_claimed || entry.is_as_left(&now)) && self.is_back(path, &entry.before, &now)
        })
    }

    fn is_back(&self, path: &Path, before: &State, now: &State) -> bool {
        let has_same_bytes = |file: &Stamp| {
            self.story.saved.contains_key(&file.copy())
                && same_bytes(self.tree.read(path), File::open(self.copies.join(file.copy())))
        };
        let is_saved_file = |now: &Stamp, file: &Stamp| {
            let copy = || self.look(&self.copies.join(file.copy())).ok().flatten();
            now.is_shared() && copy().is_some_and(|copy| copy.inode == now.inode)
        };
        self.story.is_same(before, now)
            // A socket is of no use without the program that made it.
            || (is(Kind::Other, before) && now.is_none())
            || before.as_ref().zip(now.as_ref()).is_some_and(|(before, now)| {
                now.looks_like(before) && (is_saved_file(now, before) || has_same_bytes(before))
            })
    }

    fn is_half_undone(&self, entry: &Entry, now: &State) -> bool {
        let is_between = |now: &Stamp, before: &Stamp| {
            let left = entry.left().unwrap_or(before);
            (now.inode, now.size) == (before.inode, before.size)
                && self.story.is_in_place(before)
                && [before.mode, left.mode].contains(&now.mode)
                && [before.modified, left.modified].contains(&now.modified)
        };
        entry.is_claimed
            && now.as_ref().is_none_or(|now| {
                entry.before.as_ref().is_some_and(|before| is_between(now, before))
            })
    }

    fn follow_renames(&self, items: &mut [Item]) {
        let inode = |state: &State| state.as_ref().map(|found| found.inode);
        let mut places: HashMap<Inode, usize> = HashMap::new();
        for (at, item) in items.iter().enumerate() {
            places.extend(inode(&item.now).map(|inode| (inode, at)));
        }
        for at in 0..items.len() {
            let Some(before) = items[at].before.clone() else { continue };
            let is_here = inode(&items[at].now) == Some(before.inode);
            let place = if is_here { Some(at) } else { places.get(&before.inode).copied() };
            if let Some(place) = place.filter(|_| !is_here) {
                (items[at].action, items[at].to) =
                    (Action::Renamed, Some(items[place].path.clone()));
                items[place].is_destination = items[place].before.is_none();
            }
            if before.kind != Kind::File {
                continue;
            }
            if let Some(place) = place.filter(|_| self.story.is_in_place(&before)) {
                items[at].holder = Some(place);
                items[at].dependents.push(place);
                items[place].dependents.push(at);
            } else if let Some(verdict) = self.lack_of_copy(&before)
                && items[at].verdict == Verdict::PutBack
            {
                items[at].verdict = verdict;
                // What it became may be all that is left of it.
                items[at].dependents.extend(place);
            }
        }
    }

    /// `None` when `file` can be put back from the copies.
    fn lack_of_copy(&self, file: &Stamp) -> Option<Verdict> {
        let copy = file.copy();
        if !self.story.saved.contains_key(&copy) {
            return Some(match self.story.lost.get(&copy) {
                Some(why) => Verdict::Failed(format!("it was not saved: {why}")),
                None => Verdict::LeftAlone("what it became has been moved or changed since".into()),
            });
        }
        // A deleted file is its own copy, and grows if a program still appends to it.
        let fault = match self.copies.join(copy).symlink_metadata() {
            Ok(saved) if saved.is_file() && saved.len() >= file.size => return None,
            Ok(_) => "cut short",
            Err(_) => "missing",
        };
        Some(Verdict::Failed(format!("its saved copy is {fault}")))
    }

    fn check_folders(&self, items: &mut [Item], index: &HashMap<PathBuf, usize>, at: usize) {
        let path = items[at].path.clone();
        let folder = path.parent().unwrap_or(&path);
        let mut problem = None;
        match index.get(folder).copied() {
            Some(parent)
                if !is(Kind::Folder, &items[parent].before) && items[at].before.is_some() =>
            {
                // The user has put something in a folder of the skill's, which must therefore stay.
                if items[parent].verdict == Verdict::PutBack {
                    items[parent].verdict = Verdict::LeftAlone(HOLDS_OTHERS.into());
                }
                problem = Some(FOLDER_GONE).filter(|_| !is(Kind::Folder, &items[parent].now));
            }
            Some(parent) if !is(Kind::Folder, &items[parent].before) => {
                items[at].dependents.push(parent)
            }
            Some(parent) if !is(Kind::Folder, &items[parent].now) => {
                items[parent].dependents.push(at)
            }
            Some(_) => {}
            None if self.tree.look(folder).is_ok_and(|now| !is(Kind::Folder, &now)) => {
                problem = Some(FOLDER_GONE);
            }
            None => {}
        }
        if is(Kind::Folder, &items[at].now) && !is(Kind::Folder, &items[at].before) {
            let names = self.tree.list(&path).unwrap_or_default();
            if names.iter().any(|name| !index.contains_key(&path.join(name))) {
                problem = Some(HOLDS_OTHERS);
            }
        }
        if let Some(problem) = problem.filter(|_| items[at].verdict == Verdict::PutBack) {
            items[at].verdict = Verdict::LeftAlone(problem.into());
        }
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
