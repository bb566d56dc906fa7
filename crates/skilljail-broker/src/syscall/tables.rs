//! The syscalls that the jail's seccomp filter sends to the broker.

use libc::c_long;

/// The same number on every architecture, though the `libc` crate does not name it on all.
pub const SYS_FCHMODAT2: c_long = 452;

/// The descriptor number on which git gets the staged write of a file that it checks out.
///
/// git copies that descriptor's `fstat` into its index. With a memfd's inode and times there, a
/// rebase would take the file for modified. The filter sends `fstat` to the broker for this number
/// alone, which is the last below the usual `RLIMIT_NOFILE`.
pub const CHECKOUT_FD: i32 = 1023;

/// The syscalls that change a file's mode, owner, times or size. All are brokered.
#[rustfmt::skip]
pub const ATTRIBUTE_CHANGES: &[c_long] = &[
    libc::SYS_fchmod, libc::SYS_fchmodat, SYS_FCHMODAT2, libc::SYS_fchown, libc::SYS_fchownat,
    libc::SYS_utimensat, libc::SYS_truncate,
    #[cfg(target_arch = "x86_64")] libc::SYS_chmod,
    #[cfg(target_arch = "x86_64")] libc::SYS_chown,
    #[cfg(target_arch = "x86_64")] libc::SYS_lchown,
    #[cfg(target_arch = "x86_64")] libc::SYS_utime,
    #[cfg(target_arch = "x86_64")] libc::SYS_utimes,
    #[cfg(target_arch = "x86_64")] libc::SYS_futimesat,
];

/// The other syscalls that are brokered whatever their arguments.
#[rustfmt::skip]
pub const ALWAYS_BROKERED: &[c_long] = &[
    libc::SYS_mkdirat, libc::SYS_mknodat, libc::SYS_symlinkat, libc::SYS_unlinkat, libc::SYS_renameat,
    libc::SYS_renameat2, libc::SYS_linkat, libc::SYS_bind, libc::SYS_connect, libc::SYS_execve,
    libc::SYS_chdir, libc::SYS_faccessat, libc::SYS_faccessat2, libc::SYS_listxattr,
    #[cfg(target_arch = "x86_64")] libc::SYS_access,
    #[cfg(target_arch = "x86_64")] libc::SYS_stat,
    #[cfg(target_arch = "x86_64")] libc::SYS_creat,
    #[cfg(target_arch = "x86_64")] libc::SYS_mkdir,
    #[cfg(target_arch = "x86_64")] libc::SYS_mknod,
    #[cfg(target_arch = "x86_64")] libc::SYS_symlink,
    #[cfg(target_arch = "x86_64")] libc::SYS_unlink,
    #[cfg(target_arch = "x86_64")] libc::SYS_rmdir,
    #[cfg(target_arch = "x86_64")] libc::SYS_rename,
    #[cfg(target_arch = "x86_64")] libc::SYS_link,
];

/// The broker only refuses and reports the syscalls of these three lists.
#[rustfmt::skip]
pub const XATTR_CHANGES: &[c_long] = &[
    libc::SYS_setxattr, libc::SYS_lsetxattr, libc::SYS_fsetxattr,
    libc::SYS_removexattr, libc::SYS_lremovexattr, libc::SYS_fremovexattr,
];
/// With no mount namespace, these could read from a file that is out of view.
pub const XATTR_READS: &[c_long] = &[libc::SYS_getxattr, libc::SYS_lgetxattr];
/// System V IPC, and POSIX message queues, which an IPC namespace also separates.
#[rustfmt::skip]
pub const SYSTEM_V_IPC: &[c_long] = &[
    libc::SYS_shmget, libc::SYS_shmat, libc::SYS_shmctl, libc::SYS_semget, libc::SYS_semop, libc::SYS_semtimedop,
    libc::SYS_semctl, libc::SYS_msgget, libc::SYS_msgsnd, libc::SYS_msgrcv, libc::SYS_msgctl,
    libc::SYS_mq_open, libc::SYS_mq_unlink,
];

/// Syscalls that act on a process by its PID: the index of that argument, and whether they send a
/// signal. They are brokered in a jail that has no PID namespace.
#[rustfmt::skip]
pub const PID_TARGETED: &[(c_long, u32, bool)] = &[
    (libc::SYS_kill, 0, true), (libc::SYS_tkill, 0, true), (libc::SYS_tgkill, 0, true),
    (libc::SYS_rt_sigqueueinfo, 0, true), (libc::SYS_rt_tgsigqueueinfo, 0, true), (libc::SYS_fcntl, 2, true),
    (libc::SYS_prlimit64, 0, false), (libc::SYS_setpriority, 1, false), (libc::SYS_ioprio_set, 1, false),
    (libc::SYS_sched_setaffinity, 0, false), (libc::SYS_sched_setparam, 0, false),
    (libc::SYS_sched_setscheduler, 0, false), (libc::SYS_sched_setattr, 0, false),
];
