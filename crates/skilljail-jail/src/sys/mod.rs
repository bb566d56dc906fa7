//! The system calls that no safe crate wraps. All of the product's `unsafe` is below this module.

mod lease;
mod notify;
mod process;
mod raw;
mod usage;

pub use lease::has_writer;
pub use notify::{Listener, Notification, install_filter};
pub use process::{
    Fork, adopt_sockets, close_all_but, fork, new_session, pass_on_as_3_and_4, read_memory,
    unshare, write_memory,
};
pub use raw::{
    bind, connect, landlock_version, raise_loopback, restrict_mount, stat_bytes, statx_bytes,
};
pub use usage::written_by_children;

use rustix::io::Errno;

/// Turns the C convention of -1 and `errno` into a result.
fn checked(result: impl Into<i64>) -> Result<i64, Errno> {
    match result.into() {
        -1 => Err(Errno::from_io_error(&std::io::Error::last_os_error()).unwrap_or(Errno::IO)),
        value => Ok(value),
    }
}
