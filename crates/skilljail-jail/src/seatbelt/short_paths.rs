//! Short symlinks to a jail's private directories, so that a Unix socket in one has a path that
//! fits `sun_path`. Seatbelt judges the real path, so the profile does not know of them.

use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use skilljail_core::directory::create_private_dir;
use skilljail_core::input::list_dir;
use skilljail_core::policy::PrivateDirs;

use crate::plan::Plan;

/// Each symlink, with the directory that it leads to.
fn links(plan: &Plan) -> impl Iterator<Item = (PathBuf, &Path)> {
    let dirs = plan.private_dirs.iter().flat_map(|it| [&it.tmp, &it.shm, &it.provided]);
    dirs.map(|real| (PrivateDirs::short_path(plan.scratch.state_dir(), real), real.as_ref()))
}

/// The short form of `path`, if it has one.
pub fn shorten(plan: &Plan, path: &Path) -> Option<PathBuf> {
    links(plan)
        .find_map(|(link, real)| Some(link.iter().chain(path.strip_prefix(real).ok()?).collect()))
}

/// Creates the symlinks, and removes those whose directories have gone.
pub fn create(plan: &Plan) -> io::Result<()> {
    let Some(directory) = links(plan).find_map(|(link, _)| link.parent().map(Path::to_owned))
    else {
        return Ok(());
    };
    create_private_dir(&directory)?;
    for dangling in list_dir(&directory).iter().filter(|link| !link.exists()) {
        let _ = std::fs::remove_file(dangling);
    }
    links(plan).try_for_each(|(link, real)| match symlink(real, &link) {
        // A session's jails share their `$TMP`.
        Err(_) if link.read_link().is_ok_and(|target| target == real) => Ok(()),
        result => result,
    })
}
