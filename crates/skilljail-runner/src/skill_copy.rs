//! A private copy of a skill's folder, for a skill that installs packages into itself.
//!
//! The jail sees the copy at the skill's own path, so the real folder and its hash stay as they are.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use skilljail_core::input::entries;
use skilljail_core::policy::Policy;
use skilljail_core::skill::{Digest, Skill, UNHASHED};

const SEARCH_DEPTH: usize = 3;

/// The copy for these very files, made on first use. `None` for a skill that has nothing to install.
pub fn ensure(skill: &Skill, policy: &Policy, data_folder: &Path) -> Result<Option<PathBuf>> {
    let is_edited = policy.files.decide(skilljail_core::policy::Access::Write, &skill.root).is_ok();
    if policy.installs.is_empty()
        || is_edited
        || policy.files.project().is_within(&skill.root)
        || !has_packages(&skill.root, SEARCH_DEPTH)
    {
        return Ok(None);
    }
    let copies = data_folder.with_extension("copies");
    let copy = copies.join(Digest::of(skill)?.tree());
    if !copy.exists() {
        skilljail_store::make_folder(&copies)?;
        let is_outdated = |other: &PathBuf| {
            !other.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
        };
        entries(&copies)
            .into_iter()
            .filter(|other| is_outdated(other) && *other != copy)
            .for_each(|old| drop(fs::remove_dir_all(old)));
        let draft = tempfile::tempdir_in(&copies)?;
        copy_tree(&skill.root, draft.path())
            .with_context(|| format!("cannot copy {}", skill.name))?;
        // Losing the race to another jail's copy is as good as winning it.
        let _ = fs::rename(draft.path(), &copy);
    }
    Ok(Some(copy))
}

fn has_packages(folder: &Path, depth: usize) -> bool {
    let below =
        |entry: &PathBuf| depth > 0 && !entry.is_symlink() && has_packages(entry, depth - 1);
    folder.join("package.json").exists() || entries(folder).iter().any(below)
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
