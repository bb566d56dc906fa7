//! The hash of every file in a skill, which an approval is pinned to (R5).

use std::collections::BTreeMap;
use std::fmt;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use super::{INSTRUCTIONS, Listing, Skill, SkillError, oversized, sha256};
use crate::host_env::HostEnv;
use crate::manifest::{Grant, GrantKind, SIDECAR};
use crate::path::{CanonicalPath, relative};
use crate::text::printable;

/// Names that are left out of the digest, because other programs change them. A jail cannot read
/// them either, so they cannot smuggle in unapproved code.
pub const UNHASHED: [&str; 3] = [".git", "__pycache__", ".DS_Store"];

/// Starts the hash of each entry that belongs to a shared directory.
const SHARED: &str = "shared:";
/// In place of a hash, for a shared directory itself.
const SHARED_DIR: &str = "shared:directory";

/// The key of the one entry that stands for all of an oversized skill's other files. It cannot clash
/// with another: only a shared directory's key also ends in a slash, and that starts with `..`.
const UNLISTED: &str = "./";

const MAX_FILES: usize = 20_000;
const MAX_BYTES: u64 = 512 << 20;
const MAX_DEPTH: usize = 40;

// Those limits as `SkillError::TooLarge` names them. An oversized skill's digest stores one of these.
const FILES_LIMIT: &str = "20,000 files";
const BYTES_LIMIT: &str = "512 MiB";
const DEPTH_LIMIT: &str = "40 folders deep";

/// Each file's path in the skill, with its hash. The hash has the prefix `exec:` for an executable,
/// and `link:` for a symlink, whose target path is what is hashed.
///
/// The skill's shared directories are in it too, by paths such as `../common/lib.sh`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Digest(BTreeMap<String, String>);

impl Digest {
    pub fn of(skill: &Skill) -> Result<Self, SkillError> {
        let mut hasher = TreeHasher::new(skill);
        if skill.is_command() {
            hasher.add(&skill.root, INSTRUCTIONS.into(), 0)?;
        } else {
            match hasher.add_dir(&skill.root, "", 0) {
                Err(SkillError::TooLarge(_, limit)) => return Self::of_oversized(skill, limit),
                hashed => hashed?,
            }
        }
        let mut digest = Self(std::mem::take(&mut hasher.files));
        digest.add_shared_dirs(hasher);
        Ok(digest)
    }

    /// See [`oversized`]. `limit` is the one that the skill is past.
    fn of_oversized(skill: &Skill, limit: &str) -> Result<Self, SkillError> {
        let mut hasher = TreeHasher::new(skill);
        for name in [INSTRUCTIONS, SIDECAR].into_iter().filter(|it| skill.root.join(it).exists()) {
            hasher.add(&skill.root.join(name), name.into(), 0)?;
        }
        let hash = oversized::hash_of_listing(&skill.root);
        hasher.files.insert(UNLISTED.into(), format!("{limit}:{hash}"));
        Ok(Self(hasher.files))
    }

    /// Fails if `skill`, whose digest this is, was too large for each of its files to be hashed.
    pub fn require_complete(&self, skill: &Skill) -> Result<(), SkillError> {
        let Some(entry) = self.0.get(UNLISTED) else { return Ok(()) };
        let limit = [BYTES_LIMIT, DEPTH_LIMIT].into_iter().find(|it| entry.starts_with(it));
        let limit = limit.unwrap_or(FILES_LIMIT);
        Err(SkillError::TooLarge(printable(skill.root.display()), limit))
    }

    /// A directory that is unreadable or too large is left out, and is then not approved either.
    fn add_shared_dirs(&mut self, mut hasher: TreeHasher) {
        let (skill, mut dirs) = (hasher.skill, hasher.skill.shared_dirs());
        dirs.retain(|dir| {
            let prefix = format!("{}/", relative(&skill.root, dir).display());
            let is_hashed = hasher.add_dir(dir, &prefix, 0).is_ok();
            let files = std::mem::take(&mut hasher.files).into_iter();
            if is_hashed {
                self.0.extend(files.map(|(path, hash)| (path, format!("{SHARED}{hash}"))));
                self.0.insert(prefix, SHARED_DIR.into());
            }
            is_hashed
        });
        if dirs.is_empty() {
            return;
        }
        // A symlink can lead through others that are in none of these directories, so its own
        // target does not say which file it ends at.
        for link in dirs.iter().chain([&skill.root]).flat_map(|dir| Listing::of(dir).symlinks) {
            if let Some(end) =
                CanonicalPath::resolve(&link).ok().filter(|it| it.is_within_any(&dirs))
            {
                let [link, end] = [&*link, &*end].map(|path| relative(&skill.root, path));
                self.0.insert(
                    format!("{} -> {}", link.display(), end.display()),
                    format!("{SHARED}link"),
                );
            }
        }
    }

    /// The rules that let `skill`, whose digest this is, read the shared directories in it.
    pub fn shared_dir_rules(&self, skill: &Skill, host: &HostEnv) -> Vec<Grant> {
        let dirs = self.0.iter().filter(|(_, hash)| *hash == SHARED_DIR);
        let dirs = dirs.map(|(path, _)| CanonicalPath::lexical(skill.root.join(path)));
        dirs.map(|dir| Grant { kind: GrantKind::Read, value: host.show(&dir) }).collect()
    }

    /// Each regular file and symlink, by its path.
    pub fn files(&self) -> impl Iterator<Item = (&str, HashedFile<'_>)> {
        self.0.iter().filter_map(|(path, hash)| {
            let hash = hash.strip_prefix(SHARED).unwrap_or(hash);
            let (kind, sha256) = hash.split_once(':').unwrap_or(("", hash));
            let file =
                HashedFile { sha256, is_executable: kind == "exec", is_symlink: kind == "link" };
            (sha256.len() == 64).then_some((path.as_str(), file))
        })
    }

    /// One hash for the whole skill.
    pub fn tree(&self) -> String {
        let lines: String = self.0.iter().map(|(path, hash)| format!("{path}\0{hash}\0")).collect();
        sha256(lines.as_bytes())
    }

    /// The files that differ from `before`: new and modified ones first, then removed ones.
    ///
    /// If `before` has no shared directory, those are not compared. An approval that was made
    /// without them has no rule for them either, and so stays as good as it was.
    pub fn diff(&self, before: &Self) -> Vec<FileChange> {
        let has_shared = before.0.values().any(|hash| hash == SHARED_DIR);
        let compared = self.0.iter().filter(|(_, hash)| has_shared || !hash.starts_with(SHARED));
        let present = compared.filter_map(|(path, hash)| match before.0.get(path) {
            None => Some((path, ChangeKind::Added)),
            Some(old) => (old != hash).then_some((path, ChangeKind::Modified)),
        });
        let removed = before.0.keys().filter(|path| !self.0.contains_key(*path));
        let changes = present.chain(removed.map(|path| (path, ChangeKind::Removed)));
        changes.map(|(path, kind)| FileChange { path: path.clone(), kind }).collect()
    }
}

/// What a digest has of one file.
#[derive(Clone, Copy, Debug)]
pub struct HashedFile<'a> {
    /// Of its content, or of the path that a symlink holds.
    pub sha256: &'a str,
    pub is_executable: bool,
    pub is_symlink: bool,
}

/// One file that differs between two digests. It displays as `scripts/a.py (changed)`.
#[derive(Clone, Debug, PartialEq)]
pub struct FileChange {
    pub path: String,
    pub kind: ChangeKind,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ChangeKind {
    Added,
    Modified,
    Removed,
}

impl fmt::Display for FileChange {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let kind = match self.kind {
            ChangeKind::Added => "new",
            ChangeKind::Modified => "changed",
            ChangeKind::Removed => "removed",
        };
        write!(f, "{} ({kind})", self.path)
    }
}

struct TreeHasher<'a> {
    skill: &'a Skill,
    files: BTreeMap<String, String>,
    entries: usize,
    bytes: u64,
}

impl<'a> TreeHasher<'a> {
    fn new(skill: &'a Skill) -> Self {
        Self { skill, files: BTreeMap::new(), entries: 0, bytes: 0 }
    }

    fn too_large(&self, limit: &'static str) -> SkillError {
        SkillError::TooLarge(printable(self.skill.root.display()), limit)
    }

    fn add_dir(&mut self, dir: &Path, prefix: &str, depth: usize) -> Result<(), SkillError> {
        if depth > MAX_DEPTH {
            return Err(self.too_large(DEPTH_LIMIT));
        }
        for entry in fs::read_dir(dir).map_err(SkillError::unreadable(dir))? {
            let entry = entry.map_err(SkillError::unreadable(dir))?;
            // Names that are not UTF-8 are escaped, since a lossy conversion could merge two.
            let name = match entry.file_name().into_string() {
                Ok(name) if !name.contains('\\') => name,
                _ => entry.file_name().as_encoded_bytes().escape_ascii().to_string(),
            };
            if !UNHASHED.contains(&&*name) {
                self.add(&entry.path(), format!("{prefix}{name}"), depth)?;
            }
        }
        Ok(())
    }

    fn add(&mut self, path: &Path, name: String, depth: usize) -> Result<(), SkillError> {
        self.entries += 1;
        if self.entries > MAX_FILES {
            return Err(self.too_large(FILES_LIMIT));
        }
        // These two files are read through a symlink, so their content is what must not change.
        let followed = name == INSTRUCTIONS || name == SIDECAR;
        let metadata = if followed { path.metadata() } else { path.symlink_metadata() };
        let metadata = metadata.map_err(SkillError::unreadable(path))?;
        let hash = if metadata.is_dir() {
            return self.add_dir(path, &(name + "/"), depth + 1);
        } else if metadata.is_symlink() {
            let target = path.read_link().map_err(SkillError::unreadable(path))?;
            format!("link:{}", sha256(target.as_os_str().as_encoded_bytes()))
        } else if metadata.is_file() {
            self.bytes += metadata.len();
            if self.bytes > MAX_BYTES {
                return Err(self.too_large(BYTES_LIMIT));
            }
            let prefix = if metadata.permissions().mode() & 0o100 != 0 { "exec:" } else { "" };
            format!(
                "{prefix}{}",
                hash_file(path, metadata.len()).map_err(SkillError::unreadable(path))?
            )
        } else {
            "special".into()
        };
        self.files.insert(name, hash);
        Ok(())
    }
}

fn hash_file(path: &Path, size: u64) -> io::Result<String> {
    let (mut file, mut hasher) = (File::open(path)?.take(MAX_BYTES), Sha256::new());
    let mut buffer = vec![0; size.clamp(512, 64 << 10) as usize];
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hex::encode(hasher.finalize())),
            count => hasher.update(&buffer[..count]),
        }
    }
}
