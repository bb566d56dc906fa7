//! Makes `chdir`, `execve` and `O_PATH` work in the `/tmp` of a jail that has no mount namespace.
//!
//! No broker can make those syscalls for another process, so the kernel must find the name in the
//! host's `/tmp`. For the length of the syscall, a symlink stands there that leads through one of
//! the caller's own descriptors. For every other process it dangles. The broker may not write to
//! the host's `/tmp`, so its parent process creates and removes the symlinks.

use std::ffi::OsString;
use std::path::Path;
use std::sync::Mutex;

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use skilljail_core::mutex::lock_ignoring_poison as lock;
use skilljail_core::policy::Refusal;
use skilljail_core::policy::system::TMP;

use crate::caller::Caller;
use crate::fs::AccessControl;
use crate::path_fd::{inode_of, open_no_symlinks};
use crate::protocol::{Attempt, TMP_FD, TmpSymlink};
use crate::reply::SyscallResult;
use crate::resolve::Process;

const MAX_SYMLINKS: usize = 256;
const NAME_TAKEN: &str =
    "the host's /tmp has this name too, so this jail cannot enter or run it; use another";

/// The name of each symlink, with the thread whose syscall needs it.
#[derive(Default)]
pub struct TmpSymlinks(Mutex<Vec<(u32, OsString)>>);

impl TmpSymlinks {
    /// Lets the kernel find `path`, which the view has redirected, for this one syscall.
    pub fn create(
        &self,
        access: &AccessControl,
        caller: &Caller,
        path: &Path,
    ) -> SyscallResult<()> {
        let name = path.strip_prefix(TMP).ok().and_then(|rest| rest.iter().next());
        let Some((view, name)) = access.config.isolation.host_view.as_ref().zip(name) else {
            return Ok(());
        };
        let tmp = open_no_symlinks(&view.private_dirs.tmp, OFlags::DIRECTORY, Mode::empty())?;
        if caller.open_path_fd(TMP_FD).is_ok_and(|held| inode_of(&held) != inode_of(&tmp)) {
            return Err(Errno::BUSY);
        }
        caller.set_fd(TMP_FD, &tmp, true)?;
        let oldest = Some(lock(&self.0)).filter(|it| it.len() >= MAX_SYMLINKS).map(|it| it[0].0);
        if oldest.is_some() {
            self.remove(access, oldest);
        }
        if !view.request(&TmpSymlink::Create(name.into())) {
            let attempt = Attempt::Read(Path::new(TMP).join(name));
            return Err(access.deny(None, attempt, &Refusal::Content(NAME_TAKEN.into())));
        }
        lock(&self.0).push((caller.tid, name.into()));
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        lock(&self.0).is_empty()
    }

    /// Removes the symlinks of one thread, whose syscall must have ended, or with `None` all of them.
    pub fn remove(&self, access: &AccessControl, tid: Option<u32>) {
        let Some(view) = &access.config.isolation.host_view else { return };
        let mut symlinks = lock(&self.0);
        let ended = symlinks.extract_if(.., |(owner, _)| tid.is_none_or(|tid| tid == *owner));
        for (_, name) in ended.collect::<Vec<_>>() {
            if symlinks.iter().all(|(_, needed)| *needed != name) {
                view.request(&TmpSymlink::Remove(name));
            }
        }
    }
}
