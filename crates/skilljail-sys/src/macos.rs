//! Creates and inspects processes on macOS.

use std::ffi::{CString, c_char, c_int};
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::panic::{AssertUnwindSafe, catch_unwind};

use rustix::io::Errno;
use rustix::process::Pid;

use crate::errno::checked;

// In libSystem, though in no public header.
unsafe extern "C" {
    fn sandbox_check(pid: libc::pid_t, operation: *const c_char, filter: c_int, ...) -> c_int;
}

const FILTER_GLOBAL_NAME: c_int = 2;
const CHECK_NO_REPORT: c_int = 0x4000_0000;

#[derive(Clone, Copy, PartialEq)]
pub enum Fork {
    Plain,
}

/// Runs `child` in a new process, which exits with the code that it returns.
///
/// Fails with `EINVAL` if this process has a second thread, whose locks the child could never take.
pub fn fork(Fork::Plain: Fork, child: impl FnOnce() -> i32) -> Result<Pid, Errno> {
    // SAFETY: `proc_taskinfo` is plain data, for which all zeroes is a valid value.
    let mut task: libc::proc_taskinfo = unsafe { std::mem::zeroed() };
    let (own, size) = (std::process::id() as c_int, size_of_val(&task) as c_int);
    // SAFETY: the kernel writes at most `size` bytes to `task`.
    unsafe { libc::proc_pidinfo(own, libc::PROC_PIDTASKINFO, 0, (&raw mut task).cast(), size) };
    // Under Rosetta, the translator keeps a thread of its own.
    if task.pti_threadnum > 1 + i32::from(cfg!(target_arch = "x86_64")) {
        return Err(Errno::INVAL);
    }
    // SAFETY: the program has one thread, as just checked, so the copy is consistent.
    let pid = checked(unsafe { libc::fork() })?;
    Pid::from_raw(pid as i32).ok_or(()).or_else(|()| {
        let code = catch_unwind(AssertUnwindSafe(child)).unwrap_or(101);
        // SAFETY: `_exit` ends the process without running the parent's destructors a second time.
        unsafe { libc::_exit(code) }
    })
}

pub fn new_session() -> Result<(), Errno> {
    rustix::process::setsid().map(drop)
}

/// Closes every descriptor above standard error except `keep`. Only for the child of [`fork`].
pub fn close_all_but(keep: &[BorrowedFd]) -> io::Result<()> {
    let names = std::fs::read_dir("/dev/fd")?.flatten().map(|entry| entry.file_name());
    let open: Vec<c_int> = names.filter_map(|name| name.to_str()?.parse().ok()).collect();
    for number in open {
        if number > 2 && keep.iter().all(|kept| kept.as_raw_fd() != number) {
            // SAFETY: the owners of these descriptors are in the parent's stack frames, which the
            // child never returns to. The listing's own is closed already, and this call then fails.
            unsafe { libc::close(number) };
        }
    }
    Ok(())
}

/// The processes of the sandbox whose profile allows a `mach-lookup` of the made-up name `tag`.
///
/// They alone may look up `tag` but not `tag.other`. Any other process gets one answer for both.
pub fn sandboxed_as(tag: &str) -> Vec<Pid> {
    /// Above the highest process id.
    const MAX_PROCESSES: usize = 100_000;
    let (Ok(ours), Ok(other)) = (CString::new(tag), CString::new(format!("{tag}.other"))) else {
        return Vec::new();
    };
    let mut pids: Vec<libc::pid_t> = vec![0; MAX_PROCESSES];
    // SAFETY: the kernel writes at most the given number of bytes to `pids`.
    let count = unsafe {
        libc::proc_listallpids(pids.as_mut_ptr().cast(), size_of_val(&pids[..]) as c_int)
    };
    pids.truncate(usize::try_from(count).unwrap_or(0));
    let answer = |pid, name: &CString| {
        // SAFETY: with this filter the function reads the operation and one more C string.
        unsafe {
            sandbox_check(
                pid,
                c"mach-lookup".as_ptr(),
                FILTER_GLOBAL_NAME | CHECK_NO_REPORT,
                name.as_ptr(),
            )
        }
    };
    // Asked in this order, a process that ends or enters a sandbox in between is not taken for ours.
    let is_ours =
        |pid: &libc::pid_t| *pid > 1 && answer(*pid, &other) == 1 && answer(*pid, &ours) == 0;
    pids.into_iter().filter(is_ours).filter_map(Pid::from_raw).collect()
}

/// A process's arguments, each ended by a zero byte.
pub fn command_line(pid: c_int) -> io::Result<Vec<u8>> {
    const MAX_BYTES: usize = 1 << 20;
    let (mut name, mut bytes) = ([libc::CTL_KERN, libc::KERN_PROCARGS2, pid], vec![0u8; MAX_BYTES]);
    let mut size = bytes.len();
    // SAFETY: the kernel reads the three numbers of `name`, and writes at most `size` bytes to `bytes`.
    checked(unsafe {
        libc::sysctl(
            name.as_mut_ptr(),
            3,
            bytes.as_mut_ptr().cast(),
            &mut size,
            std::ptr::null_mut(),
            0,
        )
    })?;
    // The count, the program's path, padding, the arguments, and then the environment.
    let (count, rest) = bytes[..size].split_first_chunk().ok_or(io::ErrorKind::InvalidData)?;
    let words = rest.split_inclusive(|byte| *byte == 0).skip(1).skip_while(|word| *word == [0]);
    Ok(words.take(u32::from_ne_bytes(*count) as usize).flatten().copied().collect())
}
