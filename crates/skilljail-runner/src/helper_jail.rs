//! Runs one of SkillJail's own programs in a jail: the backend's self-test, or `drafter`.
//!
//! Such a jail serves no skill's command, so it has no proxy, no audit log and no undo.

use std::io;
use std::os::fd::BorrowedFd;

use anyhow::{Result, bail};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use skilljail_core::authorize::ApprovedPolicy;
use skilljail_core::host_env::HostEnv;
use skilljail_jail::{BackendConfig, Command, Event, Jail, LaunchOptions, Received};

const CHECK_INTERVAL: Timespec = Timespec { tv_sec: 0, tv_nsec: 200_000_000 };
/// A shell's form of the status of a program that was killed.
const KILLED: i32 = 128 + 9;

/// Returns the command's exit code, 128 plus its signal, or the error of its `execve`. It forks, so
/// it must be called on the main thread, before this process has started another.
///
/// `may_go_on` is asked several times a second. Once it says no, the jail is killed.
pub fn run(
    host: &HostEnv,
    backend: &BackendConfig,
    policy: &ApprovedPolicy,
    command: Command,
    streams: [BorrowedFd; 3],
    may_go_on: &mut dyn FnMut() -> bool,
) -> Result<io::Result<i32>> {
    let (jail, events) = Jail::launch(policy, host, LaunchOptions::new(backend.clone()))?;
    // Dropping the proxy's listeners leaves the jail nothing to connect to.
    drop(events.ready()?);
    jail.spawn(0, command, streams)?;
    while may_go_on() {
        let mut channel = [PollFd::new(&events, PollFlags::IN)];
        if rustix::io::retry_on_intr(|| poll(&mut channel, Some(&CHECK_INTERVAL)))? == 0 {
            continue;
        }
        match events.receive_one() {
            Some(Received::Event(Event::Exited { status, .. }, _)) => return Ok(Ok(status)),
            Some(Received::Event(Event::NotStarted { errno, .. }, _)) => {
                return Ok(Err(io::Error::from_raw_os_error(errno)));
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
