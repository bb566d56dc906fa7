//! Answers `stat` and its like, in a jail with no mount namespace, as the mounts would have.
//!
//! A path outside the view gives `ENOENT`, so that programs pass over optional settings, and `/tmp`
//! is the jail's own. Opens and changes cannot get round this. A `stat` can, by racing the check,
//! and so learn that a file exists.

use rustix::io::Errno;
use skilljail_core::policy::Access;

use super::tmp_symlinks::TmpSymlinks;
use crate::caller::Caller;
use crate::fs::{AccessControl, answer_lookup};
use crate::protocol::Attempt;
use crate::reply::{Reply, SyscallResult};
use crate::syscall::{Lookup, PathArg};

#[derive(Default)]
pub struct MountEmulation {
    pub symlinks: TmpSymlinks,
}

impl MountEmulation {
    pub fn stat(
        &self,
        access: &AccessControl,
        caller: &Caller,
        at: &PathArg,
        lookup: Lookup,
    ) -> SyscallResult {
        let config = &access.config;
        let resolved = access.resolver(caller).file(at, lookup.follows_symlink());
        let (Some(view), Ok(resolved)) = (&config.isolation.host_view, resolved) else {
            return Ok(Reply::Continue);
        };
        let path = &resolved.path;
        if resolved.descriptor.is_none() && view.hides(path) {
            if let Err(refusal) = config.files.decide(Access::Read, path) {
                access.deny(Some(caller), Attempt::Look(path.to_path_buf()), &refusal);
            }
            return Err(Errno::NOENT);
        }
        let Some(redirected) = resolved.redirected else {
            // pip, for one, calls `access(W_OK)` before it decides where to install.
            let is_read_only = config.region_of(path).is_some_and(|region| !region.writable)
                && !config.files.is_private(path);
            let is_refused = lookup.tests_write_access() && is_read_only && resolved.file.is_ok();
            return if is_refused { Err(Errno::ROFS) } else { Ok(Reply::Continue) };
        };
        let file = resolved.file?;
        if let Lookup::ByKernel { .. } = lookup {
            self.symlinks.create(access, caller, &redirected)?;
        }
        answer_lookup(caller, &file, lookup)
    }
}
