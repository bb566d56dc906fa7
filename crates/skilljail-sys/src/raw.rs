//! Single syscalls that take a C structure.

use std::os::fd::{AsRawFd, BorrowedFd};

use rustix::io::Errno;
use rustix::mount::MountAttrFlags;
use rustix::net::{AddressFamily, SocketType};

use crate::errno::checked;

/// `mount_setattr`: sets `flags` on a mount and, if `recursive`, on every mount below it.
pub fn restrict_mount(
    mount: BorrowedFd,
    flags: MountAttrFlags,
    recursive: bool,
) -> Result<(), Errno> {
    let attributes = libc::mount_attr {
        attr_set: flags.bits().into(),
        attr_clr: 0,
        propagation: 0,
        userns_fd: 0,
    };
    let at = libc::AT_EMPTY_PATH | if recursive { libc::AT_RECURSIVE } else { 0 };
    // SAFETY: the kernel reads an empty C string and one `mount_attr`, whose size is given.
    let result = unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            mount.as_raw_fd(),
            c"".as_ptr(),
            at,
            &attributes,
            size_of_val(&attributes),
        )
    };
    checked(result).map(drop)
}

/// Brings the loopback interface up, with `second` as an alias (`lo:1`).
pub fn raise_loopback(second: std::net::Ipv4Addr) -> Result<(), Errno> {
    let socket = rustix::net::socket(AddressFamily::INET, SocketType::DGRAM, None)?;
    // SAFETY: `ifreq` is plain data, for which all zeroes is a valid value.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
    request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
    // SAFETY: this request reads one `ifreq`.
    checked(unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request) })?;

    request.ifr_name[2..4].copy_from_slice(&[b':' as _, b'1' as _]);
    let mut address = libc::sockaddr { sa_family: libc::AF_INET as _, sa_data: [0; 14] };
    address.sa_data[2..6].copy_from_slice(&second.octets().map(|byte| byte as _));
    request.ifr_ifru.ifru_addr = address;
    // SAFETY: this request reads one `ifreq`.
    checked(unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFADDR as _, &request) }).map(drop)
}

/// Gives the loopback interface another IPv6 address.
pub fn add_loopback_ipv6(address: std::net::Ipv6Addr) -> Result<(), Errno> {
    /// The kernel's `in6_ifreq`.
    #[repr(C)]
    struct Request {
        address: [u8; 16],
        prefix_length: u32,
        interface: i32,
    }
    let socket = rustix::net::socket(AddressFamily::INET6, SocketType::DGRAM, None)?;
    // The loopback is the first interface of every network namespace.
    let request = Request { address: address.octets(), prefix_length: 128, interface: 1 };
    // SAFETY: on an IPv6 socket, this request reads one `in6_ifreq`.
    checked(unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFADDR as _, &request) }).map(drop)
}

/// The kernel's Landlock ABI version, or `None` without Landlock.
pub fn landlock_abi() -> Option<u32> {
    const CREATE_RULESET_VERSION: u32 = 1;
    // SAFETY: with this flag the kernel reads no memory.
    let version = unsafe {
        libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, CREATE_RULESET_VERSION)
    };
    u32::try_from(version).ok()
}

/// `connect` with an address of any family, given as the bytes of its `sockaddr`.
pub fn connect(socket: BorrowedFd, address: &[u8]) -> Result<(), Errno> {
    // SAFETY: the kernel copies exactly `address.len()` bytes, with no need of alignment.
    checked(unsafe {
        libc::connect(socket.as_raw_fd(), address.as_ptr().cast(), address.len() as _)
    })
    .map(drop)
}

pub fn bind(socket: BorrowedFd, address: &[u8]) -> Result<(), Errno> {
    // SAFETY: the kernel copies exactly `address.len()` bytes, with no need of alignment.
    checked(unsafe { libc::bind(socket.as_raw_fd(), address.as_ptr().cast(), address.len() as _) })
        .map(drop)
}

/// The `struct stat` of a file, as the kernel would write it for a caller.
pub fn stat_bytes(file: BorrowedFd) -> Result<Vec<u8>, Errno> {
    let mut bytes = vec![0; size_of::<libc::stat>()];
    // SAFETY: the kernel writes one `stat`, with no need of alignment.
    checked(unsafe { libc::syscall(libc::SYS_fstat, file.as_raw_fd(), bytes.as_mut_ptr()) })?;
    Ok(bytes)
}

pub fn statx_bytes(file: BorrowedFd, wanted: u32) -> Result<Vec<u8>, Errno> {
    const SIZE: usize = 256;
    let (mut bytes, flags) = (vec![0; SIZE], libc::AT_EMPTY_PATH);
    // SAFETY: the kernel reads an empty C string, and writes one `statx`, whose size is fixed.
    checked(unsafe {
        libc::syscall(
            libc::SYS_statx,
            file.as_raw_fd(),
            c"".as_ptr(),
            flags,
            wanted,
            bytes.as_mut_ptr(),
        )
    })?;
    Ok(bytes)
}
