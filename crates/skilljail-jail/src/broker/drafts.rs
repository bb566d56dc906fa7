//! Protected files that git has to write: accepted by their content, after the fact but before they exist.
//!
//! The writer gets a file in memory. Once it has closed that, and before its next call is
//! answered, the broker checks a copy and writes the real file itself.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::{self, AtFlags, FlockOperation, MemfdFlags, Mode, OFlags};
use rustix::io::Errno;
use skilljail_core::git::checked::Checked;
use skilljail_core::git::layout::Role;
use skilljail_core::journal::Step;
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::{Access, Kind, Refusal};

use super::history::Entry;
use super::locate::{Found, alias, entry};
use super::{Broker, Caller, Outcome};
use crate::message::Attempt;

/// Below the size at which the next jail's set-up would pass over a config.
const MAX_CONTENT_BYTES: u64 = 2 << 20;
const MAX_OPEN_DRAFTS: usize = 64;

#[derive(Default)]
pub struct Drafts {
    open: Vec<Draft>,
    /// What git removed from protected files. `git stash pop` puts it back, and so does a refusal.
    removed: HashMap<CanonicalPath, Vec<Vec<u8>>>,
}

struct Draft {
    path: CanonicalPath,
    /// The check for a file that steers git; with none, the content must come from history.
    check: Option<Checked>,
    mode: Mode,
    /// The same file as the writer's, opened separately.
    reader: OwnedFd,
}

fn read_all(path: &Path) -> Outcome<Vec<u8>> {
    let mut content = Vec::new();
    let read = File::open(path)
        .and_then(|file| file.take(MAX_CONTENT_BYTES + 1).read_to_end(&mut content));
    if read.map_err(|_| Errno::IO)? as u64 > MAX_CONTENT_BYTES {
        Err(Errno::FBIG)
    } else {
        Ok(content)
    }
}

/// The content of the regular file at `path`; empty when there is none.
fn current(path: &Path) -> Outcome<Vec<u8>> {
    match Found::at(path) {
        Ok(found) if found.kind() == Kind::File => read_all(Path::new(&found.alias())),
        Ok(_) => Err(Errno::ACCESS),
        Err(_) => Ok(Vec::new()),
    }
}

/// Writes a new file, so that no descriptor that the jail holds leads to it.
fn replace(path: &Path, content: &[u8], mode: Mode) -> Outcome<()> {
    let (parent, name) = entry(path)?;
    let _ = fs::unlinkat(&parent, name, AtFlags::empty());
    let file = fs::openat(
        &parent,
        name,
        OFlags::CREATE | OFlags::EXCL | OFlags::WRONLY | OFlags::CLOEXEC,
        mode,
    )?;
    // The caller's umask may have taken even that away.
    fs::fchmod(&file, Mode::from(fs::fstat(&file)?.st_mode & 0o777) | Mode::RUSR)?;
    File::from(file)
        .write_all(content)
        .map_err(|error| Errno::from_io_error(&error).unwrap_or(Errno::IO))
}

fn check_for(refusal: &Refusal) -> Option<Checked> {
    match refusal {
        Refusal::Git(Role::Checked(check)) => Some(*check),
        Refusal::Git(Role::Entry) => Some(Checked::Pointer),
        _ => None,
    }
}

impl Broker {
    /// Answers a refused `open` for writing with a draft, where git may need one.
    pub(super) fn draft(
        &mut self,
        caller: &Caller,
        path: &CanonicalPath,
        refusal: &Refusal,
        flags: OFlags,
        mode: Mode,
    ) -> Outcome<OwnedFd> {
        let check = check_for(refusal);
        let wanted = match check {
            // libgit2 starts a repository by making an empty config.
            Some(check) => caller.is_git() || (check == Checked::Config && !path.exists()),
            None => self.git_may_restore(caller, path, refusal, Entry::Anything),
        };
        if !wanted || self.drafts.open.len() >= MAX_OPEN_DRAFTS {
            return Err(self.refuse_access(caller, Access::Write, path, refusal));
        }
        entry(path)?;
        let mut memory = File::from(fs::memfd_create("draft", MemfdFlags::CLOEXEC)?);
        if check.is_some() && !flags.contains(OFlags::TRUNC) {
            memory.write_all(&current(path)?).map_err(|_| Errno::NOMEM)?;
        }
        let reopen = |flags| fs::open(alias(&memory), flags | OFlags::CLOEXEC, Mode::empty());
        let (writer, reader) =
            (reopen(flags & (OFlags::ACCMODE | OFlags::APPEND))?, reopen(OFlags::RDONLY)?);
        // The lock lasts until the writer's last copy is closed, which is how the broker learns of it.
        fs::flock(&writer, FlockOperation::NonBlockingLockExclusive)?;
        self.drafts.open.push(Draft { path: path.clone(), check, mode, reader });
        Ok(writer)
    }

    pub(super) fn publish_drafts(&mut self) {
        let is_closed = |draft: &mut Draft| {
            fs::flock(&draft.reader, FlockOperation::NonBlockingLockShared).is_ok()
        };
        for draft in self.drafts.open.extract_if(.., is_closed).collect::<Vec<_>>() {
            if let Err(problem) = self.publish(&draft) {
                self.refuse(
                    None,
                    Attempt::Write(draft.path.to_path_buf()),
                    &Refusal::Content(problem),
                );
            }
        }
    }

    fn publish(&mut self, draft: &Draft) -> Result<(), String> {
        let Draft { path, mode, .. } = draft;
        let content = read_all(Path::new(&alias(&draft.reader)))
            .map_err(|_| "it is larger than the limit of 2 MiB")?;
        let held_before = self.drafts.removed.get(path).map_or(&[][..], Vec::as_slice);
        match draft.check {
            Some(check) => self.vet(check, path, &content)?,
            None if held_before.contains(&content)
                || self.history.had(&self.plan.files, path, Entry::File(&content)) => {}
            None => {
                if let Some(last) = held_before.last().filter(|_| !path.exists()) {
                    let last = last.clone();
                    let _ = self.replace(path, &last, *mode);
                }
                return Err("it is protected, and git may only restore a version that was committed before the skill began".into());
            }
        }
        self.replace(path, &content, *mode).map_err(|errno| errno.to_string())
    }

    fn replace(&mut self, path: &Path, content: &[u8], mode: Mode) -> Outcome<()> {
        self.journalled(Step::Remove(path), || replace(path, content, mode))
    }

    fn vet(&self, check: Checked, path: &CanonicalPath, content: &[u8]) -> Result<(), String> {
        check.accept(
            &self.plan.files,
            &self.plan.net,
            &current(path).map_err(|errno| errno.to_string())?,
            content,
        )
    }

    /// Checks a lock that is about to replace `target`, and swaps it for a copy of what was checked.
    pub(super) fn vet_lock(
        &mut self,
        caller: &Caller,
        check: Checked,
        lock: &CanonicalPath,
        found: &Found,
        target: &CanonicalPath,
    ) -> Outcome<()> {
        let content = read_all(Path::new(&found.alias()))?;
        self.vet(check, target, &content).map_err(|problem| {
            self.refuse_access(caller, Access::Write, target, &Refusal::Content(problem))
        })?;
        caller.lend_umask();
        self.replace(lock, &content, Mode::from(found.stat.st_mode & 0o666))
    }

    /// Whether this is git checking out a protected path that the repository had before the skill began.
    pub(super) fn git_may_restore(
        &mut self,
        caller: &Caller,
        path: &CanonicalPath,
        refusal: &Refusal,
        entry: Entry,
    ) -> bool {
        matches!(refusal, Refusal::Sensitive { .. } | Refusal::RunsOutside(_))
            && self.plan.files.would_grant_write(path)
            && caller.is_git()
            && self.history.had(&self.plan.files, path, entry)
    }

    pub(super) fn git_may_remove(
        &mut self,
        caller: &Caller,
        path: &CanonicalPath,
        refusal: &Refusal,
        found: &Found,
    ) -> bool {
        match check_for(refusal) {
            // Without its config the workspace's own repository could be given another remote.
            Some(Checked::Config) => {
                !path.is_within(self.plan.files.git_directory())
                    || self.vet(Checked::Config, path, b"").is_ok()
            }
            Some(Checked::Pointer) => {
                self.history.before_removing_pointer(path);
                true
            }
            // Without this, git would look for a config beside it, and none can be made there.
            Some(_) => true,
            None if !self.git_may_restore(caller, path, refusal, Entry::Anything) => false,
            None if found.kind() != Kind::File => true,
            // A secret goes only if history can bring that very content back.
            None if self.plan.files.decide(Access::Read, path).is_err() => {
                current(path).is_ok_and(|content| {
                    self.history.had(&self.plan.files, path, Entry::File(&content))
                })
            }
            None => current(path).is_ok_and(|content| {
                let versions = self.drafts.removed.entry(path.clone()).or_default();
                versions.retain(|version| *version != content);
                versions.push(content);
                true
            }),
        }
    }
}
