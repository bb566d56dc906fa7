//! Forks a jail's monitor, with the channels that join it to its supervisor.

use std::os::fd::AsFd;

use rustix::process::Pid;
use skilljail_sys::{self as sys, Channel, Fork};

use crate::backend;
use crate::error::{During, JailError, Step};
use crate::launch::{Channels, LaunchSpec, reap, send_spec};
use crate::readiness::exit_code;

/// A monitor's process, with the supervisor's ends of its channels.
pub(crate) struct Forked {
    pub pid: Pid,
    pub requests: Channel,
    pub events: Channel,
}

impl Forked {
    /// Runs `launch` in a new process that has nothing of this one's but its ends of the channels.
    pub fn new(
        (events, monitors_events): (Channel, Channel),
        changes: Option<Channel>,
        launch: impl FnOnce(&mut Channels) -> Result<(), JailError>,
    ) -> Result<Self, JailError> {
        let (requests, inits_requests) = Channel::pair().during(Step::StartMonitor)?;
        let mut channels = Channels { requests: inits_requests, events: monitors_events, changes };
        // This process keeps no copy of the monitor's ends, so a `send` fails once that has gone.
        let pid = sys::fork(Fork::Plain, move || {
            let detached = channels.detach_from_caller().during(Step::StartMonitor);
            exit_code(detached.and_then(|()| launch(&mut channels)), &channels.events)
        });
        Ok(Self { pid: pid.during(Step::StartMonitor)?, requests, events })
    }

    /// A monitor that builds the jail of `spec`, on any backend.
    pub fn for_spec(
        spec: &LaunchSpec,
        events: (Channel, Channel),
        changes: Option<Channel>,
    ) -> Result<Self, JailError> {
        let launch = |channels: &mut Channels| backend::launch(spec, channels);
        if spec.backend.launcher.is_none() {
            return Self::new(events, changes, launch);
        }
        // Behind a launcher the monitor is a new program, which inherits no memory from this one.
        let forked = Self::new(events, None, launch)?;
        if let Err(error) = send_spec(&forked.requests, spec, changes.as_ref().map(AsFd::as_fd)) {
            forked.end();
            return Err(Step::StartMonitor.failed(error));
        }
        Ok(forked)
    }

    /// Returns once the monitor has gone.
    pub fn end(&self) {
        self.requests.close();
        reap(self.pid);
    }
}
