//! The handshake by which each of a jail's processes says that it is confined, or why it is not.

use std::os::fd::{BorrowedFd, OwnedFd};

use skilljail_sys::Channel;

use crate::error::{During, JailError, Step};

/// The first message from each of the jail's processes: how its set-up went. A monitor adds init's pid.
type Readiness = Result<Option<i32>, JailError>;

pub fn send_ready(channel: &Channel, descriptors: &[BorrowedFd]) -> std::io::Result<()> {
    channel.send(&Readiness::Ok(None), descriptors)
}

#[cfg(target_os = "linux")]
pub fn send_ready_with_init(
    channel: &Channel,
    descriptors: &[BorrowedFd],
    init: i32,
) -> std::io::Result<()> {
    channel.send(&Readiness::Ok(Some(init)), descriptors)
}

/// Sends a failure to the process that waits in [`await_ready`], and returns an exit code.
pub fn exit_code(result: Result<(), JailError>, channel: &Channel) -> i32 {
    let Err(error) = result else { return 0 };
    let _ = channel.send(&Readiness::Err(error), &[]);
    1
}

/// Waits for another process to finish its set-up, and returns the descriptors that it hands over.
pub fn await_ready(channel: &Channel) -> Result<Vec<OwnedFd>, JailError> {
    await_ready_with_init(channel).map(|(descriptors, _)| descriptors)
}

/// As [`await_ready`], and also returns the pid of init, if the process gave it.
pub fn await_ready_with_init(channel: &Channel) -> Result<(Vec<OwnedFd>, Option<i32>), JailError> {
    match channel.receive::<Readiness>().during(Step::StartMonitor)? {
        Some((readiness, descriptors)) => readiness.map(|init| (descriptors, init)),
        None => Err(Step::StartMonitor.failed("its process ended early")),
    }
}
