//! Installs seccomp filters, and wraps the user-notification listener (`seccomp_unotify(2)`).

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

use crate::errno::checked;

pub type Notification = libc::seccomp_notif;

/// `SECCOMP_IOCTL_NOTIF_SET_FLAGS`, and its one flag. The `libc` crate names neither.
const SET_FLAGS: u64 = 0x4008_2104;
const SYNC_WAKE_UP: u64 = 1;

fn set_mode_filter(filter: &[libc::sock_filter], flags: libc::c_ulong) -> Result<i64, Errno> {
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_ptr().cast_mut() };
    // SAFETY: the kernel copies `len` instructions, and never writes to them.
    checked(unsafe {
        libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program)
    })
}

/// Confines the calling thread, and every thread and process that it later starts, for good.
pub fn install_filter(filter: &[libc::sock_filter]) -> Result<(), Errno> {
    set_mode_filter(filter, 0).map(drop)
}

/// As [`install_filter`], and returns the descriptor from which a [`Listener`] is made.
pub fn install_notifying_filter(filter: &[libc::sock_filter]) -> Result<OwnedFd, Errno> {
    let install = |flags| set_mode_filter(filter, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | flags);
    // With this flag (Linux 5.19), a signal cannot restart a syscall that the listener has received.
    let fd = match install(libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV) {
        Err(Errno::INVAL) => install(0),
        other => other,
    }?;
    // SAFETY: the syscall returned a new descriptor that nothing else owns.
    Ok(unsafe { OwnedFd::from_raw_fd(fd as i32) })
}

/// Receives the syscalls for which a filter returns `SECCOMP_RET_USER_NOTIF`, and answers them.
#[derive(Debug)]
pub struct Listener(OwnedFd);

impl Listener {
    pub fn new(fd: OwnedFd) -> Self {
        // From Linux 6.6, the caller and the listener then wake each other on the same CPU.
        // SAFETY: the argument is a number, not a pointer.
        unsafe { libc::ioctl(fd.as_raw_fd(), SET_FLAGS as _, SYNC_WAKE_UP) };
        Self(fd)
    }

    /// # Safety
    /// `T` must be the structure that `request` reads or writes.
    unsafe fn ioctl<T>(&self, request: libc::Ioctl, argument: &mut T) -> Result<usize, Errno> {
        // SAFETY: `argument` is valid for reads and writes, and is of the right type by the contract.
        checked(unsafe { libc::ioctl(self.0.as_raw_fd(), request, std::ptr::from_mut(argument)) })
            .map(|result| result as usize)
    }

    pub fn receive(&self) -> Result<Notification, Errno> {
        let data = libc::seccomp_data { nr: 0, arch: 0, instruction_pointer: 0, args: [0; 6] };
        let mut notification = Notification { id: 0, pid: 0, flags: 0, data };
        // SAFETY: this request fills one zeroed `seccomp_notif`.
        unsafe { self.ioctl(libc::SECCOMP_IOCTL_NOTIF_RECV, &mut notification) }
            .map(|_| notification)
    }

    /// Whether every process under the filter has exited. `receive` then always fails at once.
    pub fn has_hung_up(&self) -> bool {
        let mut fds = [PollFd::new(&self.0, PollFlags::empty())];
        poll(&mut fds, Some(&Timespec::default())).is_ok()
            && fds[0].revents().contains(PollFlags::HUP)
    }

    /// Whether the caller still waits in this syscall, so that its PID cannot have been reused.
    pub fn is_id_valid(&self, mut id: u64) -> bool {
        // SAFETY: this request reads one `u64`.
        unsafe { self.ioctl(libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &mut id) }.is_ok()
    }

    fn send(&self, id: u64, val: i64, error: i32, flags: u32) {
        let mut response = libc::seccomp_notif_resp { id, val, error, flags };
        // SAFETY: this request reads one `seccomp_notif_resp`. It fails only if the caller has died.
        let _ = unsafe { self.ioctl(libc::SECCOMP_IOCTL_NOTIF_SEND, &mut response) };
    }

    /// Ends the syscall with this return value or error, without the kernel running it.
    pub fn reply(&self, id: u64, result: Result<usize, Errno>) {
        let error = result.err().map_or(0, |errno| -errno.raw_os_error());
        self.send(id, result.unwrap_or(0) as i64, error, 0);
    }

    /// Lets the kernel run the syscall (`SECCOMP_USER_NOTIF_FLAG_CONTINUE`).
    ///
    /// The kernel reads pointer arguments afresh, so after a check of one this is a TOCTOU race.
    pub fn reply_continue(&self, id: u64) {
        self.send(id, 0, 0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32);
    }

    /// Ends the syscall with a new descriptor for `file`, as `open` would.
    pub fn reply_fd(&self, id: u64, file: impl AsFd, close_on_exec: bool) {
        let added = self.add_fd(id, file.as_fd(), libc::SECCOMP_ADDFD_FLAG_SEND, 0, close_on_exec);
        if let Err(errno) = added {
            self.reply(id, Err(errno));
        }
    }

    /// As [`Self::reply_fd`], and slower, but `file` is closed here before the caller goes on.
    pub fn hand_over_fd(&self, id: u64, file: OwnedFd, close_on_exec: bool) {
        let added = self.add_fd(id, file.as_fd(), 0, 0, close_on_exec);
        drop(file);
        self.reply(id, added);
    }

    /// Makes `file` the caller's descriptor `fd`, as `dup2` would. The syscall still needs a reply.
    pub fn set_fd(
        &self,
        id: u64,
        fd: i32,
        file: impl AsFd,
        close_on_exec: bool,
    ) -> Result<(), Errno> {
        self.add_fd(id, file.as_fd(), libc::SECCOMP_ADDFD_FLAG_SETFD, fd, close_on_exec).map(drop)
    }

    fn add_fd(
        &self,
        id: u64,
        file: BorrowedFd,
        flags: u64,
        fd: i32,
        close_on_exec: bool,
    ) -> Result<usize, Errno> {
        let mut request = libc::seccomp_notif_addfd {
            id,
            flags: flags as u32,
            srcfd: file.as_raw_fd() as u32,
            newfd: fd as u32,
            newfd_flags: if close_on_exec { libc::O_CLOEXEC as u32 } else { 0 },
        };
        // SAFETY: this request reads one `seccomp_notif_addfd`.
        unsafe { self.ioctl(libc::SECCOMP_IOCTL_NOTIF_ADDFD, &mut request) }
    }
}
