//! Tracks a session's lifecycle and its client process for a supervisor, which freezes its jail when
//! the client exits and stops it if no client returns within the grace period.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::{Duration, Instant};

use skilljail_store::lifecycle::LifecycleState;
use skilljail_store::session::Session;
use skilljail_store::session_state::ClientInfo;

/// How often the client is looked for where there is no pidfd to announce its exit.
const POLL_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct ClientLiveness {
    lifecycle: LifecycleState,
    client: ClientInfo,
    /// Readable once the client has exited.
    pidfd: Option<OwnedFd>,
    has_exited: bool,
    grace_deadline: Option<Instant>,
}

#[cfg(target_os = "linux")]
fn open_pidfd(pid: i32) -> Option<OwnedFd> {
    use rustix::process::{Pid, PidfdFlags, pidfd_open};
    pidfd_open(Pid::from_raw(pid)?, PidfdFlags::empty()).ok()
}

#[cfg(not(target_os = "linux"))]
fn open_pidfd(_: i32) -> Option<OwnedFd> {
    None
}

impl ClientLiveness {
    /// Loads the session's state again; one that is unreadable counts as aborted. This takes no
    /// flock, since the process that changed the state holds that while it waits for the supervisor.
    pub fn reload(&mut self, session: &Session) {
        let Ok(state) = session.load_state() else {
            self.lifecycle = LifecycleState::Aborted;
            return;
        };
        if state.client().pid != self.client.pid {
            (self.pidfd, self.has_exited) = (state.client().pid.and_then(open_pidfd), false);
        }
        let deadline = session.remaining_grace(&state).map(|left| Instant::now() + left);
        self.grace_deadline = self.grace_deadline.filter(|_| self.has_exited).or(deadline);
        (self.lifecycle, self.client) = (state.lifecycle(), state.client().clone());
        log::debug!("session {} is {}", session.id, self.lifecycle);
    }

    /// Returns the client's pid the first time that it is found to have exited, and starts the grace
    /// period.
    pub fn detect_exit(&mut self, session: &Session, pidfd_is_readable: bool) -> Option<i32> {
        let is_gone = pidfd_is_readable || (self.pidfd.is_none() && !self.client.is_running());
        let pid = self.client.pid.filter(|_| is_gone && !self.has_exited)?;
        log::debug!("the client, pid {pid}, has exited");
        (self.pidfd, self.has_exited) = (None, true);
        self.grace_deadline.get_or_insert(Instant::now() + session.grace());
        Some(pid)
    }

    pub fn pidfd(&self) -> Option<BorrowedFd<'_>> {
        self.pidfd.as_ref().map(AsFd::as_fd)
    }

    pub fn client_pid(&self) -> Option<i32> {
        self.client.pid
    }

    /// How long the caller may sleep before it must check again. `None` if the pidfd will wake it.
    pub fn timeout(&self) -> Option<Duration> {
        let grace = self.grace_deadline.map(|at| at.saturating_duration_since(Instant::now()));
        grace.or((self.client.pid.is_some() && self.pidfd.is_none()).then_some(POLL_INTERVAL))
    }

    pub fn must_freeze(&self) -> bool {
        self.has_exited || self.lifecycle.is_halted()
    }

    pub fn grace_has_expired(&self) -> bool {
        self.grace_deadline.is_some_and(|deadline| deadline <= Instant::now())
    }

    pub fn session_is_over(&self) -> bool {
        self.lifecycle.is_over()
    }
}
