//! Reads refs, from loose files and `packed-refs` or from a reftable.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use gix_hash::ObjectId;

use super::file::{ReadError, Result, read_whole};
use super::reftable::{self, RefTable, Target};
use crate::input::list_dir;

/// git's own bound on symbolic refs that point to one another.
const MAX_SYMREF_DEPTH: usize = 5;
const MAX_LOOSE_BYTES: u64 = 4096;
const MAX_PACKED_BYTES: u64 = 128 << 20;
const MAX_LOOSE_REFS: usize = 500_000;
/// Each worktree has its own refs under these prefixes, as it has its own `HEAD`.
const PER_WORKTREE: [&str; 3] = ["refs/worktree/", "refs/bisect/", "refs/rewritten/"];

#[derive(Clone, Copy, PartialEq)]
pub enum RefFormat {
    Files,
    Reftable,
}

/// The refs in one git directory.
struct RefDir {
    /// Where loose refs are, which override the table. A reftable repository has none.
    loose: Option<PathBuf>,
    table: RefTable,
    hash: gix_hash::Kind,
}

impl RefDir {
    fn open(dir: &Path, format: RefFormat, hash: gix_hash::Kind) -> Result<Self> {
        let (loose, table) = match format {
            RefFormat::Files => (Some(dir.into()), read_packed(&dir.join("packed-refs"))?),
            RefFormat::Reftable => (None, reftable::read_stack(&dir.join("reftable"), hash)?),
        };
        Ok(Self { loose, table, hash })
    }

    fn get(&self, name: &[u8]) -> Result<Option<Target>> {
        let bad_ref = || ReadError::BadRef(String::from_utf8_lossy(name).into());
        if let Some(file) = self.loose.as_ref().map(|dir| dir.join(OsStr::from_bytes(name))) {
            // git takes a symlink for a symbolic ref, which need not lead where the kernel would.
            if file.is_symlink() {
                return Err(bad_ref());
            }
            if let Some(text) = read_whole(&file, MAX_LOOSE_BYTES)? {
                return parse_loose(&text, self.hash).map(Some).ok_or_else(bad_ref);
            }
        }
        Ok(self.table.refs.get(name).cloned())
    }

    /// The name of every ref under `refs/`. One that is both loose and packed comes twice.
    fn names(&self) -> Result<Vec<Vec<u8>>> {
        let mut names: Vec<_> = self.table.refs.keys().cloned().collect();
        names.retain(|name| name.starts_with(b"refs/"));
        let Some(dir) = &self.loose else { return Ok(names) };
        // The count also ends a cycle of symlinks, which git would follow too.
        let (mut pending, mut count) = (vec![dir.join("refs")], 0);
        while let Some(path) = pending.pop() {
            count += 1;
            // git ignores these files too.
            let last = path.file_name().unwrap_or_default().as_bytes();
            if last.starts_with(b".") || last.ends_with(b".lock") {
                continue;
            }
            if count > MAX_LOOSE_REFS {
                return Err(ReadError::TooLarge(dir.join("refs").display().to_string()));
            } else if path.is_dir() {
                pending.extend(list_dir(&path));
            } else if let Ok(name) = path.strip_prefix(dir) {
                names.push(name.as_os_str().as_bytes().into());
            }
        }
        Ok(names)
    }
}

/// The refs as one worktree sees them.
pub struct RefStore {
    common: RefDir,
    /// `None` for the main worktree.
    linked: Option<RefDir>,
}

impl RefStore {
    pub fn open(
        git_dir: &Path,
        common_dir: &Path,
        format: RefFormat,
        hash: gix_hash::Kind,
    ) -> Result<Self> {
        let linked = (git_dir != common_dir).then(|| RefDir::open(git_dir, format, hash));
        Ok(Self { common: RefDir::open(common_dir, format, hash)?, linked: linked.transpose()? })
    }

    /// The commit of a linked worktree that is on no branch.
    pub fn detached_head(
        git_dir: &Path,
        format: RefFormat,
        hash: gix_hash::Kind,
    ) -> Result<Option<ObjectId>> {
        Ok(RefDir::open(git_dir, format, hash)?.get(b"HEAD")?.and_then(Target::id))
    }

    pub fn head(&self) -> Result<Option<ObjectId>> {
        self.resolve(b"HEAD")
    }

    /// What each ref under `refs/` points to.
    pub fn all_targets(&self) -> Result<Vec<Result<Option<ObjectId>>>> {
        Ok(self.common.names()?.iter().map(|name| self.resolve(name)).collect())
    }

    /// The objects that a ref under `refs/replace/` replaces. git takes the ID from the start of
    /// the name's last component.
    pub fn replaced_objects(&self) -> Result<HashSet<ObjectId>> {
        let replaced = |name: Vec<u8>| {
            let name = name.to_ascii_lowercase();
            let last = name.strip_prefix(b"refs/replace/")?.rsplit(|byte| *byte == b'/').next()?;
            ObjectId::from_hex(last.get(..self.common.hash.len_in_hex())?).ok()
        };
        Ok(self.common.names()?.into_iter().filter_map(replaced).collect())
    }

    /// Every object that `name` could mean by the rules of `gitrevisions(7)`.
    pub fn resolve_short_name(&self, name: &str) -> Result<Vec<ObjectId>> {
        // git seeks through a reftable's index, so a forged one could show it other refs than ours.
        if self.linked.iter().chain([&self.common]).any(|dir| dir.table.has_index) {
            return Err(ReadError::IndexedReftable);
        }
        let prefixes = ["", "refs/", "refs/tags/", "refs/heads/", "refs/remotes/"];
        let names = prefixes.map(|prefix| format!("{prefix}{name}")).into_iter();
        let names = names.chain([format!("refs/remotes/{name}/HEAD")]);
        names.filter_map(|name| self.resolve(name.as_bytes()).transpose()).collect()
    }

    /// Follows symbolic refs. `None` for a ref that does not exist, such as an unborn branch.
    fn resolve(&self, start: &[u8]) -> Result<Option<ObjectId>> {
        let mut name = start.to_vec();
        for _ in 0..MAX_SYMREF_DEPTH {
            let is_own =
                name == b"HEAD" || PER_WORKTREE.iter().any(|it| name.starts_with(it.as_bytes()));
            match self.linked.as_ref().filter(|_| is_own).unwrap_or(&self.common).get(&name)? {
                None => return Ok(None),
                Some(Target::Object(id)) => return Ok(Some(id)),
                Some(Target::Symbolic(next)) if is_under_refs(&next) => name = next,
                Some(Target::Symbolic(_)) => break,
            }
        }
        Err(ReadError::BadRef(String::from_utf8_lossy(start).into()))
    }
}

fn is_under_refs(name: &[u8]) -> bool {
    let has_parent = name.split(|byte| *byte == b'/').any(|part| part == b"..");
    name.starts_with(b"refs/") && !has_parent && !name.iter().any(u8::is_ascii_control)
}

fn parse_loose(text: &[u8], hash: gix_hash::Kind) -> Option<Target> {
    match text.strip_prefix(b"ref:") {
        Some(name) => Some(Target::Symbolic(name.trim_ascii().into())),
        None => ObjectId::from_hex(text.get(..hash.len_in_hex())?).ok().map(Target::Object),
    }
}

/// Each line is `ID NAME`, except for the header and the `^ID` line after an annotated tag.
fn read_packed(file: &Path) -> Result<RefTable> {
    let text = read_whole(file, MAX_PACKED_BYTES)?.unwrap_or_default();
    let mut table = RefTable::default();
    let lines = text.split(|byte| *byte == b'\n').enumerate();
    for (number, line) in lines.filter(|(_, line)| !line.is_empty()) {
        let mut words = line.splitn(2, |byte| *byte == b' ');
        let is_valid = match (words.next().map(ObjectId::from_hex), words.next()) {
            // Of two lines with one name, git's binary search could find either.
            (Some(Ok(id)), Some(name)) => {
                table.refs.insert(name.into(), Target::Object(id)).is_none()
            }
            (_, Some(_)) => number == 0 && line.starts_with(b"# pack-refs with:"),
            (_, None) => line.starts_with(b"^"),
        };
        if !is_valid {
            return Err(ReadError::Malformed(file.into()));
        }
    }
    Ok(table)
}
