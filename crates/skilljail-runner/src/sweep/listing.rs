//! Lists the protected names in the directories that a jail can write.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;

use skilljail_core::git::layout::is_repository;
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::{FileKind, Refusal};

use super::seatbelt::DirectoryStamp;
use super::{Activity, Sweeper, quarantine};

/// A protected name on disk. Any change to it changes its inode or its ctime.
#[derive(Clone, PartialEq)]
pub struct ProtectedEntry {
    pub kind: FileKind,
    pub inode: u64,
    ctime: (i64, i64),
    pub refusal: Refusal,
}

#[derive(Default)]
pub struct Listing {
    pub protected: BTreeMap<CanonicalPath, ProtectedEntry>,
    /// The inode and the ctime of every directory, which show whether it has been renamed.
    pub directories: BTreeMap<CanonicalPath, DirectoryStamp>,
}

impl Listing {
    /// Each `.git` directory, after the git directories of its submodules.
    pub fn repositories(&self) -> impl Iterator<Item = &CanonicalPath> {
        let dot_gits = self.directories.keys().filter(|directory| directory.ends_with(".git"));
        dot_gits.flat_map(|repository| {
            let modules = repository.child("modules");
            let from_modules = self.directories.range(modules.clone()..).map(|(path, _)| path);
            let inside = from_modules.take_while(move |path| path.is_within(&modules));
            inside.filter(|path| is_repository(path, None)).chain([repository])
        })
    }
}

impl Sweeper {
    /// `None` unless there is a protected entry at `path`.
    pub(super) fn protected_entry_at(&self, path: &CanonicalPath) -> Option<ProtectedEntry> {
        let kind = file_kind(path.symlink_metadata().ok()?.file_type());
        self.protected_entry(path, kind, self.files.decide_write(path, kind).err()?)
    }

    fn protected_entry(
        &self,
        path: &CanonicalPath,
        kind: FileKind,
        refusal: Refusal,
    ) -> Option<ProtectedEntry> {
        let is_protected = matches!(refusal, Refusal::Sensitive { .. } | Refusal::Git(_))
            || (matches!(refusal, Refusal::RunsOutside(_)) && kind == FileKind::Special);
        let file = path.symlink_metadata().ok().filter(|_| is_protected)?;
        Some(ProtectedEntry {
            kind,
            inode: file.ino(),
            ctime: (file.ctime(), file.ctime_nsec()),
            refusal,
        })
    }

    pub(super) fn list(&self) -> Listing {
        let (mut pending, mut listing) = (self.roots.clone(), Listing::default());
        while let Some(directory) = pending.pop() {
            let Ok(found) = directory.symlink_metadata() else { continue };
            listing.directories.insert(directory.clone(), (&found).into());
            // A jail could hide a protected name by taking the permissions off its directory.
            let is_hiding =
                self.activity != Activity::Swept && found.is_dir() && found.mode() & 0o500 != 0o500;
            if is_hiding && self.mounts.iter().all(|mount| mount.at != directory || mount.writable)
            {
                quarantine::restore_owner_access(&directory);
            }
            for child in fs::read_dir(&directory).into_iter().flatten().flatten() {
                let (path, Ok(kind)) =
                    (directory.child(child.file_name()), child.file_type().map(file_kind))
                else {
                    continue;
                };
                if let Err(refusal) = self.files.decide_write(&path, kind) {
                    listing.protected.extend(
                        self.protected_entry(&path, kind, refusal)
                            .map(|entry| (path.clone(), entry)),
                    );
                }
                if kind == FileKind::Folder && path != self.host.state {
                    pending.push(path);
                }
            }
        }
        listing.protected.extend(self.symlinks_on_pinned_paths());
        listing
    }

    /// The client rereads a pinned file whenever it changes, and follows any symlink on its path. So a
    /// new symlink there counts as a protected name.
    fn symlinks_on_pinned_paths(&self) -> Vec<(CanonicalPath, ProtectedEntry)> {
        let pins = self
            .session()
            .and_then(|it| it.update_pins(|pins| pins.clone()).ok())
            .unwrap_or_default();
        let steps =
            pins.iter().flat_map(|pin| pin.steps.iter().filter(|step| !pin.links.contains(step)));
        let is_writable = |step: &CanonicalPath| {
            step.is_within_any(&self.roots) || step.is_within(&self.host.state)
        };
        let links =
            steps.map(CanonicalPath::assume).filter(|step| is_writable(step) && step.is_symlink());
        let refusal = Refusal::RunsOutside("on the way to a file that the client reads by itself");
        links
            .filter_map(|link| {
                Some((
                    link.clone(),
                    self.protected_entry(&link, FileKind::Special, refusal.clone())?,
                ))
            })
            .collect()
    }
}

fn file_kind(file_type: fs::FileType) -> FileKind {
    match file_type {
        kind if kind.is_dir() => FileKind::Folder,
        kind if kind.is_file() => FileKind::File,
        _ => FileKind::Special,
    }
}
