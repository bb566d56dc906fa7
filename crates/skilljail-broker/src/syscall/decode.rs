//! Turns a syscall's number and registers into a [`Request`].

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use libc::{AT_EMPTY_PATH, AT_FDCWD, AT_SYMLINK_NOFOLLOW, c_long};
use rustix::fs::{FileType, Mode, OFlags, RenameFlags, Timespec, Timestamps};
use rustix::io::Errno;

use super::request::{Attribute, Lookup, NewEntry, PathArg, Request};
use super::tables::{
    CHECKOUT_FD, PID_TARGETED, SYS_FCHMODAT2, SYSTEM_V_IPC, XATTR_CHANGES, XATTR_READS,
};
use crate::protocol::Unsupported;
use crate::reply::SyscallResult;

const CWD: u64 = AT_FDCWD as u64;
const PAGE_BYTES: u64 = 4096;
/// The size of `sockaddr_storage`.
const MAX_ADDRESS_BYTES: u32 = 128;

/// The address space of the process that made the syscall.
pub trait Memory {
    /// Exactly `count` bytes, or an error.
    fn read(&self, address: u64, count: usize) -> SyscallResult<Vec<u8>>;

    /// A C string. No read crosses a page boundary, since the next page may be unmapped.
    fn read_path(&self, mut address: u64) -> SyscallResult<PathBuf> {
        let mut path = Vec::new();
        while path.len() < libc::PATH_MAX as usize {
            let room = libc::PATH_MAX as u64 - path.len() as u64;
            let count = (PAGE_BYTES - address % PAGE_BYTES).min(256).min(room);
            let piece = self.read(address, count as usize)?;
            let end = piece.iter().position(|&byte| byte == 0);
            path.extend_from_slice(&piece[..end.unwrap_or(piece.len())]);
            if end.is_some() {
                return Ok(OsString::from_vec(path).into());
            }
            address = address.saturating_add(count);
        }
        Err(Errno::NAMETOOLONG)
    }
}

/// Drops the setuid and setgid bits: on the host, such a file would run with the user's rights.
fn mode(bits: u64) -> Mode {
    Mode::from_bits_truncate(bits as u32 & 0o1777)
}

fn new_mode(bits: u64) -> Attribute {
    Attribute::Mode(Mode::from_bits_truncate(bits as u32 & 0o7777))
}

fn has(flags: u64, flag: i32) -> bool {
    flags as i32 & flag != 0
}

pub fn decode(memory: &impl Memory, number: c_long, args: [u64; 6]) -> SyscallResult<Request> {
    let [a, b, c, d, e, _] = args;
    let set = |dirfd, path, flags, attribute| set_attribute(memory, dirfd, path, flags, attribute);
    let times = |address, unit| read_times(memory, address, unit);
    #[cfg(target_arch = "x86_64")]
    let (number, [a, b, c, d, e]) = match number {
        libc::SYS_utime => return set(CWD, Some(a), 0, times(b, None)?),
        libc::SYS_utimes => return set(CWD, Some(a), 0, times(b, Some(1000))?),
        libc::SYS_futimesat => return set(a, (b != 0).then_some(b), 0, times(c, Some(1000))?),
        _ => to_at_form(number, [a, b, c, d, e]),
    };
    let at = |dirfd: u64, address| {
        memory.read_path(address).map(|path| PathArg { dirfd: dirfd as i32, path: Some(path) })
    };
    let follows = |flags| !has(flags, AT_SYMLINK_NOFOLLOW);
    let stat = |lookup| Request::Stat { at: at(a, b).ok(), lookup };
    let address = || match c as u32 {
        length @ ..=MAX_ADDRESS_BYTES => memory.read(b, length as usize),
        _ => Err(Errno::INVAL),
    };
    let rename = |flags| {
        let flags = RenameFlags::from_bits_retain(flags);
        Ok::<_, Errno>(Request::Rename { from: at(a, b)?, to: at(c, d)?, flags })
    };
    Ok(match number {
        libc::SYS_openat => {
            let flags = OFlags::from_bits_retain(c as u32);
            Request::Open { at: at(a, b)?, flags, mode: mode(d) }
        }
        libc::SYS_mkdirat => Request::Create { at: at(a, b)?, entry: NewEntry::Dir(mode(c)) },
        libc::SYS_mknodat => {
            let file_type = match c as u32 & libc::S_IFMT {
                0 => FileType::RegularFile,
                bits => FileType::from_raw_mode(bits),
            };
            Request::Create { at: at(a, b)?, entry: NewEntry::Node(file_type, mode(c)) }
        }
        libc::SYS_symlinkat => {
            Request::Create { at: at(b, c)?, entry: NewEntry::Symlink(memory.read_path(a)?) }
        }
        libc::SYS_unlinkat => Request::Remove { at: at(a, b)?, is_dir: has(c, libc::AT_REMOVEDIR) },
        libc::SYS_renameat => rename(0)?,
        libc::SYS_renameat2 => rename(e as u32)?,
        libc::SYS_linkat => {
            let follow = has(e, libc::AT_SYMLINK_FOLLOW);
            Request::Link { from: at(a, b)?, to: at(c, d)?, follow }
        }
        libc::SYS_truncate => set(CWD, Some(a), 0, Attribute::Size(b))?,
        libc::SYS_fchmod => set(a, None, 0, new_mode(b))?,
        libc::SYS_fchmodat => set(a, Some(b), 0, new_mode(c))?,
        SYS_FCHMODAT2 => set(a, Some(b), d, new_mode(c))?,
        libc::SYS_fchown => set(a, None, 0, Attribute::Owner(b as u32, c as u32))?,
        libc::SYS_fchownat => set(a, Some(b), e, Attribute::Owner(c as u32, d as u32))?,
        libc::SYS_utimensat => set(a, (b != 0).then_some(b), d, times(c, Some(1))?)?,
        libc::SYS_bind => Request::Bind { socket: a as i32, address: address()? },
        libc::SYS_connect => Request::Connect { socket: a as i32, address: address()? },
        libc::SYS_listen => Request::Listen { socket: a as i32, backlog: b as i32 },
        libc::SYS_execve => Request::Exec { at: at(CWD, a).ok(), argv: b },
        libc::SYS_chdir => {
            Request::Stat { at: at(CWD, a).ok(), lookup: Lookup::ByKernel { follow: true } }
        }
        libc::SYS_listxattr => Request::Stat { at: at(CWD, a).ok(), lookup: Lookup::ListXattr },
        libc::SYS_fstat => Request::StatCheckoutFd { buffer: b },
        libc::SYS_newfstatat if a as i32 == CHECKOUT_FD && has(d, AT_EMPTY_PATH) => {
            Request::StatCheckoutFd { buffer: c }
        }
        libc::SYS_newfstatat => stat(Lookup::Stat { follow: follows(d), buffer: c }),
        libc::SYS_statx => stat(Lookup::Statx { follow: follows(c), mask: d as u32, buffer: e }),
        libc::SYS_faccessat => stat(Lookup::Access { follow: true, mode: c as u32 }),
        libc::SYS_faccessat2 => stat(Lookup::Access { follow: follows(d), mode: c as u32 }),
        libc::SYS_readlinkat => stat(Lookup::Readlink { buffer: c, size: d as i32 }),
        libc::SYS_flock => Request::TryLock,
        libc::SYS_rt_sigaction => Request::SetSignalAction { signal: a as i32, action: b },
        libc::SYS_getsockname => Request::SocketName { socket: a as i32, buffer: b, length: c },
        // The filter sends these only for a type of socket that the jail may not have.
        libc::SYS_socket | libc::SYS_socketpair => match a as i32 {
            libc::AF_UNIX => Request::Unsupported(Unsupported::UnixDatagrams, Errno::ACCESS),
            _ => Request::Unsupported(Unsupported::Udp, Errno::ACCESS),
        },
        _ if SYSTEM_V_IPC.contains(&number) => {
            Request::Unsupported(Unsupported::SystemVIpc, Errno::NOSYS)
        }
        _ if XATTR_CHANGES.contains(&number) || XATTR_READS.contains(&number) => {
            let name = memory.read_path(b)?.into_os_string().into_vec();
            let is_system = name.starts_with(b"system.") || name.starts_with(b"security.");
            Request::ExtendedAttribute { is_system }
        }
        _ => {
            let row = PID_TARGETED.iter().find(|(syscall, ..)| *syscall == number);
            let (_, index, _) = row.ok_or(Errno::NOSYS)?;
            Request::TargetPid(args[*index as usize] as i32)
        }
    })
}

/// Rewrites a legacy x86-64 syscall as the `…at` syscall that replaced it.
#[cfg(target_arch = "x86_64")]
fn to_at_form(number: c_long, arguments: [u64; 5]) -> (c_long, [u64; 5]) {
    let [a, b, c, ..] = arguments;
    match number {
        libc::SYS_open => (libc::SYS_openat, [CWD, a, b, c, 0]),
        libc::SYS_creat => (
            libc::SYS_openat,
            [CWD, a, (libc::O_CREAT | libc::O_WRONLY | libc::O_TRUNC) as u64, b, 0],
        ),
        libc::SYS_access => (libc::SYS_faccessat, [CWD, a, b, 0, 0]),
        libc::SYS_stat => (libc::SYS_newfstatat, [CWD, a, b, 0, 0]),
        libc::SYS_lstat => (libc::SYS_newfstatat, [CWD, a, b, AT_SYMLINK_NOFOLLOW as u64, 0]),
        libc::SYS_readlink => (libc::SYS_readlinkat, [CWD, a, b, c, 0]),
        libc::SYS_mkdir => (libc::SYS_mkdirat, [CWD, a, b, 0, 0]),
        libc::SYS_mknod => (libc::SYS_mknodat, [CWD, a, b, c, 0]),
        libc::SYS_symlink => (libc::SYS_symlinkat, [a, CWD, b, 0, 0]),
        libc::SYS_unlink => (libc::SYS_unlinkat, [CWD, a, 0, 0, 0]),
        libc::SYS_rmdir => (libc::SYS_unlinkat, [CWD, a, libc::AT_REMOVEDIR as u64, 0, 0]),
        libc::SYS_rename => (libc::SYS_renameat, [CWD, a, CWD, b, 0]),
        libc::SYS_link => (libc::SYS_linkat, [CWD, a, CWD, b, 0]),
        libc::SYS_chmod => (libc::SYS_fchmodat, [CWD, a, b, 0, 0]),
        libc::SYS_chown => (libc::SYS_fchownat, [CWD, a, b, c, 0]),
        libc::SYS_lchown => (libc::SYS_fchownat, [CWD, a, b, c, AT_SYMLINK_NOFOLLOW as u64]),
        _ => (number, arguments),
    }
}

fn set_attribute(
    memory: &impl Memory,
    dirfd: u64,
    path: Option<u64>,
    flags: u64,
    attribute: Attribute,
) -> SyscallResult<Request> {
    let path = path.map(|address| memory.read_path(address)).transpose()?;
    let path = path.filter(|path| !(path.as_os_str().is_empty() && has(flags, AT_EMPTY_PATH)));
    let follow = !has(flags, AT_SYMLINK_NOFOLLOW);
    Ok(Request::SetAttribute { at: PathArg { dirfd: dirfd as i32, path }, follow, attribute })
}

/// Reads an atime and an mtime, each in seconds. With a `unit`, each is followed by a fraction of a
/// second, in units of that many nanoseconds.
fn read_times(memory: &impl Memory, address: u64, unit: Option<i64>) -> SyscallResult<Attribute> {
    let mut pair = [Timespec { tv_sec: 0, tv_nsec: libc::UTIME_NOW }; 2];
    if address != 0 {
        let size = if unit.is_some() { 16 } else { 8 };
        for (time, bytes) in pair.iter_mut().zip(memory.read(address, 2 * size)?.chunks(size)) {
            let mut numbers = bytes.as_chunks().0.iter().copied().map(i64::from_ne_bytes);
            time.tv_sec = numbers.next().unwrap_or(0);
            time.tv_nsec = numbers.next().unwrap_or(0).saturating_mul(unit.unwrap_or(0));
        }
    }
    Ok(Attribute::Times(Timestamps { last_access: pair[0], last_modification: pair[1] }))
}
