//! Walks a directory tree for the entries that show where sources of references are.

use std::collections::{BTreeSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::classes::REGISTRY;
use crate::client::config_files;
use crate::host_env::HostEnv;
use crate::path::{CanonicalPath, FoldedPath};
use crate::skill::sha256;
use crate::{packages, record};

/// The breadth-first walk stops after this many directory entries.
const MAX_ENTRIES: usize = 300_000;

#[derive(Default, Serialize, Deserialize)]
struct Cache {
    #[serde(rename = "marks")]
    markers: BTreeSet<PathBuf>,
}

/// The client's [marker files](config_files::is_marker) below `root`, and the symlinks there that
/// have a protected name.
///
/// What earlier walks found is cached and included, so a jail cannot push a source past the walk's
/// limit by creating many files.
pub fn markers_below(root: &CanonicalPath, host: &HostEnv) -> BTreeSet<PathBuf> {
    let key = &sha256(root.as_os_str().as_encoded_bytes())[..24];
    let cache_file = host.state.join("cache/sources").join(key);
    let cached: Cache = record::load(&cache_file).ok().flatten().unwrap_or_default();
    let mut markers = walk(root, &host.state);
    let may_exist = |path: &&PathBuf| !matches!(path.try_exists(), Ok(false)) || path.is_symlink();
    markers.extend(cached.markers.iter().filter(may_exist).cloned());
    if markers != cached.markers {
        // A failure matters only for a project that is past the walk's limit.
        let _ = record::save(&cache_file, &Cache { markers: markers.clone() });
    }
    markers
}

/// Skips `.git`, package directories and SkillJail's `state` directory.
fn walk(root: &CanonicalPath, state: &Path) -> BTreeSet<PathBuf> {
    let (mut pending, mut markers) = (VecDeque::from([root.to_path_buf()]), BTreeSet::new());
    let (root_depth, mut count) = (root.iter().count() - 1, 0);
    while let Some(dir) = pending.pop_front().filter(|_| count < MAX_ENTRIES) {
        for entry in fs::read_dir(dir).into_iter().flatten().flatten() {
            count += 1;
            let (name, Ok(kind)) = (entry.file_name(), entry.file_type()) else { continue };
            let is_marker = config_files::is_marker(&name);
            if kind.is_file() && !is_marker {
                continue;
            }
            let path = entry.path();
            let has_protected_name = || {
                let folded = FoldedPath::new(&path);
                let mut specs = REGISTRY.iter().filter(|spec| spec.class.is_persistence());
                specs.any(|spec| spec.is_named_in(&folded, root_depth))
            };
            let is_package_dir = || {
                packages::PACKAGE_DIRS.iter().any(|it| name == *it)
                    && packages::package_dir_index(&FoldedPath::new(&path), root_depth).is_some()
            };
            if path.to_str().is_some() && (is_marker || (kind.is_symlink() && has_protected_name()))
            {
                markers.insert(path.clone());
            }
            if kind.is_dir() && name != ".git" && path != state && !is_package_dir() {
                pending.push_back(path);
            }
        }
    }
    markers
}
