//! Rules go by path, and a hard link gives a closed file a second one. This finds such files.

use std::collections::HashMap;
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use super::{Access, FsPolicy, Refusal};
use crate::path::CanonicalPath;

const MAX_SCANNED_ENTRIES: usize = 200_000;

/// A device and an inode number.
type Inode = (u64, u64);

fn inode(file: &Metadata) -> Inode {
    (file.dev(), file.ino())
}

impl FsPolicy {
    /// Whether a file at `path` with several names is held against [`Self::linked_secrets`].
    ///
    /// Tools fill package folders, `.git` and `target` with hard links by the thousand, and people
    /// keep no secrets in them.
    pub fn may_link_to_secret(&self, path: &CanonicalPath) -> bool {
        let is_tools =
            |rest: &std::path::Path| rest.iter().any(|name| name == ".git" || name == "target");
        path.below(self.project()).is_some_and(|rest| !is_tools(rest))
            && self.package_dir(path).is_none()
    }

    /// The project's closed files that have another name, by inode.
    pub fn linked_secrets(&self) -> HashMap<(u64, u64), Refusal> {
        let mut secrets = HashMap::new();
        self.each_file(self.project(), |path, entry| {
            if let Err(refusal) = self.decide(Access::Read, &path) {
                let file = entry.metadata().ok().filter(|file| file.nlink() > 1);
                secrets.extend(file.map(|file| (inode(&file), refusal)));
            }
        });
        secrets
    }

    /// Refuses a file that is closed under another name. The broker asks the same, with a cache.
    pub fn decide_hard_link(&self, path: &CanonicalPath) -> Result<(), Refusal> {
        let file = path.symlink_metadata().ok().filter(|file| file.is_file() && file.nlink() > 1);
        let secret = file.filter(|_| self.may_link_to_secret(path));
        secret.and_then(|file| self.linked_secrets().remove(&inode(&file))).map_or(Ok(()), Err)
    }

    /// The readable names, below `folder`, of files that are closed under another.
    pub fn links_to_secrets(&self, folder: &CanonicalPath) -> Vec<PathBuf> {
        let (secrets, mut links) = (self.linked_secrets(), Vec::new());
        if !secrets.is_empty() {
            self.each_file(folder, |path, entry| {
                let is_secret =
                    entry.metadata().is_ok_and(|file| secrets.contains_key(&inode(&file)));
                links.extend(
                    (is_secret && self.decide(Access::Read, &path).is_ok())
                        .then(|| path.to_path_buf()),
                );
            });
        }
        links
    }

    fn each_file(&self, root: &CanonicalPath, mut visit: impl FnMut(CanonicalPath, &fs::DirEntry)) {
        let (mut pending, mut count) = (vec![root.clone()], 0);
        while let Some(folder) = pending.pop().filter(|_| count < MAX_SCANNED_ENTRIES) {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                count += 1;
                let path = CanonicalPath::assume(entry.path());
                if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    visit(path, &entry);
                } else if self.may_link_to_secret(&path) || self.project().is_within(&path) {
                    pending.push(path);
                }
            }
        }
    }
}
