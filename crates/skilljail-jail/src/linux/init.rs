//! Init: the parent of every command. Under the native backend it is PID 1, or in a session the
//! only child of PID 1.

use std::collections::HashMap;
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{self, Pid, Signal, WaitId, WaitIdOptions, WaitOptions};
use serde::{Deserialize, Serialize};
use skilljail_sys::{self as sys, Channel, Fork};

use super::process_tree;
use super::tracer::Tracer;
use crate::error::{During, JailError, Step};
use crate::launch::{Channels, LaunchSpec, reap};
use crate::message::{Event, InitRequest};
use crate::readiness::{exit_code, send_ready};

/// From init to the monitor.
#[derive(Serialize, Deserialize)]
pub struct Report {
    pub event: Event,
    /// The jail ends with this event.
    pub is_last: bool,
    /// The last command has left processes running.
    pub has_orphans: bool,
    /// With no broker: the jail has no process left, after this many commands were requested.
    pub idle_after: Option<u64>,
}

impl Report {
    fn of(event: Event) -> Self {
        Self { event, is_last: false, has_orphans: false, idle_after: None }
    }
}

/// Init, as the monitor sees it.
pub struct Init {
    pub pid: Pid,
    pub channel: Channel,
    /// To the [`Tracer`].
    pub tracer: Channel,
    fork: Fork,
}

impl Init {
    /// Forks init, which runs `confine` and then starts commands.
    ///
    /// `confine` returns the seccomp listener, if there is one. Of the monitor's descriptors it may
    /// use only `keep`.
    pub fn spawn(
        fork: Fork,
        spec: &LaunchSpec,
        channels: &Channels,
        keep: &[BorrowedFd],
        confine: impl FnOnce() -> Result<Option<OwnedFd>, JailError>,
    ) -> Result<Self, JailError> {
        let (channel, monitor) = Channel::pair().during(Step::StartInit)?;
        let (tracer, broker) = Channel::pair().during(Step::StartInit)?;
        let pid = sys::fork(fork, move || {
            let run = || {
                let requests = &channels.requests;
                let sigchld =
                    detach(&[&[requests.as_fd(), monitor.as_fd(), broker.as_fd()], keep].concat())?;
                // The broker knows the jail's processes by their descent from init, so it needs this.
                let adopts = process_tree::adopt_orphans();
                let reports_idle =
                    if spec.backend.broker { adopts.map(|()| false)? } else { adopts.is_ok() };
                let listener = confine()?;
                send_ready(&monitor, listener.as_ref().map(AsFd::as_fd).as_slice())
                    .during(Step::StartInit)?;
                // Whoever holds the listener can answer the jail's syscalls.
                drop(listener);
                let commands = Commands {
                    monitor: &monitor,
                    tracer: Tracer::new(&broker),
                    reports_idle,
                    running: HashMap::new(),
                    last: None,
                    started: 0,
                    written: 0,
                };
                let serve = || commands.event_loop(requests, sigchld).during(Step::StartInit);
                if spec.is_for_session && fork == Fork::NewPidNamespace {
                    return below_pid_1(serve, &monitor);
                }
                serve()
            };
            exit_code(run(), &monitor)
        });
        let step =
            if fork == Fork::NewPidNamespace { Step::CreateNamespaces } else { Step::StartInit };
        Ok(Self { pid: pid.during(step)?, channel, tracer, fork })
    }

    /// Whether every process in the jail dies with init.
    pub fn is_pid_1(&self) -> bool {
        self.fork == Fork::NewPidNamespace
    }

    /// Returns once no process in the jail is alive.
    pub fn kill_jail(&self) {
        if !self.is_pid_1() {
            return process_tree::kill_descendants();
        }
        let _ = process::kill_process(self.pid, Signal::KILL);
        // A PID 1 can be reaped only after every other process in its namespace.
        reap(self.pid);
    }
}

/// Runs `serve` in a child, and waits for that. A script that starts a daemon often ties it to the
/// parent of its shell, which outside is the client, and takes a parent with PID 1 for a dead one.
fn below_pid_1(
    serve: impl FnOnce() -> Result<(), JailError>,
    monitor: &Channel,
) -> Result<(), JailError> {
    let run = || exit_code(process_tree::adopt_orphans().and_then(|()| serve()), monitor);
    reap(sys::fork(Fork::Plain, run).during(Step::StartInit)?);
    Ok(())
}

/// Leaves the monitor's descriptors, session and directory. Returns a socket that `SIGCHLD` wakes.
fn detach(keep: &[BorrowedFd]) -> Result<UnixStream, JailError> {
    process_tree::die_with_parent()?;
    sys::close_all_but(keep).during(Step::StartInit)?;
    sys::new_session().during(Step::StartInit)?;
    process::chdir("/").during(Step::StartInit)?;
    let (sigchld, wake) = UnixStream::pair().during(Step::StartInit)?;
    signal_hook::low_level::pipe::register(libc::SIGCHLD, wake).during(Step::StartInit)?;
    Ok(sigchld)
}

/// Init's state once it is confined. From then on it opens no file.
struct Commands<'a> {
    monitor: &'a Channel,
    tracer: Tracer<'a>,
    reports_idle: bool,
    running: HashMap<u64, Pid>,
    /// The command with which the jail ends.
    last: Option<u64>,
    started: u64,
    /// Bytes written by the processes that have been reaped.
    written: u64,
}

impl Commands<'_> {
    /// Runs until the last command exits, or the supervisor closes the channel.
    fn event_loop(mut self, requests: &Channel, mut sigchld: UnixStream) -> io::Result<()> {
        loop {
            let mut fds = [
                PollFd::new(requests, PollFlags::IN),
                PollFd::new(self.tracer.requests, PollFlags::IN),
                PollFd::new(&sigchld, PollFlags::IN),
            ];
            rustix::io::retry_on_intr(|| poll(&mut fds, None))?;
            let [has_request, has_tracee, has_sigchld] = fds.map(|fd| !fd.revents().is_empty());
            if has_tracee && !self.tracer.handle_request()? {
                return Ok(());
            }
            if has_request {
                let Some((request, streams)) = requests.receive()? else { return Ok(()) };
                self.handle(request, streams)?;
            }
            if has_sigchld && sigchld.read(&mut [0; 256])? > 0 && self.reap()? {
                return Ok(());
            }
        }
    }

    fn handle(&mut self, request: InitRequest, streams: Vec<OwnedFd>) -> io::Result<()> {
        match request {
            InitRequest::Start { id, command } => {
                self.started += 1;
                match command.start(streams) {
                    Ok(child) => {
                        self.running.insert(id, Pid::from_child(&child));
                        self.last = command.is_last.then_some(id).or(self.last);
                    }
                    Err(error) => {
                        let errno = error.raw_os_error().unwrap_or(libc::EINVAL);
                        self.report(Report::of(Event::NotStarted { id, errno }))?;
                    }
                }
            }
            InitRequest::Signal { id, signal } => {
                if let Some((group, signal)) =
                    self.running.get(&id).zip(Signal::from_named_raw(signal))
                {
                    let _ = process::kill_process_group(*group, signal);
                }
            }
        }
        Ok(())
    }

    /// Reaps and reports every child that has exited. Returns whether the last command was one.
    fn reap(&mut self) -> io::Result<bool> {
        let changed = std::iter::from_fn(|| process::wait(WaitOptions::NOHANG).ok()?);
        let reaped: Vec<_> =
            changed.filter(|(pid, status)| !self.tracer.handle_stop(*pid, *status)).collect();
        // Before the commands' exits, so that the supervisor knows it when it handles those.
        if self.reports_idle && has_no_child() {
            let event = Event::Reaped { written: self.written };
            self.report(Report { idle_after: Some(self.started), ..Report::of(event) })?;
        }
        let written = sys::written_by_children();
        if std::mem::replace(&mut self.written, written) != written {
            self.report(Report::of(Event::Reaped { written }))?;
        }
        for (pid, status) in reaped {
            let Some((id, _)) = self.running.extract_if(|_, command| *command == pid).next() else {
                continue;
            };
            let status = status
                .exit_status()
                .unwrap_or_else(|| 128 + status.terminating_signal().unwrap_or(0));
            let exited = Report::of(Event::Exited { id, status });
            if self.last == Some(id) {
                let has_orphans = !has_no_child();
                kill_pid_namespace();
                return self.report(Report { is_last: true, has_orphans, ..exited }).map(|()| true);
            }
            self.report(exited)?;
        }
        Ok(false)
    }

    fn report(&self, report: Report) -> io::Result<()> {
        self.monitor.send(&report, &[])
    }
}

fn has_no_child() -> bool {
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    matches!(process::waitid(WaitId::All, options), Err(rustix::io::Errno::CHILD))
}

/// If init is PID 1, kills and reaps every other process. Elsewhere the monitor does that.
fn kill_pid_namespace() {
    if process::getpid() == Pid::INIT {
        // This is `kill(-1)`, which outside a PID namespace would reach all of the user's processes.
        let _ = process::kill_process_group(Pid::INIT, Signal::KILL);
        while rustix::io::retry_on_intr(|| process::wait(WaitOptions::empty())).is_ok() {}
    }
}
