//! Puts back what an activation changed, in an order that can be cut short anywhere and run again.
//!
//! No earlier content is ever without a name: a renamed file joins the copies before it leaves its
//! place, and a copy goes only after the journal says that its path is done.

use std::collections::{BTreeSet, HashSet};
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::fs::{self, AtFlags};
use skilljail_core::input::entries;
use skilljail_core::journal::{
    Entry, HasWriter, Kind, Log, Record, Stamp, Story, Tree, copy_file, now,
};

use super::item::{Item, Verdict, hold_back_dependents, is};
use super::placing::{PARTIAL, Placer};
use super::plan::Survey;
use super::writers::{REPLACED, is_in_doubt, replaced_name};
use super::{Activation, COPIES, open_journal};
use crate::session::Session;
use crate::{Result, Store, StoreError};

const OPEN: u32 = 0o700;

impl Activation {
    /// What [`Self::undo`] would do now.
    pub fn preview(&self, has_writer: HasWriter) -> Result<Vec<Item>> {
        let (story, copies) =
            (&self.read(open_journal(&self.folder)?)?.story, &self.folder.join(COPIES));
        let (tree, began) =
            (&Tree::host().map_err(StoreError::io(Path::new("/")))?, self.header.began);
        let mut items = Survey { story, tree, copies, began, has_writer, is_preview: true }.plan();
        point_to_earlier(&mut items, story, copies);
        Ok(items)
    }

    pub fn undo(&self, store: Store, has_writer: HasWriter) -> Result<Vec<Item>> {
        let (log, folder) = (self.read(self.take_over(store)?)?, self.folder.join(COPIES));
        self.keep_place();
        let restore = || {
            let (tree, copies) = (Tree::host()?, File::open(&folder)?);
            Restorer { activation: self, store, has_writer, log, tree, copies, folder }.run()
        };
        let (items, bytes) = restore().map_err(StoreError::io(&self.folder))?;
        store.make_room_for(&self.folder, bytes);
        Ok(items)
    }

    pub(super) fn end_in(&self, session: &Session) {
        if session.journal_of(&self.header.skill_id).as_ref() == Some(&self.folder) {
            session.end_activation(&self.header.skill_id);
        }
    }

    /// Ends the activation, and with it any jail that could still write.
    fn take_over(&self, store: Store) -> Result<File> {
        let (journal, id) = (open_journal(&self.folder)?, &self.header.skill_id);
        if let Some(session) =
            self.header.session.as_ref().map(|id| store.session(id)).transpose()?
        {
            if journal.try_lock().is_err() {
                let ledger = session.read().unwrap_or_default();
                let entries = ledger.skills.iter().filter(|entry| entry.skill.id == *id);
                entries.for_each(|entry| session.stop_jail(&entry.skill.key()));
            }
            self.end_in(&session);
        }
        // The broker of a `run` that has just ended takes a moment to go.
        for _ in 0..300 {
            if journal.try_lock().is_ok() {
                return Ok(journal);
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        let cause = "the skill is still running, or another undo is";
        Err(StoreError::file(&self.folder, cause, "end it, or wait for it, and run this again"))
    }
}

fn point_to_earlier(items: &mut [Item], story: &Story, copies: &Path) {
    let saved = |file: Option<&Stamp>| {
        let copy = file.map(Stamp::copy).filter(|copy| story.saved.contains_key(copy));
        copy.map(|copy| copies.join(copy)).filter(|copy| copy.exists())
    };
    for item in items {
        let first = story.entries.get(&item.path).and_then(|entry| entry.first.as_ref()?.as_ref());
        (item.earlier, item.first) = match item.verdict {
            Verdict::PutBack => (saved(first), None),
            _ => (saved(item.before.as_ref()), saved(first)),
        };
    }
}

struct Restorer<'a> {
    activation: &'a Activation,
    store: Store<'a>,
    has_writer: HasWriter,
    log: Log,
    tree: Tree,
    copies: File,
    folder: PathBuf,
}

fn wanted(items: &[Item]) -> Vec<usize> {
    (0..items.len()).filter(|&at| items[at].verdict == Verdict::PutBack).collect()
}

fn is_replaced(copy: &Path) -> bool {
    copy.file_name().is_some_and(|name| name.to_string_lossy().starts_with(REPLACED))
}

impl Restorer<'_> {
    fn survey(&self) -> Survey<'_> {
        let Self { activation, log, tree, folder, has_writer, .. } = self;
        let (story, began) = (&log.story, activation.header.began);
        Survey { story, tree, copies: folder, began, has_writer: *has_writer, is_preview: false }
    }

    fn run(mut self) -> io::Result<(Vec<Item>, u64)> {
        let changed =
            self.log.story.entries.iter().filter(|(_, entry)| self.log.story.has_changed(entry));
        let is_folder = |entry: &Entry| entry.left().is_none_or(|left| left.kind == Kind::Folder);
        let folders =
            changed.flat_map(|(path, entry)| [path.parent(), is_folder(entry).then_some(&**path)]);
        let folders: BTreeSet<PathBuf> = folders.flatten().map(Into::into).collect();
        folders.iter().try_for_each(|folder| self.open_up(folder))?;

        let mut items = self.survey().plan();
        self.keep_those_in_doubt(&mut items);
        self.gather_renamed(&mut items)?;
        let claims = wanted(&items).into_iter().flat_map(|at| {
            let Item { path, before, .. } = &items[at];
            let folder = before.as_ref().filter(|before| before.kind == Kind::Folder);
            let owed = folder
                .map(|folder| Record::Owed { path: (&**path).into(), mode: Some(folder.mode) });
            [Record::Undoing { path: (&**path).into(), at: now() }].into_iter().chain(owed)
        });
        self.log.append(claims.collect())?;

        let mut placer = Placer::new(&self.tree, &self.folder, &self.log.story, &items);
        for at in wanted(&items).into_iter().rev() {
            if let Err(error) = placer.clear(&items[at], at) {
                items[at].verdict = Verdict::Failed(error.to_string());
            }
        }
        for at in wanted(&items) {
            if let Err(error) = placer.place(&items[at], at) {
                items[at].verdict = Verdict::Failed(error.to_string());
            }
        }
        self.close_folders()?;
        point_to_earlier(&mut items, &self.log.story, &self.folder);
        self.point_to_replaced(&mut items);
        let mut predecessors = self.activation.predecessors(self.store, &self.survey());
        // Once while a rerun would still find these files, and again when dropping the copies has
        // given them their last ctime.
        predecessors.iter_mut().for_each(|one| _ = one.tell(&self.tree));
        let bytes = self.forget_the_rest(&items)?;
        predecessors.iter_mut().for_each(|one| _ = one.tell(&self.tree));
        Ok((items, bytes))
    }

    /// Lets undo work in a folder that is closed or read-only. Its mode is noted first.
    fn open_up(&mut self, path: &Path) -> io::Result<()> {
        let Ok(Some(folder)) = self.tree.look(path) else { return Ok(()) };
        if folder.kind == Kind::Folder && folder.mode & OPEN != OPEN {
            if !self.log.story.owed.contains_key(path) {
                self.log
                    .append(vec![Record::Owed { path: path.into(), mode: Some(folder.mode) }])?;
            }
            let _ = self.tree.set_mode(path, folder.mode | OPEN);
        }
        if self.log.story.undo_has_begun {
            let partial = path.join(PARTIAL);
            let _ = self
                .tree
                .parent(&partial)
                .map(|(folder, name)| fs::unlinkat(folder, name, AtFlags::empty()));
        }
        Ok(())
    }

    fn close_folders(&mut self) -> io::Result<()> {
        let mut paid = Vec::new();
        for (path, mode) in self.log.story.owed.iter().rev() {
            if self.tree.look(path).is_ok_and(|now| is(Kind::Folder, &now)) {
                let _ = self.tree.set_mode(path, *mode);
            }
            paid.push(Record::Owed { path: (&**path).into(), mode: None });
        }
        self.log.append(paid)
    }

    /// Gives the file at `path` a name among the copies, or failing that copies it there.
    fn keep(&self, path: &Path, copy: &str) -> io::Result<()> {
        let Self { tree, copies, .. } = self;
        let _ = fs::unlinkat(copies, copy, AtFlags::empty());
        let link = tree.parent(path).and_then(|(folder, name)| {
            Ok(fs::linkat(folder, name, copies, copy, AtFlags::empty())?)
        });
        link.or_else(|_| copy_file(&tree.read(path)?, copies.as_fd(), copy.as_ref()))
    }

    fn keep_those_in_doubt(&self, items: &mut [Item]) {
        for at in wanted(items) {
            if is_in_doubt(&self.log.story, &items[at])
                && let Err(error) = self.keep(&items[at].path, &replaced_name(&items[at].path))
            {
                items[at].verdict = Verdict::Failed(format!("it could not be kept first: {error}"));
                hold_back_dependents(items, vec![at]);
            }
        }
    }

    /// With those that an interrupted undo replaced, and had no time to name.
    fn point_to_replaced(&self, items: &mut Vec<Item>) {
        let (story, kept) = (&self.log.story, entries(&self.folder));
        let kept: HashSet<_> = kept.into_iter().filter(|copy| is_replaced(copy)).collect();
        for (path, entry) in
            story.entries.iter().filter(|(_, entry)| entry.is_claimed && !kept.is_empty())
        {
            let Some(copy) = kept.get(&self.folder.join(replaced_name(path))) else { continue };
            let at = items.binary_search_by(|item| item.path.cmp(path)).unwrap_or_else(|at| {
                let left = entry.left().or(entry.before.as_ref()).cloned();
                items.insert(at, Item::new(path, entry, left, Verdict::PutBack));
                at
            });
            items[at].replaced = Some(copy.clone());
        }
    }

    fn gather_renamed(&mut self, items: &mut [Item]) -> io::Result<()> {
        let mut gathered = Vec::new();
        for at in wanted(items) {
            let (Some(holder), Some(file)) = (items[at].holder, items[at].before.clone()) else {
                continue;
            };
            if holder == at {
                continue;
            }
            match self.keep(&items[holder].path, &file.copy()) {
                Ok(()) => {
                    gathered.push((at, Record::Saved { inode: file.inode, bytes: file.size }))
                }
                Err(error) => {
                    items[at].verdict = Verdict::Failed(error.to_string());
                    hold_back_dependents(items, vec![at]);
                }
            }
        }
        gathered.retain(|(at, _)| items[*at].verdict == Verdict::PutBack);
        self.log.append(gathered.into_iter().map(|(_, saved)| saved).collect())
    }

    /// Keeps only what was not put back, and what the user has been pointed to. Returns its size.
    fn forget_the_rest(&mut self, items: &[Item]) -> io::Result<u64> {
        let open: HashSet<_> = items
            .iter()
            .filter(|item| item.verdict != Verdict::PutBack)
            .map(|item| &item.path)
            .collect();
        let done = self.log.story.entries.keys().filter(|path| !open.contains(path));
        self.log.append(done.map(|path| Record::Undone { path: (&**path).into() }).collect())?;
        let kept: HashSet<_> =
            items.iter().flat_map(Item::versions).map(|(_, copy)| copy).collect();
        let mut bytes = self.log.length();
        for copy in entries(&self.folder) {
            if kept.contains(&copy) || is_replaced(&copy) {
                bytes += copy.symlink_metadata()?.len();
            } else {
                std::fs::remove_file(copy)?;
            }
        }
        Ok(bytes)
    }
}
