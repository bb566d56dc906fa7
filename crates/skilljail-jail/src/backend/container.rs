//! The common part of the backends whose namespaces a launcher creates: bwrap or an OCI runtime.
//!
//! ```text
//! waiter       prepares the root, runs the launcher, and cleans up after it
//!   launcher   creates the namespaces, and in them starts SkillJail's own program as:
//!     monitor  PID 1 of the jail's PID namespace
//!       init
//! ```

use std::fs::{self, File};
use std::io;
use std::os::fd::AsFd;
use std::path::Path;
use std::process::{Command, Stdio};

use skilljail_broker::config::{Isolation, Network, Processes};
use skilljail_core::text::printable;
use skilljail_sys::{self as sys, Channel, Fork};

use crate::error::{During, JailError, Step};
use crate::launch::{Channels, LaunchSpec};
use crate::linux::init::Init;
use crate::linux::network::{self, Sockets};
use crate::linux::{landlock, monitor, privileges, seccomp, skeleton};

/// Where SkillJail's program is mounted in the jail. Started under this name, it must call
/// [`monitor_main`](crate::monitor_main).
pub const MONITOR_PATH: &str = "/run/skilljail/keeper";

/// The descriptors on which the monitor inherits its channels for requests and for events.
#[derive(Clone, Copy)]
pub enum ChannelFds {
    StdinAndStdout = 0,
    ThreeAndFour = 3,
}

impl ChannelFds {
    /// The monitor's command line.
    pub fn argv(self) -> [String; 2] {
        [MONITOR_PATH.into(), (self as i32).to_string()]
    }
}

/// The monitor's part of the launch, under bwrap, runc and crun.
pub fn launch_inside(spec: &LaunchSpec, channels: &Channels) -> Result<(), JailError> {
    let LaunchSpec { plan, backend, .. } = spec;

    // A broker hands each `connect` to the proxy, so no port need be bound. A low one could not be.
    let sockets = if backend.broker { Sockets::default() } else { network::bind_ports(plan)? };
    monitor::enter_fd_dir(monitor::own_fd_dir()?)?;
    landlock::restrict_monitor(backend, landlock::monitor_rules_with_mounts(plan))?;

    let init = Init::spawn(Fork::Plain, spec, channels, &[], || {
        privileges::drop_all()?;
        landlock::restrict_jail(backend, landlock::jail_rules_with_mounts(plan, backend))?;
        seccomp::restrict_jail(spec, seccomp::NO_EXTRA_RULES)
    })?;

    privileges::drop_for_monitor()?;
    seccomp::restrict_monitor(backend)?;
    let isolation = Isolation {
        host_view: None,
        network: Network::Private,
        processes: Processes::WithOutsiders,
    };
    monitor::serve(spec, channels, init, sockets, isolation)
}

/// Builds the jail's root, runs the launcher with the arguments that `add_arguments` gives it, and
/// waits for the jail to end.
pub fn run_launcher(
    spec: &LaunchSpec,
    channels: &Channels,
    fds: ChannelFds,
    add_arguments: impl FnOnce(&mut Command) -> io::Result<()>,
) -> Result<(), JailError> {
    let _scratch = spec.plan.create_scratch()?;
    skeleton::build_on_host(&spec.plan, &spec.plan.scratch.path("root"), MONITOR_PATH.as_ref())
        .during(Step::BuildRoot)?;
    let missing = || Step::UseBackend(spec.backend.backend).failed("no launcher was found");
    let program: &Path = spec.backend.launcher.as_deref().ok_or_else(missing)?;
    let (step, log) =
        (Step::StartLauncher(printable(program.display())), spec.plan.scratch.path("log"));
    let run = || {
        let mut command = Command::new(program);
        add_arguments(command.env_clear().current_dir("/").stderr(File::create(&log)?))?;
        let requests = channels.requests.as_fd().try_clone_to_owned()?;
        let events = channels.events.as_fd().try_clone_to_owned()?;
        match fds {
            ChannelFds::StdinAndStdout => _ = command.stdin(requests).stdout(events),
            ChannelFds::ThreeAndFour => {
                sys::inherit_as_3_and_4(command.stdin(Stdio::null()), [requests, events])
            }
        }
        command.status()
    };
    if run().during(step.clone())?.success() {
        return Ok(());
    }
    let log = fs::read_to_string(log).unwrap_or_default();
    let cause = log.lines().rfind(|line| !line.trim().is_empty()).unwrap_or("it failed");
    Err(step.failed(printable(cause)))
}

/// In the monitor: takes over the inherited channels, and reads the supervisor's first message.
pub fn receive_spec(first_fd: &str) -> io::Result<(LaunchSpec, Channels)> {
    let first: i32 = first_fd.parse().map_err(io::Error::other)?;
    let [requests, events] = sys::adopt_sockets([first, first + 1])?.map(Channel::from);
    let mut channels = Channels { requests, events, changes: None };
    let spec = channels.receive_spec()?;
    channels.detach_from_caller().map(|()| (spec, channels))
}
