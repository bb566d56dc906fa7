//! The native backend: SkillJail creates the namespaces itself.

use std::os::fd::OwnedFd;

use skilljail_broker::config::{Isolation, Network, Processes};
use skilljail_sys::Fork;

use crate::apparmor;
use crate::error::{During, JailError, Step};
use crate::launch::{Channels, LaunchSpec};
use crate::linux::init::Init;
use crate::linux::proc_mounter::ProcMounter;
use crate::linux::skeleton::RootDir;
use crate::linux::{
    landlock, monitor, namespaces, network, privileges, process_tree, rootfs, seccomp,
};

/// What the monitor has made that is the same for every policy.
struct EmptyJail {
    root: RootDir,
    own_fd_dir: OwnedFd,
    proc_mounter: ProcMounter,
}

pub fn launch(spec: &LaunchSpec, channels: &Channels) -> Result<(), JailError> {
    apparmor::enter_on_exec(spec.apparmor_profile.as_deref())?;
    fill_and_serve(create_empty_jail()?, spec, channels)
}

/// The same, for an [`EarlyMonitor`](crate::EarlyMonitor).
pub fn launch_early(channels: &mut Channels) -> Result<(), JailError> {
    let jail = create_empty_jail()?;
    let spec = channels.receive_spec().during(Step::StartMonitor)?;
    fill_and_serve(jail, &spec, channels)
}

fn create_empty_jail() -> Result<EmptyJail, JailError> {
    process_tree::die_with_parent()?;
    namespaces::unshare_all_but_pid()?;
    network::raise_loopback()?;
    // The broker needs the host's `/proc` as its working directory, and the pivot hides that.
    let own_fd_dir = rootfs::detached_fd_dir()?;
    let root = rootfs::new_root()?;
    Ok(EmptyJail { root, own_fd_dir, proc_mounter: ProcMounter::spawn()? })
}

fn fill_and_serve(
    jail: EmptyJail,
    spec: &LaunchSpec,
    channels: &Channels,
) -> Result<(), JailError> {
    let EmptyJail { root, own_fd_dir, proc_mounter } = jail;
    let LaunchSpec { plan, backend, .. } = spec;

    // The monitor builds the jail's network and root, and moves into that root.
    let sockets = network::bind_ports(plan)?.with_dns(backend.broker)?;
    rootfs::fill_and_pivot(root, plan)?;
    monitor::enter_fd_dir(own_fd_dir)?;

    // A process under Landlock can read the memory only of those in a nested domain, so the
    // monitor's rules must be in force before it forks init.
    landlock::restrict_monitor(backend, landlock::monitor_rules_with_mounts(plan))?;

    // Init is PID 1 of a new PID namespace. Every command inherits its confinement.
    let init = Init::spawn(Fork::NewPidNamespace, spec, channels, &[proc_mounter.as_fd()], || {
        proc_mounter.mount_proc_and_drop_host_root()?;
        privileges::drop_all()?;
        landlock::restrict_jail(backend, landlock::jail_rules_with_mounts(plan, backend))?;
        seccomp::restrict_jail(spec, seccomp::NO_EXTRA_RULES)
    })?;

    // The monitor gives up the rest of its own rights before it reads anything from the jail.
    privileges::drop_for_monitor()?;
    seccomp::restrict_monitor(backend)?;
    drop(proc_mounter);
    let isolation =
        Isolation { host_view: None, network: Network::Listening, processes: Processes::JailOnly };
    monitor::serve(spec, channels, init, sockets, isolation)
}
