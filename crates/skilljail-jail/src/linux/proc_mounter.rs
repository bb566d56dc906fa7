//! A short-lived process that mounts the native jail's `/proc`, and then unmounts the host's root.
//!
//! Only init, inside the PID namespace, can create that procfs, and the kernel lets it only while the
//! host's `/proc` is still mounted. But init is born under the monitor's Landlock rules, which forbid
//! attaching and unmounting. So this process is forked before those rules, and does both for it.

use std::os::fd::{AsFd, BorrowedFd};

use rustix::process::Pid;
use skilljail_sys::{self as sys, Channel, Fork};

use super::rootfs;
use crate::error::{During, JailError, Step};
use crate::launch::reap;
use crate::readiness::{await_ready, exit_code, send_ready};

/// Dropping it waits for the process. Its channel is closed first, so it ends even if init never asks.
pub struct ProcMounter {
    channel: Channel,
    _process: Child,
}

impl ProcMounter {
    pub fn spawn() -> Result<Self, JailError> {
        let (channel, from_init) = Channel::pair().during(Step::MountProc)?;
        let pid = sys::fork(Fork::Plain, move || exit_code(serve(&from_init), &from_init));
        Ok(Self { channel, _process: Child(pid.during(Step::MountProc)?) })
    }

    /// The descriptor that init must keep open for the next method.
    pub fn as_fd(&self) -> BorrowedFd<'_> {
        self.channel.as_fd()
    }

    /// To be called in init. When it returns, no mount of the host's is left but the granted ones.
    pub fn mount_proc_and_drop_host_root(&self) -> Result<(), JailError> {
        let procfs = rootfs::new_procfs()?;
        self.channel.send(&(), &[procfs.as_fd()]).during(Step::MountProc)?;
        await_ready(&self.channel).map(drop)
    }
}

/// Waits for its process when it is dropped.
struct Child(Pid);

impl Drop for Child {
    fn drop(&mut self) {
        reap(self.0);
    }
}

fn serve(init: &Channel) -> Result<(), JailError> {
    sys::close_all_but(&[init.as_fd()]).during(Step::MountProc)?;
    let request = init.receive::<()>().during(Step::MountProc)?;
    let procfs = request.and_then(|((), mut attached)| attached.pop());
    rootfs::attach_procfs(&procfs.ok_or("init has gone").during(Step::MountProc)?)?;
    rootfs::drop_host_root()?;
    send_ready(init, &[]).during(Step::MountProc)
}
