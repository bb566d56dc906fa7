//! Creates the native backend's namespaces.

use std::fs;

use rustix::process;
use rustix::thread::UnshareFlags;

use crate::error::{During, JailError, Step};

/// Moves this process into new user, mount, network, IPC and UTS namespaces, as the same user.
///
/// The PID namespace is created with init, so that the monitor stays outside it.
pub fn unshare_all_but_pid() -> Result<(), JailError> {
    let (uid, gid) = (process::geteuid().as_raw(), process::getegid().as_raw());
    let namespaces = UnshareFlags::NEWUSER
        | UnshareFlags::NEWNS
        | UnshareFlags::NEWNET
        | UnshareFlags::NEWIPC
        | UnshareFlags::NEWUTS;
    skilljail_sys::unshare(namespaces).during(Step::CreateNamespaces)?;
    fs::write("/proc/self/setgroups", "deny").during(Step::MapIds)?;
    fs::write("/proc/self/uid_map", format!("{uid} {uid} 1")).during(Step::MapIds)?;
    fs::write("/proc/self/gid_map", format!("{gid} {gid} 1")).during(Step::MapIds)?;
    rustix::system::sethostname(b"skilljail").during(Step::CreateNamespaces)
}
