//! Protects files that a process outside the jail, such as a database, has had open for writing.
//!
//! Putting such a file back would lose what that process wrote, or all that it writes afterwards.

use std::time::{Duration, Instant};

use super::context::PlanContext;
use super::item::{Outcome, PlanItem, Reason};
use crate::journal::JournalState;
use crate::stat::{FileStat, InodeKind};

/// How long the processes of a killed jail may take to exit and close their files.
const JAIL_EXIT_TIMEOUT: Duration = Duration::from_secs(3);
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// Leaves alone each file that had an external writer during the activation, or has one now.
pub(super) fn protect_their_files(context: &PlanContext, items: &mut [PlanItem]) {
    let deadline = Instant::now() + JAIL_EXIT_TIMEOUT;
    for (index, item) in items.iter_mut().enumerate() {
        let Some(file) = file_to_replace(item) else { continue };
        let only_mode_changed = item.content_at == Some(index)
            && item.before.as_ref().is_some_and(|before| before.modified == file.modified);
        let is_open = || {
            let file = context.roots.open_file(&item.path).ok();
            file.as_ref().and_then(context.has_writer) == Some(true)
        };
        // With no `After` record, the writer may be the jail itself. A real undo has just stopped
        // the jail and waits for it to exit; a preview cannot tell, and assumes so.
        let has_external_writer = || match context.state.paths[&item.path].has_post_state() {
            true => is_open(),
            false => !context.is_preview && holds_until(is_open, deadline),
        };
        item.outcome = Outcome::LeftAlone(if only_mode_changed {
            continue;
        } else if context.state.external_writers.contains(&file.inode) {
            Reason::HadExternalWriter
        } else if has_external_writer() {
            Reason::HasExternalWriter
        } else {
            continue;
        });
    }
}

/// The regular file that is at the item's path, if undo is going to put that path back.
fn file_to_replace(item: &PlanItem) -> Option<&FileStat> {
    item.now.as_ref().filter(|now| now.kind == InodeKind::File && item.is_put_back())
}

/// Whether `condition` stays true until `deadline`.
pub(super) fn holds_until(mut condition: impl FnMut() -> bool, deadline: Instant) -> bool {
    while condition() {
        if Instant::now() > deadline {
            return true;
        }
        std::thread::sleep(POLL_INTERVAL);
    }
    false
}

/// Whether undo would destroy content to which an external writer may have added, unnoticed.
pub(super) fn may_hold_external_writes(state: &JournalState, item: &PlanItem) -> bool {
    file_to_replace(item)
        .is_some_and(|file| state.long_open.contains(&file.inode) && !state.is_in_place(file))
}
