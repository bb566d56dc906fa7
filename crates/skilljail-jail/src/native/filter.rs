//! The seccomp filter: which calls go to the broker, and which are refused outright.
//!
//! It is assembled here because the crates that build filters can neither notify a listener nor
//! keep out the x32 numbering of the same calls.

use libc::{
    BPF_ABS, BPF_ALU, BPF_AND, BPF_JEQ, BPF_JGT, BPF_JMP, BPF_JSET, BPF_K, BPF_LD, BPF_RET, BPF_W,
    c_long, sock_filter,
};

use crate::broker::BROKERED;
use crate::plan::Plan;

pub const INSTALL: &str = "install the seccomp filter";

const ARCHITECTURE: u32 = if cfg!(target_arch = "aarch64") { 0xc000_00b7 } else { 0xc000_003e };
/// `mseal`. Whatever is newer has not been weighed, and looks absent; so do all x32 calls.
const NEWEST_KNOWN: u32 = 462;

const ALLOW: u32 = libc::SECCOMP_RET_ALLOW;
const BROKER: u32 = libc::SECCOMP_RET_USER_NOTIF;
const fn fail(errno: i32) -> u32 {
    libc::SECCOMP_RET_ERRNO | errno as u32
}

#[rustfmt::skip]
const REFUSED: [(i32, &[c_long]); 3] = [
    (libc::ENOSYS, &[
        // Their flags are in memory, where a filter cannot look. Callers fall back to `clone` and `openat`.
        libc::SYS_clone3, libc::SYS_openat2,
        // It makes calls that no filter sees.
        libc::SYS_io_uring_setup, libc::SYS_io_uring_enter, libc::SYS_io_uring_register,
        // The user's keyrings are in no namespace.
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
    // An access list could open a file to other users. Programs that copy attributes accept this answer.
    (libc::EOPNOTSUPP, &[
        libc::SYS_setxattr, libc::SYS_lsetxattr, libc::SYS_fsetxattr,
        libc::SYS_removexattr, libc::SYS_lremovexattr, libc::SYS_fremovexattr,
    ]),
];

const NEW_NAMESPACE: i32 = libc::CLONE_NEWUSER
    | libc::CLONE_NEWNS
    | libc::CLONE_NEWPID
    | libc::CLONE_NEWNET
    | libc::CLONE_NEWIPC
    | libc::CLONE_NEWUTS
    | libc::CLONE_NEWCGROUP;

/// Where the architecture has it, `open` takes its flags one place earlier than `openat`.
#[cfg(target_arch = "x86_64")]
const OPENS: [(c_long, u32); 2] = [(libc::SYS_openat, 2), (libc::SYS_open, 1)];
#[cfg(not(target_arch = "x86_64"))]
const OPENS: [(c_long, u32); 1] = [(libc::SYS_openat, 2)];

type Code = Vec<sock_filter>;

pub fn program(plan: &Plan) -> Code {
    let mut code = vec![load(4)];
    code.extend(unless(BPF_JEQ, ARCHITECTURE, answer(libc::SECCOMP_RET_KILL_PROCESS)));
    code.push(load(0));
    code.extend(when(BPF_JGT, NEWEST_KNOWN, answer(fail(libc::ENOSYS))));
    let mut on = |call: c_long, body: Code| code.extend(when(BPF_JEQ, call as u32, body));

    // `O_PATH` only names a file. Opening it again, by any route, comes back to the broker.
    for (call, flags) in OPENS {
        on(
            call,
            [argument(flags), when(BPF_JSET, libc::O_PATH as u32, answer(ALLOW)), answer(BROKER)]
                .concat(),
        );
    }
    // Only watched. `lstat` and `fstat` are far too many, and seldom a program's first look.
    let unwatched = (libc::AT_SYMLINK_NOFOLLOW | libc::AT_EMPTY_PATH) as u32;
    for (call, flags) in [(libc::SYS_newfstatat, 3), (libc::SYS_statx, 2)] {
        on(
            call,
            [argument(flags), when(BPF_JSET, unwatched, answer(ALLOW)), answer(BROKER)].concat(),
        );
    }
    on(
        libc::SYS_rt_sigaction,
        [argument(0), when(BPF_JEQ, libc::SIGCHLD as u32, answer(BROKER)), answer(ALLOW)].concat(),
    );
    // If the broker died, a listener of the jail's own could answer in its place.
    let listens =
        when(BPF_JSET, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER as u32, answer(fail(libc::EBUSY)));
    on(libc::SYS_seccomp, [argument(1), listens, answer(ALLOW)].concat());
    for call in [libc::SYS_clone, libc::SYS_unshare] {
        on(
            call,
            [
                argument(0),
                when(BPF_JSET, NEW_NAMESPACE as u32, answer(fail(libc::EPERM))),
                answer(ALLOW),
            ]
            .concat(),
        );
    }
    on(libc::SYS_socket, sockets());
    on(libc::SYS_socketpair, sockets());
    on(libc::SYS_ioctl, ioctls());
    // The broker must be able to look at every caller, so hiding succeeds and does nothing.
    on(
        libc::SYS_prctl,
        [argument(0), when(BPF_JEQ, libc::PR_SET_DUMPABLE as u32, answer(fail(0))), answer(ALLOW)]
            .concat(),
    );
    if !plan.programs.project {
        // A file in memory can be run, and no mount or Landlock rule covers it.
        on(libc::SYS_memfd_create, answer(fail(libc::ENOSYS)));
    }

    code.extend(any_of(BROKERED, BROKER));
    for (errno, calls) in REFUSED {
        code.extend(any_of(calls, fail(errno)));
    }
    code.extend(answer(ALLOW));
    code
}

fn sockets() -> Code {
    let is = |value: i32| when(BPF_JEQ, value as u32, answer(ALLOW));
    let refuse = |errno| answer(fail(errno));
    // A datagram can be sent to any socket file without `connect`, and so past the broker.
    let unix = [
        argument(1),
        mask(0xf),
        is(libc::SOCK_STREAM),
        is(libc::SOCK_SEQPACKET),
        refuse(libc::EACCES),
    ];
    let netlink = [argument(2), is(libc::NETLINK_ROUTE), refuse(libc::EPROTONOSUPPORT)];
    [
        argument(0),
        is(libc::AF_INET),
        is(libc::AF_INET6),
        when(BPF_JEQ, libc::AF_UNIX as u32, unix.concat()),
        when(BPF_JEQ, libc::AF_NETLINK as u32, netlink.concat()),
        // Among the rest is vsock, which no network namespace holds in.
        refuse(libc::EAFNOSUPPORT),
    ]
    .concat()
}

fn ioctls() -> Code {
    // They type into a terminal, take over the console, or load a line discipline.
    let injecting = [libc::TIOCSTI, libc::TIOCLINUX, libc::TIOCCONS, libc::TIOCSETD]
        .map(|request| request as c_long);
    // They act only through a descriptor's own rights. Other file requests change a file that is open for reading.
    let files =
        [libc::FICLONE, libc::FICLONERANGE, libc::FS_IOC_GETFLAGS].map(|request| request as c_long);
    const TERMINALS_AND_SOCKETS: [c_long; 2] = [0x5400, 0x8900];
    [
        argument(1),
        any_of(&injecting, fail(libc::EPERM)),
        any_of(&files, ALLOW),
        mask(0xff00),
        any_of(&TERMINALS_AND_SOCKETS, ALLOW),
        answer(fail(libc::ENOTTY)),
    ]
    .concat()
}

fn instruction(code: u32, k: u32, jt: usize, jf: usize) -> sock_filter {
    let jump =
        |distance| u8::try_from(distance).expect("no block of the filter has 256 instructions");
    sock_filter { code: code as u16, jt: jump(jt), jf: jump(jf), k }
}

fn load(offset: u32) -> sock_filter {
    instruction(BPF_LD | BPF_W | BPF_ABS, offset, 0, 0)
}

/// The low half of an argument, which is all that the kernel reads of the ones tested here.
fn argument(index: u32) -> Code {
    vec![load(16 + 8 * index)]
}

fn mask(bits: u32) -> Code {
    vec![instruction(BPF_ALU | BPF_AND | BPF_K, bits, 0, 0)]
}

fn answer(action: u32) -> Code {
    vec![instruction(BPF_RET | BPF_K, action, 0, 0)]
}

/// `body` must end in an answer, since it may load another value.
fn when(test: u32, value: u32, body: Code) -> Code {
    [vec![instruction(BPF_JMP | test | BPF_K, value, 0, body.len())], body].concat()
}

fn unless(test: u32, value: u32, body: Code) -> Code {
    [vec![instruction(BPF_JMP | test | BPF_K, value, body.len(), 0)], body].concat()
}

fn any_of(values: &[c_long], action: u32) -> Code {
    let last = values.len() - 1;
    let test = |(index, value): (usize, &c_long)| {
        instruction(
            BPF_JMP | BPF_JEQ | BPF_K,
            *value as u32,
            last - index,
            usize::from(index == last),
        )
    };
    values.iter().enumerate().map(test).chain(answer(action)).collect()
}
