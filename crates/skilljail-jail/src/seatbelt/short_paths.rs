//! Short symlinks to a jail's private directories, so that a Unix socket in one has a path that
//! fits `sun_path`. Seatbelt judges the real path, so the profile does not know of them.

use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use skilljail_core::directory::create_private_dir;
use skilljail_core::input::list_dir;
use skilljail_core::path::Symlink;
use skilljail_core::policy::PrivateDirs;

use crate::plan::Plan;

/// The symlinks for these directories, which go in SkillJail's `state` directory.
pub fn links_for(state: &Path, dirs: &PrivateDirs) -> [Symlink; 3] {
    [&dirs.tmp, &dirs.shm, &dirs.provided].map(|real| Symlink {
        at: PrivateDirs::short_path(state, real),
        target: real.to_path_buf(),
    })
}

/// The short form of `path`, if it has one.
pub fn shorten(plan: &Plan, path: &Path) -> Option<PathBuf> {
    plan.short_links.iter().find_map(|Symlink { at, target }| {
        Some(at.iter().chain(path.strip_prefix(target).ok()?).collect())
    })
}

/// Creates the symlinks, and removes those whose directories have gone.
pub fn create(plan: &Plan) -> io::Result<()> {
    let Some(directory) = plan.short_links.first().and_then(|link| link.at.parent()) else {
        return Ok(());
    };
    create_private_dir(directory)?;
    for dangling in list_dir(directory).iter().filter(|link| !link.exists()) {
        let _ = std::fs::remove_file(dangling);
    }
    plan.short_links.iter().try_for_each(|Symlink { at, target }| match symlink(target, at) {
        // A session's jails share their `$TMP`.
        Err(_) if at.read_link().is_ok_and(|existing| existing == *target) => Ok(()),
        result => result,
    })
}
