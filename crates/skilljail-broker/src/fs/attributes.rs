//! `chmod`, `chown`, `utimensat` and `truncate`. Landlock governs none of the first three.

use rustix::fs::{self, AtFlags, CWD, Gid, Mode, OFlags, Uid};
use rustix::io::Errno;
use skilljail_core::git::layout::Role;
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::{FileKind, Refusal};

use super::access::AccessControl;
use super::calls::FileCalls;
use super::inert;
use super::protected::content::{current_content, propose};
use crate::caller::Caller;
use crate::path_fd::PathFd;
use crate::protocol::{Change, Unsupported};
use crate::reply::SyscallResult;
use crate::syscall::{Attribute, PathArg};

impl FileCalls {
    pub fn set_attribute(
        &mut self,
        caller: &Caller,
        at: &PathArg,
        follow: bool,
        mut attribute: Attribute,
    ) -> SyscallResult<()> {
        let access = &mut self.access;
        let resolved = inert::existing(access, access.resolver(caller).file(at, follow)?);
        let path = &resolved.path;
        // On the host, such a file would run with the user's rights. A directory only passes its group on.
        if let Attribute::Mode(mode) = &mut attribute
            && mode.intersects(Mode::SUID | Mode::SGID)
            && !resolved.file.as_ref().is_ok_and(|file| file.kind() == FileKind::Folder)
        {
            mode.remove(Mode::SUID | Mode::SGID);
            if resolved.file.is_ok() {
                access.supervisor.report_unsupported(Unsupported::SetIdBit);
            }
        }
        if let Attribute::Mode(mode) = attribute
            && !resolved.is_pathless
            && self.protected.pending.chmod(access, path, mode)
        {
            return Ok(());
        }
        let file = resolved.file?;
        if resolved.is_pathless {
            // A deleted file is nobody's, but a file that was passed in from outside is the user's.
            let is_allowed = file.stat.st_nlink == 0 && !matches!(attribute, Attribute::Size(_));
            return if is_allowed { apply(&file, attribute) } else { Err(Errno::PERM) };
        }
        if let Err(refusal) = check(access, path, &file, &attribute) {
            if access.policy().is_proposable(path, &refusal) && is_no_op(&file, &attribute) {
                return Ok(());
            }
            // pnpm sets the mode of each program again, and those are hard links into its store.
            if matches!(attribute, Attribute::Mode(_))
                && is_no_op(&file, &attribute)
                && access.decide_write(path, FileKind::File).is_ok()
            {
                return Ok(());
            }
            if let (Attribute::Mode(mode), Ok(content)) = (&attribute, current_content(path))
                && (*mode ^ file.permissions()).contains(Mode::XUSR)
            {
                propose(access, path, &refusal, Some(&content), *mode);
            }
            return Err(access.deny_write(caller, path, &refusal));
        }
        let change = match attribute {
            Attribute::Size(_) => Change::Write,
            // Undo must save the content now, while it can still be read.
            Attribute::Mode(mode) if !mode.contains(Mode::RUSR) => Change::Write,
            _ => Change::Touch,
        };
        access.defer_for_backup(path, &file, change)?;
        access.change(change(path.to_path_buf()), || apply(&file, attribute))
    }
}

fn check(
    access: &mut AccessControl,
    path: &CanonicalPath,
    file: &PathFd,
    attribute: &Attribute,
) -> Result<(), Refusal> {
    let verdict = match (attribute, file.kind()) {
        // A directory that cannot be listed would hide from the next jail what that must protect.
        (Attribute::Mode(mode), FileKind::Folder) if !mode.contains(Mode::RUSR | Mode::XUSR) => {
            access.check_write(path, FileKind::Special)
        }
        (_, FileKind::Folder) => access.check_write(path, FileKind::Folder),
        (Attribute::Times(_), _) => access.check_write(path, FileKind::File),
        _ => access.check_modify(path, file),
    };
    match (verdict, attribute) {
        // `cp -a` sets the times of each copy, and git runs nothing because of a file's times.
        (Err(Refusal::Git(_)), Attribute::Times(_)) => Ok(()),
        // `git init` flips a mode bit of its config, to learn whether the file system keeps modes.
        (Err(Refusal::Git(Role::Checked(_))), Attribute::Mode(mode))
            if mode.contains(Mode::RUSR) && !mode.contains(Mode::WOTH) =>
        {
            Ok(())
        }
        (verdict, _) => verdict,
    }
}

/// New times count as no change. They are not set, since the client reloads a file whose mtime moves.
fn is_no_op(file: &PathFd, attribute: &Attribute) -> bool {
    let is_kept = |id: u32, now: u32| id == u32::MAX || id == now;
    match *attribute {
        Attribute::Times(_) => true,
        Attribute::Mode(mode) => mode.bits() == file.stat.st_mode & 0o7777,
        Attribute::Size(size) => size == file.stat.st_size as u64,
        Attribute::Owner(uid, gid) => {
            is_kept(uid, file.stat.st_uid) && is_kept(gid, file.stat.st_gid)
        }
    }
}

fn apply(file: &PathFd, attribute: Attribute) -> SyscallResult<()> {
    match attribute {
        Attribute::Mode(_) if file.file_type().is_symlink() => Err(Errno::OPNOTSUPP),
        Attribute::Mode(mode) => fs::chmod(file.magic_link(), mode),
        Attribute::Times(times) => fs::utimensat(CWD, file.magic_link(), &times, AtFlags::empty()),
        Attribute::Size(_) if file.kind() != FileKind::File => Err(Errno::INVAL),
        Attribute::Size(size) => {
            let flags = OFlags::WRONLY | OFlags::CLOEXEC;
            fs::ftruncate(fs::open(file.magic_link(), flags, Mode::empty())?, size)
        }
        Attribute::Owner(uid, gid) => {
            let given = |id: u32| (id != u32::MAX).then_some(id);
            let (uid, gid) = (given(uid).map(Uid::from_raw), given(gid).map(Gid::from_raw));
            match fs::chownat(&file.fd, "", uid, gid, AtFlags::EMPTY_PATH) {
                // The broker has no `CAP_CHOWN`. A `tar` that runs as root would take that for a failure.
                Err(Errno::INVAL | Errno::PERM) if rustix::process::geteuid().is_root() => Ok(()),
                // The id is not mapped in the jail's user namespace.
                Err(Errno::INVAL) => Err(Errno::PERM),
                other => other,
            }
        }
    }
}
