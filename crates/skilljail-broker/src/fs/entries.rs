//! `mkdir`, `symlink`, `mknod`, `unlink` and `rmdir`.

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};

use rustix::fs::{self, FileType};
use rustix::io::Errno;
use skilljail_core::classes::Class;
use skilljail_core::client::names::SKILLS_DIR;
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::system::PRIVATE_STORE;
use skilljail_core::policy::{Access, FileKind, FsPolicy, Refusal};

use super::calls::FileCalls;
use super::inert;
use super::protected::{bare_repository, git_files};
use crate::caller::Caller;
use crate::path_fd::{kind_of, open_parent};
use crate::procfs::PROC_ROOT;
use crate::protocol::Change;
use crate::reply::SyscallResult;
use crate::resolve::ends_in_dots;
use crate::syscall::{NewEntry, PathArg};

/// How much of a directory outside the workspace is searched before a symlink may lead there.
const MAX_SEARCHED_ENTRIES: usize = 5000;

impl FileCalls {
    pub fn create_entry(
        &mut self,
        caller: &Caller,
        at: &PathArg,
        entry: &NewEntry,
        mkdir_operands: &[PathBuf],
    ) -> SyscallResult<()> {
        let Self { access, protected, .. } = self;
        let resolved = access.resolver(caller).entry(at)?;
        let path = &resolved.path;
        match resolved.file {
            Err(Errno::NOENT) => {}
            Err(errno) if !resolved.must_be_dir => return Err(errno),
            _ => return Err(Errno::EXIST),
        }
        let kind = match entry {
            NewEntry::Dir(_) => FileKind::Folder,
            NewEntry::Node(node @ (FileType::RegularFile | FileType::Fifo), _) => kind_of(*node),
            NewEntry::Node(..) => return Err(Errno::PERM),
            NewEntry::Symlink(target) => {
                check_symlink_target(access.policy(), path, target)
                    .map_err(|refusal| access.deny_write(caller, path, &refusal))?;
                FileKind::Special
            }
        };
        if let Err(refusal) = access.check_write(path, kind)
            && !protected.git_may_create(access, caller, path, &refusal, entry)
            && !(kind == FileKind::Folder
                && bare_repository::may_create_entry(access, path, &refusal))
        {
            // `mkdir -p` fails at the first directory that is out of view, but needs only the last.
            let operand = mkdir_operands.iter().find(|operand| operand.starts_with(path));
            let is_on_the_way =
                refusal == Refusal::NotGranted || refusal.class() == Some(Class::AgentConfig);
            let operand = operand.filter(|_| is_on_the_way && caller.program_name() == "mkdir");
            // The last may be in a sensitive class, although the first is not.
            let own = operand.map(|it| access.check_write(&CanonicalPath::assume(it), kind));
            let refusal =
                own.and_then(Result::err).filter(|it| it.class().is_some()).unwrap_or(refusal);
            return Err(access.deny_write(caller, operand.map_or(&**path, |it| it), &refusal));
        }
        if let NewEntry::Symlink(_) = entry {
            self.pins.require_unpinned(access, caller, path)?;
        }
        let (parent, name) = open_parent(path)?;
        caller.adopt_umask();
        access.change(Change::Touch(path.to_path_buf()), || match entry {
            NewEntry::Dir(mode) => fs::mkdirat(parent, name, *mode),
            NewEntry::Symlink(target) => fs::symlinkat(target, parent, name),
            NewEntry::Node(node, mode) => fs::mknodat(parent, name, *node, *mode, 0),
        })?;
        if let NewEntry::Node(..) = entry {
            self.ipc_files.add(access.policy(), path);
        }
        Ok(())
    }

    pub fn remove(&mut self, caller: &Caller, at: &PathArg, is_dir: bool) -> SyscallResult<()> {
        let Self { access, protected, .. } = self;
        let resolved = inert::existing(access, access.resolver(caller).entry(at)?);
        let (path, file) = (&resolved.path, resolved.file?);
        let kind = match (is_dir, file.kind() == FileKind::Folder) {
            (true, false) => return Err(Errno::NOTDIR),
            (false, true) => return Err(Errno::ISDIR),
            _ if ends_in_dots(at) => return Err(Errno::INVAL),
            (true, true) => FileKind::Folder,
            (false, false) => FileKind::File,
        };
        let Err(refusal) = access.check_write(path, kind) else {
            access.defer_for_backup(path, &file, Change::Remove)?;
            return access.unlink(path, is_dir);
        };
        let is_allowed = git_files::may_remove(access, path, &refusal).unwrap_or_else(|| {
            // `rmdir` takes only an empty directory, which protects nothing.
            (is_dir && access.policy().is_proposable(path, &refusal))
                || bare_repository::may_remove_entry(access, path, &refusal)
                || inert::is_packages_own(access.policy(), path, &refusal)
                || protected.checkouts.may_remove(access, caller, path, &refusal, &file)
        });
        if is_allowed {
            access.unlink(path, is_dir)
        } else if file.kind() == FileKind::File
            && protected.pending.defer_removal(access, caller, path, &refusal)
        {
            Ok(())
        } else {
            Err(access.deny_write(caller, path, &refusal))
        }
    }
}

/// Refuses a symlink on the host that would bring unprotected names into the project.
fn check_symlink_target(
    policy: &FsPolicy,
    symlink: &CanonicalPath,
    target: &Path,
) -> Result<(), Refusal> {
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
