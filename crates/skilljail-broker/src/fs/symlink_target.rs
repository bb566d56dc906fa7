//! Checks where a new symlink leads, since programs outside the jail will follow it too.

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::io::ErrorKind;
use std::path::{Component, Path};

use skilljail_core::client::names::SKILLS_DIR;
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::system::PRIVATE_STORE;
use skilljail_core::policy::{Access, FsPolicy, Refusal};

use crate::procfs::PROC_ROOT;

/// How much of a directory outside the workspace is searched before a symlink may lead there.
const MAX_SEARCHED_ENTRIES: usize = 5000;

/// Refuses a symlink on the host that would bring unprotected names into the project.
pub fn check(policy: &FsPolicy, symlink: &CanonicalPath, target: &Path) -> Result<(), Refusal> {
    if policy.is_private(symlink) {
        return Ok(());
    }
    // No name is protected in private storage, so nothing on the host may lead there.
    if target.to_string_lossy().to_lowercase().contains(PRIVATE_STORE) {
        return Err(Refusal::SkillJail);
    }
    if may_lead_through_proc(target) {
        return Err(Refusal::RunsOutside(
            "a link that could come to lead through /proc or /dev/fd; link to a file below that directory, or use a copy",
        ));
    }
    if let Ok(real) = CanonicalPath::resolve(&symlink.with_file_name("").join(target))
        && !policy.in_workspace(&real)
        && !policy.is_private(&real)
        && policy.decide(Access::Read, &real).is_ok()
        && holds_skills(&real)
    {
        return Err(Refusal::RunsOutside(
            "a link to a folder with skills in it, which Claude Code would load",
        ));
    }
    Ok(())
}

/// A jailed process's entry in `/proc`, to which `/dev/fd` also leads, is a way into private storage.
///
/// Any name in a target can later become a symlink to `/` or `/dev`, so it is judged by its text
/// alone. `lib/fd/index.js` is harmless whatever `lib` is, since `/dev/fd` holds only numbers.
fn may_lead_through_proc(target: &Path) -> bool {
    let is_number = |name: &OsStr| name.as_encoded_bytes().iter().all(u8::is_ascii_digit);
    let is_in_proc = |name: &OsStr| {
        let entry = Path::new(PROC_ROOT).join(name).symlink_metadata();
        is_number(name) || !entry.is_err_and(|error| error.kind() == ErrorKind::NotFound)
    };
    let parts: Vec<_> = target.components().filter(|part| *part != Component::CurDir).collect();
    // The first part is looked up beside the symlink, which is never directly in `/` or in `/dev`.
    let leads_there = |(index, part): (usize, &Component)| match (
        part.as_os_str().as_encoded_bytes(),
        parts.get(index + 1),
    ) {
        (b"proc", Some(Component::Normal(name))) => is_in_proc(name),
        (b"fd", Some(Component::Normal(name))) => is_number(name),
        (name, _) => name == b"proc" || name == b"fd",
    };
    target.starts_with("/proc")
        || target.starts_with("/dev/fd")
        || parts.iter().enumerate().skip(1).any(leads_there)
}

/// The client follows a symlink out of the project to find skills, though not to find instructions.
fn holds_skills(dir: &Path) -> bool {
    let (mut queue, mut count) = (VecDeque::from([dir.to_owned()]), 0);
    while let Some(dir) = queue.pop_front().filter(|_| count < MAX_SEARCHED_ENTRIES) {
        if dir.join(SKILLS_DIR).exists() {
            return true;
        }
        for entry in std::fs::read_dir(dir).into_iter().flatten().flatten() {
            count += 1;
            queue.extend(entry.file_type().is_ok_and(|kind| kind.is_dir()).then(|| entry.path()));
        }
    }
    false
}
