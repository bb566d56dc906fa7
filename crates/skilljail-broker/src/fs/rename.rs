//! `rename`, which must not carry anything into or out of protection.

use rustix::fs::{self, RenameFlags};
use rustix::io::Errno;
use skilljail_core::git::layout::Role;
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::{FileKind, Refusal};

use super::access::AccessControl;
use super::calls::FileCalls;
use super::inert::{self, is_packages_own};
use super::protected::checkout::require_no_undone_update;
use super::protected::content::{is_staged, read_content};
use super::protected::{bare_repository, git_files};
use crate::caller::Caller;
use crate::path_fd::{PathFd, open_parent};
use crate::protocol::Change;
use crate::reply::SyscallResult;
use crate::resolve::ends_in_dots;
use crate::syscall::PathArg;

/// A larger directory is not checked as a whole. It gets `EXDEV`, and `mv` falls back to copying it.
const MAX_MOVED_ENTRIES: usize = 500_000;

impl FileCalls {
    pub fn rename(
        &mut self,
        caller: &Caller,
        from: &PathArg,
        to: &PathArg,
        flags: RenameFlags,
    ) -> SyscallResult<()> {
        if !(RenameFlags::NOREPLACE | RenameFlags::EXCHANGE).contains(flags) {
            return Err(Errno::INVAL);
        }
        let (access, pending) = (&mut self.access, &mut self.protected.pending);
        let exchange = flags.contains(RenameFlags::EXCHANGE);
        let source = inert::existing(access, access.resolver(caller).entry(from)?);
        let target = access.resolver(caller).entry(to)?;
        // `RENAME_NOREPLACE` is ignored for a pending file. `mv` tries that flag first, and after
        // `EEXIST` it would give up at an `lstat` of the source, which is not brokered.
        if source.file.is_err()
            && !exchange
            && let Some(result) = pending.rename(access, caller, &source.path, &target.path)
        {
            return result;
        }
        let moved = source.file?;
        if ends_in_dots(from) || ends_in_dots(to) {
            return Err(Errno::BUSY);
        }
        if target.must_be_dir && moved.kind() != FileKind::Folder {
            return Err(Errno::NOTDIR);
        }
        if target.file.is_ok() && flags.contains(RenameFlags::NOREPLACE) {
            return Err(Errno::EXIST);
        }
        if access.policy().is_private(&source.path) != access.policy().is_private(&target.path) {
            return Err(Errno::XDEV);
        }
        let is_plain_file = moved.kind() == FileKind::File && !exchange;
        let is_own_file = is_plain_file && access.check_write(&source.path, FileKind::File).is_ok();
        let target = if is_own_file { inert::for_new_file(access, target)? } else { target };
        let (from, to) = (&source.path, &target.path);
        let verdict = access.check_write(to, FileKind::File);
        if let (Ok(()), Ok(replaced), true) = (&verdict, &target.file, is_own_file) {
            access.defer_for_backup(to, replaced, Change::Remove)?;
        }
        if let Err(Refusal::Git(Role::Checked(check))) = verdict
            && is_plain_file
        {
            // git replaces one of its control files by renaming a lock file over it.
            access.require_write(caller, from, FileKind::File)?;
            access.require_read(caller, from, &moved)?;
            git_files::validate_lock_file(access, caller, check, from, &moved, to)?;
        } else if let Err(refusal) = &verdict
            && is_own_file
            && bare_repository::may_create_entry(access, to, refusal)
        {
            access.require_read(caller, from, &moved)?;
        } else if let Err(refusal) = verdict
            && is_own_file
            && is_staged(access, to, &refusal, true)
            && access.check_read(from, &moved).is_ok()
            && let Ok(content) = read_content(&moved.fd)
        {
            pending.rename_over(access, caller, to, &refusal, &content, moved.permissions())?;
            return access.unlink(from, false);
        } else {
            self.require_movable(caller, from, &moved, to)?;
            if is_plain_file {
                require_no_undone_update(&self.access, caller, &moved, to)?;
            }
            if exchange {
                self.require_movable(caller, to, &target.file?, from)?;
            }
        }
        let (old_parent, old_name) = open_parent(from)?;
        let (new_parent, new_name) = open_parent(to)?;
        if !is_plain_file {
            self.access.policy().forget_package_imports();
        }
        let change = Change::Move { from: from.to_path_buf(), to: to.to_path_buf(), exchange };
        self.access
            .change(change, || fs::renameat_with(old_parent, old_name, new_parent, new_name, flags))
    }

    fn require_movable(
        &mut self,
        caller: &Caller,
        from: &CanonicalPath,
        moved: &PathFd,
        to: &CanonicalPath,
    ) -> SyscallResult<()> {
        let access = &mut self.access;
        if let Err(refusal) = access.check_write(from, moved.kind())
            && !is_packages_own(access.policy(), from, &refusal)
        {
            return Err(access.deny_write(caller, from, &refusal));
        }
        access.require_write(caller, to, moved.kind())?;
        self.pins.require_no_link_onto_pin(access, caller, from, to)?;
        if moved.kind() != FileKind::Folder || access.policy().is_private(from) {
            return Ok(());
        }
        // A repository that was put together under another name has had none of its files checked.
        // A submodule's has a relative path to its checkout.
        let is_fixed = |path| matches!(access.policy().git_role(path), Role::Entry | Role::Folder);
        if is_fixed(from) || is_fixed(to) {
            return Err(access.deny_write(caller, to, &Refusal::Git(Role::Entry)));
        }
        if let Some(source) = access.policy().references().source_in(from) {
            let refusal =
                Refusal::RunsOutside("protected, and would refer to other files if it were moved");
            return Err(access.deny_write(caller, source, &refusal));
        }
        require_tree_movable(access, caller, from, to)
    }
}

/// Checks each entry below a directory, under both its old path and its new one.
fn require_tree_movable(
    access: &AccessControl,
    caller: &Caller,
    from: &CanonicalPath,
    to: &CanonicalPath,
) -> SyscallResult<()> {
    let policy = access.policy();
    let stays_in_package = policy.package_dir(to).is_some();
    let (mut dirs, mut count) = (vec![(from.clone(), to.clone())], 0);
    while let Some((old_dir, new_dir)) = dirs.pop() {
        for entry in std::fs::read_dir(&old_dir).map_err(|_| Errno::XDEV)? {
            count += 1;
            let entry = entry.ok().filter(|_| count <= MAX_MOVED_ENTRIES).ok_or(Errno::XDEV)?;
            let kind = match entry.file_type().map_err(|_| Errno::XDEV)? {
                file_type if file_type.is_dir() => FileKind::Folder,
                file_type if file_type.is_file() => FileKind::File,
                _ => FileKind::Special,
            };
            let [old, new] = [&old_dir, &new_dir].map(|dir| dir.child(entry.file_name()));
            match [&old, &new].map(|path| access.decide_write(path, kind)) {
                [Ok(()), Ok(())] => {}
                // Protection that goes with the name holds just as well at the new path.
                [
                    Err(before @ (Refusal::Sensitive { by_name: true, .. } | Refusal::Git(_))),
                    Err(after),
                ] if before == after
                    && is_packages_own(policy, &old, &before)
                        == is_packages_own(policy, &new, &after) => {}
                // What a package's own instruction files import moves along with them.
                [Err(before), Ok(())]
                    if stays_in_package && is_packages_own(policy, &old, &before) => {}
                [Err(refusal), _] => return Err(access.deny_write(caller, &old, &refusal)),
                [_, Err(refusal)] => return Err(access.deny_write(caller, &new, &refusal)),
            }
            dirs.extend((kind == FileKind::Folder).then_some((old, new)));
        }
    }
    Ok(())
}
