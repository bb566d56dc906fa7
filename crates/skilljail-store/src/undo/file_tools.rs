//! Journals a write by one of the client's own file tools, from the hooks before and after it.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use skilljail_core::journal::{Journal, Missed, Moment, Name, Step};
use skilljail_core::skill::{Skill, sha256};

use super::{Keeper, keeper};
use crate::audit::Event;
use crate::session::Session;
use crate::{Result, stored};

/// A write that has been let through. If the user refuses it, nothing ever comes of this.
#[derive(Serialize, Deserialize)]
struct Announced {
    skill: String,
    /// The file, and then the folders that the client will make for it.
    paths: Vec<Name>,
    journal: Option<Name>,
}

impl Session<'_> {
    fn announcement(&self, call: &str) -> PathBuf {
        let name = format!("{}.write", &sha256(call.as_bytes())[..24]);
        self.folder.join(name)
    }

    /// Saves `file`, a canonical path. Returns a note for the user if that could not be done.
    pub fn before_write(
        &self,
        call: &str,
        skill: &Skill,
        project: &Path,
        file: &Path,
    ) -> Result<Option<String>> {
        let missing = file.ancestors().skip(1).take_while(|folder| !folder.exists());
        let paths: Vec<PathBuf> = [file].into_iter().chain(missing).map(Into::into).collect();
        let (settings, mut missed, mut journal) =
            (self.store.config()?.undo, Missed::default(), None);
        let keeper = Keeper::new(skill, project, Some(&self.id));
        match settings.enabled.then(|| keeper.open_current(self.store)) {
            None => {}
            Some(Err(error)) => missed.add(file, error),
            Some(Ok((folder, handles))) => {
                let mut open = Journal::new(handles, settings.cap()).only_for(&paths);
                paths.iter().for_each(|path| open.around(Step::Write(path), || ()));
                // The tool may never run, and a later change must not then pass for its work.
                open.settle(Moment::Last);
                (missed, journal) = (open.missed, Some(Name(folder)));
            }
        }
        let paths = paths.into_iter().map(Name).collect();
        stored::save(
            &self.announcement(call),
            &Announced { skill: skill.name.clone(), paths, journal },
        )?;
        Ok(missed.note())
    }

    /// Does nothing for a call that was not announced.
    pub fn after_write(&self, call: &str) -> Result<()> {
        let file = self.announcement(call);
        let Some(Announced { skill, paths, journal }) = stored::load(&file, "remove it")? else {
            return Ok(());
        };
        let paths: Vec<_> = paths.into_iter().map(|path| path.0).collect();
        if let Some(Name(folder)) = journal
            && let Ok(handles) = keeper::handles(&folder)
        {
            let mut journal = Journal::new(handles, 0).only_for(&paths);
            journal.settle_announced(&paths);
            self.store.make_room_for(&folder, journal.bytes());
        }
        stored::remove(&file)?;
        let paths = paths.iter().map(|path| path.to_string_lossy().into()).collect();
        self.audit().record(&skill, Event::Write { paths })
    }
}
