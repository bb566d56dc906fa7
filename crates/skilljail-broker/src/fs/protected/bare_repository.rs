//! The creation and removal of the entries that make a directory a bare repository.
//!
//! Until it is one, its files are ordinary and unchecked. So all of them are checked at that step.

use skilljail_core::git::checked::Checked;
use skilljail_core::git::layout::{self, Role};
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::Refusal;

use super::content::{current_content, replace};
use crate::fs::access::AccessControl;
use crate::path_fd::PathFd;
use crate::protocol::Query;

/// Whether a plain file or an empty directory may be put at `path`, despite `refusal`.
pub fn may_create_entry(access: &AccessControl, path: &CanonicalPath, refusal: &Refusal) -> bool {
    let Some(dir) = repository_of(access, path, refusal) else { return false };
    if layout::is_repository(&dir, None) {
        return path.ends_with("HEAD");
    }
    // The jail may still have the config open for writing, so it is swapped for what was checked.
    let config = dir.child("config");
    checked_config(access, &dir).is_some_and(|content| match PathFd::open(&config) {
        Ok(file) => replace(access, &config, &content, file.permissions()).is_ok(),
        Err(_) => true,
    })
}

/// A jail may take apart only a repository that it could have made.
pub fn may_remove_entry(access: &AccessControl, path: &CanonicalPath, refusal: &Refusal) -> bool {
    repository_of(access, path, refusal).is_some_and(|dir| checked_config(access, &dir).is_some())
}

/// The bare repository that `path` completes or is part of, if that alone is the cause of `refusal`.
fn repository_of(
    access: &AccessControl,
    path: &CanonicalPath,
    refusal: &Refusal,
) -> Option<CanonicalPath> {
    let is_entry = *refusal == Refusal::Git(Role::Forbidden)
        && ["HEAD", "objects", "refs"].iter().any(|name| path.ends_with(name))
        && !path.is_within(access.policy().git_directory());
    path.parent_dir().filter(|dir| is_entry && layout::role(dir) == Role::Ordinary)
}

/// The content of the config, if a jail could have written that and all else in `dir`.
fn checked_config(access: &AccessControl, dir: &CanonicalPath) -> Option<Vec<u8>> {
    let path = dir.join("config");
    let new = current_content(&path).ok().filter(|_| layout::holds_only_data(dir))?;
    let query =
        Query::CheckGitFile { check: Checked::Config, path, old: Vec::new(), new: new.clone() };
    access.supervisor.ask_permission(query).ok().map(|()| new)
}
