//! The seccomp filter on the broker's own process. Any syscall that is not listed fails with `ENOSYS`.
//!
//! The broker cannot start a program or a process, map executable memory, trace, mount, or create
//! a namespace. Landlock limits the paths and processes that the listed syscalls can act on.

use libc::*;
use skilljail_sys::bpf::{ALLOW, Code, any_of, argument, by_bits, errno, mask, on, on_each, ret};

#[rustfmt::skip]
const ALLOWED: &[c_long] = &[
    // Memory, threads, signals and time, for Rust's runtime and the C library.
    SYS_brk, SYS_munmap, SYS_mremap, SYS_madvise, SYS_futex, SYS_set_robust_list, SYS_rseq, SYS_sched_yield,
    SYS_sched_getaffinity, SYS_gettid, SYS_getpid, SYS_geteuid, SYS_getrandom, SYS_exit, SYS_exit_group,
    SYS_sigaltstack, SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_restart_syscall,
    SYS_clock_gettime, SYS_clock_nanosleep, SYS_nanosleep,
    // Descriptors that are already open.
    SYS_read, SYS_pread64, SYS_write, SYS_close, SYS_lseek, SYS_fcntl, SYS_flock, SYS_ppoll, SYS_splice,
    SYS_sendfile, SYS_getdents64,
    // Path resolution.
    SYS_openat, SYS_openat2, SYS_readlinkat, SYS_fstat, SYS_newfstatat, SYS_statx, SYS_faccessat, SYS_faccessat2,
    // File changes, made for the jail.
    SYS_mkdirat, SYS_mknodat, SYS_symlinkat, SYS_linkat, SYS_unlinkat, SYS_renameat, SYS_renameat2, SYS_fchmod,
    SYS_fchmodat, SYS_fchownat, SYS_utimensat, SYS_ftruncate, SYS_umask, SYS_memfd_create,
    // The jail's connections, its DNS server, and the channels to the supervisor and init.
    SYS_socket, SYS_bind, SYS_connect, SYS_listen, SYS_accept4, SYS_shutdown, SYS_getsockname, SYS_getsockopt,
    SYS_setsockopt, SYS_sendto, SYS_recvfrom, SYS_sendmsg, SYS_recvmsg,
    // A caller's memory and descriptors.
    SYS_process_vm_readv, SYS_process_vm_writev, SYS_pidfd_open, SYS_pidfd_getfd,
    // Interrupting its own blocked threads, and ending the jail.
    SYS_tgkill, SYS_tkill, SYS_kill, SYS_wait4,
    // The older forms that C libraries use on x86-64.
    #[cfg(target_arch = "x86_64")] SYS_open,
    #[cfg(target_arch = "x86_64")] SYS_stat,
    #[cfg(target_arch = "x86_64")] SYS_lstat,
    #[cfg(target_arch = "x86_64")] SYS_readlink,
    #[cfg(target_arch = "x86_64")] SYS_access,
    #[cfg(target_arch = "x86_64")] SYS_symlink,
    #[cfg(target_arch = "x86_64")] SYS_unlink,
    #[cfg(target_arch = "x86_64")] SYS_poll,
];

/// A C library that tries a newer syscall falls back to an older one on this error.
const REFUSE: u32 = errno(ENOSYS);

pub fn filter() -> Code {
    // The type byte of every `SECCOMP_IOCTL_NOTIF_*` request.
    let seccomp_requests = c_long::from(b'!') << 8;
    let requests = [TIOCGPTN, FIONBIO, FS_IOC_GETFLAGS].map(|request| request as c_long);
    let ioctl = [
        argument(1),
        any_of(&requests, ALLOW),
        mask(0xff00),
        any_of(&[seccomp_requests], ALLOW),
        ret(REFUSE),
    ];
    let rules = [
        on_each(ALLOWED, ALLOW),
        // Threads only. `clone3`, whose flags no filter can read, is refused, and callers fall back.
        on(SYS_clone, by_bits(0, CLONE_THREAD, ALLOW, REFUSE)),
        on(SYS_mmap, by_bits(2, PROT_EXEC, REFUSE, ALLOW)),
        on(SYS_mprotect, by_bits(2, PROT_EXEC, REFUSE, ALLOW)),
        on(SYS_ioctl, ioctl.concat()),
    ];
    skilljail_sys::bpf::filter(rules.concat(), REFUSE)
}
