//! The host's view of one process. Linux has it from `/proc`, and other systems from `ps`.

#[cfg(target_os = "linux")]
mod hidden;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(any(test, not(target_os = "linux")))]
mod ps;

use std::time::Duration;

#[cfg(target_os = "linux")]
pub use linux::ProcessScanner;
#[cfg(not(target_os = "linux"))]
pub use ps::ProcessScanner;

#[derive(Clone, Copy, Debug)]
pub struct Process {
    pub pid: i32,
    /// A thread that is alive. `/proc/PID` shows no memory once the main thread has exited.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    pub live_tid: i32,
    pub parent: i32,
    /// It is greater for a younger process, and so also tells this one from another that reuses its pid.
    pub start_time: u64,
    pub threads: u64,
    /// The resident set size, in bytes.
    pub rss: u64,
    /// Includes that of the children that it has reaped.
    pub cpu_time: Duration,
    pub is_stopped: bool,
    pub has_exited: bool,
    /// `hidepid` keeps it out of `/proc`, so nothing is known of it but its pid and its parent.
    pub is_hidden: bool,
}
