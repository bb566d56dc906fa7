//! Creates and removes the directories that SkillJail keeps for itself and for its jails.

use std::fs::{self, DirBuilder, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::Path;

use crate::input::list_dir;

/// Creates a directory and any missing parents, with mode 0700.
pub fn create_private_dir(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Removes a directory that a jail has used, including subdirectories that it made inaccessible.
///
/// Call this only after all of the jail's processes have exited. `chmod` follows symlinks, so a live
/// one could swap a directory for a symlink (a TOCTOU race).
pub fn remove_tree(path: &Path) {
    if fs::remove_dir_all(path).is_ok() {
        return;
    }
    let mut pending = vec![path.to_owned()];
    while let Some(dir) = pending.pop() {
        let _ = fs::set_permissions(&dir, Permissions::from_mode(0o700));
        let inside = list_dir(dir).into_iter();
        pending.extend(inside.filter(|entry| entry.is_dir() && !entry.is_symlink()));
    }
    let _ = fs::remove_dir_all(path);
}
