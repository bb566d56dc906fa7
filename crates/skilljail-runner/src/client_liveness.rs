//! A supervisor's view of its session: the state in the ledger, and whether the client is still there.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::{Duration, Instant};

use skilljail_store::ledger::Client;
use skilljail_store::session::Session;
use skilljail_store::state::State;

/// How often a client is looked for where the kernel cannot announce its end.
const ROLL_CALL: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Presence {
    state: State,
    client: Client,
    /// Readable once the client has ended.
    handle: Option<OwnedFd>,
    has_vanished: bool,
    /// When the grace runs out.
    deadline: Option<Instant>,
}

#[cfg(target_os = "linux")]
fn handle_of(pid: i32) -> Option<OwnedFd> {
    use rustix::process::{Pid, PidfdFlags, pidfd_open};
    pidfd_open(Pid::from_raw(pid)?, PidfdFlags::empty()).ok()
}

#[cfg(not(target_os = "linux"))]
fn handle_of(_: i32) -> Option<OwnedFd> {
    None
}

impl Presence {
    /// Takes no lock, since whoever changed the ledger holds it, and waits for this.
    pub fn follow(&mut self, session: &Session) {
        let Ok(ledger) = session.read() else { return self.state = State::Aborted };
        if ledger.client.pid != self.client.pid {
            (self.handle, self.has_vanished) = (ledger.client.pid.and_then(handle_of), false);
        }
        let deadline = session.grace_left(&ledger).map(|left| Instant::now() + left);
        self.deadline = self.deadline.filter(|_| self.has_vanished).or(deadline);
        (self.state, self.client) = (ledger.state, ledger.client);
    }

    /// The client's process id, the first time that it is found gone.
    pub fn notice_loss(&mut self, session: &Session, is_announced: bool) -> Option<i32> {
        let is_gone = is_announced || (self.handle.is_none() && !self.client.is_running());
        let pid = self.client.pid.filter(|_| is_gone && !self.has_vanished)?;
        (self.handle, self.has_vanished) = (None, true);
        self.deadline.get_or_insert(Instant::now() + session.grace());
        Some(pid)
    }

    pub fn handle(&self) -> Option<BorrowedFd<'_>> {
        self.handle.as_ref().map(AsFd::as_fd)
    }

    pub fn client(&self) -> Option<i32> {
        self.client.pid
    }

    /// How long until something must be done unprompted.
    pub fn patience(&self) -> Option<Duration> {
        let grace =
            self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        grace.or((self.client.pid.is_some() && self.handle.is_none()).then_some(ROLL_CALL))
    }

    pub fn stands_still(&self) -> bool {
        self.has_vanished || self.state.standstill().is_some()
    }

    pub fn has_run_out(&self) -> bool {
        self.deadline.is_some_and(|deadline| deadline <= Instant::now())
    }

    pub fn is_over(&self) -> bool {
        self.state.is_over()
    }
}
