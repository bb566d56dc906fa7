//! How a brokered syscall ends.

use std::os::fd::OwnedFd;

use rustix::io::Errno;

pub type SyscallResult<T = Reply> = Result<T, Errno>;

/// A syscall that waits for another process. It is retried if only the broker was interrupted.
pub type BlockingCall = Box<dyn Fn() -> SyscallResult + Send>;

pub enum Reply {
    /// The syscall's return value.
    Value(usize),
    /// The syscall returns a new descriptor for this file.
    File { file: OwnedFd, close_on_exec: bool },
    /// The same for an end of a FIFO. While the broker had a copy, the other end would see no `close`.
    Fifo { file: OwnedFd, close_on_exec: bool },
    /// The kernel runs the syscall itself. No access to a file may rest on a check before this, since
    /// the kernel reads the path afresh.
    Continue,
    /// The syscall is made on a thread of its own, so that it does not hold up the rest of the jail.
    Blocking(BlockingCall),
}

impl Reply {
    pub fn success((): ()) -> Self {
        Self::Value(0)
    }
}
