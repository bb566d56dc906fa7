//! The released undo API, as wrappers around the `skilljail-undo` crate.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use skilljail_core::journal::{Handles, HasWriter, Header, Missed};
use skilljail_core::mutex::lock_ignoring_poison;
use skilljail_core::skill::Skill;
use skilljail_core::text::printable;
#[deprecated(note = "use `skilljail_undo::Action`")]
pub use skilljail_undo::Action;
use skilljail_undo::{
    CurrentJournal, JournalOwner, Outcome, PlanItem, RootDirs, StoredJournal, TreeSnapshot,
};

use crate::{Result, Store, StoreError};

#[deprecated(note = "use `skilljail_undo::UndoConfig`")]
pub type Settings = skilljail_undo::UndoConfig;

#[deprecated(note = "use `skilljail_undo::Outcome`")]
#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    PutBack,
    LeftAlone(String),
    Failed(String),
}

#[deprecated(note = "use `skilljail_undo::PlanItem`")]
#[non_exhaustive]
pub struct Item {
    pub path: PathBuf,
    pub action: Action,
    pub verdict: Verdict,
    pub to: Option<PathBuf>,
    pub is_destination: bool,
    pub was_shared: bool,
    pub earlier: Option<PathBuf>,
    pub first: Option<PathBuf>,
    pub replaced: Option<PathBuf>,
}

impl Item {
    fn of(item: PlanItem) -> Self {
        Self {
            path: item.path,
            action: item.action,
            verdict: match item.outcome {
                Outcome::PutBack => Verdict::PutBack,
                Outcome::LeftAlone(reason) => Verdict::LeftAlone(reason.to_string()),
                Outcome::Failed(reason) => Verdict::Failed(reason.to_string()),
            },
            to: item.renamed_to,
            is_destination: item.is_rename_target,
            was_shared: item.has_user_version,
            earlier: item.earlier,
            first: item.first,
            replaced: item.replaced,
        }
    }

    pub fn versions(&self) -> impl Iterator<Item = (&str, &PathBuf)> {
        let all =
            [("earlier", &self.earlier), ("first", &self.first), ("replaced", &self.replaced)];
        all.into_iter().filter_map(|(which, copy)| Some((which, copy.as_ref()?)))
    }
}

#[deprecated(note = "use `skilljail_undo::StoredJournal`")]
pub struct Activation {
    pub header: Header,
    journal: StoredJournal,
}

impl Activation {
    pub fn counts(&self) -> Result<bool> {
        Ok(self.journal.has_lasting_change()?)
    }

    pub fn id(&self) -> String {
        self.journal.short_id()
    }

    pub fn began(&self) -> String {
        humantime::format_rfc3339_seconds(self.journal.began()).to_string()
    }

    pub fn preview(&self, has_writer: HasWriter) -> Result<Vec<Item>> {
        Ok(skilljail_undo::preview(&self.journal, has_writer)?.into_iter().map(Item::of).collect())
    }

    pub fn undo(&self, store: Store, has_writer: HasWriter) -> Result<Vec<Item>> {
        let items = skilljail_undo::undo(&store, &self.journal, has_writer)?;
        Ok(items.into_iter().map(Item::of).collect())
    }
}

impl Store<'_> {
    #[deprecated(note = "use `skilljail_undo::list_journals`")]
    pub fn activations(&self) -> Vec<Activation> {
        let journals = skilljail_undo::list_journals(self).into_iter();
        journals.map(|journal| Activation { header: journal.header.clone(), journal }).collect()
    }

    #[deprecated(note = "use `prune_journals`")]
    pub fn forget_old_changes(&self) {
        self.prune_journals();
    }
}

#[deprecated(note = "use `skilljail_undo::CurrentJournal`")]
pub struct Keeper(Mutex<CurrentJournal>);

impl Keeper {
    pub fn new(skill: &Skill, project: &Path, session: Option<&str>) -> Self {
        let (skill_id, session) = (skill.id.clone(), session.map(String::from));
        let owner =
            JournalOwner { skill: skill.name.clone(), skill_id, project: project.into(), session };
        Self(Mutex::new(CurrentJournal::new(owner)))
    }

    pub fn open(&self, store: Store) -> Result<Option<(Handles, u64)>> {
        let Some((files, cap)) = lock_ignoring_poison(&self.0).open(&store)? else {
            return Ok(None);
        };
        let root = File::open("/").map_err(StoreError::io(Path::new("/")))?.into();
        Ok(Some((Handles { root, log: files.log, copies: files.backups }, cap)))
    }

    pub fn after_command(&self, store: Store, bytes: Option<u64>) {
        lock_ignoring_poison(&self.0).after_command(&store, bytes);
    }
}

#[deprecated(note = "use `skilljail_undo::SnapshotError`")]
#[derive(Debug, thiserror::Error)]
#[error("there is no undo in this jail, and its writes are not logged: {0}")]
pub struct NoUndo(String);

impl NoUndo {
    fn because(cause: impl ToString) -> Self {
        Self(printable(cause.to_string()))
    }
}

#[deprecated(note = "use `skilljail_undo::TreeSnapshot`")]
pub struct Snapshot(TreeSnapshot);

impl Snapshot {
    pub fn take(store: Store, roots: &[PathBuf]) -> std::result::Result<Option<Self>, NoUndo> {
        let roots = RootDirs::open_replaceable(roots).map_err(NoUndo::because)?;
        let snapshot = TreeSnapshot::take(&store, roots.excluding(&store.machine.state));
        Ok(snapshot.map_err(NoUndo::because)?.map(Self))
    }

    pub fn finish(
        self,
        store: Store,
        keeper: &Keeper,
    ) -> std::result::Result<(Vec<PathBuf>, Missed), NoUndo> {
        let finished = self.0.finish(&store, &mut lock_ignoring_poison(&keeper.0));
        finished.map(|(paths, not_saved)| (paths, not_saved.into())).map_err(NoUndo::because)
    }
}
