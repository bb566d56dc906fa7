//! The seccomp filter's installation, and the listener through which the broker answers calls.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

use super::checked;

pub type Notification = libc::seccomp_notif;

/// `_IOW('!', 4, u64)`, and its one flag.
const SET_FLAGS: u64 = 0x4008_2104;
const SYNC_WAKE_UP: u64 = 1;

#[derive(Debug)]
pub struct Listener(OwnedFd);

/// Confines this process and all that it starts, for good.
pub fn install_filter(filter: &[libc::sock_filter], flags: libc::c_ulong) -> Result<i64, Errno> {
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_ptr().cast_mut() };
    // SAFETY: the kernel copies `len` instructions, and never writes to them.
    checked(unsafe {
        libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program)
    })
}

impl Listener {
    pub fn install(filter: &[libc::sock_filter]) -> Result<OwnedFd, Errno> {
        let install = |flags| install_filter(filter, flags);
        let listening = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
        // From Linux 5.19, a signal cannot make a call start over once the broker has taken it.
        let fd = match install(listening | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV) {
            Err(Errno::INVAL) => install(listening),
            other => other,
        }?;
        // SAFETY: the call returned a new descriptor that nothing else owns.
        Ok(unsafe { OwnedFd::from_raw_fd(fd as i32) })
    }

    pub fn new(fd: OwnedFd) -> Self {
        // From Linux 6.6, this hands the processor straight to the broker and back.
        // SAFETY: the argument is a number, not a pointer.
        unsafe { libc::ioctl(fd.as_raw_fd(), SET_FLAGS as _, SYNC_WAKE_UP) };
        Self(fd)
    }

    /// # Safety
    /// `T` must be the structure that `request` reads or writes.
    unsafe fn call<T>(&self, request: libc::Ioctl, argument: &mut T) -> Result<usize, Errno> {
        // SAFETY: `argument` is valid for reads and writes, and is of the right type by the contract.
        checked(unsafe { libc::ioctl(self.0.as_raw_fd(), request, std::ptr::from_mut(argument)) })
            .map(|result| result as usize)
    }

    pub fn receive(&self) -> Result<Notification, Errno> {
        let data = libc::seccomp_data { nr: 0, arch: 0, instruction_pointer: 0, args: [0; 6] };
        let mut notification = Notification { id: 0, pid: 0, flags: 0, data };
        // SAFETY: this request fills one zeroed `seccomp_notif`.
        unsafe { self.call(libc::SECCOMP_IOCTL_NOTIF_RECV, &mut notification) }
            .map(|_| notification)
    }

    /// Whether every process under the filter has ended. `receive` then fails at once, for ever.
    pub fn is_deserted(&self) -> bool {
        let mut wait = [PollFd::new(&self.0, PollFlags::empty())];
        poll(&mut wait, Some(&Timespec::default())).is_ok()
            && wait[0].revents().contains(PollFlags::HUP)
    }

    /// Whether the caller still waits, and so whether its process id is still its own.
    pub fn is_waiting(&self, mut id: u64) -> bool {
        // SAFETY: this request reads one `u64`.
        unsafe { self.call(libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &mut id) }.is_ok()
    }

    fn send(&self, id: u64, val: i64, error: i32, flags: u32) {
        let mut response = libc::seccomp_notif_resp { id, val, error, flags };
        // SAFETY: this request reads one `seccomp_notif_resp`. It fails only if the caller has died.
        let _ = unsafe { self.call(libc::SECCOMP_IOCTL_NOTIF_SEND, &mut response) };
    }

    pub fn answer(&self, id: u64, result: Result<usize, Errno>) {
        self.send(
            id,
            result.unwrap_or(0) as i64,
            result.err().map_or(0, |errno| -errno.raw_os_error()),
            0,
        );
    }

    /// Lets the kernel run the call. Its arguments may have changed, so this never follows a check.
    pub fn pass_on(&self, id: u64) {
        self.send(id, 0, 0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32);
    }

    fn add(
        &self,
        id: u64,
        file: BorrowedFd,
        how: u64,
        at: i32,
        cloexec: bool,
    ) -> Result<usize, Errno> {
        let mut request = libc::seccomp_notif_addfd {
            id,
            flags: how as u32,
            srcfd: file.as_raw_fd() as u32,
            newfd: at as u32,
            newfd_flags: if cloexec { libc::O_CLOEXEC as u32 } else { 0 },
        };
        // SAFETY: this request reads one `seccomp_notif_addfd`.
        unsafe { self.call(libc::SECCOMP_IOCTL_NOTIF_ADDFD, &mut request) }
    }

    /// Makes a copy of `file` the result of the call.
    pub fn hand_over(&self, id: u64, file: impl AsFd, close_on_exec: bool) {
        if let Err(errno) =
            self.add(id, file.as_fd(), libc::SECCOMP_ADDFD_FLAG_SEND, 0, close_on_exec)
        {
            self.answer(id, Err(errno));
        }
    }

    /// Gives the caller a copy of `file`, and returns its number. The call still awaits its answer.
    pub fn give(&self, id: u64, file: impl AsFd, close_on_exec: bool) -> Result<usize, Errno> {
        self.add(id, file.as_fd(), 0, 0, close_on_exec)
    }

    /// Puts a copy of `file` in place of the caller's descriptor `at`. The call still awaits its answer.
    pub fn replace(
        &self,
        id: u64,
        at: i32,
        file: impl AsFd,
        close_on_exec: bool,
    ) -> Result<(), Errno> {
        self.add(id, file.as_fd(), libc::SECCOMP_ADDFD_FLAG_SETFD, at, close_on_exec).map(drop)
    }
}
