//! The seccomp filters: a denylist that sends file syscalls to the broker for the jail, and the
//! broker's own allowlist for the monitor.

mod common;
mod jail;
pub mod shared_host;
#[cfg(test)]
mod tests;

use std::os::fd::OwnedFd;

use skilljail_core::backend::Backend;
use skilljail_core::programs::Programs;
use skilljail_sys as sys;
use skilljail_sys::bpf::Rules;

pub use jail::no_tracing;

use crate::backend::config::BackendConfig;
use crate::error::{During, JailError, Step};
use crate::launch::LaunchSpec;

pub const NO_EXTRA_RULES: Rules = Rules::new();

/// Installs the jail's filter, in which `extra` comes first. Returns its listener, for a broker.
pub fn restrict_jail(spec: &LaunchSpec, extra: Rules) -> Result<Option<OwnedFd>, JailError> {
    let reads = if spec.plan.has_direct_reads { jail::direct_reads() } else { Rules::new() };
    let rules = [extra, reads, jail::rules(spec.backend.broker, &spec.plan.programs)].concat();
    let filter = sys::bpf::filter(rules, sys::bpf::ALLOW);
    if spec.backend.broker {
        sys::install_notifying_filter(&filter).map(Some).during(Step::InstallListener)
    } else {
        sys::install_filter(&filter).map(|()| None).during(Step::InstallFilter)
    }
}

/// The syscalls that any backend sends to the broker, and that init restarts after a signal.
pub fn restartable_syscalls() -> Vec<libc::c_long> {
    let landlock =
        BackendConfig { backend: Backend::Landlock, broker: true, landlock: 0, launcher: None };
    let rules = [shared_host::rules(&landlock), jail::rules(true, &Programs::default())].concat();
    let notify = sys::bpf::ret(sys::bpf::NOTIFY)[0];
    let brokered = rules.into_iter().filter(|(_, code)| code.contains(&notify));
    // `fcntl` also waits for locks. So does `flock`, which the tracer tells by its flags.
    brokered.map(|(syscall, _)| syscall).filter(|syscall| *syscall != libc::SYS_fcntl).collect()
}

/// Must be called before the monitor starts a thread. With no broker, it reads nothing from a skill.
pub fn restrict_monitor(backend: &BackendConfig) -> Result<(), JailError> {
    if !backend.broker {
        return Ok(());
    }
    sys::install_filter(&skilljail_broker::allowlist::filter()).during(Step::InstallFilter)
}
