//! Lets go of journals that are old, displaced, or over the size cap.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};
use skilljail_core::input::entries;

use super::{Activation, COPIES, JOURNAL, open_journal};
use crate::{Store, stored};

pub const WEIGHT: &str = "weight.json";
/// For one skill in one project. So a small change does not put a large one beyond undoing.
const MOST_KEPT: usize = 4;

#[derive(Serialize, Deserialize)]
struct Weight {
    bytes: u64,
}

impl Activation {
    /// Its size, and whether it is known to hold a lasting change.
    fn weigh(&self) -> (u64, bool) {
        if let Ok(Some(Weight { bytes })) = stored::load(&self.folder.join(WEIGHT), "") {
            return (bytes, true);
        }
        let files =
            entries(self.folder.join(COPIES)).into_iter().chain([self.folder.join(JOURNAL)]);
        (files.filter_map(|file| Some(file.symlink_metadata().ok()?.len())).sum(), false)
    }

    fn forget(&self) {
        if let Ok(journal) = open_journal(&self.folder)
            && journal.try_lock().is_ok()
        {
            // The journal goes first, so that none is ever found with half its copies.
            let _ = fs::remove_file(self.folder.join(JOURNAL));
            let _ = fs::remove_dir_all(&self.folder);
        }
    }
}

impl Store<'_> {
    pub(super) fn make_room_for(&self, folder: &Path, bytes: u64) {
        let _ = stored::save(&folder.join(WEIGHT), &Weight { bytes });
        self.forget_old_changes();
    }

    /// The journal that was written last is spared by all but its age.
    pub fn forget_old_changes(&self) {
        let Ok(settings) = self.config().map(|config| config.undo) else { return };
        let (mut activations, mut total, mut counts) = (self.activations(), 0, HashMap::new());
        // An undo counts as writing, so that the versions which it has just named stay.
        activations.sort_by_key(|one| std::cmp::Reverse(one.written));
        for (index, activation) in activations.iter().enumerate() {
            let ((bytes, is_lasting), header) = (activation.weigh(), &activation.header);
            let count = counts.entry((&header.skill_id, &header.project.0)).or_insert(0);
            *count += usize::from(is_lasting);
            if stored::is_older_than_days(
                &activation.folder.join(JOURNAL),
                settings.keep_days.into(),
            ) || *count > MOST_KEPT
                || (index > 0 && total + bytes > settings.cap())
            {
                activation.forget();
            } else {
                total += bytes;
            }
        }
        // What a process that was killed left half made, or half removed.
        for folder in entries(self.path("undo")) {
            let is_known = activations.iter().any(|known| known.folder == folder);
            if !is_known && stored::is_older_than_days(&folder, settings.keep_days.max(1).into()) {
                let _ = fs::remove_dir_all(folder);
            }
        }
    }
}
