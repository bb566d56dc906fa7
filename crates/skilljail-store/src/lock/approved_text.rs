//! A copy of the text that was approved, in `approved/`, for `skilljail diff`. It grants nothing.
//!
//! Each text is stored under the hash that the lock has for it. So a copy that is out of date, as
//! after an older SkillJail has approved the skill again, is never shown as the approved version.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use skilljail_core::input::{read_bytes, read_optional};
use skilljail_core::manifest::SIDECAR;
use skilljail_core::skill::{ChangeKind, Digest, HashedFile, INSTRUCTIONS, Skill, sha256};

use super::Lock;
use crate::text_diff::{Content, FileDiff, FileVersion};
use crate::{Result, Store, stored};

/// The most text that is kept of one file, and of one skill.
pub const MAX_KEPT_FILE_BYTES: u64 = 256 << 10;
pub const MAX_KEPT_SKILL_BYTES: usize = 2 << 20;

#[derive(Default, Serialize, Deserialize)]
struct ApprovedText {
    by_sha256: BTreeMap<String, String>,
}

/// How a skill differs from what was approved.
pub struct Changes {
    pub files: Vec<FileDiff>,
    /// `false` for an approval that was made before SkillJail kept any text.
    pub has_approved_text: bool,
}

/// Where the file `name` of a digest is. Like the digest, this follows a symlinked `SKILL.md` or
/// manifest, but only to a file of that sort, so that a link cannot put a secret on the screen.
fn path_of(skill: &Skill, name: &str) -> PathBuf {
    let path = if skill.is_command() { skill.root.to_path_buf() } else { skill.root.join(name) };
    let real = Some(&path).filter(|_| [INSTRUCTIONS, SIDECAR].contains(&name));
    let real = real.and_then(|path| path.canonicalize().ok());
    real.filter(|real| real.extension() == path.extension()).unwrap_or(path)
}

impl Store<'_> {
    fn approved_text_file(&self, skill: &Skill) -> PathBuf {
        self.path("approved").join(skill.key() + ".json")
    }

    /// Keeps those of the skill's files that still have the hashes in `lock`: its instructions
    /// first, and then the smallest.
    pub(super) fn keep_text(&self, skill: &Skill, lock: &Lock) -> Result<()> {
        let mut files = Vec::from_iter(lock.files.files().map(|(name, hashed)| {
            let path = path_of(skill, name);
            let size = path.symlink_metadata().map_or(0, |it| it.len());
            ((name != INSTRUCTIONS, size), path, hashed.sha256)
        }));
        files.sort();
        let (mut kept, mut room) = (ApprovedText::default(), MAX_KEPT_SKILL_BYTES);
        let manifest = read_optional(skill.users_manifest(self.machine));
        kept.by_sha256.extend(manifest.map(|text| (sha256(text.as_bytes()), text)));
        for (_, path, hash) in files {
            let bytes = match path.read_link() {
                Ok(target) => Ok(target.into_os_string().into_encoded_bytes()),
                Err(_) => read_bytes(&path, MAX_KEPT_FILE_BYTES.min(room as u64)),
            };
            if let Ok(bytes) = bytes
                && let Content::Text(text) = Content::of(&path, &bytes)
                && text.len() <= room
                && sha256(&bytes) == hash
            {
                room -= text.len();
                kept.by_sha256.insert(hash.into(), text);
            }
        }
        stored::save(&self.approved_text_file(skill), &kept)
    }

    pub(super) fn forget_text(&self, skill: &Skill) -> Result<()> {
        stored::remove(&self.approved_text_file(skill)).map(drop)
    }

    /// The files of `skill`, and the user's own manifest for it, that are not as `lock` has them.
    pub fn changes_since(&self, skill: &Skill, lock: &Lock) -> Result<Changes> {
        let hint = "remove it; only `skilljail diff` needs it";
        let kept: Option<ApprovedText> = stored::load(&self.approved_text_file(skill), hint)?;
        let approved = |HashedFile { sha256, is_executable, is_symlink }: HashedFile| {
            let text = kept.as_ref().and_then(|kept| kept.by_sha256.get(sha256)).cloned();
            let content = text.map(if is_symlink { Content::Symlink } else { Content::Text });
            FileVersion { content: content.unwrap_or(Content::NotKept), is_executable }
        };
        let now = Digest::of(skill)?;
        let [before, after] = [&lock.files, &now].map(|it| BTreeMap::from_iter(it.files()));
        let mut files = Vec::from_iter(now.diff(&lock.files).into_iter().map(|change| {
            let name = &*change.path;
            let old = before.get(name).copied().map(approved);
            let new = after.contains_key(name).then(|| FileVersion::read(&path_of(skill, name)));
            // A shared directory, or a special file, has an entry and no content.
            let empty = FileVersion { content: Content::Text(String::new()), is_executable: false };
            let (old, new) = match (old, new, change.kind) {
                (None, None, ChangeKind::Removed) => (Some(empty), None),
                (None, None, _) => (None, Some(empty)),
                (old, new, _) => (old, new),
            };
            FileDiff { name: change.path, old, new }
        }));
        if self.users_manifest_hash(skill) != lock.users_manifest {
            let file = skill.users_manifest(self.machine);
            let hashed = |sha256| HashedFile { sha256, is_executable: false, is_symlink: false };
            let current = |text| FileVersion { content: Content::Text(text), is_executable: false };
            files.push(FileDiff {
                name: self.machine.show(&file),
                old: lock.users_manifest.as_deref().map(hashed).map(approved),
                new: read_optional(&file).map(current),
            });
        }
        Ok(Changes { files, has_approved_text: kept.is_some() })
    }
}
