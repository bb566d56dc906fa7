//! A private copy of a skill's directory, for a skill that installs packages into itself.
//!
//! The jail sees the copy at the skill's own path, so the real directory and its hash stay as they are.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use skilljail_core::input::list_dir;
use skilljail_core::manifest::Manifest;
use skilljail_core::policy::{Access, Policy};
use skilljail_core::presets;
use skilljail_core::skill::{Digest, Skill, UNHASHED};

/// How many levels below the skill's root a `package.json` is looked for.
const SEARCH_DEPTH: usize = 3;

/// Returns the copy of the skill's current files, which is made on first use. `None` for a skill
/// that has nothing to install, or whose own directory the jail can write.
pub fn ensure(skill: &Skill, policy: &Policy, data_dir: &Path) -> Result<Option<PathBuf>> {
    let is_editable = policy.files.decide(Access::Write, &skill.root).is_ok();
    if policy.installs.is_empty()
        || is_editable
        || policy.files.project().is_within(&skill.root)
        || !has_packages(&skill.root, SEARCH_DEPTH)
    {
        return Ok(None);
    }
    let copies = data_dir.with_extension("copies");
    let copy = copies.join(Digest::of(skill)?.tree());
    if !copy.exists() {
        skilljail_store::create_private_dir(&copies)?;
        // A name with a leading dot is the temp directory of another jail's unfinished copy.
        let is_outdated = |other: &PathBuf| {
            !other.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
        };
        list_dir(&copies)
            .into_iter()
            .filter(|other| is_outdated(other) && *other != copy)
            .for_each(|old| drop(fs::remove_dir_all(old)));
        let temp = tempfile::tempdir_in(&copies)?;
        copy_tree(&skill.root, temp.path())
            .with_context(|| format!("cannot copy {}", skill.name))?;
        // If another jail's copy got there first, it has the same files.
        let _ = fs::rename(temp.path(), &copy);
    }
    Ok(Some(copy))
}

/// Whether a jail of the skill's may have a copy of it, which no other skill's commands could use.
pub fn may_be_needed(skill: &Skill, manifest: &Manifest) -> bool {
    let mut used =
        manifest.presets_used().into_iter().filter_map(|entry| presets::find(&entry.text));
    used.any(|preset| !preset.installs.is_empty()) && has_packages(&skill.root, SEARCH_DEPTH)
}

fn has_packages(directory: &Path, depth: usize) -> bool {
    let below =
        |entry: &PathBuf| depth > 0 && !entry.is_symlink() && has_packages(entry, depth - 1);
    directory.join("package.json").exists() || list_dir(directory).iter().any(below)
}

fn copy_tree(from: &Path, to: &Path) -> io::Result<()> {
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let (source, target, kind) = (entry.path(), to.join(entry.file_name()), entry.file_type()?);
        if UNHASHED.iter().any(|name| source.ends_with(name)) {
            continue;
        } else if kind.is_dir() {
            fs::create_dir(&target).and_then(|()| copy_tree(&source, &target))?;
        } else if kind.is_symlink() {
            std::os::unix::fs::symlink(source.read_link()?, target)?;
        } else if kind.is_file() {
            fs::copy(source, target)?;
        }
    }
    Ok(())
}
