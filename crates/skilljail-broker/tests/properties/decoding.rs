//! What must hold of syscall decoding for any registers and memory. The fuzzer uses this too.

use std::path::Path;

use rustix::fs::Mode;
use rustix::io::Errno;
use skilljail_broker::syscall::{
    ALWAYS_BROKERED, ATTRIBUTE_CHANGES, Memory, NewEntry, PID_TARGETED, PathArg, Request, decode,
};

const PAGE: u64 = 4096;
/// The caller's memory starts here, and ends on a page boundary.
pub const BASE: u64 = 0x10_0000;

pub struct Pages(Vec<u8>);

impl Pages {
    /// Two pages, with `bytes` repeated to fill them.
    pub fn of(bytes: &[u8]) -> Self {
        Self(
            bytes
                .iter()
                .copied()
                .cycle()
                .chain(std::iter::repeat(0))
                .take(2 * PAGE as usize)
                .collect(),
        )
    }
}

impl Memory for Pages {
    fn read(&self, address: u64, count: usize) -> Result<Vec<u8>, Errno> {
        assert!(count <= 256, "the caller chose how much is allocated");
        let start = address.checked_sub(BASE).ok_or(Errno::FAULT)? as usize;
        Ok(self.0.get(start..).and_then(|rest| rest.get(..count)).ok_or(Errno::FAULT)?.into())
    }
}

fn brokered() -> Vec<libc::c_long> {
    use libc::*;
    let by_argument = [
        SYS_openat,
        SYS_newfstatat,
        SYS_statx,
        SYS_fstat,
        SYS_rt_sigaction,
        SYS_listen,
        SYS_getsockname,
        SYS_socket,
        SYS_setxattr,
        SYS_shmget,
        SYS_readlinkat,
    ];
    let by_pid = PID_TARGETED.iter().map(|(syscall, ..)| *syscall);
    [ALWAYS_BROKERED, ATTRIBUTE_CHANGES, &by_argument].concat().into_iter().chain(by_pid).collect()
}

/// `input` is a byte that chooses the syscall, three bytes for each register, and then the memory.
pub fn check(input: &[u8]) {
    let Some(([choice, registers @ ..], memory)) = input.split_first_chunk::<19>() else { return };
    let arguments: [u64; 6] = std::array::from_fn(|index| {
        let value =
            u64::from(u16::from_le_bytes([registers[3 * index + 1], registers[3 * index + 2]]));
        // A pointer near the memory is the most telling kind of argument, so it is the most likely.
        match registers[3 * index] % 8 {
            0 => value,
            1 => value % 200,
            2 => !value,
            3 => value << 48 | value << 16 | value,
            _ => BASE + value % (2 * PAGE + 16),
        }
    });
    let (brokered, memory) = (brokered(), Pages::of(memory));
    let number = brokered[usize::from(*choice) % brokered.len()];
    let request = match decode(&memory, number, arguments) {
        Ok(request) => request,
        Err(errno) => {
            return assert!(
                [Errno::FAULT, Errno::NAMETOOLONG, Errno::INVAL].contains(&errno),
                "{number}: {errno}"
            );
        }
    };

    // Each path is exactly the C string that the kernel would have read at one of the arguments.
    let check_path = |path: &Path| {
        let string = [path.as_os_str().as_encoded_bytes(), b"\0"].concat();
        assert!(
            string.len() <= libc::PATH_MAX as usize && !string[..string.len() - 1].contains(&0)
        );
        let is_at = |address: &u64| {
            let rest = address.checked_sub(BASE).and_then(|start| memory.0.get(start as usize..));
            rest.is_some_and(|rest| rest.starts_with(&string))
        };
        assert!(arguments.iter().any(is_at), "{request:?}");
    };
    let check_at = |at: &PathArg| at.path.iter().for_each(|path| check_path(path));
    let check_mode =
        |mode: &Mode| assert!(!mode.intersects(Mode::SUID | Mode::SGID), "{request:?}");
    match &request {
        Request::Open { at, mode, .. }
        | Request::Create { at, entry: NewEntry::Dir(mode) | NewEntry::Node(_, mode) } => {
            check_at(at);
            check_mode(mode);
        }
        Request::Create { at, entry: NewEntry::Symlink(target) } => {
            check_at(at);
            check_path(target);
        }
        Request::Rename { from, to, .. } | Request::Link { from, to, .. } => {
            [from, to].into_iter().for_each(check_at)
        }
        Request::Remove { at, .. } | Request::SetAttribute { at, .. } => check_at(at),
        Request::Exec { at, .. } | Request::Stat { at, .. } => at.iter().for_each(check_at),
        Request::Bind { address, .. } | Request::Connect { address, .. } => {
            assert!(address.len() == arguments[2] as u32 as usize && address.len() <= 128)
        }
        Request::TargetPid(pid) => assert!(arguments.iter().any(|it| *it as i32 == *pid)),
        Request::Listen { .. }
        | Request::TryLock
        | Request::StatCheckoutFd { .. }
        | Request::SetSignalAction { .. }
        | Request::SocketName { .. }
        | Request::ExtendedAttribute { .. }
        | Request::Unsupported(..) => {}
    }
}
