//! Creates processes and namespaces, and reads and writes another process's memory.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::panic::{AssertUnwindSafe, catch_unwind};

use rustix::io::Errno;
use rustix::process::Pid;
use rustix::thread::UnshareFlags;

use crate::errno::checked;

#[derive(Clone, Copy, PartialEq)]
pub enum Fork {
    Plain,
    /// The child is PID 1 of a new namespace. `unshare` would leave the parent unable to make threads.
    NewPidNamespace,
}

/// Runs `child` in a new process, which exits with the code that it returns.
///
/// Fails with `EINVAL` if this process has a second thread, whose locks the child could never take.
pub fn fork(kind: Fork, child: impl FnOnce() -> i32) -> Result<Pid, Errno> {
    // SAFETY: unsharing the address space changes nothing. The kernel accepts the call exactly
    // when no other thread shares it.
    if checked(unsafe { libc::unshare(libc::CLONE_VM) }).is_err() {
        // Docker and gVisor refuse every `unshare`, so there the threads are counted.
        let threads = std::fs::read_dir("/proc/self/task").map_err(|_| Errno::INVAL)?;
        (threads.count() == 1).then_some(()).ok_or(Errno::INVAL)?;
    }
    let pid = match kind {
        // SAFETY: the process has one thread, as just checked, so the copy is consistent.
        Fork::Plain => checked(unsafe { libc::fork() }),
        // SAFETY: with no stack and no shared memory this is `fork`. The C library keeps the
        // parent's thread id, which matters only to a child that makes threads; init makes none.
        Fork::NewPidNamespace => checked(unsafe {
            libc::syscall(libc::SYS_clone, libc::CLONE_NEWPID | libc::SIGCHLD, 0, 0, 0, 0)
        }),
    }?;
    Pid::from_raw(pid as i32).ok_or(()).or_else(|()| {
        let code = catch_unwind(AssertUnwindSafe(child)).unwrap_or(101);
        // SAFETY: `_exit` ends the process without running the parent's destructors a second time.
        unsafe { libc::_exit(code) }
    })
}

/// Closes every descriptor above standard error except `keep`. Only for the child of [`fork`].
pub fn close_all_but(keep: &[BorrowedFd]) -> io::Result<()> {
    let mut keep: Vec<u32> = keep.iter().map(|fd| fd.as_raw_fd() as u32).collect();
    keep.sort_unstable();
    let mut first = 3;
    // gVisor rejects a `close_range` beyond `i32::MAX`.
    for kept in keep.into_iter().chain([i32::MAX as u32]) {
        if kept > first {
            // SAFETY: the owners of these descriptors are in the parent's stack frames, which the
            // child never returns to.
            checked(unsafe { libc::syscall(libc::SYS_close_range, first, kept - 1, 0) })?;
        }
        first = first.max(kept.saturating_add(1));
    }
    Ok(())
}

/// Makes `files` the descriptors 3 and 4 of the program that `command` starts.
pub fn inherit_as_3_and_4(command: &mut std::process::Command, files: [OwnedFd; 2]) {
    let place = move || {
        // Both are first duplicated above 4, since either may itself be 3 or 4.
        let copies = files.each_ref().map(|file| rustix::io::fcntl_dupfd_cloexec(file, 5));
        for (copy, number) in copies.into_iter().zip([3, 4]) {
            // SAFETY: whatever had that number is not used again before `execve`.
            checked(unsafe { libc::dup2(copy?.as_raw_fd(), number) })?;
        }
        Ok(())
    };
    // SAFETY: the closure makes only syscalls, and takes no lock.
    unsafe { command.pre_exec(place) };
}

/// Duplicates two sockets that this process inherited under these descriptor numbers.
pub fn adopt_sockets(numbers: [i32; 2]) -> io::Result<[UnixStream; 2]> {
    let [first, second] = numbers.map(|number| {
        // SAFETY: the call itself checks the number, and returns a descriptor that nothing owns.
        let copy = checked(unsafe { libc::fcntl(number, libc::F_DUPFD_CLOEXEC, 5) })?;
        // SAFETY: `copy` is that new descriptor.
        Ok::<_, Errno>(unsafe { <UnixStream as std::os::fd::FromRawFd>::from_raw_fd(copy as i32) })
    });
    Ok([first?, second?])
}

/// `setsid`. gVisor returns 0 from it, which rustix assumes to be impossible.
pub fn new_session() -> Result<(), Errno> {
    // SAFETY: the call has no argument.
    checked(unsafe { libc::setsid() }).map(drop)
}

pub fn unshare(namespaces: UnshareFlags) -> Result<(), Errno> {
    // SAFETY: only unsharing the descriptor table could invalidate anything, and that is left out.
    unsafe { rustix::thread::unshare_unsafe(namespaces - UnshareFlags::FILES) }
}

/// `process_vm_readv`. Returns how many bytes were mapped and so could be read.
pub fn read_memory(pid: u32, address: u64, buffer: &mut [u8]) -> Result<usize, Errno> {
    let local = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
    let remote = libc::iovec {
        iov_base: std::ptr::without_provenance_mut(address as usize),
        iov_len: buffer.len(),
    };
    // SAFETY: the kernel writes at most `buffer.len()` bytes to `buffer`, and itself checks the remote address.
    checked(unsafe { libc::process_vm_readv(pid as i32, &local, 1, &remote, 1, 0) } as i64)
        .map(|count| count as usize)
}

/// `process_vm_writev`.
pub fn write_memory(pid: u32, address: u64, bytes: &[u8]) -> Result<(), Errno> {
    let local = libc::iovec { iov_base: bytes.as_ptr().cast_mut().cast(), iov_len: bytes.len() };
    let remote = libc::iovec {
        iov_base: std::ptr::without_provenance_mut(address as usize),
        iov_len: bytes.len(),
    };
    // SAFETY: the kernel only reads `bytes`, and itself checks the remote address.
    checked(unsafe { libc::process_vm_writev(pid as i32, &local, 1, &remote, 1, 0) } as i64)
        .map(drop)
}

/// Bytes of block output by every child that has been reaped, and by their own children.
pub fn written_by_children() -> u64 {
    // SAFETY: `rusage` holds only integers, and the kernel writes nothing beyond it.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    usage.ru_oublock as u64 * 512
}

/// `getsid`. It gives 0 for a leader outside this PID namespace, which rustix assumes to be impossible.
pub fn session_of(pid: i32) -> Option<i32> {
    // SAFETY: `getsid` takes a number, and touches no memory.
    Some(unsafe { libc::getsid(pid) }).filter(|leader| pid > 0 && *leader > 0)
}
