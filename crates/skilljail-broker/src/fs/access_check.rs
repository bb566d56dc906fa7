//! `access`, which must agree with `open`. libgit2, for one, passes over a config that `access` calls
//! unreadable, and fails on one that only `open` refuses.

use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::{Access, FileKind};

use super::calls::FileCalls;
use super::protected::committed;
use super::protected::content::is_staged;
use super::stand_in;
use crate::caller::Caller;
use crate::path_fd::PathFd;
use crate::reply::SyscallResult;
use crate::resolve::Resolved;
use crate::syscall::PathArg;

impl FileCalls {
    /// Fails if `mode` has `R_OK`, and the policy would refuse an `open` for reading. The rest of the
    /// answer, such as whether the file exists, is the kernel's.
    pub fn check_read_access(
        &self,
        caller: &Caller,
        at: &PathArg,
        follow: bool,
        mode: u32,
    ) -> SyscallResult<()> {
        let (access, reads) = (&self.access, mode & libc::R_OK as u32 != 0);
        if reads
            && let Some((path, file)) = self.host_file(caller, at, follow)
            && let Err(refusal) = access.check_read(&path, &file)
        {
            let has_copy = || committed::content(access, caller, &path, &file, &refusal).is_some();
            let has_substitute = file.kind() == FileKind::File
                && (stand_in::is_given(access, caller, &path) || has_copy());
            if !has_substitute {
                return Err(access.deny_access(caller, Access::Read, &path, &refusal));
            }
        }
        Ok(())
    }

    /// As [`Self::check_read_access`], for `W_OK`.
    pub fn check_write_access(
        &mut self,
        caller: &Caller,
        at: &PathArg,
        follow: bool,
    ) -> SyscallResult<()> {
        let Some((path, file)) = self.host_file(caller, at, follow) else { return Ok(()) };
        let access = &mut self.access;
        // A read-only mount answers for itself, and git's writes are staged.
        if file.kind() == FileKind::File
            && access.config.region_of(&path).is_some_and(|region| region.writable)
            && let Err(refusal) = access.check_modify(&path, &file)
            && !is_staged(access, &path, &refusal, true)
            && !caller.is_git()
        {
            return Err(access.deny_write(caller, &path, &refusal));
        }
        Ok(())
    }

    /// The regular file or directory at `at`, if it is one of the host's.
    fn host_file(
        &self,
        caller: &Caller,
        at: &PathArg,
        follow: bool,
    ) -> Option<(CanonicalPath, PathFd)> {
        let resolved = self.access.resolver(caller).file(at, follow);
        let Ok(Resolved { path, file: Ok(file), descriptor: None, .. }) = resolved else {
            return None;
        };
        let is_hosts = self.access.config.shows_host(&path) && file.kind() != FileKind::Special;
        is_hosts.then_some((path, file))
    }
}
