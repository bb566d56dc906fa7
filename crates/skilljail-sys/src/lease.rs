//! Asks the kernel whether a file can still be written through an open descriptor or mapping.

use std::fs::File;
use std::os::fd::AsRawFd;

use rustix::io::Errno;

use crate::errno::checked;

/// The same on every architecture that the jail runs on, though the `libc` crate does not name it.
const F_SETSIG: i32 = 10;

/// Tries `F_SETLEASE`: the kernel refuses a read lease while any process can write the file.
///
/// `None` where no lease can be had, as on another user's file. `file` must be open read-only, and
/// be closed straight after, which releases the lease.
pub fn has_writer(file: &File) -> Option<bool> {
    // SAFETY: both commands take an integer, and neither touches memory.
    let set =
        |command, value: i32| checked(unsafe { libc::fcntl(file.as_raw_fd(), command, value) });
    // A writer that breaks the lease would otherwise kill this process with `SIGIO`.
    set(F_SETSIG, libc::SIGURG).ok()?;
    match set(libc::F_SETLEASE, libc::F_RDLCK) {
        Ok(_) => Some(false),
        Err(Errno::AGAIN) => Some(true),
        Err(_) => None,
    }
}
