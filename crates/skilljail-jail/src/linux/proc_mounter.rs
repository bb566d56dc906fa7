//! A short-lived process that mounts the native jail's `/proc`, and then unmounts the host's root.
//!
//! Only init, inside the PID namespace, can create that procfs, and the kernel lets it only while the
//! host's `/proc` is still mounted. But init is born under the monitor's Landlock rules, which forbid
//! attaching and unmounting. So this process is forked before those rules, and does both for it.

use std::os::fd::{AsFd, BorrowedFd};

use rustix::process::{Pid, WaitOptions, waitpid};
use skilljail_sys::{self as sys, Channel, Fork};

use super::rootfs;
use crate::error::{During, JailError, Step, await_ready, exit_code, send_ready};

pub struct ProcMounter {
    pid: Pid,
    channel: Channel,
}

impl ProcMounter {
    pub fn spawn() -> Result<Self, JailError> {
        let (channel, from_init) = Channel::pair().during(Step::MountProc)?;
        let pid = sys::fork(Fork::Plain, move || exit_code(serve(&from_init), &from_init));
        Ok(Self { pid: pid.during(Step::MountProc)?, channel })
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

    /// To be called in the monitor, once init has been forked.
    pub fn wait(self) {
        // If init fails first, the mounter must see the channel's end.
        drop(self.channel);
        let _ = rustix::io::retry_on_intr(|| waitpid(Some(self.pid), WaitOptions::empty()));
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
