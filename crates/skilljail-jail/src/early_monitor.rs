//! A native jail's monitor that is forked before the policy is known.
//!
//! It creates the namespaces on another core while its supervisor authorizes the command, which
//! takes about as long. Until it has been sent a [`LaunchSpec`], it has started nothing.

use std::os::fd::AsFd;

use skilljail_sys::Channel;

use crate::forked::Forked;
use crate::launch::{LaunchSpec, send_spec};

/// Dropping it ends the process.
pub struct EarlyMonitor(Option<Forked>);

impl EarlyMonitor {
    /// It must be called on the main thread before the process has a second one. After any failure,
    /// [`Jail::launch`](crate::Jail::launch) forks a monitor itself, and reports what is wrong.
    #[cfg(target_os = "linux")]
    pub fn fork() -> Option<Self> {
        let forked =
            Forked::new(Channel::pair().ok()?, None, crate::backend::native::launch_early).ok()?;
        let (monitor, early) = (forked.pid, Self(Some(forked)));
        move_to_another_core(monitor).ok().map(|()| early)
    }

    #[cfg(not(target_os = "linux"))]
    pub fn fork() -> Option<Self> {
        None
    }

    /// Sends the monitor its jail to build. `None` if a monitor must be forked afresh: an AppArmor profile is
    /// requested before the namespaces exist, and a path that is not UTF-8 cannot be sent.
    pub(crate) fn assign(mut self, spec: &LaunchSpec, changes: Option<&Channel>) -> Option<Forked> {
        let can_build = spec.backend.is_native() && spec.apparmor_profile.is_none();
        let changes = changes.map(AsFd::as_fd);
        self.0.take_if(|forked| can_build && send_spec(&forked.requests, spec, changes).is_ok())
    }
}

impl Drop for EarlyMonitor {
    fn drop(&mut self) {
        self.0.iter().for_each(Forked::end);
    }
}

/// In a virtual machine an idle core does not count as available, so the kernel queues a new process
/// behind its busy parent. This fails only if `child` could be left with fewer cores than it had.
#[cfg(target_os = "linux")]
fn move_to_another_core(child: rustix::process::Pid) -> rustix::io::Result<()> {
    use rustix::thread::{sched_getaffinity, sched_getcpu, sched_setaffinity};
    let Ok(allowed) = sched_getaffinity(None) else { return Ok(()) };
    let mut others = allowed;
    others.unset(sched_getcpu());
    sched_setaffinity(Some(child), &others)
        .map_or(Ok(()), |()| sched_setaffinity(Some(child), &allowed))
}
