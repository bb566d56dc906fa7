//! Finds an object among a repository's packs, loose files and alternates, and checks its hash.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use gix_hash::ObjectId;
use gix_object::Kind;

use super::file::{ReadError, Result, read_whole};
use super::index::{CommitGraph, MultiPackIndex};
use super::pack::{DeltaCache, Object, Pack, read_loose};
use crate::input::list_dir;

const MAX_ALTERNATES_BYTES: u64 = 64 << 10;
const MAX_OBJECT_DIRS: usize = 64;
const MAX_INDEX_FILES: usize = 10_000;

/// What git consults for an object besides the packs' own indexes and the loose files.
struct GitView {
    replaced: HashSet<ObjectId>,
    multi_pack_indexes: Vec<MultiPackIndex>,
    commit_graphs: Vec<CommitGraph>,
}

pub struct ObjectStore {
    /// The repository's `objects` directory, then its alternates.
    dirs: Vec<PathBuf>,
    /// Largest first.
    packs: Vec<Pack>,
    hash: gix_hash::Kind,
    cache: DeltaCache,
    /// Present when every way in which git could read an object has to give the genuine one.
    git_view: Option<GitView>,
}

impl ObjectStore {
    pub fn open(objects_dir: &Path, hash: gix_hash::Kind) -> Result<Self> {
        let dirs = with_alternates(objects_dir)?;
        let mut packs = Vec::new();
        for dir in &dirs {
            for index in index_files(&dir.join("pack"), "idx")? {
                packs.extend(Pack::open(&index, hash)?);
            }
        }
        packs.sort_by_key(|pack| Reverse(pack.index.count()));
        Ok(Self { dirs, packs, hash, cache: DeltaCache::default(), git_view: None })
    }

    pub fn require_agreement_with_git(&mut self, replaced: HashSet<ObjectId>) -> Result<()> {
        let (mut multi_pack_indexes, mut commit_graphs) = (Vec::new(), Vec::new());
        for dir in &self.dirs {
            let pack_dir = dir.join("pack");
            let chain = index_files(&pack_dir.join("multi-pack-index.d"), "midx")?;
            for file in chain.into_iter().chain([pack_dir.join("multi-pack-index")]) {
                multi_pack_indexes.extend(MultiPackIndex::open(&file, &pack_dir)?);
            }
            let chain = index_files(&dir.join("info/commit-graphs"), "graph")?;
            for file in chain.into_iter().chain([dir.join("info/commit-graph")]) {
                commit_graphs.extend(CommitGraph::open(&file)?);
            }
        }
        self.git_view = Some(GitView { replaced, multi_pack_indexes, commit_graphs });
        Ok(())
    }

    pub fn contains(&self, id: ObjectId) -> bool {
        self.packs.iter().any(|pack| !matches!(pack.index.offset_of(id), Ok(None)))
            || self.dirs.iter().any(|dir| loose_path(dir, id).exists())
    }

    pub fn read_as(&mut self, kind: Kind, id: ObjectId) -> Result<Rc<Object>> {
        let object = self.read(id)?;
        if object.kind == kind { Ok(object) } else { Err(ReadError::BadObject(id.to_string())) }
    }

    /// The object whose hash is `id`. With a [`GitView`], every copy of it is checked.
    pub fn read(&mut self, id: ObjectId) -> Result<Rc<Object>> {
        let Self { dirs, packs, hash, cache, git_view } = self;
        let mut found = None;
        let mut check = |copy: Option<Rc<Object>>| {
            let Some(copy) = copy else { return Ok(None) };
            if gix_object::compute_hash(*hash, copy.kind, &copy.data).ok() != Some(id) {
                return Err(ReadError::BadObject(id.to_string()));
            }
            found = Some(copy);
            Ok(found.clone().filter(|_| git_view.is_none()))
        };
        if id.kind() != *hash {
            return Err(ReadError::MissingObject(id.to_string()));
        }
        for pack in packs.iter() {
            if let Some(offset) = pack.index.offset_of(id)?
                && let Some(object) = check(pack.read(offset, cache)?)?
            {
                return Ok(object);
            }
        }
        for dir in dirs.iter() {
            if let Some(object) = check(read_loose(&loose_path(dir, id))?.map(Rc::new))? {
                return Ok(object);
            }
        }
        if let Some(view) = git_view.as_ref() {
            if view.replaced.contains(&id) {
                return Err(ReadError::Replaced(id.to_string()));
            }
            for index in &view.multi_pack_indexes {
                if let Some((pack, offset)) = index.locate(id)? {
                    let gone = || ReadError::Malformed(pack.into());
                    check(Pack::open(pack, *hash)?.ok_or_else(gone)?.read(offset, cache)?)?;
                }
            }
        }
        found.ok_or_else(|| ReadError::MissingObject(id.to_string()))
    }

    /// With a [`GitView`], fails if a commit-graph gives `commit` another tree than its real one.
    pub fn check_commit_graphs(&self, commit: ObjectId, tree: ObjectId) -> Result<()> {
        for graph in self.git_view.iter().flat_map(|view| &view.commit_graphs) {
            if graph.contradicts(commit, tree)? {
                return Err(ReadError::BadObject(commit.to_string()));
            }
        }
        Ok(())
    }
}

pub fn loose_path(objects_dir: &Path, id: ObjectId) -> PathBuf {
    let hex = id.to_string();
    objects_dir.join(&hex[..2]).join(&hex[2..])
}

/// The files in `dir` that end in `.extension`, in any case.
fn index_files(dir: &Path, extension: &str) -> Result<Vec<PathBuf>> {
    let has_extension = |file: &PathBuf| {
        let name = file.as_os_str().as_bytes();
        name.rsplit(|byte| *byte == b'.')
            .next()
            .is_some_and(|it| it.eq_ignore_ascii_case(extension.as_bytes()))
    };
    let files: Vec<_> = list_dir(dir).into_iter().filter(has_extension).collect();
    if files.len() > MAX_INDEX_FILES {
        return Err(ReadError::TooLarge(dir.display().to_string()));
    }
    Ok(files)
}

/// `objects_dir`, and the directories that `info/alternates` names in it or in one another.
fn with_alternates(objects_dir: &Path) -> Result<Vec<PathBuf>> {
    let (mut dirs, mut pending) = (Vec::new(), vec![objects_dir.to_path_buf()]);
    while let Some(dir) = pending.pop() {
        let Some(dir) = dir.canonicalize().ok().filter(|dir| !dirs.contains(dir)) else { continue };
        let file = dir.join("info/alternates");
        let list = read_whole(&file, MAX_ALTERNATES_BYTES)?.unwrap_or_default();
        for line in list.split(|byte| *byte == b'\n') {
            match line.first() {
                None | Some(b'#') => {}
                // A C-quoted path, which git reads but does not write.
                Some(b'"') => return Err(ReadError::Malformed(file)),
                Some(_) => pending.push(dir.join(OsStr::from_bytes(line))),
            }
        }
        dirs.push(dir);
        if dirs.len() > MAX_OBJECT_DIRS {
            return Err(ReadError::TooLarge(file.display().to_string()));
        }
    }
    Ok(dirs)
}
