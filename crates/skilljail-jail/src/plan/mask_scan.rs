//! For a jail with no broker, or with direct reads: finds what is protected inside the granted directories, and mounts over it.
//!
//! Only what exists when the jail starts can be covered.

use std::collections::BTreeMap;
use std::fs::{self, FileType};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;

use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::{Access, FileKind, FsPolicy, FsRule};

use super::mounts::{Mount, Source};

/// These directories are not searched. Tools fill them with files, and people keep no secrets there.
const PRUNED: [&str; 4] = ["node_modules", "site-packages", ".git/objects", ".git/lfs"];
const MAX_ENTRIES: usize = 500_000;
const MAX_MOUNTS: usize = 2000;

/// What a mask can be mounted over.
#[derive(Clone, Copy, PartialEq)]
pub enum Masking {
    Anything,
    /// Only what the user can open: no socket or FIFO, and no file that is closed to the user anyway.
    Openable,
    /// Anything that may not be read. What is only protected from writes is left to the broker.
    Unreadable,
}

struct Scan<'a> {
    files: &'a FsPolicy,
    masking: Masking,
    mounts: BTreeMap<CanonicalPath, Mount>,
    entries: usize,
}

pub(super) fn add_mask_mounts(
    mounts: &mut Vec<Mount>,
    files: &FsPolicy,
    masking: Masking,
) -> Result<(), String> {
    let by_path = mounts.drain(..).map(|mount| (mount.at.clone(), mount)).collect();
    let mut scan = Scan { files, masking, mounts: by_path, entries: 0 };

    // Installed software is not searched, so its protected paths are visited one by one.
    let granted = files.rules().iter().filter(|rule| !rule.private && !rule.system);
    let mut roots: Vec<_> = granted.map(|rule| rule.path.base().clone()).collect();
    roots.extend(files.protected_paths().filter(|path| !scan.is_readable(path)).cloned());
    roots.extend([files.home().clone(), CanonicalPath::in_jail("/etc")]);
    roots.retain(|root| root.parent().is_none() || scan.mount_of(root).is_some());
    roots.sort();
    roots.dedup_by(|later, earlier| later.is_within(earlier));
    for root in roots {
        if let Ok(found) = root.symlink_metadata() {
            scan.visit(&root, found.file_type())?;
        }
    }
    mounts.extend(scan.mounts.into_values());
    Ok(())
}

fn is_closed_to_user(path: &Path, file_type: FileType) -> bool {
    use rustix::fs::Access;
    let ways = if file_type.is_dir() {
        [Access::READ_OK, Access::EXEC_OK]
    } else {
        [Access::READ_OK, Access::WRITE_OK]
    };
    // The file's owner could `chmod` it open.
    ways.into_iter().all(|way| rustix::fs::access(path, way).is_err())
        && path
            .symlink_metadata()
            .is_ok_and(|file| file.uid() != rustix::process::geteuid().as_raw())
}

impl Scan<'_> {
    fn mount_of(&self, path: &CanonicalPath) -> Option<&Mount> {
        // A directory sorts before all that is in it, so the nearest mount is the last to hold `path`.
        let mut earlier =
            self.mounts.range::<CanonicalPath, _>(..=path).rev().map(|(_, mount)| mount);
        let nearest = earlier.find(|mount| path.is_within(&mount.at));
        nearest.filter(|mount| mount.source == Source::Host)
    }

    fn is_readable(&self, path: &CanonicalPath) -> bool {
        self.files.decide(Access::Read, path).is_ok()
    }

    /// Whether a rule may open something below a directory that is itself closed.
    fn has_grant_below(&self, dir: &CanonicalPath) -> bool {
        let opens = |rule: &FsRule| {
            let base = rule.path.base();
            let is_below = base != dir && base.is_within(dir);
            !rule.private && (is_below || (rule.path.is_glob() && dir.is_within(base)))
        };
        self.files.rules().iter().any(opens)
    }

    fn is_writable(&self, path: &CanonicalPath, file_type: FileType) -> bool {
        // A directory is writable if a file can be created in it. A git directory allows `index`.
        let file = if file_type.is_dir() { &path.child("index") } else { path };
        self.files.decide_write(file, FileKind::File).is_ok()
    }

    fn visit(&mut self, path: &CanonicalPath, file_type: FileType) -> Result<(), String> {
        self.entries += 1;
        if self.entries > MAX_ENTRIES || self.mounts.len() > MAX_MOUNTS {
            return Err(format!(
                "there are over {MAX_ENTRIES} files, or {MAX_MOUNTS} protected ones"
            ));
        }
        // A socket or a FIFO that exists already belongs to a program outside the jail.
        let is_ipc = file_type.is_socket() || file_type.is_fifo();
        let cannot_mask =
            self.masking == Masking::Openable && (is_ipc || is_closed_to_user(path, file_type));
        if file_type.is_symlink() || cannot_mask {
            return Ok(());
        }
        let has_grant_below = || file_type.is_dir() && self.has_grant_below(path);
        // An earlier jail may have made a directory unlistable, to hide what is protected in it.
        let is_unlistable = || file_type.is_dir() && fs::read_dir(path).is_err();
        match self.mount_of(path).cloned() {
            None if has_grant_below() || path.parent().is_none() => {}
            None => return Ok(()),
            Some(above)
                if is_ipc || is_unlistable() || !(self.is_readable(path) || has_grant_below()) =>
            {
                let source = Source::Mask { is_folder: file_type.is_dir() };
                self.mounts.retain(|at, _| !at.is_within(path));
                self.add(
                    &above,
                    Mount { at: path.clone(), source, writable: false, executable: false },
                );
                return Ok(());
            }
            Some(_) if self.masking == Masking::Unreadable => {}
            Some(above) if above.writable && !self.is_writable(path, file_type) => {
                self.add(&above, Mount { at: path.clone(), writable: false, ..above.clone() });
            }
            Some(_) => {}
        }
        if file_type.is_dir() && !PRUNED.iter().any(|pruned| path.ends_with(pruned)) {
            for entry in fs::read_dir(path).into_iter().flatten().flatten() {
                if let Ok(file_type) = entry.file_type() {
                    self.visit(&path.child(entry.file_name()), file_type)?;
                }
            }
        }
        Ok(())
    }

    /// Each ancestor becomes a mount point too, so that it cannot be renamed aside and replaced.
    fn add(&mut self, above: &Mount, mount: Mount) {
        let ancestors = mount.at.self_and_ancestors().skip(1);
        for at in ancestors.take_while(|at| above.writable && at.is_within(&above.at)) {
            self.mounts.entry(at.clone()).or_insert(Mount { at, ..above.clone() });
        }
        self.mounts.insert(mount.at.clone(), mount);
    }
}
