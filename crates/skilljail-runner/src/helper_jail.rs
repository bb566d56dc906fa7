//! Runs one of SkillJail's own programs in a jail: the backend's self-test, or `drafter`.
//!
//! Such a jail serves no skill's command, so it has no proxy, no audit log and no undo.

use std::io;
use std::os::fd::BorrowedFd;

use anyhow::{Result, bail};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use skilljail_core::authorize::ApprovedPolicy;
use skilljail_core::host_env::HostEnv;
use skilljail_jail::{
    Attempt, BackendConfig, Command, Event, Events, Jail, LaunchOptions, Received,
};

use crate::limits::KILLED;

const CHECK_INTERVAL: Timespec = Timespec { tv_sec: 0, tv_nsec: 200_000_000 };
const MAX_REFUSALS: usize = 100;

/// Runs one command in a jail of its own. See [`RunningJail::launch`] and [`RunningJail::run`].
pub fn run(
    host: &HostEnv,
    backend: &BackendConfig,
    policy: &ApprovedPolicy,
    command: Command,
    streams: [BorrowedFd; 3],
    may_go_on: &mut dyn FnMut() -> bool,
) -> Result<io::Result<i32>> {
    RunningJail::launch(host, backend, policy)?.run(command, streams, may_go_on)
}

/// Dropping it kills the jail.
pub struct RunningJail {
    // The monitor may be waiting for an answer, so this is closed before the jail is waited for.
    events: Events,
    jail: Jail,
    next_id: u64,
    /// What the latest command was refused.
    pub refusals: Vec<Attempt>,
}

impl RunningJail {
    /// It forks, so it must be called on the main thread, before this process has started another.
    pub fn launch(
        host: &HostEnv,
        backend: &BackendConfig,
        policy: &ApprovedPolicy,
    ) -> Result<Self> {
        let (jail, events) = Jail::launch(policy, host, LaunchOptions::new(backend.clone()))?;
        // Dropping the proxy's listeners leaves the jail nothing to connect to.
        drop(events.ready()?);
        Ok(Self { events, jail, next_id: 0, refusals: Vec::new() })
    }

    /// Returns the command's exit code, 128 plus its signal, or the error of its `execve`.
    ///
    /// `may_go_on` is asked several times a second. Once it says no, the jail must be dropped.
    pub fn run(
        &mut self,
        command: Command,
        streams: [BorrowedFd; 3],
        may_go_on: &mut dyn FnMut() -> bool,
    ) -> Result<io::Result<i32>> {
        let Self { events, jail, next_id, refusals } = self;
        refusals.clear();
        jail.spawn(*next_id, command, streams)?;
        *next_id += 1;
        while may_go_on() {
            let mut channel = [PollFd::new(events, PollFlags::IN)];
            if rustix::io::retry_on_intr(|| poll(&mut channel, Some(&CHECK_INTERVAL)))? == 0 {
                continue;
            }
            match events.receive_one() {
                Some(Received::Event(Event::Exited { status, .. }, _)) => return Ok(Ok(status)),
                Some(Received::Event(Event::NotStarted { errno, .. }, _)) => {
                    return Ok(Err(io::Error::from_raw_os_error(errno)));
                }
                Some(Received::Event(Event::Refused(it), _)) if refusals.len() < MAX_REFUSALS => {
                    refusals.push(it.attempt)
                }
                Some(Received::Bind(_)) => events.acknowledge_bind(),
                Some(Received::FindPeer { .. }) => events.answer_find_peer(false),
                Some(Received::KeyService(_)) => events.answer_key_service(None),
                Some(_) => {}
                None => bail!("the jail ended before its command did"),
            }
        }
        Ok(Ok(KILLED))
    }
}
