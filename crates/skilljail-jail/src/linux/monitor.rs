//! The monitor once the jail is built: it runs the broker, passes init's reports on to the
//! supervisor, and makes sure that no process outlives the jail.

use std::io;
use std::net::UdpSocket;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::thread;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{Mode, OFlags};
use skilljail_broker::config::{Backing, Config, Isolation, Region};
use skilljail_broker::protocol::Notice;
use skilljail_broker::{Broker, SupervisorLink};
use skilljail_sys::Channel;

use super::init::{Init, Report};
use super::network::Sockets;
use super::services::Services;
use crate::error::{During, JailError, Step};
use crate::launch::{Channels, LaunchSpec};
use crate::message::InitRequest;
use crate::plan::{Mount, Source};
use crate::readiness::{await_ready, send_ready_with_init};

/// This process's `/proc/PID/fd`.
pub fn own_fd_dir() -> Result<OwnedFd, JailError> {
    rustix::fs::open("/proc/self/fd", OFlags::PATH | OFlags::CLOEXEC, Mode::empty())
        .during(Step::StartBroker)
}

/// Makes [`own_fd_dir`] the working directory, as [`skilljail_broker::procfs`] requires.
pub fn enter_fd_dir(dir: OwnedFd) -> Result<(), JailError> {
    rustix::process::fchdir(dir).during(Step::StartBroker)
}

/// Serves the jail until it ends, with a broker if init has a seccomp listener.
pub fn serve(
    spec: &LaunchSpec,
    channels: &Channels,
    init: Init,
    sockets: Sockets,
    isolation: Isolation,
) -> Result<(), JailError> {
    let mut monitor = Monitor::start(spec, channels, init, sockets)?;
    let broker =
        monitor.listener.take().map(|listener| monitor.spawn_broker(spec, listener, isolation));
    monitor.event_loop(broker.transpose().during(Step::StartBroker)?.as_deref());
    Ok(())
}

pub struct Monitor<'a> {
    pub supervisor: Arc<SupervisorLink>,
    requests: &'a Channel,
    init: Init,
    listener: Option<OwnedFd>,
    services: Arc<Services>,
    dns: Option<UdpSocket>,
}

impl<'a> Monitor<'a> {
    /// Waits until init is confined, and then tells the supervisor that the jail is ready.
    pub fn start(
        spec: &LaunchSpec,
        channels: &'a Channels,
        init: Init,
        sockets: Sockets,
    ) -> Result<Self, JailError> {
        let listener = await_ready(&init.channel)?.pop();
        let events = duplicate(&channels.events).during(Step::StartMonitor)?;
        let changes =
            channels.changes.as_ref().map(duplicate).transpose().during(Step::StartMonitor)?;
        let ports: Vec<_> = sockets.ports.iter().map(AsFd::as_fd).collect();
        send_ready_with_init(&events, &ports, init.pid.as_raw_pid()).during(Step::StartMonitor)?;

        let supervisor = Arc::new(SupervisorLink::new(events, changes, spec.wants_debug_log));
        supervisor
            .debug(|| format!("jail ready: {:?}, init is {}", spec.backend, init.pid.as_raw_pid()));
        let services = Arc::new(Services::new(spec.plan.net.clone(), Arc::clone(&supervisor)));
        Ok(Self {
            supervisor,
            requests: &channels.requests,
            init,
            listener,
            services,
            dns: sockets.dns,
        })
    }

    fn spawn_broker(
        &self,
        spec: &LaunchSpec,
        listener: OwnedFd,
        isolation: Isolation,
    ) -> io::Result<Arc<Broker>> {
        let plan = &spec.plan;
        // A mask goes when the user removes the file under it, and the path is then the host's again.
        let is_lasting = |mount: &&Mount| !matches!(mount.source, Source::Mask { .. });
        let config = Config {
            files: plan.files.clone(),
            programs: plan.programs.clone(),
            net: plan.net.clone(),
            ports: plan.ports.clone(),
            regions: plan.mounts.iter().filter(is_lasting).map(region).collect(),
            installs: plan.installs.clone(),
            staging: spec.staging,
            init: self.init.pid,
            isolation,
        };
        let supervisor = Arc::clone(&self.supervisor);
        let (tracer, services) = (duplicate(&self.init.tracer)?, self.services.clone());
        let broker =
            Arc::new(Broker::new(config, listener, tracer, Arc::clone(&supervisor), services));
        let (serving, requests) = (Arc::clone(&broker), duplicate(self.requests)?);
        thread::Builder::new().spawn(move || {
            let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| serving.serve()));
            if !matches!(result, Ok(Ok(()))) {
                supervisor.debug(|| format!("the broker has failed: {:?}", result.ok()));
                // With no broker every command would hang, so this ends the jail.
                requests.close();
            }
        })?;
        Ok(broker)
    }

    /// Runs until init or the supervisor has gone, and then ends the jail.
    pub fn event_loop(self, broker: Option<&Broker>) {
        while let Some(report) = self.next_report() {
            broker.inspect(|broker| broker.end_command());
            if let Some(commands) = report.idle_after {
                self.supervisor.notify(Notice::Idle { commands });
            }
            if !report.is_last {
                self.supervisor.send(&report.event, &[]);
                continue;
            }
            if report.has_orphans {
                self.supervisor.notify(Notice::OrphansKilled);
            }
            // A PID 1 has killed the other processes itself.
            if !self.init.is_pid_1() {
                self.init.kill_jail();
            }
            // Once it has the last event, the supervisor may exit, and take this process along.
            broker.inspect(|broker| broker.end_jail());
            self.supervisor.send(&report.event, &[]);
            // The supervisor may yet measure the jail's mounts, which end with this process.
            while let Ok(Some(_)) = self.requests.receive::<InitRequest>() {}
            break;
        }
        self.init.kill_jail();
        broker.inspect(|broker| broker.end_jail());
    }

    /// Waits for init's next report, and answers DNS queries meanwhile.
    fn next_report(&self) -> Option<Report> {
        loop {
            // Init reads the requests. A command could stop it, so their end is watched for here too.
            let mut fds = vec![
                PollFd::new(&self.init.channel, PollFlags::IN),
                PollFd::new(self.requests, PollFlags::RDHUP),
            ];
            fds.extend(self.dns.iter().map(|socket| PollFd::new(socket, PollFlags::IN)));
            rustix::io::retry_on_intr(|| poll(&mut fds, None)).ok()?;
            let is_ready = |index: usize| !fds[index].revents().is_empty();
            if let Some(socket) = self.dns.as_ref().filter(|_| is_ready(2)) {
                self.services.dns.answer_datagram(socket);
            }
            if is_ready(0) {
                return self.init.channel.receive().ok()?.map(|(report, _)| report);
            }
            if is_ready(1) {
                return None;
            }
        }
    }
}

fn duplicate(channel: &Channel) -> io::Result<Channel> {
    Ok(UnixStream::from(channel.as_fd().try_clone_to_owned()?).into())
}

fn region(mount: &Mount) -> Region {
    let backing = match mount.source {
        Source::Host => Backing::Host,
        _ if mount.writable => Backing::Private,
        _ => Backing::Scaffolding,
    };
    Region { path: mount.at.clone(), backing, writable: mount.writable }
}
