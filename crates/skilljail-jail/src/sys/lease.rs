//! Asks the kernel whether a file can still be written through something that is already open.

use std::fs::File;
use std::os::fd::AsRawFd;

use rustix::io::Errno;

use super::checked;

/// The same on every architecture that the jail runs on, though the `libc` crate does not name it.
const F_SETSIG: i32 = 10;

/// A read lease is refused while any descriptor or mapping could write. `None` where there are no
/// leases, as on another user's file. `file` must be open for reading only, and closed straight after.
pub fn has_writer(file: &File) -> Option<bool> {
    // SAFETY: both commands take an integer, and neither touches memory.
    let set =
        |command, value: i32| checked(unsafe { libc::fcntl(file.as_raw_fd(), command, value) });
    // A writer that comes during the lease would otherwise end this process with `SIGIO`.
    set(F_SETSIG, libc::SIGURG).ok()?;
    match set(libc::F_SETLEASE, libc::F_RDLCK) {
        Ok(_) => Some(false),
        Err(Errno::AGAIN) => Some(true),
        Err(_) => None,
    }
}
