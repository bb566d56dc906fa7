//! For a jail with no broker: finds what is protected inside the granted folders, and mounts over it.
//!
//! Only what exists when the jail starts can be covered.

use std::collections::BTreeMap;
use std::fs::{self, FileType};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;

use skilljail_core::backend::Backend;
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::{Access, Files, Kind, Rule};

use super::{Mount, Source};

/// Tools fill these by the thousand, and people keep no secrets in them.
const PRUNED: [&str; 4] = ["node_modules", "site-packages", ".git/objects", ".git/lfs"];
const MAX_ENTRIES: usize = 500_000;
const MAX_MOUNTS: usize = 2000;

struct Survey<'a> {
    files: &'a Files,
    backend: Backend,
    mounts: BTreeMap<CanonicalPath, Mount>,
    entries: usize,
}

pub fn cover(mounts: &mut Vec<Mount>, files: &Files, backend: Backend) -> Result<(), String> {
    let by_path = mounts.drain(..).map(|mount| (mount.at.clone(), mount)).collect();
    let mut survey = Survey { files, backend, mounts: by_path, entries: 0 };

    // Installed software is not searched, so what is protected in there is looked at by its place.
    let granted = files.rules().iter().filter(|rule| !rule.private && !rule.system);
    let mut roots: Vec<_> = granted.map(|rule| rule.path.base().clone()).collect();
    roots.extend(files.protected_places().filter(|place| !survey.is_readable(place)).cloned());
    roots.extend([files.home().clone(), CanonicalPath::assume("/etc")]);
    roots.retain(|root| root.parent().is_none() || survey.mount_of(root).is_some());
    roots.sort();
    roots.dedup_by(|later, earlier| later.is_within(earlier));
    for root in roots {
        if let Ok(found) = root.symlink_metadata() {
            survey.visit(&root, found.file_type())?;
        }
    }
    mounts.extend(survey.mounts.into_values());
    Ok(())
}

fn is_closed_to_user(path: &Path, kind: FileType) -> bool {
    use rustix::fs::Access;
    let ways = if kind.is_dir() {
        [Access::READ_OK, Access::EXEC_OK]
    } else {
        [Access::READ_OK, Access::WRITE_OK]
    };
    // An owner could change the mode.
    ways.into_iter().all(|way| rustix::fs::access(path, way).is_err())
        && path
            .symlink_metadata()
            .is_ok_and(|file| file.uid() != rustix::process::geteuid().as_raw())
}

impl Survey<'_> {
    fn mount_of(&self, path: &Path) -> Option<&Mount> {
        let nearest = path.ancestors().find_map(|at| self.mounts.get(&CanonicalPath::assume(at)));
        nearest.filter(|mount| mount.source == Source::Host)
    }

    fn is_readable(&self, path: &CanonicalPath) -> bool {
        self.files.decide(Access::Read, path).is_ok()
    }

    /// Whether a rule may open something below a folder that is itself closed.
    fn leads_on(&self, folder: &CanonicalPath) -> bool {
        let opens = |rule: &Rule| {
            let base = rule.path.base();
            let is_below = base != folder && base.is_within(folder);
            !rule.private && (is_below || (rule.path.is_glob() && folder.is_within(base)))
        };
        self.files.rules().iter().any(opens)
    }

    fn is_writable(&self, path: &CanonicalPath, kind: FileType) -> bool {
        // A folder is open if a file can be made in it. Git's own folders also take this name.
        let file = if kind.is_dir() { &CanonicalPath::assume(path.join("index")) } else { path };
        self.files.decide_write(file, Kind::File).is_ok()
    }

    fn visit(&mut self, path: &CanonicalPath, kind: FileType) -> Result<(), String> {
        self.entries += 1;
        if self.entries > MAX_ENTRIES || self.mounts.len() > MAX_MOUNTS {
            return Err(format!(
                "there are over {MAX_ENTRIES} files, or {MAX_MOUNTS} protected ones"
            ));
        }
        // A socket or a pipe that is there already belongs to a program outside.
        let leads_out = kind.is_socket() || kind.is_fifo();
        // gVisor can open neither, not even to mount over it.
        if kind.is_symlink() || (leads_out && self.backend == Backend::Gvisor) {
            return Ok(());
        }
        // It is closed already, and runsc must open what it mounts over.
        if self.backend == Backend::Gvisor && is_closed_to_user(path, kind) {
            return Ok(());
        }
        let leads_on = || kind.is_dir() && self.leads_on(path);
        // An earlier jail may have made it so, to hide what is protected in there.
        let is_unlistable = || kind.is_dir() && fs::read_dir(path).is_err();
        match self.mount_of(path).cloned() {
            None if leads_on() || path.parent().is_none() => {}
            None => return Ok(()),
            Some(above)
                if leads_out || is_unlistable() || !(self.is_readable(path) || leads_on()) =>
            {
                let source = Source::Mask { is_folder: kind.is_dir() };
                self.mounts.retain(|at, _| !at.is_within(path));
                self.add(
                    &above,
                    Mount { at: path.clone(), source, writable: false, executable: false },
                );
                return Ok(());
            }
            Some(above) if above.writable && !self.is_writable(path, kind) => {
                self.add(&above, Mount { at: path.clone(), writable: false, ..above.clone() });
            }
            Some(_) => {}
        }
        if kind.is_dir() && !PRUNED.iter().any(|pruned| path.ends_with(pruned)) {
            for entry in fs::read_dir(path).into_iter().flatten().flatten() {
                if let Ok(kind) = entry.file_type() {
                    self.visit(&CanonicalPath::assume(entry.path()), kind)?;
                }
            }
        }
        Ok(())
    }

    /// Each folder on the way is made a mount too, so that it cannot be moved aside and replaced.
    fn add(&mut self, above: &Mount, mount: Mount) {
        let on_the_way = mount.at.ancestors().skip(1).map(CanonicalPath::assume);
        for at in on_the_way.take_while(|at| above.writable && at.is_within(&above.at)) {
            self.mounts.entry(at.clone()).or_insert(Mount { at, ..above.clone() });
        }
        self.mounts.insert(mount.at.clone(), mount);
    }
}
