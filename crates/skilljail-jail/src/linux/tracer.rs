//! Init's part in keeping signals from failing brokered syscalls.
//!
//! A signal can interrupt a syscall until the broker has received it, and a handler without
//! `SA_RESTART` then makes a `stat` or an `open` fail with `EINTR`. So the broker has init trace each
//! process that installs such a handler. As a signal is delivered, init marks the syscall to be
//! restarted after the handler, just as if the signal had come a moment before it.
//!
//! Init is the tracer because Yama lets only an ancestor be one. It has no right that the jail lacks.

use std::cell::LazyCell;
use std::io;

use libc::c_long;
use rustix::process::{Pid, WaitStatus};
use skilljail_sys::Channel;
use skilljail_sys::ptrace::{self, ERESTARTNOHAND, ERESTARTNOINTR, ERESTARTSYS};

pub struct Tracer<'a> {
    /// Each message lists the threads of one process, and is answered once they are traced.
    pub requests: &'a Channel,
    brokered: LazyCell<Vec<c_long>>,
}

impl<'a> Tracer<'a> {
    pub fn new(requests: &'a Channel) -> Self {
        Self { requests, brokered: LazyCell::new(super::seccomp::restartable_syscalls) }
    }

    /// Returns `false` once the monitor has gone.
    pub fn handle_request(&self) -> io::Result<bool> {
        let Some((threads, _)) = self.requests.receive::<Vec<u32>>()? else { return Ok(false) };
        let threads = threads.into_iter().filter_map(|id| Pid::from_raw(id.try_into().ok()?));
        // A thread may have exited, or the system may forbid `ptrace`. The program runs all the same.
        threads.for_each(|thread| _ = ptrace::seize(thread));
        self.requests.send(&(), &[]).map(|()| true)
    }

    /// Lets `thread` go on if `status` is one of its `ptrace` stops. Returns whether it was.
    pub fn handle_stop(&self, thread: Pid, status: WaitStatus) -> bool {
        let Some(signal) = status.stopping_signal() else { return false };
        // Each request fails only if the thread has been killed meanwhile.
        let _ = match status.as_raw() >> 16 {
            0 => {
                let restart = |syscall, second, error| self.restart(syscall, second, error);
                let _ = ptrace::change_syscall_error(thread, restart);
                ptrace::resume(thread, signal)
            }
            // `execve` has reset the handlers.
            libc::PTRACE_EVENT_EXEC => ptrace::detach(thread),
            libc::PTRACE_EVENT_STOP if signal != libc::SIGTRAP => ptrace::listen(thread),
            _ => ptrace::resume(thread, 0),
        };
        true
    }

    fn restart(&self, syscall: c_long, second_argument: u64, error: i32) -> Option<i32> {
        let changed = match error {
            ERESTARTSYS => ERESTARTNOINTR,
            // The broker returns this for a syscall that really blocked, as on a FIFO, and so may
            // fail with `EINTR`.
            ERESTARTNOHAND => ERESTARTSYS,
            _ => return None,
        };
        let waits_for_lock =
            syscall == libc::SYS_flock && second_argument as i32 & libc::LOCK_NB == 0;
        (self.brokered.contains(&syscall) && !waits_for_lock).then_some(changed)
    }
}
