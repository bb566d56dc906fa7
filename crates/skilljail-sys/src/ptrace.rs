//! The few `ptrace` requests that it takes to see a thread's signals before its handlers do.

use libc::c_long;
use rustix::io::Errno;
use rustix::process::Pid;

use crate::errno::checked;

/// Returned by an interrupted syscall: a handler without `SA_RESTART` turns it into `EINTR`.
/// Only the kernel and a tracer see these three codes, and the `libc` crate names none.
pub const ERESTARTSYS: i32 = 512;
/// The syscall is restarted, whatever the handler's flags.
pub const ERESTARTNOINTR: i32 = 513;
/// Any handler turns it into `EINTR`.
pub const ERESTARTNOHAND: i32 = 514;

/// Only for requests that take numbers, and no pointer into this process.
fn request(request: c_long, thread: Pid, address: usize, data: usize) -> Result<(), Errno> {
    let thread = c_long::from(thread.as_raw_pid());
    // SAFETY: the kernel touches none of this process's memory for such a request.
    checked(unsafe { libc::syscall(libc::SYS_ptrace, request, thread, address, data) }).map(drop)
}

/// `PTRACE_SEIZE`: traces a thread without stopping it, and all that it makes by `clone` and `fork`.
pub fn seize(thread: Pid) -> Result<(), Errno> {
    let options = libc::PTRACE_O_TRACECLONE | libc::PTRACE_O_TRACEFORK | libc::PTRACE_O_TRACEEXEC;
    request(libc::PTRACE_SEIZE as _, thread, 0, options as usize)
}

/// Lets a stopped thread go on, and delivers `signal` to it unless that is 0.
pub fn resume(thread: Pid, signal: i32) -> Result<(), Errno> {
    request(libc::PTRACE_CONT as _, thread, 0, signal as usize)
}

/// Leaves a thread in its group-stop, until `SIGCONT` comes.
pub fn listen(thread: Pid) -> Result<(), Errno> {
    request(libc::PTRACE_LISTEN as _, thread, 0, 0)
}

pub fn detach(thread: Pid) -> Result<(), Errno> {
    request(libc::PTRACE_DETACH as _, thread, 0, 0)
}

/// Whether [`change_syscall_error`] works. On arm64, the kernel settles how a syscall restarts
/// before it stops the thread.
pub const CAN_CHANGE_RESTARTS: bool = cfg!(target_arch = "x86_64");

/// For a thread that a signal has stopped on its way out of a syscall: `change` gets the syscall's
/// number, second argument and error, and may give another error.
#[cfg(target_arch = "x86_64")]
pub fn change_syscall_error(
    thread: Pid,
    change: impl FnOnce(c_long, u64, i32) -> Option<i32>,
) -> Result<(), Errno> {
    // SAFETY: the structure is plain data, for which all zeroes is a valid value.
    let mut registers: libc::user_regs_struct = unsafe { std::mem::zeroed() };
    let (get, id) = (libc::PTRACE_GETREGS as c_long, c_long::from(thread.as_raw_pid()));
    // SAFETY: this request writes one `user_regs_struct`.
    checked(unsafe { libc::syscall(libc::SYS_ptrace, get, id, 0usize, &raw mut registers) })?;
    let error = i32::try_from(registers.rax.wrapping_neg()).ok();
    let Some(error) =
        error.and_then(|error| change(registers.orig_rax as c_long, registers.rsi, error))
    else {
        return Ok(());
    };
    let rax = std::mem::offset_of!(libc::user_regs_struct, rax);
    request(libc::PTRACE_POKEUSER as _, thread, rax, -error as usize)
}

#[cfg(not(target_arch = "x86_64"))]
pub fn change_syscall_error(
    _: Pid,
    _: impl FnOnce(c_long, u64, i32) -> Option<i32>,
) -> Result<(), Errno> {
    Err(Errno::NOSYS)
}
