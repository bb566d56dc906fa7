//! `link`. Rules go by path, so a file's second name must not get round the rules for its first.

use rustix::fs::{self, AtFlags, CWD};
use rustix::io::Errno;
use skilljail_core::policy::FileKind;

use super::calls::FileCalls;
use super::inert;
use crate::caller::Caller;
use crate::path_fd::open_parent;
use crate::protocol::Change;
use crate::reply::SyscallResult;
use crate::syscall::PathArg;

impl FileCalls {
    pub fn link(
        &mut self,
        caller: &Caller,
        from: &PathArg,
        to: &PathArg,
        follow: bool,
    ) -> SyscallResult<()> {
        let access = &mut self.access;
        let source = inert::existing(access, access.resolver(caller).file(from, follow)?);
        let mut target = inert::existing(access, access.resolver(caller).entry(to)?);
        let (from, file) = (&source.path, source.file?);
        if target.file.is_ok() {
            return Err(Errno::EXIST);
        }
        let is_private = |path| access.policy().is_private(path);
        if source.is_pathless || is_private(from) != is_private(&target.path) {
            return Err(Errno::XDEV);
        }
        access.require_read(caller, from, &file)?;
        // On `EXDEV`, callers copy the file instead.
        access.check_write(from, file.kind()).map_err(|_| Errno::XDEV)?;
        if file.kind() == FileKind::File {
            target = inert::for_new_file(access, target)?;
        }
        let to = &target.path;
        access.require_write(caller, to, file.kind())?;
        self.pins.require_no_link_onto_pin(access, caller, from, to)?;
        let (parent, name) = open_parent(to)?;
        access.change(Change::Link { from: from.to_path_buf(), to: to.to_path_buf() }, || {
            fs::linkat(CWD, file.magic_link(), parent, name, AtFlags::SYMLINK_FOLLOW)
        })?;
        access.note_hard_link(&file, to);
        Ok(())
    }
}
