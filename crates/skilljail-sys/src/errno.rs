//! The C library's way of reporting errors.

use rustix::io::Errno;

/// Turns the C convention of -1 and `errno` into a `Result`.
pub fn checked(result: impl Into<i64>) -> Result<i64, Errno> {
    match result.into() {
        -1 => Err(Errno::from_io_error(&std::io::Error::last_os_error()).unwrap_or(Errno::IO)),
        value => Ok(value),
    }
}
