//! Drops capabilities, and makes sure that no `execve` gives any back, not even to root.

use rustix::io::Errno;
use rustix::process::{self, DumpableBehavior, Resource, Rlimit};
use rustix::thread::{self, CapabilitiesSecureBits, CapabilitySet, CapabilitySets};

use skilljail_broker::procfs::PROC_ROOT;

use crate::error::{During, JailError, Step};

/// Also hides this process's memory: as a fork of the supervisor, it has the user's environment.
pub fn drop_all() -> Result<(), JailError> {
    process::set_dumpable_behavior(DumpableBehavior::NotDumpable).during(Step::DropPrivileges)?;
    drop_all_but(CapabilitySet::empty()).during(Step::DropPrivileges)
}

/// The broker reads its descendants' memory. That takes `CAP_SYS_PTRACE` only where Yama's
/// `ptrace_scope` is 2 or more, so only there is it kept.
pub fn drop_for_monitor() -> Result<(), JailError> {
    let scope = std::fs::read_to_string(format!("{PROC_ROOT}/sys/kernel/yama/ptrace_scope"));
    let is_strict = scope.is_ok_and(|scope| !matches!(scope.trim(), "0" | "1"));
    let kept = if is_strict { CapabilitySet::SYS_PTRACE } else { CapabilitySet::empty() };
    drop_all_but(kept).during(Step::DropPrivileges)
}

fn drop_all_but(kept: CapabilitySet) -> Result<(), Errno> {
    process::setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })?;
    let current = thread::capabilities(None)?;
    if current.effective.contains(CapabilitySet::SETPCAP) {
        let no_root = CapabilitiesSecureBits::NO_ROOT | CapabilitiesSecureBits::NO_ROOT_LOCKED;
        thread::set_capabilities_secure_bits(no_root)?;
    }
    let kept = kept & current.permitted;
    let sets =
        CapabilitySets { effective: kept, permitted: kept, inheritable: CapabilitySet::empty() };
    thread::set_capabilities(None, sets)?;
    thread::set_no_new_privs(true)
}
