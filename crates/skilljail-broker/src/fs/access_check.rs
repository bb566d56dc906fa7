//! `access`, which must agree with `open`. libgit2, for one, passes over a config that `access` calls
//! unreadable, and fails on one that only `open` refuses.

use skilljail_core::policy::{Access, FileKind};

use super::calls::FileCalls;
use super::protected::committed;
use super::protected::content::is_staged;
use super::stand_in;
use crate::caller::Caller;
use crate::reply::SyscallResult;
use crate::resolve::Resolved;
use crate::syscall::PathArg;

impl FileCalls {
    /// Fails if the policy would refuse an `open` with this `R_OK` and `W_OK`. The rest of the answer,
    /// such as whether the file exists, is the kernel's.
    pub fn check_access(
        &mut self,
        caller: &Caller,
        at: &PathArg,
        follow: bool,
        mode: u32,
    ) -> SyscallResult<()> {
        let [reads, writes] = [libc::R_OK, libc::W_OK].map(|bit| mode & bit as u32 != 0);
        let access = &mut self.access;
        let resolved = (reads || writes).then(|| access.resolver(caller).file(at, follow));
        let Some(Ok(Resolved { path, file: Ok(file), descriptor: None, .. })) = resolved else {
            return Ok(());
        };
        if !access.config.shows_host(&path) || file.kind() == FileKind::Special {
            return Ok(());
        }
        let is_file = file.kind() == FileKind::File;
        if reads
            && let Err(refusal) = access.check_read(&path, &file)
            && !(is_file && stand_in::is_given(access, caller, &path))
            && !(is_file && committed::content(access, caller, &path, &file, &refusal).is_some())
        {
            return Err(access.deny_access(caller, Access::Read, &path, &refusal));
        }
        // A read-only mount answers for itself, and git's writes are staged.
        if writes
            && is_file
            && access.config.region_of(&path).is_some_and(|region| region.writable)
            && let Err(refusal) = access.check_modify(&path, &file)
            && !is_staged(access, &path, &refusal, true)
            && !caller.is_git()
        {
            return Err(access.deny_write(caller, &path, &refusal));
        }
        Ok(())
    }
}
