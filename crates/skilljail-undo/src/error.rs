//! Errors that stop a whole operation. A failure that concerns one file is a [`crate::Failure`].

use std::io;
use std::path::{Path, PathBuf};

pub type Result<T> = std::result::Result<T, UndoError>;

#[derive(Debug, thiserror::Error)]
pub enum UndoError {
    #[error("cannot use {}: {source}; check its permissions and the free space", .path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error("cannot use {}: it is damaged ({source}); remove it", .path.display())]
    Damaged { path: PathBuf, source: serde_json::Error },
    #[error("cannot use {}: a newer SkillJail wrote it; update SkillJail", .path.display())]
    NewerFormat { path: PathBuf },
    #[error("cannot use {}: the skill is still running, or another undo is", .path.display())]
    InUse { path: PathBuf },
    /// An error from the caller's [`crate::UndoEnv`].
    #[error(transparent)]
    Env(Box<dyn std::error::Error + Send + Sync>),
}

impl UndoError {
    pub(crate) fn io(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Io { path: path.into(), source }
    }
}
