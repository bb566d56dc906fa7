//! Keeps undo from destroying what may be all that is left of a file that it cannot put back.
//!
//! After `cp a b; rm a` or `gzip a`, the skill's new file is the last copy of `a` if that has no backup.

use std::collections::{HashMap, HashSet};

use super::context::PlanContext;
use super::item::{Outcome, PlanItem, Reason};
use super::plan::check_backup;
use crate::failure::Failure;
use crate::stat::{FileStat, InodeKind, PathState};

fn with_content(state: &PathState) -> Option<&FileStat> {
    state.as_ref().filter(|file| file.kind == InodeKind::File && file.size > 0)
}

/// Leaves alone each new file of the same size as a lost one. If more than build output is lost,
/// also has every other version that undo destroys kept among the backups.
pub(super) fn protect(context: &PlanContext, items: &mut [PlanItem]) {
    let state = context.state;
    let left: HashSet<_> = state.paths.values().filter_map(|it| Some(it.after()?.inode)).collect();
    let (mut lost_by_size, mut has_lost_source) = (HashMap::new(), state.is_damaged);
    for item in items.iter().filter(|item| item.content_at.is_none()) {
        let Some(file) = with_content(&item.before) else { continue };
        match check_backup(context, file).as_ref().err().and_then(Outcome::reason) {
            None => continue,
            // The skill left it whole, and the user has taken it from there.
            Some(Reason::RenameTargetChanged) if left.contains(&file.inode) => continue,
            Some(Reason::NotBackedUp(Failure::BuildOutput)) => {}
            Some(_) => has_lost_source = true,
        }
        lost_by_size.entry(file.size).or_insert_with(|| item.path.clone());
    }
    let moved_back: HashSet<_> = items.iter().filter_map(|item| item.content_at).collect();
    for (index, item) in items.iter_mut().enumerate() {
        let is_destroyed = item.is_put_back() && !moved_back.contains(&index);
        let Some(file) = with_content(&item.now).filter(|_| is_destroyed) else { continue };
        match lost_by_size.get(&file.size) {
            Some(lost) if item.before.is_none() && !item.is_rename_target => {
                item.outcome = Outcome::LeftAlone(Reason::MayBeLastCopy(lost.clone()));
            }
            same_size => item.keeps_current = has_lost_source || same_size.is_some(),
        }
    }
}
