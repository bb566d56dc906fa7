//! Decides, for each path that an activation changed, whether it can be put back. Changes no file.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};

use super::context::PlanContext;
use super::item::{Action, Outcome, PlanItem, Reason, block_dependents};
use super::{external_writers, git, last_copy};
use crate::failure::Failure;
use crate::journal::{PathHistory, is_build_backup};
use crate::stat::{FileStat, Inode, InodeKind, PathState, is_directory};

/// One item for each path that differs from its earlier state, sorted so that parents come first.
pub fn plan(context: &PlanContext) -> Vec<PlanItem> {
    let changed = context.state.changed_paths();
    let mut items: Vec<_> =
        changed.filter_map(|(path, history)| plan_path(context, path, history)).collect();
    items.sort_by(|a, b| a.path.cmp(&b.path));
    let by_path: HashMap<_, _> = items.iter().map(|item| item.path.clone()).zip(0..).collect();
    find_earlier_content(context, &mut items);
    (0..items.len()).for_each(|index| check_directories(context, &mut items, &by_path, index));
    git::protect_used_repositories(context, &mut items);
    external_writers::protect_their_files(context, &mut items);
    last_copy::protect(context, &mut items);
    let blocked = (0..items.len()).filter(|&index| !items[index].is_put_back()).collect();
    block_dependents(&mut items, blocked);
    items
}

/// Judges one path by itself. `None` when it is already as it was.
fn plan_path(context: &PlanContext, path: &Path, history: &PathHistory) -> Option<PlanItem> {
    let (now, outcome) = match context.stat(path).map(|now| context.recognize(history, now)) {
        Ok(now) if context.matches_before(path, &history.before, &now) => return None,
        Ok(now) if history.matches_after(&now) || context.is_half_undone(history, &now) => {
            (now, Outcome::PutBack)
        }
        Ok(now) => (now, Outcome::LeftAlone(Reason::ChangedSince)),
        Err(error) if context.is_preview && error.kind() == io::ErrorKind::PermissionDenied => {
            (history.after().cloned(), Outcome::PutBack)
        }
        Err(error) => (history.after().cloned(), Outcome::error(error)),
    };
    Some(PlanItem::new(path, history, now, outcome))
}

/// Detects renames by inode, and finds each file's earlier content: in that inode, or in a backup.
fn find_earlier_content(context: &PlanContext, items: &mut [PlanItem]) {
    let inode = |state: &PathState| state.as_ref().map(|stat| stat.inode);
    let mut by_inode: HashMap<Inode, usize> = HashMap::new();
    for (index, item) in items.iter().enumerate() {
        by_inode.extend(inode(&item.now).map(|inode| (inode, index)));
    }
    for index in 0..items.len() {
        let Some(before) = items[index].before.clone() else { continue };
        let has_moved = inode(&items[index].now) != Some(before.inode);
        let location = if has_moved { by_inode.get(&before.inode).copied() } else { Some(index) };
        if let Some(target) = location.filter(|_| has_moved) {
            items[index].action = Action::Renamed;
            items[index].renamed_to = Some(items[target].path.clone());
            items[target].is_rename_target = items[target].before.is_none();
        }
        if before.kind != InodeKind::File {
            continue;
        }
        if let Some(location) = location.filter(|_| context.state.is_in_place(&before)) {
            items[index].content_at = Some(location);
            items[index].dependents.push(location);
            items[location].dependents.push(index);
        } else if let Err(outcome) = check_backup(context, &before)
            && items[index].is_put_back()
        {
            items[index].outcome = outcome;
            // The renamed file may be all that is left of the content, so it must not be removed.
            items[index].dependents.extend(location);
        }
    }
}

/// Checks that `file` can be put back from its backup.
pub(super) fn check_backup(context: &PlanContext, file: &FileStat) -> Result<(), Outcome> {
    let name = file.backup_name();
    if !context.state.backups.contains_key(&name) {
        return Err(match context.state.failed_backups.get(&name) {
            Some(failure) => Outcome::Failed(Reason::NotBackedUp(failure.clone())),
            None => Outcome::LeftAlone(Reason::RenameTargetChanged),
        });
    }
    // A deleted file's backup is its own inode, which grows if a process still appends to it.
    let backup = context.backups_dir.join(context.state.backup_file(&name));
    match context.roots.stat(&backup) {
        Ok(Some(backup)) if backup.kind == InodeKind::File && backup.size >= file.size => Ok(()),
        Ok(Some(_)) => Err(Outcome::Failed(Reason::BackupTruncated)),
        _ if is_build_backup(&backup) => {
            Err(Outcome::Failed(Reason::NotBackedUp(Failure::BuildOutput)))
        }
        _ => Err(Outcome::Failed(Reason::BackupMissing)),
    }
}

/// Checks that an item has a directory to go back into and, if it is a directory that undo would
/// remove, that it holds only the skill's files.
fn check_directories(
    context: &PlanContext,
    items: &mut [PlanItem],
    by_path: &HashMap<PathBuf, usize>,
    index: usize,
) {
    let path = items[index].path.clone();
    let dir = path.parent().unwrap_or(&path);
    let mut problem = None;
    match by_path.get(dir).copied() {
        Some(parent) if !is_directory(&items[parent].before) && items[index].before.is_some() => {
            // The user put this path in a directory that the skill made, which must therefore stay.
            if items[parent].is_put_back() {
                items[parent].outcome = Outcome::LeftAlone(Reason::HoldsOtherFiles);
            }
            problem = (!is_directory(&items[parent].now)).then_some(Reason::ParentGone);
        }
        // A directory that the skill made can be removed only when it is empty.
        Some(parent) if !is_directory(&items[parent].before) => {
            items[index].dependents.push(parent)
        }
        // A directory that the skill removed must be recreated before what was in it.
        Some(parent) if !is_directory(&items[parent].now) => items[parent].dependents.push(index),
        Some(_) => {}
        None if context.roots.stat(dir).is_ok_and(|now| !is_directory(&now)) => {
            problem = Some(Reason::ParentGone);
        }
        None => {}
    }
    if is_directory(&items[index].now) && !is_directory(&items[index].before) {
        let names = context.roots.list(&path).unwrap_or_default();
        if names.iter().any(|name| !by_path.contains_key(&path.join(name))) {
            problem = Some(Reason::HoldsOtherFiles);
        }
    }
    if let Some(problem) = problem.filter(|_| items[index].is_put_back()) {
        items[index].outcome = Outcome::LeftAlone(problem);
    }
}
