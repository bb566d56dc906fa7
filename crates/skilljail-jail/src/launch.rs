//! What a backend's `launch` is given, and the step that comes before every one of them.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;

use rustix::process::{Pid, WaitOptions, waitpid};
use serde::{Deserialize, Serialize};
use skilljail_broker::protocol::Staging;
use skilljail_sys::{self as sys, Channel};

use crate::backend::config::BackendConfig;
use crate::plan::Plan;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LaunchSpec {
    pub backend: BackendConfig,
    pub plan: Plan,
    pub staging: Staging,
    /// The policy's AppArmor profile, if an administrator has loaded it.
    pub apparmor_profile: Option<String>,
    /// For a proxy whose port is on the host's loopback, where any program can reach it.
    pub proxy_password: Option<String>,
    pub wants_debug_log: bool,
    /// See [`LaunchOptions::is_for_session`](crate::LaunchOptions::is_for_session).
    pub is_for_session: bool,
}

/// The jail's ends of its channels to the supervisor.
pub struct Channels {
    /// Carries each [`InitRequest`](crate::message::InitRequest). The jail ends when it is closed.
    pub requests: Channel,
    pub events: Channel,
    /// From the broker to a [`ChangeObserver`](crate::ChangeObserver).
    pub changes: Option<Channel>,
}

/// For a monitor that has not inherited `spec` in memory. `changes` is its end of that channel.
pub fn send_spec(
    requests: &Channel,
    spec: &LaunchSpec,
    changes: Option<BorrowedFd>,
) -> io::Result<()> {
    let closed = [io::ErrorKind::BrokenPipe, io::ErrorKind::ConnectionReset];
    match requests.send(spec, changes.as_slice()) {
        // The monitor has failed, and `Events::ready` will say why.
        Err(error) if closed.contains(&error.kind()) => Ok(()),
        sent => sent,
    }
}

/// Waits until `child` has exited.
pub fn reap(child: Pid) {
    let _ = rustix::io::retry_on_intr(|| waitpid(Some(child), WaitOptions::empty()));
}

impl Channels {
    /// The other end of [`send_spec`].
    pub fn receive_spec(&mut self) -> io::Result<LaunchSpec> {
        let (spec, mut attached) = self.requests.receive()?.ok_or(io::ErrorKind::UnexpectedEof)?;
        self.changes = attached.pop().map(|fd| UnixStream::from(fd).into());
        Ok(spec)
    }

    /// Gives up the caller's terminal, its standard streams and every descriptor but these.
    pub fn detach_from_caller(&self) -> io::Result<()> {
        // The debug log's descriptor is about to be closed, and its number reused.
        log::set_max_level(log::LevelFilter::Off);
        // `setsid` fails only for a process that a launcher has already made a session leader.
        let _ = sys::new_session();
        self.close_other_fds(&[])?;
        let null = File::options().read(true).write(true).open("/dev/null")?;
        rustix::stdio::dup2_stdin(&null)?;
        rustix::stdio::dup2_stdout(&null)?;
        Ok(rustix::stdio::dup2_stderr(&null)?)
    }

    /// For a forked child: closes every descriptor above 2 but these channels and `keep`.
    pub fn close_other_fds(&self, keep: &[BorrowedFd]) -> io::Result<()> {
        let channels = [&self.requests, &self.events].into_iter().chain(&self.changes);
        sys::close_all_but(&[&channels.map(AsFd::as_fd).collect::<Vec<_>>(), keep].concat())
    }
}
