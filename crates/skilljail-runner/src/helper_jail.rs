//! Runs one of SkillJail's own programs in a jail: the backend's self-test, or `drafter`.
//!
//! Such a jail serves no skill's command, so it has no proxy, no audit log and no undo.

use std::io;
use std::os::fd::BorrowedFd;

use anyhow::{Result, bail};
use skilljail_core::authorize::ApprovedPolicy;
use skilljail_core::host_env::HostEnv;
use skilljail_jail::{BackendConfig, Command, Event, Jail, LaunchOptions};

/// Returns the command's exit code, 128 plus its signal, or the error of its `execve`. It forks, so
/// it must be called on the main thread, before this process has started another.
pub fn run(
    host: &HostEnv,
    backend: &BackendConfig,
    policy: &ApprovedPolicy,
    command: Command,
    streams: [BorrowedFd; 3],
) -> Result<io::Result<i32>> {
    let (jail, events) = Jail::launch(policy, host, LaunchOptions::new(backend.clone()))?;
    // Dropping the proxy's listeners leaves the jail nothing to connect to.
    drop(events.ready()?);
    jail.spawn(0, command, streams)?;
    while let Some((event, _)) = events.receive() {
        match event {
            Event::Exited { status, .. } => return Ok(Ok(status)),
            Event::NotStarted { errno, .. } => return Ok(Err(io::Error::from_raw_os_error(errno))),
            _ => {}
        }
    }
    bail!("the jail ended before its command did")
}
