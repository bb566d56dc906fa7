//! The supervisor's side of undo and of the write log.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use skilljail_core::machine::Machine;
use skilljail_core::mutex::held;
use skilljail_core::skill::Skill;
use skilljail_jail::{Changed, Events, Plan, Source};
use skilljail_store::Store;
use skilljail_store::audit::{Audit, Event};
use skilljail_store::undo::Keeper;
pub use skilljail_store::undo::Snapshot;

pub struct Changes {
    machine: Machine,
    keeper: Keeper,
    audit: Audit,
    skill: String,
    /// With no broker, the host's places that the jail can write.
    unwatched: Vec<PathBuf>,
    /// A snapshot has failed. The user has been told, and no later command waits for another try.
    has_no_undo: AtomicBool,
    notes: Mutex<Vec<String>>,
    left_out: Mutex<HashSet<String>>,
}

impl Changes {
    /// With no session, all that the jail does is one activation.
    pub fn new(
        machine: &Machine,
        skill: &Skill,
        plan: &Plan,
        audit: Audit,
        session: Option<&str>,
    ) -> Self {
        let mounts = plan.mounts.iter().filter(|_| !plan.walls.broker);
        let writable = mounts.filter(|mount| mount.writable && mount.source == Source::Host);
        Self {
            machine: machine.clone(),
            keeper: Keeper::new(skill, plan.files.project(), session),
            audit,
            skill: skill.name.clone(),
            unwatched: writable.map(|mount| mount.at.to_path_buf()).collect(),
            has_no_undo: AtomicBool::new(false),
            notes: Mutex::default(),
            left_out: Mutex::default(),
        }
    }

    fn store(&self) -> Store<'_> {
        Store { machine: &self.machine }
    }

    pub fn hear(&self, events: &Events, changed: Changed) {
        match changed {
            Changed::WantsJournal => {
                events.hand_journal(
                    self.keeper.open(self.store()).map_err(|error| error.to_string()),
                );
            }
            Changed::Paths(paths) => self.log(paths),
            Changed::Settled { bytes, missed } => {
                self.keeper.after_command(self.store(), bytes);
                self.note(missed.note());
            }
        }
    }

    pub fn before_command(&self) -> Option<Snapshot> {
        if self.unwatched.is_empty() || self.has_no_undo.load(Ordering::Relaxed) {
            return None;
        }
        Snapshot::take(self.store(), &self.unwatched).unwrap_or_else(|no_undo| {
            self.has_no_undo.store(true, Ordering::Relaxed);
            self.note(Some(format!("skilljail: {no_undo}")));
            None
        })
    }

    pub fn after_command(&self, snapshot: Option<Snapshot>) {
        match snapshot.map(|snapshot| snapshot.finish(self.store(), &self.keeper)) {
            None => {}
            Some(Err(no_undo)) => self.note(Some(format!("skilljail: {no_undo}"))),
            Some(Ok((paths, missed))) => {
                self.log(paths.iter().map(|path| path.to_string_lossy().into()).collect());
                self.note(missed.note());
            }
        }
    }

    /// For a path whose every write the caller logs itself.
    pub fn leave_out(&self, path: &Path) {
        held(&self.left_out).insert(path.to_string_lossy().into());
    }

    fn log(&self, mut paths: Vec<String>) {
        paths.retain(|path| !held(&self.left_out).contains(path));
        if paths.is_empty() {
            return;
        }
        let failure = self.audit.record(&self.skill, Event::Write { paths }).err();
        self.note(failure.map(|error| format!("skilljail: writes were not logged: {error}")));
    }

    fn note(&self, note: Option<String>) {
        let mut notes = held(&self.notes);
        let note = note.filter(|note| !notes.contains(note));
        notes.extend(note);
    }

    /// What the user has yet to be told.
    pub fn take_notes(&self) -> Vec<String> {
        std::mem::take(&mut held(&self.notes))
    }
}
