//! The jail's seccomp rules: which syscalls go to the broker, and which are refused outright.

use libc::c_long;
use skilljail_broker::syscall::{
    ALWAYS_BROKERED, ATTRIBUTE_CHANGES, CHANGING_FLAGS, SYS_FCHMODAT2, XATTR_CHANGES,
};
use skilljail_core::programs::Programs;
use skilljail_sys::bpf::*;

use super::common::{
    OPENS, no_leases, no_setuid, no_setuid_creation, or_checkout, sockets, unsupported,
};

#[rustfmt::skip]
const REFUSED: [(i32, &[c_long]); 3] = [
    (libc::ENOSYS, &[
        // Their flags are in memory, where a filter cannot look. Callers fall back to `clone` and `openat`.
        libc::SYS_clone3, libc::SYS_openat2,
        // io_uring makes syscalls that no filter sees.
        libc::SYS_io_uring_setup, libc::SYS_io_uring_enter, libc::SYS_io_uring_register,
        // No namespace separates the user's kernel keyrings.
        libc::SYS_keyctl, libc::SYS_add_key, libc::SYS_request_key,
    ]),
    (libc::EPERM, &[
        // They would change what a path means, for the process but not for the broker.
        libc::SYS_setns, libc::SYS_mount, libc::SYS_umount2, libc::SYS_pivot_root, libc::SYS_chroot,
        libc::SYS_open_tree, libc::SYS_move_mount, libc::SYS_fsopen, libc::SYS_fsmount, libc::SYS_fspick,
        libc::SYS_mount_setattr,
        // They reach a file without `open`.
        libc::SYS_open_by_handle_at, libc::SYS_fanotify_init,
        // Large parts of the kernel that no skill needs, and the kernel's log.
        libc::SYS_bpf, libc::SYS_perf_event_open, libc::SYS_userfaultfd, libc::SYS_syslog,
    ]),
    // `fallocate` fills a disk unseen by the `written` limit. The C library falls back to writing.
    (libc::EOPNOTSUPP, &[libc::SYS_fallocate]),
];

const NEW_NAMESPACE: i32 = libc::CLONE_NEWUSER
    | libc::CLONE_NEWNS
    | libc::CLONE_NEWPID
    | libc::CLONE_NEWNET
    | libc::CLONE_NEWIPC
    | libc::CLONE_NEWUTS
    | libc::CLONE_NEWCGROUP;

/// The syscalls that set a mode, each with the index of that argument.
#[rustfmt::skip]
const MODES: &[(c_long, u32)] = &[
    (libc::SYS_fchmod, 1), (libc::SYS_fchmodat, 2), (SYS_FCHMODAT2, 2), (libc::SYS_mknodat, 2),
    #[cfg(target_arch = "x86_64")] (libc::SYS_chmod, 1),
    #[cfg(target_arch = "x86_64")] (libc::SYS_creat, 1),
    #[cfg(target_arch = "x86_64")] (libc::SYS_mknod, 1),
];

/// The first rule for a syscall decides.
pub fn rules(has_broker: bool, programs: &Programs) -> Rules {
    let mut rules = if has_broker { brokered() } else { unbrokered() };

    // If the broker died, a listener of the jail's own could answer in its place.
    let listens = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER as i32;
    rules.extend(on(libc::SYS_seccomp, by_bits(1, listens, errno(libc::EBUSY), ALLOW)));
    for syscall in [libc::SYS_clone, libc::SYS_unshare] {
        rules.extend(on(syscall, by_bits(0, NEW_NAMESPACE, errno(libc::EPERM), ALLOW)));
    }
    for syscall in [libc::SYS_socket, libc::SYS_socketpair] {
        rules.extend(on(syscall, sockets(has_broker, ret(ALLOW))));
    }
    // An ACL could open a file to other users. Programs that copy extended attributes accept this error.
    rules.extend(on_each(XATTR_CHANGES, unsupported(has_broker, libc::EOPNOTSUPP)));
    rules.extend(on(libc::SYS_ioctl, ioctls()));
    rules.extend(on(libc::SYS_fcntl, [no_leases(), ret(ALLOW)].concat()));
    if !programs.project {
        // A memfd can be executed, and no `noexec` mount or Landlock rule covers it.
        rules.extend(on(libc::SYS_memfd_create, ret(errno(libc::ENOSYS))));
    }
    for (code, syscalls) in REFUSED {
        rules.extend(on_each(syscalls, errno(code)));
    }
    rules
}

/// Comes before [`rules`]. It sends an `open` to the broker only if it could change something, and
/// no `stat`, which is otherwise brokered to explain a refused read.
pub fn direct_reads() -> Rules {
    let changes = CHANGING_FLAGS.bits() as i32;
    let opens = OPENS.map(|(syscall, flags)| on(syscall, by_bits(flags, changes, NOTIFY, ALLOW)));
    [
        opens.concat(),
        on(libc::SYS_newfstatat, or_checkout(ret(ALLOW))),
        on(libc::SYS_statx, ret(ALLOW)),
        #[cfg(target_arch = "x86_64")]
        on(libc::SYS_stat, ret(ALLOW)),
    ]
    .concat()
}

/// For a jail with no Landlock, which elsewhere keeps these syscalls away from the monitor.
pub fn no_tracing() -> Rules {
    let tracing = [libc::SYS_ptrace, libc::SYS_process_vm_readv, libc::SYS_process_vm_writev];
    on_each(&tracing, errno(libc::EPERM))
}

fn brokered() -> Rules {
    // `stat` is brokered only to explain refusals. `lstat` and `fstat` are too frequent for that.
    let unbrokered_flags = libc::AT_SYMLINK_NOFOLLOW | libc::AT_EMPTY_PATH;
    [
        // `O_PATH` only names a file. Opening it again, by any route, comes back to the broker.
        OPENS
            .map(|(syscall, flags)| on(syscall, by_bits(flags, libc::O_PATH, ALLOW, NOTIFY)))
            .concat(),
        on(libc::SYS_newfstatat, or_checkout(by_bits(3, unbrokered_flags, ALLOW, NOTIFY))),
        on(libc::SYS_fstat, or_checkout(ret(ALLOW))),
        on(libc::SYS_statx, by_bits(2, unbrokered_flags, ALLOW, NOTIFY)),
        on(libc::SYS_flock, by_bits(1, libc::LOCK_NB, NOTIFY, ALLOW)),
        on(libc::SYS_rt_sigaction, new_signal_actions()),
        // The broker must be able to read every caller's memory, so this succeeds and does nothing.
        on(libc::SYS_prctl, by_value(0, libc::PR_SET_DUMPABLE, errno(0), ALLOW)),
        on_each(&[ALWAYS_BROKERED, ATTRIBUTE_CHANGES].concat(), NOTIFY),
    ]
    .concat()
}

/// Sends a `sigaction` to the broker if it sets an action for a signal that programs carry on after.
/// Some runtimes set all 64 as they start, so the faults and most real-time signals are left out.
fn new_signal_actions() -> Code {
    use libc::*;
    #[rustfmt::skip]
    let signals = [
        SIGHUP, SIGINT, SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM, SIGTERM, SIGCHLD, SIGCONT, SIGURG, SIGVTALRM,
        SIGPROF, SIGWINCH, SIGIO,
        // The first real-time signals that glibc and musl leave to programs.
        34, 35, 36, 37,
    ];
    let is_null = [argument_high(1), when(BPF_JEQ, 0, ret(ALLOW))].concat();
    let if_listed = [argument(0), any_of(&signals.map(c_long::from), NOTIFY), ret(ALLOW)].concat();
    [argument(1), when(BPF_JEQ, 0, is_null), if_listed].concat()
}

fn unbrokered() -> Rules {
    let modes = MODES.iter().flat_map(|(syscall, mode)| on(*syscall, no_setuid(*mode)));
    modes
        .chain(
            OPENS.into_iter().flat_map(|(syscall, flags)| on(syscall, no_setuid_creation(flags))),
        )
        .collect()
}

fn ioctls() -> Code {
    // `FIOSETOWN` and `SIOCSPGRP` have a socket signal any process.
    const SET_OWNER: [c_long; 2] = [0x8901, 0x8902];
    // These inject input into a terminal, take over the console, or load a line discipline.
    let injecting = [libc::TIOCSTI, libc::TIOCLINUX, libc::TIOCCONS, libc::TIOCSETD]
        .map(|request| request as c_long);
    // These respect a descriptor's access mode. Other file ioctls can change a file that is open read-only.
    let files =
        [libc::FICLONE, libc::FICLONERANGE, libc::FS_IOC_GETFLAGS].map(|request| request as c_long);
    const TERMINALS_AND_SOCKETS: [c_long; 2] = [0x5400, 0x8900];
    [
        argument(1),
        any_of(&injecting, errno(libc::EPERM)),
        any_of(&SET_OWNER, errno(libc::EPERM)),
        any_of(&files, ALLOW),
        mask(0xff00),
        any_of(&TERMINALS_AND_SOCKETS, ALLOW),
        ret(errno(libc::ENOTTY)),
    ]
    .concat()
}
