//! Rules match paths, so a hard link would give an unreadable file a second, readable path. This
//! finds such files in the project, by inode.

use std::collections::HashMap;
use std::fs::{self, DirEntry, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::fs::FsPolicy;
use super::refusal::Refusal;
use crate::access::Access;
use crate::path::CanonicalPath;

const MAX_SCANNED_ENTRIES: usize = 200_000;

/// `st_dev` and `st_ino`.
fn inode(file: &Metadata) -> (u64, u64) {
    (file.dev(), file.ino())
}

impl FsPolicy {
    /// Whether a file at `path` with several hard links is checked against [`Self::linked_secrets`].
    ///
    /// Package directories, `.git` and `target` are exempt: tools fill them with thousands of hard
    /// links, and people keep no secrets there.
    pub fn may_link_to_secret(&self, path: &CanonicalPath) -> bool {
        let is_exempt = |rest: &Path| rest.iter().any(|name| name == ".git" || name == "target");
        path.below(self.project()).is_some_and(|rest| !is_exempt(rest))
            && self.package_dir(path).is_none()
    }

    /// The project's unreadable files that have more than one hard link, by device and inode.
    pub fn linked_secrets(&self) -> HashMap<(u64, u64), Refusal> {
        let mut secrets = HashMap::new();
        self.for_each_file(self.project(), |path, entry| {
            if let Err(refusal) = self.decide(Access::Read, &path) {
                let file = entry.metadata().ok().filter(|file| file.nlink() > 1);
                secrets.extend(file.map(|file| (inode(&file), refusal)));
            }
        });
        secrets
    }

    /// Refuses `path` if it is a hard link to an unreadable file. This scans the project, so the
    /// broker makes the same check with a cache.
    pub fn decide_hard_link(&self, path: &CanonicalPath) -> Result<(), Refusal> {
        let file = path.symlink_metadata().ok().filter(|file| file.is_file() && file.nlink() > 1);
        let file = file.filter(|_| self.may_link_to_secret(path));
        file.and_then(|file| self.linked_secrets().remove(&inode(&file))).map_or(Ok(()), Err)
    }

    /// The readable paths below `dir` that are hard links to unreadable files.
    pub fn links_to_secrets(&self, dir: &CanonicalPath) -> Vec<PathBuf> {
        let (secrets, mut links) = (self.linked_secrets(), Vec::new());
        if !secrets.is_empty() {
            self.for_each_file(dir, |path, entry| {
                if entry.metadata().is_ok_and(|file| secrets.contains_key(&inode(&file)))
                    && self.decide(Access::Read, &path).is_ok()
                {
                    links.push(path.to_path_buf());
                }
            });
        }
        links
    }

    fn for_each_file(&self, root: &CanonicalPath, mut visit: impl FnMut(CanonicalPath, &DirEntry)) {
        let (mut pending, mut count) = (vec![root.clone()], 0);
        while let Some(dir) = pending.pop().filter(|_| count < MAX_SCANNED_ENTRIES) {
            for entry in fs::read_dir(&dir).into_iter().flatten().flatten() {
                count += 1;
                let path = dir.child(entry.file_name());
                if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    visit(path, &entry);
                } else if self.may_link_to_secret(&path) || self.project().is_within(&path) {
                    pending.push(path);
                }
            }
        }
    }
}
