//! The Landlock backend, for systems that allow no namespaces. The jail shares the host's root,
//! network and process table, and the broker emulates what namespaces would do.
//!
//! ```text
//! reaper       unconfined; ends the jail if the monitor dies, and serves `tmp_symlinks`
//!   monitor
//!     init
//! ```

use std::os::fd::AsFd;

use skilljail_broker::HostView;
use skilljail_broker::config::{Isolation, Network, Processes};
use skilljail_core::path::CanonicalPath;
use skilljail_sys::{self as sys, Channel, Fork};

use crate::apparmor;
use crate::error::{During, JailError, Step};
use crate::launch::{Channels, LaunchSpec, reap};
use crate::linux::init::Init;
use crate::linux::network::Sockets;
use crate::linux::{landlock, monitor, privileges, process_tree, seccomp, tmp_symlinks};
use crate::plan::{DEVICES, Plan, Source};
use crate::readiness::exit_code;

/// What a jail with mounts has in its root besides [`DEVICES`] and the grants.
const ALSO_VISIBLE: [&str; 7] =
    ["/proc", "/dev/pts", "/dev/ptmx", "/dev/fd", "/dev/stdin", "/dev/stdout", "/dev/stderr"];

pub fn launch(spec: &LaunchSpec, channels: &Channels) -> Result<(), JailError> {
    let _scratch = spec.plan.create_scratch()?;
    process_tree::adopt_orphans()?;
    let (from_broker, to_reaper) = Channel::pair().during(Step::StartMonitor)?;
    let monitor = sys::fork(Fork::Plain, move || {
        exit_code(launch_monitor(spec, channels, to_reaper), &channels.events)
    });
    let monitor = monitor.during(Step::StartMonitor)?;

    tmp_symlinks::serve(&from_broker);
    reap(monitor);
    // No PID namespace ends with the monitor, so whatever it left is killed here.
    process_tree::kill_descendants();
    Ok(())
}

fn launch_monitor(
    spec: &LaunchSpec,
    channels: &Channels,
    to_reaper: Channel,
) -> Result<(), JailError> {
    let LaunchSpec { plan, backend, .. } = spec;

    channels.close_other_fds(&[to_reaper.as_fd()]).during(Step::StartMonitor)?;
    process_tree::adopt_orphans()?;
    apparmor::enter_on_exec(spec.apparmor_profile.as_deref())?;
    monitor::enter_fd_dir(monitor::own_fd_dir()?)?;
    landlock::restrict_monitor(backend, landlock::monitor_rules_on_host(plan))?;

    let init = Init::spawn(Fork::Plain, spec, channels, &[], || {
        privileges::drop_all()?;
        landlock::restrict_jail(backend, landlock::jail_rules_on_host(plan, backend))?;
        seccomp::restrict_jail(spec, seccomp::shared_host::rules(backend))
    })?;

    privileges::drop_for_monitor()?;
    seccomp::restrict_monitor(backend)?;
    let isolation = Isolation {
        host_view: Some(host_view(plan, to_reaper)?),
        network: Network::Host,
        processes: Processes::WithOutsiders,
    };
    monitor::serve(spec, channels, init, Sockets::default(), isolation)
}

fn host_view(plan: &Plan, to_reaper: Channel) -> Result<HostView, JailError> {
    let dirs = plan
        .private_dirs
        .clone()
        .ok_or("the plan is for another backend")
        .during(Step::StartBroker)?;
    let granted = plan.mounts.iter().filter(|mount| mount.source == Source::Host);
    let own = DEVICES.into_iter().chain(ALSO_VISIBLE).map(CanonicalPath::in_jail);
    let visible = granted.map(|mount| mount.at.clone()).chain(own).collect();
    let bare =
        plan.empty_dirs.iter().map(|dir| &**dir).chain(plan.symlinks.iter().map(|link| &*link.at));
    Ok(HostView::new(dirs, plan.files.host_in_tmp().into(), visible, bare, to_reaper))
}
