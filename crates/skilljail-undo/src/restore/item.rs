//! One path that an activation changed, and what undo does with it.

use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::failure::Failure;
use crate::journal::PathHistory;
use crate::stat::PathState;

/// What the skill did to a path.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Created,
    Changed,
    Renamed,
    Deleted,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    PutBack,
    /// Restoring the path would destroy something that the user has done since.
    LeftAlone(Reason),
    Failed(Reason),
}

/// Why a path is not put back.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Reason {
    #[error("it has been changed since")]
    ChangedSince,
    #[error("what it became has been moved or changed since")]
    RenameTargetChanged,
    #[error("it holds files that are not the skill's")]
    HoldsOtherFiles,
    #[error("its folder has been moved or replaced since")]
    ParentGone,
    #[error("its repository has been used since")]
    RepositoryUsed,
    #[error("a program outside the jail had it open for writing")]
    HadExternalWriter,
    #[error("a program outside the jail has it open for writing")]
    HasExternalWriter,
    /// It can be put back only together with this other path, which is not.
    #[error("it goes with {}", .0.display())]
    DependsOn(PathBuf),
    /// This other path's earlier content is lost, and had the same size.
    #[error("it may be the last copy of {}", .0.display())]
    MayBeLastCopy(PathBuf),
    #[error("it was not saved: {0}")]
    NotBackedUp(Failure),
    #[error("its saved copy is missing")]
    BackupMissing,
    #[error("its saved copy is cut short")]
    BackupTruncated,
    /// The current version had to be kept, and could not be backed up.
    #[error("it could not be kept first: {0}")]
    CannotKeepCurrent(Failure),
    #[error(transparent)]
    Error(Failure),
}

impl Outcome {
    pub(super) fn error(error: std::io::Error) -> Self {
        Self::Failed(Reason::Error(error.into()))
    }

    pub fn reason(&self) -> Option<&Reason> {
        match self {
            Self::PutBack => None,
            Self::LeftAlone(reason) | Self::Failed(reason) => Some(reason),
        }
    }
}

pub struct PlanItem {
    pub path: PathBuf,
    pub action: Action,
    pub outcome: Outcome,
    /// Where the skill renamed it to.
    pub renamed_to: Option<PathBuf>,
    /// This path is another item's `renamed_to`, and did not exist before.
    pub is_rename_target: bool,
    /// The user changed it between two of the skill's changes, so undo goes back to their version.
    pub has_user_version: bool,
    /// The backup of an earlier version that undo does not put back.
    pub earlier: Option<PathBuf>,
    /// The backup from before the activation, when `earlier` is the user's version from during it.
    pub first: Option<PathBuf>,
    /// The backup of the version that undo replaced, when that may hold the user's writes, or all
    /// that is left of another file.
    pub replaced: Option<PathBuf>,
    pub(super) before: PathState,
    pub(super) now: PathState,
    /// For a file with no backup, the index of the item whose inode still has the earlier content.
    pub(super) content_at: Option<usize>,
    /// What is at the path now must be kept when undo replaces or removes it.
    pub(super) keeps_current: bool,
    /// The indexes of the items that cannot be put back unless this one is.
    pub(super) dependents: Vec<usize>,
}

impl PlanItem {
    pub(super) fn new(
        path: &Path,
        history: &PathHistory,
        now: PathState,
        outcome: Outcome,
    ) -> Self {
        let after = if outcome == Outcome::PutBack { now.as_ref() } else { history.after() };
        let action = match (&history.before, after) {
            (None, _) => Action::Created,
            (_, None) => Action::Deleted,
            _ => Action::Changed,
        };
        Self {
            path: path.into(),
            action,
            outcome,
            renamed_to: None,
            is_rename_target: false,
            has_user_version: history.first.is_some(),
            earlier: None,
            first: None,
            replaced: None,
            before: history.before.clone(),
            now,
            content_at: None,
            keeps_current: false,
            dependents: Vec::new(),
        }
    }

    pub fn is_put_back(&self) -> bool {
        self.outcome == Outcome::PutBack
    }

    /// The backups that the user is told about, and that undo therefore keeps.
    pub fn kept_backups(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.earlier, &self.first, &self.replaced].into_iter().flatten()
    }
}

/// Passes the outcome of the `blocked` items on to everything that depends on them.
pub(super) fn block_dependents(items: &mut [PlanItem], mut blocked: Vec<usize>) {
    while let Some(index) = blocked.pop() {
        for dependent in items[index].dependents.clone() {
            if items[dependent].is_put_back() {
                let reason = Reason::DependsOn(items[index].path.clone());
                items[dependent].outcome = match items[index].outcome {
                    Outcome::Failed(_) => Outcome::Failed(reason),
                    _ => Outcome::LeftAlone(reason),
                };
                blocked.push(dependent);
            }
        }
    }
}
