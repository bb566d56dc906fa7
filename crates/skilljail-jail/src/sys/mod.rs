//! The system calls that no safe crate wraps. All of the product's `unsafe` is below this module.

#[cfg(target_os = "linux")]
mod interrupt;
#[cfg(target_os = "linux")]
mod lease;
#[cfg(target_os = "macos")]
mod macos;
#[cfg(target_os = "linux")]
mod notify;
#[cfg(target_os = "linux")]
mod process;
#[cfg(target_os = "linux")]
mod raw;
#[cfg(target_os = "linux")]
mod usage;

#[cfg(target_os = "linux")]
pub use interrupt::{interrupt, interruptibly};
#[cfg(target_os = "linux")]
pub use lease::has_writer;
#[cfg(target_os = "macos")]
pub use macos::{Fork, close_all_but, command_line, fork, new_session, sandboxed_as};
#[cfg(target_os = "linux")]
pub use notify::{Listener, Notification, install_filter};
#[cfg(target_os = "linux")]
pub use process::{
    Fork, adopt_sockets, close_all_but, fork, new_session, pass_on_as_3_and_4, read_memory,
    unshare, write_memory,
};
#[cfg(target_os = "linux")]
pub use raw::{
    bind, connect, landlock_version, raise_loopback, restrict_mount, stat_bytes, statx_bytes,
};
#[cfg(target_os = "linux")]
pub use usage::written_by_children;

use rustix::io::Errno;

/// Turns the C convention of -1 and `errno` into a result.
fn checked(result: impl Into<i64>) -> Result<i64, Errno> {
    match result.into() {
        -1 => Err(Errno::from_io_error(&std::io::Error::last_os_error()).unwrap_or(Errno::IO)),
        value => Ok(value),
    }
}
