//! Makes and removes the folders that SkillJail keeps for itself and for its jails.

use std::fs::{self, DirBuilder, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::Path;

use crate::input::list_dir;

/// Makes a folder, and those above it, for this user alone.
pub fn create_private_dir(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Removes a folder that a jail has used, with any in it that even their owner cannot enter.
///
/// Only once nothing in that jail is alive, since a link could otherwise be slipped in.
pub fn remove_tree(path: &Path) {
    if fs::remove_dir_all(path).is_ok() {
        return;
    }
    let mut pending = vec![path.to_owned()];
    while let Some(folder) = pending.pop() {
        let _ = fs::set_permissions(&folder, Permissions::from_mode(0o700));
        let inside = list_dir(folder).into_iter();
        pending.extend(inside.filter(|entry| entry.is_dir() && !entry.is_symlink()));
    }
    let _ = fs::remove_dir_all(path);
}
