//! Pieces of BPF that the jail's filter uses with and without namespaces.

use libc::{BPF_JEQ, c_long};
use skilljail_broker::syscall::CHECKOUT_FD;
use skilljail_sys::bpf::*;

/// The syscalls that open a path, each with the index of its flags.
#[cfg(target_arch = "x86_64")]
pub const OPENS: [(c_long, u32); 2] = [(libc::SYS_openat, 2), (libc::SYS_open, 1)];
#[cfg(not(target_arch = "x86_64"))]
pub const OPENS: [(c_long, u32); 1] = [(libc::SYS_openat, 2)];

/// Sends a syscall on [`CHECKOUT_FD`] to the broker, and leaves any other to `otherwise`.
pub fn or_checkout(otherwise: Code) -> Code {
    [argument(0), when(BPF_JEQ, CHECKOUT_FD as u32, ret(NOTIFY)), otherwise].concat()
}

/// Refuses `F_SETLEASE`, which would block whoever opens the file: the broker, or a host program.
/// It leaves `fcntl`'s command loaded.
pub fn no_leases() -> Code {
    [argument(1), any_of(&[libc::F_SETLEASE.into()], errno(libc::EINVAL))].concat()
}

/// Refuses the setuid and setgid bits: on the host, such a file would run with the user's rights.
pub fn no_setuid(mode: u32) -> Code {
    by_bits(mode, 0o6000, errno(libc::EPERM), ALLOW)
}

/// The same for `open`, whose mode follows its flags and counts only if it creates a file.
pub fn no_setuid_creation(flags: u32) -> Code {
    let creates = (libc::O_CREAT | (libc::O_TMPFILE & !libc::O_DIRECTORY)) as u32;
    [argument(flags), when(libc::BPF_JSET, creates, no_setuid(flags + 1)), ret(ALLOW)].concat()
}

/// The action for a feature that no jail has. A broker returns the same error, and reports the attempt.
pub fn unsupported(has_broker: bool, code: i32) -> u32 {
    if has_broker { NOTIFY } else { errno(code) }
}

/// The rule for `socket` and `socketpair`. `internet` decides for IPv4 and IPv6.
pub fn sockets(has_broker: bool, internet: Code) -> Code {
    let is = |value: i32| when(BPF_JEQ, value as u32, ret(ALLOW));
    let refuse = |code| ret(errno(code));
    // A Unix datagram can be sent to any path without `connect`, and so past the broker.
    let unix = [
        argument(1),
        mask(0xf),
        is(libc::SOCK_STREAM),
        is(libc::SOCK_SEQPACKET),
        ret(unsupported(has_broker, libc::EACCES)),
    ];
    let netlink = [argument(2), is(libc::NETLINK_ROUTE), refuse(libc::EPROTONOSUPPORT)];
    [
        argument(0),
        when(BPF_JEQ, libc::AF_INET as u32, internet.clone()),
        when(BPF_JEQ, libc::AF_INET6 as u32, internet),
        when(BPF_JEQ, libc::AF_UNIX as u32, unix.concat()),
        when(BPF_JEQ, libc::AF_NETLINK as u32, netlink.concat()),
        // Among the rest is vsock, which no network namespace confines.
        refuse(libc::EAFNOSUPPORT),
    ]
    .concat()
}
