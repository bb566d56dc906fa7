//! `mkdir`, `symlink`, `mknod`, `unlink` and `rmdir`.

use std::path::PathBuf;

use rustix::fs::{self, FileType};
use rustix::io::Errno;
use skilljail_core::classes::Class;
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::{FileKind, Refusal};

use super::calls::FileCalls;
use super::protected::{bare_repository, git_files};
use super::{inert, symlink_target};
use crate::caller::Caller;
use crate::path_fd::{kind_of, open_parent};
use crate::protocol::Change;
use crate::reply::SyscallResult;
use crate::resolve::ends_in_dots;
use crate::syscall::{NewEntry, PathArg};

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
                symlink_target::check(access.policy(), path, target)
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
        access.create(caller, path, || match entry {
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
