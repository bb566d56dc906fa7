//! The supervisor's side of undo and of the write log.

use std::sync::{Mutex, PoisonError};

use skilljail_core::machine::Machine;
use skilljail_core::skill::Skill;
use skilljail_jail::{Changed, Events};
use skilljail_store::Store;
use skilljail_store::audit::{Audit, Event};
use skilljail_store::undo::Keeper;

pub struct Changes {
    keeper: Keeper,
    skill: String,
    notes: Mutex<Vec<String>>,
}

impl Changes {
    /// With no session, all that the jail does is one activation.
    pub fn new(skill: &Skill, project: &std::path::Path, session: Option<&str>) -> Self {
        let keeper = Keeper::new(skill, project, session);
        Self { keeper, skill: skill.name.clone(), notes: Mutex::default() }
    }

    pub fn hear(&self, machine: &Machine, audit: &Audit, events: &Events, changed: Changed) {
        let store = Store { machine };
        match changed {
            Changed::WantsJournal => {
                events.hand_journal(self.keeper.open(store).map_err(|error| error.to_string()));
            }
            Changed::Paths(paths) => {
                let failure = audit.record(&self.skill, Event::Write { paths }).err();
                self.note(
                    failure.map(|error| format!("skilljail: writes were not logged: {error}")),
                );
            }
            Changed::Settled { bytes, missed } => {
                self.keeper.after_command(store, bytes);
                self.note(missed.note());
            }
        }
    }

    fn note(&self, note: Option<String>) {
        let mut notes = self.notes.lock().unwrap_or_else(PoisonError::into_inner);
        let note = note.filter(|note| !notes.contains(note));
        notes.extend(note);
    }

    /// What the user has yet to be told.
    pub fn take_notes(&self) -> Vec<String> {
        std::mem::take(&mut self.notes.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
