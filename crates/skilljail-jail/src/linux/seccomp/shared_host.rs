//! What the filter adds for a jail with no namespaces, which shares the host's network and processes.

use libc::{BPF_JEQ, c_long};

use skilljail_broker::syscall::{ATTRIBUTE_CHANGES, PID_TARGETED, SYSTEM_V_IPC, XATTR_READS};
use skilljail_sys::bpf::*;

use super::common::{OPENS, no_leases, no_setuid_creation, or_checkout, sockets, unsupported};
use crate::backend::config::BackendConfig;

/// The first Landlock ABI that keeps signals inside the jail.
const SCOPES_SIGNALS: u32 = 6;
const F_SETOWN_EX: c_long = 15;
const IOPRIO_WHO_PROCESS: i32 = 1;

#[rustfmt::skip]
const REFUSED: [(i32, &[c_long]); 2] = [
    // TOCTOU: its pidfd could be swapped after the broker's check. Callers fall back to `kill`.
    (libc::ENOSYS, &[libc::SYS_pidfd_send_signal]),
    // They would read from a file that is out of view.
    (libc::EOPNOTSUPP, &[libc::SYS_listxattr, libc::SYS_llistxattr]),
];

/// The broker stands in for the mounts, so it must also see these syscalls.
#[rustfmt::skip]
const ALSO_BROKERED: &[c_long] = &[
    libc::SYS_listen, libc::SYS_getsockname, libc::SYS_readlinkat,
    #[cfg(target_arch = "x86_64")] libc::SYS_lstat,
    #[cfg(target_arch = "x86_64")] libc::SYS_readlink,
];

pub fn rules(backend: &BackendConfig) -> Rules {
    let mut rules = if backend.broker { brokered() } else { unbrokered() };
    let on_other_process = if backend.broker { NOTIFY } else { errno(libc::EPERM) };
    let signals = if !backend.broker && backend.landlock >= SCOPES_SIGNALS {
        ALLOW
    } else {
        on_other_process
    };
    for &(syscall, target, is_signal) in PID_TARGETED {
        // A target of 0 is the caller, or its own group.
        let checked =
            by_value(target, 0, ALLOW, if is_signal { signals } else { on_other_process });
        let only = |first: i32| {
            [argument(0), when(BPF_JEQ, first as u32, checked.clone()), ret(errno(libc::EPERM))]
                .concat()
        };
        rules.extend(on(
            syscall,
            match syscall {
                // These can also name all of a user's processes.
                libc::SYS_setpriority => only(libc::PRIO_PROCESS as i32),
                libc::SYS_ioprio_set => only(IOPRIO_WHO_PROCESS),
                libc::SYS_fcntl => [
                    no_leases(),
                    any_of(&[F_SETOWN_EX], errno(libc::EINVAL)),
                    when(BPF_JEQ, libc::F_SETOWN as u32, checked),
                    ret(ALLOW),
                ]
                .concat(),
                _ => checked,
            },
        ));
    }
    // These objects are shared with the host's programs.
    rules.extend(on_each(SYSTEM_V_IPC, unsupported(backend.broker, libc::ENOSYS)));
    rules.extend(on_each(XATTR_READS, unsupported(backend.broker, libc::EOPNOTSUPP)));
    rules.extend(REFUSED.iter().flat_map(|(code, syscalls)| on_each(syscalls, errno(*code))));
    rules
}

fn brokered() -> Rules {
    // Only TCP is allowed, since only it must pass the brokered `connect` or `listen` to reach anything.
    let protocol = [argument(2), any_of(&[0, libc::IPPROTO_TCP.into()], ALLOW)].concat();
    let stream = [protocol, ret(errno(libc::EPROTONOSUPPORT))].concat();
    let tcp = [
        argument(1),
        mask(0xf),
        when(BPF_JEQ, libc::SOCK_STREAM as u32, stream),
        ret(unsupported(true, libc::EACCES)),
    ];
    // With `MSG_FASTOPEN`, a send also connects.
    let sends = [(libc::SYS_sendto, 3), (libc::SYS_sendmsg, 2), (libc::SYS_sendmmsg, 3)].map(
        |(syscall, flags)| {
            on(syscall, by_bits(flags, libc::MSG_FASTOPEN, errno(libc::EOPNOTSUPP), ALLOW))
        },
    );
    [
        on_each(&OPENS.map(|(syscall, _)| syscall), NOTIFY),
        on(libc::SYS_newfstatat, or_checkout(by_bits(3, libc::AT_EMPTY_PATH, ALLOW, NOTIFY))),
        on(libc::SYS_statx, by_bits(2, libc::AT_EMPTY_PATH, ALLOW, NOTIFY)),
        on(libc::SYS_socket, sockets(true, tcp.concat())),
        on(libc::SYS_setsockopt, socket_options()),
        sends.concat(),
        on_each(ALSO_BROKERED, NOTIFY),
    ]
    .concat()
}

fn socket_options() -> Code {
    // These options could route a packet for loopback out of the machine.
    let level = |level: i32, refused: &[i32]| {
        let refused: Vec<_> = refused.iter().copied().map(c_long::from).collect();
        let by_name = [argument(2), any_of(&refused, errno(libc::EPERM)), ret(ALLOW)];
        when(BPF_JEQ, level as u32, by_name.concat())
    };
    [
        argument(1),
        level(libc::SOL_SOCKET, &[libc::SO_BINDTODEVICE, libc::SO_BINDTOIFINDEX]),
        level(libc::IPPROTO_IP, &[libc::IP_OPTIONS]),
        level(libc::IPPROTO_IPV6, &[libc::IPV6_RTHDR, libc::IPV6_2292PKTOPTIONS]),
        ret(ALLOW),
    ]
    .concat()
}

fn unbrokered() -> Rules {
    // Landlock requires no right for access mode 3, which neither reads nor writes. Before ABI 3
    // it also lets `O_RDONLY | O_TRUNC` empty a file that may only be read.
    let unchecked =
        [libc::O_ACCMODE, libc::O_ACCMODE | libc::O_TRUNC, libc::O_TRUNC].map(c_long::from);
    let opens = OPENS.map(|(syscall, flags)| {
        let mode = [argument(flags), mask((libc::O_ACCMODE | libc::O_TRUNC) as u32)].concat();
        on(
            syscall,
            [mode, any_of(&unchecked, errno(libc::EACCES)), no_setuid_creation(flags)].concat(),
        )
    });
    [
        opens.concat(),
        on_each(&[libc::SYS_socket, libc::SYS_connect, libc::SYS_bind], errno(libc::EACCES)),
        // Landlock governs none of these on every ABI, and with no broker nothing else can.
        on_each(ATTRIBUTE_CHANGES, errno(libc::EPERM)),
    ]
    .concat()
}
