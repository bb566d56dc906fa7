//! Reads the refs and objects of a repository that a jail may be writing at the same time.
//!
//! Every byte is untrusted, and the caller is the supervisor, which must not crash or hang:
//!
//! - No program is run, and only the object format and the ref format are taken from the config.
//! - Every object is checked against its hash, and `refs/replace` is never applied.
//! - Sizes are bounded, and files are read with `pread`. gitoxide's decoders do the parsing, but its
//!   stores (`gix-odb`, `gix-ref`) are not used because they call `mmap`: a jail could truncate a
//!   mapped file and kill the supervisor with `SIGBUS`.

mod file;
mod index;
mod objects;
mod pack;
mod refs;
mod reftable;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use gix_hash::ObjectId;
use gix_object::{CommitRefIter, Kind, TagRefIter, TreeRefIter};

pub use file::ReadError;
use file::{Result, read_whole};
use objects::ObjectStore;
pub use objects::loose_path;
use refs::{RefFormat, RefStore};

use super::config;
use crate::input::list_dir;

const MAX_CONFIG_BYTES: u64 = 4 << 20;
/// How many tags may point to one another before a commit is reached.
const MAX_TAG_DEPTH: usize = 16;
/// Bounds the memory for one tree's listing, since a few nested trees can name billions of paths.
const MAX_LISTING_BYTES: usize = 256 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mode {
    File,
    Symlink,
    Tree,
    Submodule,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TreeEntry {
    /// Relative to the tree that was asked about.
    pub path: PathBuf,
    pub mode: Mode,
    pub id: ObjectId,
}

pub struct Commit {
    pub tree: ObjectId,
    pub parents: Vec<ObjectId>,
}

/// The commits that any ref, or any worktree's `HEAD`, points to.
#[derive(Default)]
pub struct Tips {
    pub commits: Vec<ObjectId>,
    /// `false` if some ref could not be followed. git may still be able to follow it.
    pub is_complete: bool,
}

pub struct Repository {
    /// The git directory that all of the repository's worktrees share.
    common_dir: PathBuf,
    /// The git directory of the worktree whose `HEAD` is meant.
    git_dir: PathBuf,
    hash: gix_hash::Kind,
    ref_format: RefFormat,
    objects: ObjectStore,
}

impl Repository {
    /// `git_dir` is a `.git` directory, a submodule's, or a linked worktree's.
    pub fn open(git_dir: &Path) -> Result<Self> {
        let common_dir = match read_whole(&git_dir.join("commondir"), MAX_CONFIG_BYTES)? {
            Some(path) => git_dir.join(OsStr::from_bytes(path.trim_ascii_end())),
            None => git_dir.into(),
        };
        let (hash, ref_format) = read_formats(&common_dir.join("config"))?;
        let objects = ObjectStore::open(&common_dir.join("objects"), hash)?;
        Ok(Self { common_dir, git_dir: git_dir.into(), hash, ref_format, objects })
    }

    /// From here on, reading fails wherever git could see other content under the same ID.
    ///
    /// git checks few hashes. It honours replace refs, believes the commit-graph, and reads
    /// whichever copy of an object it finds first. A jail can forge each of those.
    pub fn require_agreement_with_git(&mut self) -> Result<()> {
        let replaced = self.refs(&self.git_dir)?.replaced_objects()?;
        self.objects.require_agreement_with_git(replaced)
    }

    fn refs(&self, git_dir: &Path) -> Result<RefStore> {
        RefStore::open(git_dir, &self.common_dir, self.ref_format, self.hash)
    }

    pub fn tips(&mut self) -> Result<Tips> {
        let refs = self.refs(&self.common_dir)?;
        // `HEAD` comes first, since a search of history starts with the first tip.
        let mut targets = vec![refs.head()];
        for worktree in list_dir(self.common_dir.join("worktrees")) {
            targets.push(RefStore::detached_head(&worktree, self.ref_format, self.hash));
        }
        targets.extend(refs.all_targets()?);
        let (mut commits, mut is_complete, mut seen) = (Vec::new(), true, HashSet::new());
        for target in targets.into_iter().filter_map(Result::transpose) {
            match target.and_then(|id| self.peel(id)) {
                Ok((Kind::Commit, id)) if seen.insert(id) => commits.push(id),
                Ok(_) => {}
                Err(_) => is_complete = false,
            }
        }
        Ok(Tips { commits, is_complete })
    }

    /// The tree of each ref that a short name such as `HEAD` or `origin/main` could mean.
    pub fn trees_named(&mut self, name: &str) -> Result<Vec<ObjectId>> {
        let mut trees = Vec::new();
        for id in self.refs(&self.git_dir)?.resolve_short_name(name)? {
            match self.peel(id)? {
                (Kind::Commit, id) => trees.push(self.commit(id)?.tree),
                (Kind::Tree, id) => trees.push(id),
                _ => {}
            }
        }
        Ok(trees)
    }

    /// Follows annotated tags to the object that they point to.
    fn peel(&mut self, mut id: ObjectId) -> Result<(Kind, ObjectId)> {
        for _ in 0..MAX_TAG_DEPTH {
            let object = self.objects.read(id)?;
            if object.kind != Kind::Tag {
                return Ok((object.kind, id));
            }
            let target = TagRefIter::from_bytes(&object.data, self.hash).target_id();
            id = target.map_err(|_| ReadError::BadObject(id.to_string()))?;
        }
        Err(ReadError::BadObject(id.to_string()))
    }

    /// Whether any index or loose file claims to hold `id`. Its content is not checked.
    pub fn contains(&self, id: ObjectId) -> bool {
        id.kind() == self.hash && self.objects.contains(id)
    }

    pub fn blob(&mut self, id: ObjectId) -> Result<Vec<u8>> {
        Ok(self.objects.read_as(Kind::Blob, id)?.data.clone())
    }

    pub fn commit(&mut self, id: ObjectId) -> Result<Commit> {
        let object = self.objects.read_as(Kind::Commit, id)?;
        let tokens = || CommitRefIter::from_bytes(&object.data, self.hash);
        let tree = tokens().tree_id().map_err(|_| ReadError::BadObject(id.to_string()))?;
        self.objects.check_commit_graphs(id, tree)?;
        Ok(Commit { tree, parents: tokens().parent_ids().collect() })
    }

    fn tree(&mut self, id: ObjectId) -> Result<Vec<TreeEntry>> {
        // git knows the empty tree without storing it.
        if id.is_empty_tree() {
            return Ok(Vec::new());
        }
        let object = self.objects.read_as(Kind::Tree, id)?;
        let convert = |entry: gix_object::tree::EntryRef| {
            let mode = match entry.mode.value() & 0o170_000 {
                0o100_000 => Mode::File,
                0o120_000 => Mode::Symlink,
                0o040_000 => Mode::Tree,
                _ => Mode::Submodule,
            };
            TreeEntry { path: OsStr::from_bytes(entry.filename).into(), mode, id: entry.oid.into() }
        };
        let entries = TreeRefIter::from_bytes(&object.data, self.hash);
        entries
            .map(|it| it.map(convert).map_err(|_| ReadError::BadObject(id.to_string())))
            .collect()
    }

    /// The mode and ID that `path` has below `tree`.
    pub fn find(&mut self, tree: ObjectId, path: &Path) -> Result<Option<(Mode, ObjectId)>> {
        let mut found = (Mode::Tree, tree);
        for name in path {
            let (Mode::Tree, tree) = found else { return Ok(None) };
            match self.tree(tree)?.iter().find(|entry| entry.path.as_os_str() == name) {
                Some(entry) => found = (entry.mode, entry.id),
                None => return Ok(None),
            }
        }
        Ok(Some(found))
    }

    /// The files and symlinks below `tree`, at any depth, except those that are the same in `base`.
    pub fn files(&mut self, tree: ObjectId, base: Option<ObjectId>) -> Result<Vec<TreeEntry>> {
        let (mut pending, mut files) = (vec![(PathBuf::new(), tree, base)], Vec::new());
        let mut bytes = 0;
        while let Some((dir, id, base)) = pending.pop() {
            let old = base.map(|base| self.tree(base)).transpose()?.unwrap_or_default();
            let old: HashMap<_, _> =
                old.iter().map(|entry| (&entry.path, (entry.mode, entry.id))).collect();
            for entry in self.tree(id)? {
                // `Path::join` would drop `dir` for a forged name that starts with a slash.
                let path = dir.join(entry.path.strip_prefix("/").unwrap_or(&entry.path));
                bytes += path.as_os_str().len() + size_of::<TreeEntry>();
                if bytes > MAX_LISTING_BYTES {
                    return Err(ReadError::TooLarge(format!("tree {tree}")));
                }
                let before = old.get(&entry.path).copied();
                match entry.mode {
                    _ if before == Some((entry.mode, entry.id)) => {}
                    Mode::File | Mode::Symlink => files.push(TreeEntry { path, ..entry }),
                    Mode::Tree => {
                        let base = before.filter(|(mode, _)| *mode == Mode::Tree);
                        pending.push((path, entry.id, base.map(|(_, id)| id)));
                    }
                    Mode::Submodule => {}
                }
            }
        }
        Ok(files)
    }
}

/// The ID of a blob with this content. `None` if it is part of a SHA-1 collision attack.
pub fn blob_id(hash: gix_hash::Kind, content: &[u8]) -> Option<ObjectId> {
    gix_object::compute_hash(hash, Kind::Blob, content).ok()
}

/// `extensions.objectFormat` and `extensions.refStorage`. Like git, this follows no `include`.
fn read_formats(file: &Path) -> Result<(gix_hash::Kind, RefFormat)> {
    let text = read_whole(file, MAX_CONFIG_BYTES)?.unwrap_or_default();
    let settings = config::parse(&String::from_utf8_lossy(&text))
        .ok_or_else(|| ReadError::Malformed(file.into()))?;
    let value = |key| settings.iter().rfind(|it| it.shape() == key).map(|it| it.value.as_str());
    let hash = match value("extensions.objectformat") {
        None | Some("sha1") => gix_hash::Kind::Sha1,
        Some("sha256") => gix_hash::Kind::Sha256,
        Some(other) => return Err(ReadError::UnknownFormat(other.into())),
    };
    let ref_format = match value("extensions.refstorage") {
        None | Some("files") => RefFormat::Files,
        Some("reftable") => RefFormat::Reftable,
        Some(other) => return Err(ReadError::UnknownFormat(other.into())),
    };
    Ok((hash, ref_format))
}
